#pragma once

#include <cstdint>
#include <optional>
#include <span>

// The inner loops of the array functions on float32 and float64, in the widest vector instructions
// that the processor has. A bitmap that they write needs room for whole 64-bit words.

namespace lance_nd::sql {

/// The outcomes of a comparison for which a bit is set. A NaN has none of them.
struct Outcomes {
  bool less;
  bool equal;
  bool greater;
};

void CompareFloats(std::span<const float> values, float bound, Outcomes wanted, uint8_t* bitmap);
void CompareFloats(std::span<const double> values, double bound, Outcomes wanted, uint8_t* bitmap);

/// The least or greatest of the values whose bit in `validity`, from `first_bit` on, is set.
/// Nothing if there is none. None of those may be NaN.
std::optional<double> ExtremeOf(std::span<const float> values, const uint8_t* validity,
                                int64_t first_bit, bool greatest);
std::optional<double> ExtremeOf(std::span<const double> values, const uint8_t* validity,
                                int64_t first_bit, bool greatest);

}  // namespace lance_nd::sql
