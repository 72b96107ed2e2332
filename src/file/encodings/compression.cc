#include "file/encodings/compression.h"

#include <algorithm>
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

ZSTD_CCtx* StartFrame(int level, size_t size) {
  thread_local const std::unique_ptr<ZSTD_CCtx, size_t (*)(ZSTD_CCtx*)> context(ZSTD_createCCtx(),
                                                                                ZSTD_freeCCtx);
  if (!context) throw std::bad_alloc();
  ZSTD_CCtx_reset(context.get(), ZSTD_reset_session_and_parameters);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_compressionLevel, level);
  ZSTD_CCtx_setPledgedSrcSize(context.get(), size);
  return context.get();
}

void SearchFor(Texture::Repeats repeats, ZSTD_CCtx* context) {
  using enum Texture::Repeats;
  const auto set = [&](ZSTD_cParameter key, int value) {
    ZSTD_CCtx_setParameter(context, key, value);
  };
  if (repeats == kUnknown) return;
  set(ZSTD_c_minMatch, repeats == kRuns ? 7 : repeats == kPieces ? 4 : 3);
  if (repeats == kRuns) return set(ZSTD_c_hashLog, 8);
  set(ZSTD_c_strategy, repeats == kPieces ? ZSTD_lazy : ZSTD_btopt);
  set(ZSTD_c_searchLog, repeats == kPieces ? 2 : 1);
}

// Starts a new block every `block_bytes`, and returns the size of the frame.
size_t WriteFrame(ZSTD_CCtx* context, ByteSpan input, size_t block_bytes,
                  std::span<uint8_t> target) {
  ZSTD_outBuffer output{target.data(), target.size(), 0};
  do {
    ZSTD_inBuffer part{input.data(), std::min(block_bytes, input.size()), 0};
    input = input.subspan(part.size);
    const auto directive = input.empty() ? ZSTD_e_end : ZSTD_e_flush;
    while (Checked(ZSTD_compressStream2(context, &output, &part, directive)) > 0) {
    }
  } while (!input.empty());
  return output.pos;
}

// zstd has no call that stores bytes unseen. So this writes a frame header and a raw block of its
// own (RFC 8878), over the header of a frame that holds the rest.
size_t CompressAfterNoise(int level, ByteSpan input, size_t plane_bytes, size_t noise_bytes,
                          std::span<uint8_t> target) {
  constexpr size_t kHeaderWithoutSize = 6;
  constexpr size_t kOwnHeaders = 12;
  constexpr uint8_t kOneSegmentWithSize = 0xA0;
  ZSTD_CCtx* context = StartFrame(level, input.size() - noise_bytes);
  ZSTD_CCtx_setParameter(context, ZSTD_c_contentSizeFlag, 0);
  if (level <= 1) SearchFor(Texture::Repeats::kRuns, context);
  const size_t start = kOwnHeaders + noise_bytes - kHeaderWithoutSize;
  const size_t rest =
      WriteFrame(context, input.subspan(noise_bytes), plane_bytes, target.subspan(start));
  Bytes front = Bytes::Within(target);
  front.Put<uint32_t>(ZSTD_MAGICNUMBER);
  front.Put(kOneSegmentWithSize);
  front.Put(static_cast<uint32_t>(input.size()));
  const auto raw_block = static_cast<uint32_t>(noise_bytes << 3);
  std::memcpy(front.Extend(3), &raw_block, 3);
  front.Append(input.first(noise_bytes));
  return start + rest;
}

size_t CompressZstd(int level, ByteSpan input, const Texture& texture, std::span<uint8_t> target) {
  constexpr size_t kSmallestPlane = 256;
  const size_t plane_bytes = input.size() / texture.planes;
  const size_t noise_bytes = texture.noise_planes * plane_bytes;
  if (noise_bytes > 0 && noise_bytes <= ZSTD_BLOCKSIZE_MAX) {
    return CompressAfterNoise(level, input, plane_bytes, noise_bytes, target);
  }
  ZSTD_CCtx* context = StartFrame(level, input.size());
  SearchFor(texture.repeats, context);
  return WriteFrame(context, input, plane_bytes < kSmallestPlane ? input.size() : plane_bytes,
                    target);
}

Status CheckClaim(uint64_t size, uint64_t most) {
  if (size <= most) return Status::OK();
  return Corrupt("a compressed buffer claims {} bytes, and can hold at most {}", size, most);
}

Status DecompressZstd(ByteSpan input, uint64_t most, Bytes& out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(),
                                                                                ZSTD_freeDCtx);
  if (!context) throw std::bad_alloc();
  // A block of 4 bytes can stand for 128 KiB, and none for more.
  constexpr size_t kLargestRatio = 1 << 15;
  if (input.size() < 8) return Corrupt("a zstd buffer is cut short");
  const auto size = Load<uint64_t>(input.data());
  ARROW_RETURN_NOT_OK(CheckClaim(size, std::min(most, kLargestRatio * input.size())));
  const size_t result = ZSTD_decompressDCtx(context.get(), out.Extend(size), size, input.data() + 8,
                                            input.size() - 8);
  return result == size ? Status::OK() : Corrupt("a zstd buffer does not decompress");
}

Status DecompressLz4(ByteSpan input, uint64_t most, Bytes& out) {
  constexpr size_t kLargestRatio = 256;
  if (input.size() < 4 || input.size() > INT32_MAX) return Corrupt("an LZ4 buffer is cut short");
  ARROW_RETURN_NOT_OK(
      CheckClaim(Load<uint32_t>(input.data()),
                 std::min<uint64_t>({most, kLargestRatio * input.size(), INT32_MAX})));
  const auto size = Load<int32_t>(input.data());
  const int result =
      LZ4_decompress_safe(AsText(input).data() + 4, reinterpret_cast<char*>(out.Extend(size)),
                          static_cast<int>(input.size() - 4), size);
  return result == size ? Status::OK() : Corrupt("an LZ4 buffer does not decompress");
}

}  // namespace

void Compress(Scheme scheme, int level, ByteSpan input, const Texture& texture, Bytes& out) {
  // The bound of zstd covers that of LZ4; the rest is for a block header between planes.
  const size_t room = ZSTD_compressBound(input.size()) + input.size() / 1024 + 16 * texture.planes;
  if (scheme == Scheme::kZstd) {
    out.Put<uint64_t>(input.size());
  } else {
    out.Put(static_cast<uint32_t>(input.size()));
  }
  uint8_t* target = out.Extend(room);
  const size_t size =
      scheme == Scheme::kZstd
          ? CompressZstd(level, input, texture, {target, room})
          : LZ4_compress_default(reinterpret_cast<const char*>(input.data()),
                                 reinterpret_cast<char*>(target), static_cast<int>(input.size()),
                                 static_cast<int>(room));
  out.Truncate(out.size() - room + size);
}

Status Decompress(Scheme scheme, ByteSpan input, uint64_t most, Bytes& out) {
  if (input.empty()) return Status::OK();
  return scheme == Scheme::kZstd ? DecompressZstd(input, most, out)
                                 : DecompressLz4(input, most, out);
}

}  // namespace lance_nd::file
