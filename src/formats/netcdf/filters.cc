#include "formats/netcdf/filters.h"

#include <algorithm>
#include <array>
#include <utility>

#include <hdf5.h>

#include "formats/netcdf/chunk_codecs.h"

namespace lance_nd::netcdf {
namespace {

size_t least_chunk_bytes = 0;

/// HDF5's filter interface: replaces `*buffer`, and returns the size of the result or 0.
template <size_t kIndex>
size_t RunFilter(unsigned flags, size_t parameter_count, const unsigned* parameters, size_t size,
                 size_t* capacity, void** buffer) {
  void* output = nullptr;
  size_t room = 0;
  const auto reserve = [&](uint64_t bytes) -> uint8_t* {
    if (bytes == 0 || bytes > UINT32_MAX) return nullptr;  // No chunk has such a size.
    void* grown = H5resize_memory(output, bytes);
    if (grown == nullptr) return nullptr;
    room = bytes;
    return static_cast<uint8_t*>(output = grown);
  };
  const ChunkCodec& codec = ChunkCodecs()[kIndex];
  const bool unpacks = (flags & H5Z_FLAG_REVERSE) != 0;
  size_t result = (unpacks ? codec.decompress : codec.compress)(
      {static_cast<const uint8_t*>(*buffer), size}, {parameters, parameter_count}, reserve);
  if (unpacks && result < least_chunk_bytes) result = 0;
  if (result != 0) {
    std::swap(*buffer, output);
    *capacity = room;
  }
  H5free_memory(output);
  return result;
}

/// HDF5 calls this for a new dataset, whose chunks need not be those of its source.
template <size_t kIndex>
herr_t FitParameters(hid_t creation, hid_t type, hid_t /*space*/) {
  constexpr size_t kMostParameters = 16;
  const ChunkCodec& codec = ChunkCodecs()[kIndex];
  if (codec.fit == nullptr) return 0;
  std::array<hsize_t, H5S_MAX_RANK> shape{};
  const int rank = H5Pget_chunk(creation, shape.size(), shape.data());
  const size_t value_bytes = H5Tget_size(type);
  size_t chunk_bytes = value_bytes;
  for (int axis = 0; axis < rank; ++axis) chunk_bytes *= shape[axis];

  unsigned flags = 0;
  size_t count = kMostParameters;
  std::vector<unsigned> parameters(count);
  if (rank < 0 || H5Pget_filter_by_id2(creation, codec.id, &flags, &count, parameters.data(), 0,
                                       nullptr, nullptr) < 0) {
    return -1;
  }
  parameters.resize(std::min(count, kMostParameters));
  codec.fit(value_bytes, chunk_bytes, parameters);
  return H5Pmodify_filter(creation, codec.id, flags, parameters.size(), parameters.data());
}

// HDF5 passes a filter no context, so each needs functions of its own.
template <size_t kIndex = 0>
bool RegisterFrom() {
  const H5Z_class2_t filter = {.version = H5Z_CLASS_T_VERS,
                               .id = ChunkCodecs()[kIndex].id,
                               .encoder_present = 1,
                               .decoder_present = 1,
                               .name = ChunkCodecs()[kIndex].name,
                               .set_local = FitParameters<kIndex>,
                               .filter = RunFilter<kIndex>};
  H5Zregister(&filter);
  if constexpr (kIndex + 1 < kChunkCodecCount) RegisterFrom<kIndex + 1>();
  return true;
}

}  // namespace

void RegisterFilters() { [[maybe_unused]] static const bool kRegistered = RegisterFrom(); }

void ExpectChunkBytes(size_t bytes) { least_chunk_bytes = bytes; }

}  // namespace lance_nd::netcdf
