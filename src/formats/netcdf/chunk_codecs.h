#pragma once

#include <array>
#include <functional>
#include <span>
#include <vector>

#include "base/bytes.h"

namespace lance_nd::netcdf {

/// A compression that HDF5 leaves to plugins, with the framing and parameters of the usual plugin.
struct ChunkCodec {
  using Parameters = std::span<const unsigned>;
  /// Gives the output room for so many bytes and keeps what it holds, or returns null.
  using Reserve = std::function<uint8_t*(uint64_t bytes)>;
  /// Returns the size of the output, or 0 after a failure. Any input and parameters are safe.
  using Transform = size_t (*)(ByteSpan input, Parameters parameters, const Reserve& reserve);

  /// As registered with The HDF Group.
  int id;
  const char* name;
  Transform compress;
  Transform decompress;
  /// Notes a new dataset's sizes in its parameters. Null if they have no place for those.
  void (*fit)(unsigned value_bytes, unsigned chunk_bytes, std::vector<unsigned>& parameters);
};

inline constexpr size_t kChunkCodecCount = 5;

/// bzip2, LZF, Blosc, LZ4 and Zstandard.
const std::array<ChunkCodec, kChunkCodecCount>& ChunkCodecs();

}  // namespace lance_nd::netcdf
