#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

/// The inner loops of the encodings. Each picks the processor's widest instructions at run time.
/// A `width` is in bytes: 1, 2, 4 or 8. No pointer needs to be aligned.
namespace lance_nd::file {

/// FastLanes packs values in blocks of this many.
inline constexpr int kBlockValues = 1024;

constexpr size_t PackedBlockBytes(int bits) { return size_t{kBlockValues} / 8 * bits; }

/// The bits that the largest of the values needs.
int BitsNeeded(const uint8_t* values, int width, size_t count);

/// No value may need more than `bits`.
void PackBlock(const uint8_t* values, int width, int bits, uint8_t* packed);
void UnpackBlock(const uint8_t* packed, int width, int bits, uint8_t* values);

/// Byte stream split: byte 0 of every value, then byte 1, and so on.
void SplitBytes(const uint8_t* values, int width, size_t count, uint8_t* planes);
void JoinBytes(const uint8_t* planes, int width, size_t count, uint8_t* values);

/// The largest of `count` unsigned values, or 0.
uint64_t Largest(const uint8_t* values, int width, size_t count);

/// Fills `out` with `first`, `first + step`, and so on.
void CountUp(int32_t first, int32_t step, std::span<int32_t> out);
void CountUp(int64_t first, int64_t step, std::span<int64_t> out);

/// Each of the `numbers` must fit into 32 bits.
void NarrowAll(std::span<const int64_t> numbers, int32_t* out);

/// `out[i] = table[indices[i]]`
void LookUpBytes(std::span<const uint8_t> table, std::span<const uint8_t> indices, uint8_t* out);

/// Equal steps along the number line. Step 0 is for NaN, and 1 for negative zero.
template <typename Float>
struct Lattice {
  static constexpr int kFirstStep = 2;
  Float least = 0;
  Float steps_per_unit = 0;
};

/// The least and the greatest of the values that are not NaN.
std::pair<float, float> Extent(std::span<const float> values);
std::pair<double, double> Extent(std::span<const double> values);

/// The step on which each of `kBlockValues` values lies.
void FindSteps(const Lattice<float>& lattice, const float* values, int32_t* steps);
void FindSteps(const Lattice<double>& lattice, const double* values, int32_t* steps);

}  // namespace lance_nd::file
