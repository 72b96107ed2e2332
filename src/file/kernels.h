#pragma once

#include <cstddef>
#include <cstdint>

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

}  // namespace lance_nd::file
