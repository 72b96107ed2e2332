#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <hdf5.h>

#include "base/errors.h"
#include "base/tiling.h"

namespace lance_nd::netcdf {

/// The chunks of a dataset of numbers that are deflated, and perhaps shuffled before. HDF5 would
/// take them through zlib on one core; libdeflate is two to three times as fast.
class DeflatedChunks {
 public:
  /// None if the dataset is stored in any other way. It must outlive the result.
  static std::optional<DeflatedChunks> Of(hid_t dataset, int width);

  /// False if HDF5 must do it: a chunk was never written, skipped a filter, or is damaged.
  bool Read(const Box& box, char* out) const;

  /// Whether the box is made of whole chunks.
  bool Fits(const Box& box) const;
  /// Deflates on all cores.
  Status Write(const Box& box, std::string_view values) const;

 private:
  /// With what lies beyond the dataset's edge.
  Box ChunkAt(int64_t number) const { return {chunks_[number].start, chunks_.tile}; }
  size_t chunk_bytes() const { return SizeOf(chunks_.tile) * width_; }

  hid_t dataset_ = 0;
  Tiling chunks_;
  int width_ = 0;
  bool is_shuffled_ = false;
  int level_ = 0;
  std::string fill_;
};

}  // namespace lance_nd::netcdf
