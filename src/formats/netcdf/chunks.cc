#include "formats/netcdf/chunks.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <mutex>

#include <libdeflate.h>

#include "base/tasks.h"
#include "formats/netcdf/hdf5_handle.h"
#include "model/record/file.h"

#if H5_VERSION_GE(2, 0, 0)
#define LANCE_ND_READ_CHUNK H5Dread_chunk1
#else
#define LANCE_ND_READ_CHUNK H5Dread_chunk
#endif

namespace lance_nd::netcdf {
namespace {

// A shuffled chunk has the first bytes of all its values, then the second bytes, and so on.
template <int kWidth>
void Unshuffle(const char* __restrict planes, int64_t plane_size, int64_t count,
               char* __restrict values) {
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (int byte = 0; byte < kWidth; ++byte)
      values[i * kWidth + byte] = planes[byte * plane_size + i];
  }
}

template <int kWidth>
void Shuffle(const char* __restrict values, int64_t count, int64_t plane_size,
             char* __restrict planes) {
  for (int64_t i = 0; i < count; ++i) {
#pragma GCC unroll 8
    for (int byte = 0; byte < kWidth; ++byte)
      planes[byte * plane_size + i] = values[i * kWidth + byte];
  }
}

LANCE_ND_VECTORISED void UnshuffleAny(int width, const char* planes, int64_t plane_size,
                                      int64_t count, char* values) {
  if (width == 2) return Unshuffle<2>(planes, plane_size, count, values);
  if (width == 4) return Unshuffle<4>(planes, plane_size, count, values);
  Unshuffle<8>(planes, plane_size, count, values);
}

LANCE_ND_VECTORISED void ShuffleAny(int width, const char* values, int64_t count,
                                    int64_t plane_size, char* planes) {
  if (width == 2) return Shuffle<2>(values, count, plane_size, planes);
  if (width == 4) return Shuffle<4>(values, count, plane_size, planes);
  Shuffle<8>(values, count, plane_size, planes);
}

bool IsNativeNumber(hid_t type, int width) {
  const H5T_class_t kind = H5Tget_class(type);
  return (kind == H5T_INTEGER || kind == H5T_FLOAT) && H5Tget_size(type) == width &&
         width <= sizeof(double) &&
         H5Tequal(type, Handle(H5Tget_native_type(type, H5T_DIR_ASCEND))) > 0;
}

// The one parameter of the filter at that place, if it is the one wanted.
std::optional<int> ParameterOf(hid_t creation, int place, H5Z_filter_t wanted) {
  unsigned flags = 0;
  unsigned parameter = 0;
  size_t count = 1;
  const H5Z_filter_t found =
      H5Pget_filter2(creation, place, &flags, &count, &parameter, 0, nullptr, nullptr);
  return found == wanted && count == 1 ? std::optional<int>(parameter) : std::nullopt;
}

std::vector<hsize_t> OffsetsOf(const Box& chunk) {
  return {chunk.start.begin(), chunk.start.end()};
}

}  // namespace

std::optional<DeflatedChunks> DeflatedChunks::Of(hid_t dataset, int width) {
  const Handle creation(H5Dget_create_plist(dataset));
  const Handle type(H5Dget_type(dataset));
  const int filters = H5Pget_nfilters(creation);
  if (filters < 1 || filters > 2 || !IsNativeNumber(type, width)) return std::nullopt;
  const std::optional<int> level = ParameterOf(creation, filters - 1, H5Z_FILTER_DEFLATE);
  if (!level || (filters == 2 && ParameterOf(creation, 0, H5Z_FILTER_SHUFFLE) != width))
    return std::nullopt;
  std::array<hsize_t, H5S_MAX_RANK> extent{};
  std::array<hsize_t, H5S_MAX_RANK> chunk{};
  const int rank = H5Sget_simple_extent_dims(Handle(H5Dget_space(dataset)), extent.data(), nullptr);
  if (rank < 1 || H5Pget_chunk(creation, H5S_MAX_RANK, chunk.data()) != rank) return std::nullopt;
  DeflatedChunks chunks;
  chunks.dataset_ = dataset;
  chunks.chunks_ = {{extent.begin(), extent.begin() + rank}, {chunk.begin(), chunk.begin() + rank}};
  chunks.width_ = width;
  chunks.is_shuffled_ = filters == 2 && width > 1;
  chunks.level_ = *level;
  chunks.fill_.resize(width);
  H5Pget_fill_value(creation, type, chunks.fill_.data());
  const int64_t size = SizeOf(chunks.chunks_.tile);
  return size > 0 && size <= UINT32_MAX / width ? std::optional(chunks) : std::nullopt;
}

