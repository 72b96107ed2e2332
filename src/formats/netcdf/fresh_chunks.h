#pragma once

#include "base/tiling.h"

namespace lance_nd::netcdf {

/// The chunks of a variable that has no source file to take them from. Whoever sends its tiles
/// makes those of whole chunks.
inline Shape FreshChunk(const Shape& shape, int value_bytes) {
  constexpr int64_t kChunkBytes = 1 << 20;
  return Tiling::OfChunks(shape, Shape(shape.size(), 1), kChunkBytes / value_bytes).tile;
}

}  // namespace lance_nd::netcdf
