#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/errors.h"
#include "base/tiling.h"
#include "formats/cf/attributes.h"
#include "formats/cf/cf_attributes.h"
#include "lance_nd/dataset.h"
#include "model/record/file.h"

namespace lance_nd::netcdf {

/// Some values of a variable, as a block of their own.
struct Sample {
  Shape shape;
  std::shared_ptr<arrow::Buffer> packed;
};
using Samples = std::map<size_t, Sample>;

/// The row for a file, with its encoding record. The arguments are those of `ReadOptions`. A
/// variable that has a sample instead of values takes its form from that, and becomes a stand-in.
Result<Dataset> Decode(File file, bool raw, const std::vector<std::string>& displaced_attrs,
                       AttributeConverter& converter, const Samples& samples = {});

struct DecodedTile {
  std::shared_ptr<arrow::ArrayData> values;
  Coding coding;
  /// Its nulls stand for other bits than those of the variable's stand-in do.
  bool has_own_missing = false;
};

/// Decodes the variables of one file a tile at a time.
class TileDecoder {
 public:
  TileDecoder(File header, bool raw);
  TileDecoder(const TileDecoder&) = delete;
  TileDecoder& operator=(const TileDecoder&) = delete;

  /// It knows which chars are joined.
  const File& file() const { return file_; }

  /// False if the header alone tells the type of the decoded values.
  bool DependsOnValues(size_t variable) const;
  Result<DecodedTile> Decode(size_t variable, Sample tile);
  /// False if these have time units, but are no times that can be decoded.
  Result<bool> HasNoBadTime(size_t variable, Sample tile);

 private:
  File file_;
  std::vector<CfAttributes> cf_;
};

/// Turns a box of a row's variable into one of the file's.
void AddJoinedChars(const File& file, const FileVariable& variable, Box& box);

/// While it lives, the variable has dimensions of its own with these sizes.
class Reshaped {
 public:
  Reshaped(File& file, FileVariable& variable, const Shape& shape);
  Reshaped(const Reshaped&) = delete;
  Reshaped& operator=(const Reshaped&) = delete;
  ~Reshaped();

 private:
  File& file_;
  FileVariable& variable_;
  std::vector<int> dims_;
};

}  // namespace lance_nd::netcdf
