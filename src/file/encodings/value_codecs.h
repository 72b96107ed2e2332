#pragma once

#include <array>

#include "file/leaf.h"
#include "file/pages/page.h"

namespace lance_nd::file {

/// A codec lays out its bytes differently in a chunk and in a buffer of its own (a dictionary, or
/// a stream of levels).
enum class Framing { kChunk, kBlock };

/// Appends the buffers for `range` of the values, each padded to 8 bytes in a chunk, and returns
/// their sizes without the padding. A byte stream split may be wider than the values.
std::array<size_t, 2> EncodeValues(const Codec& codec, int level, Framing framing,
                                   const Values& values, Range range, Bytes& out);

/// What no codec passes for so many values. It has no bound for those of variable length.
uint64_t MostEncodedBytes(int64_t count, int width);

/// Appends `count` values to `out`. A block is one buffer, whatever the codec.
Status DecodeValues(const Codec& codec, Framing framing, std::array<ByteSpan, 2> buffers,
                    int64_t count, Values& out);

/// Appends one FSST-coded value, decoded.
Status DecodeFsst(std::string_view table, ByteSpan coded, Values& out);

}  // namespace lance_nd::file
