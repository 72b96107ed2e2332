#pragma once

#include "base/bytes.h"
#include "base/errors.h"

namespace lance_nd::file {

/// General-purpose compression. The numbers are Lance's.
enum class Scheme { kNone = 0, kLz4 = 1, kZstd = 2 };

/// Appends the raw size and the compressed bytes. If `input` is several `planes` of equal size and
/// unlike content, zstd gives each its own entropy code.
void Compress(Scheme scheme, int level, ByteSpan input, int planes, Bytes& out);

/// Appends the raw bytes.
Status Decompress(Scheme scheme, ByteSpan input, Bytes& out);

}  // namespace lance_nd::file
