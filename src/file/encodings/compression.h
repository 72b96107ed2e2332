#pragma once

#include "base/bytes.h"
#include "base/errors.h"

namespace lance_nd::file {

/// General-purpose compression. The numbers are Lance's.
enum class Scheme { kNone = 0, kLz4 = 1, kZstd = 2 };

/// What the encoder knows of some bytes. It changes how zstd works, and not what a reader does.
struct Texture {
  /// Parts of equal size and unlike content, each of which gets its own entropy code.
  int planes = 1;
  /// So many of the first planes are random, and are stored as they are. Fewer than `planes`.
  int noise_planes = 0;

  /// How hard it is worth looking for bytes that repeat.
  enum class Repeats {
    kUnknown,
    /// Only in long runs. Among measurements, short matches are chance, and double the time.
    kRuns,
    /// Also in short pieces, as from one line of a swath's coordinates to the next.
    kPieces,
    /// Only three bytes at a time, as in ascending numbers. Finding those takes long.
    kTriples,
  };
  Repeats repeats = Repeats::kUnknown;
};

/// Appends the raw size and the compressed bytes.
void Compress(Scheme scheme, int level, ByteSpan input, const Texture& texture, Bytes& out);

/// Appends the raw bytes. If the input claims more than `most`, it is `Corrupt`.
Status Decompress(Scheme scheme, ByteSpan input, uint64_t most, Bytes& out);

}  // namespace lance_nd::file