bool DeflatedChunks::Read(const Box& box, char* out) const {
  if (box.count.size() != chunks_.shape.size() ||
      box.Within(Box::Whole(chunks_.shape)).count != box.count) {
    return false;
  }
  static libdeflate_decompressor* const inflater = libdeflate_alloc_decompressor();
  std::vector<char> stored;
  const auto inflated = std::make_unique_for_overwrite<char[]>(chunk_bytes());
  const int64_t plane_size = SizeOf(chunks_.tile);
  for (const int64_t number : chunks_.Touching(box)) {
    const Box chunk = ChunkAt(number);
    const std::vector<hsize_t> offsets = OffsetsOf(chunk);
    hsize_t size = 0;
    if (H5Dget_chunk_storage_size(dataset_, offsets.data(), &size) < 0 || size == 0 ||
        size > 2 * chunk_bytes() + 1024) {
      return false;
    }
    stored.resize(std::max<size_t>(stored.size(), size));
    uint32_t skipped_filters = 0;
    if (LANCE_ND_READ_CHUNK(dataset_, H5P_DEFAULT, offsets.data(), &skipped_filters,
                            stored.data()) < 0 ||
        skipped_filters != 0 || inflater == nullptr ||
        libdeflate_zlib_decompress(inflater, stored.data(), size, inflated.get(), chunk_bytes(),
                                   nullptr) != LIBDEFLATE_SUCCESS) {
      return false;
    }
    ForEachRun(chunk.Within(box), chunk, box, [&](int64_t from, int64_t to, int64_t length) {
      if (is_shuffled_) {
        UnshuffleAny(width_, &inflated[from], plane_size, length, out + to * width_);
      } else {
        std::memcpy(out + to * width_, &inflated[from * width_], length * width_);
      }
    });
  }
  return true;
}

bool DeflatedChunks::Fits(const Box& box) const {
  for (size_t axis = 0; axis < box.start.size(); ++axis) {
    const int64_t step = chunks_.tile[axis];
    const int64_t end = box.start[axis] + box.count[axis];
    if (box.start[axis] % step != 0 || (end % step != 0 && end != chunks_.shape[axis]))
      return false;
  }
  return true;
}

Status DeflatedChunks::Write(const Box& box, std::string_view values) const {
  const std::vector<int64_t> numbers = chunks_.Touching(box);
  const int64_t plane_size = SizeOf(chunks_.tile);
  std::atomic<size_t> next = 0;
  std::mutex hdf5;
  const auto work = [&](size_t) -> Status {
    const std::unique_ptr<libdeflate_compressor, decltype(&libdeflate_free_compressor)> deflater(
        libdeflate_alloc_compressor(std::clamp(level_, 0, 9)), libdeflate_free_compressor);
    if (!deflater) return Status::OutOfMemory("libdeflate");
    std::vector<char> plain(chunk_bytes());
    std::vector<char> stored(libdeflate_zlib_compress_bound(deflater.get(), plain.size()));
    for (size_t index = next++; index < numbers.size(); index = next++) {
      const Box chunk = ChunkAt(numbers[index]);
      const Box part = chunk.Within(box);
      // It shows if the dataset is extended later.
      for (int64_t i = 0; part.count != chunk.count && i < std::ssize(plain); ++i)
        plain[i] = fill_[is_shuffled_ ? i / plane_size : i % width_];
      ForEachRun(part, box, chunk, [&](int64_t from, int64_t to, int64_t length) {
        if (is_shuffled_) {
          ShuffleAny(width_, &values[from * width_], length, plane_size, &plain[to]);
        } else {
          std::memcpy(&plain[to * width_], &values[from * width_], length * width_);
        }
      });
      const size_t size = libdeflate_zlib_compress(deflater.get(), plain.data(), plain.size(),
                                                   stored.data(), stored.size());
      const std::scoped_lock lock(hdf5);
      H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);  // Each thread has its own setting.
      errno = 0;
      if (H5Dwrite_chunk(dataset_, H5P_DEFAULT, 0, OffsetsOf(chunk).data(), size, stored.data()) <
          0)
        return Status::IOError(errno != 0 ? std::strerror(errno) : "HDF5 refuses a chunk");
    }
    return Status::OK();
  };
  return ParallelFor(std::min<size_t>(numbers.size(), CoreCount()), work);
}

}  // namespace lance_nd::netcdf
