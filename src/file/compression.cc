#include "file/compression.h"

#include <memory>
#include <new>

#include <lz4.h>
#include <zstd.h>

namespace lance_nd::file {
namespace {

// With room for the worst case in the output, zstd can fail only to allocate.
size_t Checked(size_t zstd_result) {
  if (ZSTD_isError(zstd_result) != 0) throw std::bad_alloc();
  return zstd_result;
}

size_t CompressZstd(int level, ByteSpan input, int planes, std::span<uint8_t> target) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_only);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), input.size());
  constexpr size_t kSmallestPlane = 256;
  if (input.size() < planes * kSmallestPlane) planes = 1;
  ZSTD_outBuffer output{target.data(), target.size(), 0};
  for (int plane = 0; plane < planes; ++plane) {
    ZSTD_inBuffer part{input.data() + input.size() / planes * plane, input.size() / planes, 0};
    const auto directive = plane + 1 == planes ? ZSTD_e_end : ZSTD_e_flush;
    while (Checked(ZSTD_compressStream2(context.get(), &output, &part, directive)) > 0) {
    }
  }
  return output.pos;
}

Status DecompressZstd(ByteSpan input, Bytes& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // A block of 4 bytes can stand for 128 KiB, and none for more.
  constexpr size_t kLargestRatio = 1 << 15;
  if (input.size() < 8) return Corrupt("a zstd buffer is cut short");
  const auto size = Load<uint64_t>(input.data());
  if (size / kLargestRatio > input.size()) return Corrupt("a zstd buffer claims {} bytes", size);
  const size_t result = ZSTD_decompressDCtx(context.get(), out.Extend(size), size, input.data() + 8,
                                            input.size() - 8);
  return result == size ? Status::OK() : Corrupt("a zstd buffer does not decompress");
}

Status DecompressLz4(ByteSpan input, Bytes& out) {
  constexpr size_t kLargestRatio = 256;
  if (input.size() < 4 || input.size() > INT32_MAX) return Corrupt("an LZ4 buffer is cut short");
  const auto size = Load<int32_t>(input.data());
  if (size < 0 || size / kLargestRatio > input.size()) {
    return Corrupt("an LZ4 buffer claims {} bytes", size);
  }
  const int result =
      LZ4_decompress_safe(AsText(input).data() + 4, reinterpret_cast<char*>(out.Extend(size)),
                          static_cast<int>(input.size() - 4), size);
  return result == size ? Status::OK() : Corrupt("an LZ4 buffer does not decompress");
}

}  // namespace

void Compress(Scheme scheme, int level, ByteSpan input, int planes, Bytes& out) {
  // The bound of zstd covers that of LZ4; the rest is for a block header between planes.
  const size_t room = ZSTD_compressBound(input.size()) + input.size() / 1024 + 16 * planes;
  if (scheme == Scheme::kZstd) {
    out.Put<uint64_t>(input.size());
  } else {
    out.Put(static_cast<uint32_t>(input.size()));
  }
  uint8_t* target = out.Extend(room);
  const size_t size =
      scheme == Scheme::kZstd
          ? CompressZstd(level, input, planes, {target, room})
          : LZ4_compress_default(reinterpret_cast<const char*>(input.data()),
                                 reinterpret_cast<char*>(target), static_cast<int>(input.size()),
                                 static_cast<int>(room));
  out.Truncate(out.size() - room + size);
}

Status Decompress(Scheme scheme, ByteSpan input, Bytes& out) {
  if (input.empty()) return Status::OK();
  return scheme == Scheme::kZstd ? DecompressZstd(input, out) : DecompressLz4(input, out);
}

}  // namespace lance_nd::file
