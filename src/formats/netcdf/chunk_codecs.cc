#include "formats/netcdf/chunk_codecs.h"

#include <algorithm>
#include <cerrno>
#include <memory>

#include <arrow/util/endian.h>
#include <blosc.h>
#include <bzlib.h>
#include <lz4.h>
#include <zstd.h>

extern "C" {  // Only some distributions add this to the header.
#include <lzf.h>
}

namespace lance_nd::netcdf {
namespace {

using Parameters = ChunkCodec::Parameters;
using Reserve = ChunkCodec::Reserve;

unsigned ParameterOr(Parameters parameters, size_t index, unsigned otherwise) {
  return index < parameters.size() ? parameters[index] : otherwise;
}

// These libraries take `char*` also for what they only read.
char* AsChars(const uint8_t* bytes) { return reinterpret_cast<char*>(const_cast<uint8_t*>(bytes)); }

/// HDF5 would read past the end of a chunk that comes out too short. Only the output of its
/// scale-offset filter may be, which starts with a count of bits and the width of its minimum.
bool IsWholeChunk(ByteSpan output, size_t chunk_bytes) {
  constexpr size_t kScaleOffsetHeaderBytes = 21;
  return output.size() >= chunk_bytes ||
         (output.size() >= kScaleOffsetHeaderBytes && Load<uint32_t>(output.data()) <= 64 &&
          output[4] == sizeof(uint64_t));
}

// bzip2: one stream. The parameter is the level.

size_t CompressBzip2(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  const uint64_t room = input.size() + input.size() / 100 + 600;  // As its manual says.
  uint8_t* output = reserve(room);
  if (output == nullptr) return 0;
  auto size = static_cast<unsigned>(room);
  const auto level = static_cast<int>(std::clamp(ParameterOr(parameters, 0, 9), 1U, 9U));
  const int code = BZ2_bzBuffToBuffCompress(AsChars(output), &size, AsChars(input.data()),
                                            input.size(), level, 0, 0);
  return code == BZ_OK ? size : 0;
}

size_t DecompressBzip2(ByteSpan input, Parameters /*parameters*/, const Reserve& reserve) {
  bz_stream stream{.next_in = AsChars(input.data()),
                   .avail_in = static_cast<unsigned>(input.size())};
  if (BZ2_bzDecompressInit(&stream, 0, 0) != BZ_OK) return 0;
  const std::unique_ptr<bz_stream, int (*)(bz_stream*)> ending(&stream, BZ2_bzDecompressEnd);
  for (uint64_t done = 0, room = input.size() + 65536;; done = room, room += room / 2) {
    uint8_t* output = reserve(room);
    if (output == nullptr) return 0;
    stream.next_out = AsChars(output + done);
    stream.avail_out = room - done;
    const int code = BZ2_bzDecompress(&stream);
    if (code == BZ_STREAM_END) return room - stream.avail_out;
    if (code != BZ_OK || stream.avail_out != 0) return 0;
  }
}

// LZF: no framing. The parameters are two versions, and the size of a chunk.

constexpr size_t kLzfChunkBytes = 2;

void FitLzf(unsigned /*value_bytes*/, unsigned chunk_bytes, std::vector<unsigned>& parameters) {
  constexpr unsigned kFilterVersion = 4;
  if (parameters.size() <= kLzfChunkBytes) parameters = {kFilterVersion, LZF_VERSION, 0};
  parameters[kLzfChunkBytes] = chunk_bytes;
}

size_t CompressLzf(ByteSpan input, Parameters /*parameters*/, const Reserve& reserve) {
  // libnetcdf makes each filter mandatory, so a chunk that grows must fit too.
  const uint64_t room = input.size() + input.size() / 16 + 64;
  uint8_t* output = reserve(room);
  return output == nullptr ? 0 : lzf_compress(input.data(), input.size(), output, room);
}

size_t DecompressLzf(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  if (input.empty()) return 0;
  const size_t chunk_bytes = ParameterOr(parameters, kLzfChunkBytes, 0);
  for (uint64_t room = std::max(chunk_bytes, input.size());; room *= 2) {
    uint8_t* output = reserve(room);
    if (output == nullptr) return 0;
    errno = 0;
    const size_t size = lzf_decompress(input.data(), input.size(), output, room);
    if (size != 0) return IsWholeChunk({output, size}, chunk_bytes) ? size : 0;
    if (errno != E2BIG) return 0;
  }
}

// Blosc: one buffer of its own format. The parameters are two versions, and then these.

enum BloscParameter : uint8_t {
  kBloscValueBytes = 2,
  kBloscChunkBytes,
  kBloscLevel,
  kBloscShuffle,
  kBloscCompressor,
};

void FitBlosc(unsigned value_bytes, unsigned chunk_bytes, std::vector<unsigned>& parameters) {
  constexpr unsigned kFilterVersion = 2;
  if (parameters.size() <= kBloscChunkBytes)
    parameters = {kFilterVersion, BLOSC_VERSION_FORMAT, 0, 0};
  parameters[kBloscValueBytes] = value_bytes > BLOSC_MAX_TYPESIZE ? 1 : value_bytes;
  parameters[kBloscChunkBytes] = chunk_bytes;
}

size_t CompressBlosc(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  const uint64_t room = input.size() + BLOSC_MAX_OVERHEAD;
  uint8_t* output = input.size() > BLOSC_MAX_BUFFERSIZE ? nullptr : reserve(room);
  if (output == nullptr) return 0;
  const auto within = [&](size_t index, unsigned otherwise, unsigned least, unsigned most) {
    return static_cast<int>(std::clamp(ParameterOr(parameters, index, otherwise), least, most));
  };
  // A buffer names its compressor, so any can stand in for one that this Blosc lacks.
  const char* compressor = nullptr;
  if (blosc_compcode_to_compname(within(kBloscCompressor, BLOSC_BLOSCLZ, 0, UINT8_MAX),
                                 &compressor) < 0) {
    compressor = BLOSC_BLOSCLZ_COMPNAME;
  }
  return std::max(
      0, blosc_compress_ctx(within(kBloscLevel, 5, 0, 9),
                            within(kBloscShuffle, BLOSC_SHUFFLE, 0, BLOSC_BITSHUFFLE),
                            within(kBloscValueBytes, 1, 1, BLOSC_MAX_TYPESIZE), input.size(),
                            input.data(), output, room, compressor, 0, 1));
}

size_t DecompressBlosc(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  if (input.size() < BLOSC_MIN_HEADER_LENGTH) return 0;
  size_t size = 0;
  size_t stored_bytes = 0;
  size_t block_bytes = 0;
  blosc_cbuffer_sizes(input.data(), &size, &stored_bytes, &block_bytes);
  // Some writers store the unused end of their buffer too.
  if (stored_bytes > input.size() || blosc_cbuffer_validate(input.data(), stored_bytes, &size) != 0)
    return 0;
  uint8_t* output = reserve(size);
  if (output == nullptr || blosc_decompress_ctx(input.data(), output, size, 1) != size) return 0;
  return IsWholeChunk({output, size}, ParameterOr(parameters, kBloscChunkBytes, 0)) ? size : 0;
}

// LZ4: the chunk's size in 64 bits, a block's size in 32, and each block after its stored size in
// 32, all big-endian. A block that did not shrink is stored as it is. The parameter is a block's
// size.

constexpr size_t kLz4HeaderBytes = sizeof(uint64_t) + sizeof(uint32_t);

size_t CompressLz4(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  using arrow::bit_util::ToBigEndian;
  constexpr size_t kLargestBlock = size_t{1} << 30U;
  const size_t wanted = ParameterOr(parameters, 0, 0);
  const size_t block_bytes =
      std::min({wanted == 0 ? SIZE_MAX : wanted, kLargestBlock, input.size()});
  if (block_bytes == 0) return 0;
  uint8_t* output =
      reserve(kLz4HeaderBytes + input.size() + (input.size() / block_bytes + 1) * sizeof(uint32_t));
  if (output == nullptr) return 0;
  Save(output, ToBigEndian<uint64_t>(input.size()));
  Save(output + sizeof(uint64_t), ToBigEndian<uint32_t>(block_bytes));
  size_t size = kLz4HeaderBytes;
  for (size_t done = 0; done < input.size(); done += block_bytes) {
    const auto plain = static_cast<int>(std::min(block_bytes, input.size() - done));
    uint8_t* block = output + size + sizeof(uint32_t);
    int stored = LZ4_compress_default(AsChars(&input[done]), AsChars(block), plain, plain - 1);
    if (stored == 0) std::memcpy(block, &input[done], stored = plain);
    Save(output + size, ToBigEndian<uint32_t>(stored));
    size += sizeof(uint32_t) + stored;
  }
  return size;
}

size_t DecompressLz4(ByteSpan input, Parameters /*parameters*/, const Reserve& reserve) {
  using arrow::bit_util::FromBigEndian;
  constexpr uint64_t kBestRatio = 256;
  if (input.size() < kLz4HeaderBytes) return 0;
  const uint64_t size = FromBigEndian(Load<uint64_t>(input.data()));
  const uint64_t block_bytes =
      std::min<uint64_t>(FromBigEndian(Load<uint32_t>(&input[sizeof(uint64_t)])), size);
  if (block_bytes == 0 || block_bytes > LZ4_MAX_INPUT_SIZE || size / kBestRatio > input.size())
    return 0;
  uint8_t* output = reserve(size);
  if (output == nullptr) return 0;
  input = input.subspan(kLz4HeaderBytes);
  for (uint64_t done = 0; done < size; done += block_bytes) {
    if (input.size() < sizeof(uint32_t)) return 0;
    const auto plain = static_cast<int>(std::min(block_bytes, size - done));
    const int stored = FromBigEndian(Load<int32_t>(input.data()));
    input = input.subspan(sizeof(uint32_t));
    if (stored <= 0 || stored > std::ssize(input)) return 0;
    if (stored == plain) {
      std::memcpy(output + done, input.data(), plain);
    } else if (LZ4_decompress_safe(AsChars(input.data()), AsChars(output + done), stored, plain) !=
               plain) {
      return 0;
    }
    input = input.subspan(stored);
  }
  return input.empty() ? size : 0;
}

// Zstandard: one frame that states its size. The parameter is the level.

size_t CompressZstd(ByteSpan input, Parameters parameters, const Reserve& reserve) {
  const size_t room = ZSTD_compressBound(input.size());
  uint8_t* output = reserve(room);
  if (output == nullptr) return 0;
  const auto level = static_cast<int>(ParameterOr(parameters, 0, ZSTD_CLEVEL_DEFAULT));
  const size_t size = ZSTD_compress(output, room, input.data(), input.size(), level);
  return ZSTD_isError(size) ? 0 : size;
}

size_t DecompressZstd(ByteSpan input, Parameters /*parameters*/, const Reserve& reserve) {
  const uint64_t room = ZSTD_getFrameContentSize(input.data(), input.size());
  uint8_t* output = reserve(room);  // The codes for errors are too large for that.
  if (output == nullptr) return 0;
  const size_t size = ZSTD_decompress(output, room, input.data(), input.size());
  return ZSTD_isError(size) ? 0 : size;
}

}  // namespace

const std::array<ChunkCodec, kChunkCodecCount>& ChunkCodecs() {
  static constexpr std::array<ChunkCodec, kChunkCodecCount> kCodecs = {{
      {307, "bzip2", CompressBzip2, DecompressBzip2, nullptr},
      {32000, "lzf", CompressLzf, DecompressLzf, FitLzf},
      {32001, "blosc", CompressBlosc, DecompressBlosc, FitBlosc},
      {32004, "lz4", CompressLz4, DecompressLz4, nullptr},
      {32015, "zstd", CompressZstd, DecompressZstd, nullptr},
  }};
  return kCodecs;
}

}  // namespace lance_nd::netcdf
