// The input is a byte that picks a codec, a byte that counts its parameters, those in 32 bits each,
// and a chunk. The chunk is taken both as compressed and as plain.

#include <algorithm>

#include "findings.h"
#include "formats/netcdf/chunk_codecs.h"

namespace lance_nd::fuzz {
namespace {

using netcdf::ChunkCodec;

// Each buffer has just the size that was asked for, so that ASan sees any access past it.
std::vector<uint8_t> Apply(ChunkCodec::Transform transform, ByteSpan input,
                           ChunkCodec::Parameters parameters) {
  constexpr uint64_t kMostBytes = 4 << 20;
  std::vector<uint8_t> output;
  const size_t size = transform(input, parameters, [&](uint64_t bytes) -> uint8_t* {
    if (bytes == 0 || bytes > kMostBytes) return nullptr;
    output.reserve(bytes);
    output.resize(bytes);
    return output.data();
  });
  Require(size <= output.size(), "a result lies within its buffer");
  output.resize(size);
  return output;
}

void TryChunk(const ChunkCodec& codec, std::vector<unsigned> parameters, ByteSpan chunk) {
  Apply(codec.decompress, chunk, parameters);

  constexpr size_t kLargestPlainChunk = 64 << 10;
  if (chunk.empty() || chunk.size() > kLargestPlainChunk) return;
  if (codec.fit != nullptr) codec.fit(1 + chunk[0] % 8, chunk.size(), parameters);
  const std::vector<uint8_t> compressed = Apply(codec.compress, chunk, parameters);
  Require(std::ranges::equal(Apply(codec.decompress, compressed, parameters), chunk),
          "any chunk can be written, and reads the same");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size < 2) return 0;
  std::vector<unsigned> parameters(data[1] % 8);
  const size_t header_bytes = 2 + parameters.size() * sizeof(unsigned);
  if (size < header_bytes) return 0;
  for (size_t index = 0; index < parameters.size(); ++index)
    parameters[index] = Load<unsigned>(data + 2 + index * sizeof(unsigned));
  TryChunk(netcdf::ChunkCodecs()[data[0] % netcdf::kChunkCodecCount], std::move(parameters),
           ByteSpan(data, size).subspan(header_bytes));
  return 0;
}

}  // namespace lance_nd::fuzz
