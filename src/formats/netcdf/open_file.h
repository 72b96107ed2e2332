#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "base/tiling.h"
#include "model/record/file.h"

/// What the classic formats and NetCDF-4 have in common, for files too large to hold at once.
namespace lance_nd::netcdf {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

/// By the place of the variable in its file.
using Tilings = std::map<size_t, Tiling>;

inline Shape ShapeOf(const File& file, const FileVariable& variable) {
  Shape shape;
  for (const int dim : variable.dims) shape.push_back(file.dims[dim].size);
  return shape;
}

/// A file whose header has been read and checked. Its bytes must outlive it.
class OpenFile {
 public:
  virtual ~OpenFile() = default;

  /// Its variables have no values until `ReadAllBut`.
  virtual File& file() = 0;
  virtual Status ReadAllBut(const Tilings& split) = 0;
  /// Packed values of a variable of numbers or chars.
  virtual Result<BufferPointer> Read(size_t variable, const Box& box) = 0;
};

/// Is called now and then while bytes are read, so that the caller can let go of mapped pages.
using OnProgress = std::function<void()>;

/// Values for a variable that a file to be written has none for.
struct PackedTile {
  size_t variable = 0;
  Box box;
  BufferPointer packed;
};

/// Gives none after the last.
using NextTile = std::function<Result<std::optional<PackedTile>>()>;

}  // namespace lance_nd::netcdf
