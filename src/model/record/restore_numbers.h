#pragma once

#include "model/record/file.h"

/// The way back from the values of a row to the numbers that a file stores.
namespace lance_nd::netcdf {

/// Loops work through this many values at a time, in the processor's first cache.
inline constexpr int64_t kBlock = 1024;

template <typename Wide>
void Widen(TypeId type, const void* values, int64_t begin, int64_t count, Wide* out) {
  VisitNumber(type, [&]<typename T>(T) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers, not characters.
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Wide>(LoadAt<T>(values, begin + i));
  });
}

/// The stored values. `values` may have been promoted to another number type or time unit.
/// Given the type as which readers take them, null if that would round or wrap a value.
Result<std::shared_ptr<arrow::Buffer>> RestoreNumbers(const arrow::ArrayData& values, TypeId stored,
                                                      const Coding& coding,
                                                      std::optional<TypeId> read_as = {});

/// Runs the way back, and completes `coding` so that it gives exactly `packed`.
Status FindNumberFixes(const arrow::ArrayData& values, TypeId stored, std::string_view packed,
                       Coding& coding);

}  // namespace lance_nd::netcdf
