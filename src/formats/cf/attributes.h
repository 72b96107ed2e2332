#pragma once

#include <array>
#include <memory>
#include <string>
#include <unordered_map>

#include "base/errors.h"
#include "model/record/file.h"

/// Between a file's attributes and the scalars of a row.
namespace lance_nd::netcdf {

/// Remembers the values that it has made, since those of an archive repeat. Not thread-safe.
class AttributeConverter {
 public:
  /// The row's value, or null if the row cannot hold one. Notes in `attr` what the record must add
  /// for `RestoreAttribute` to give it back.
  Result<std::shared_ptr<arrow::Scalar>> ToRow(const File& file, FileAttribute& attr);

 private:
  struct Known {
    std::shared_ptr<arrow::Scalar> value;
    bool literal;
    size_t padding;
  };

  /// By atomic type, then by packed value.
  std::array<std::unordered_map<std::string, Known>, kString + 1> known_;
  size_t known_bytes_ = 0;
};

/// The packed values of an attribute that is not a literal. Numbers may have been promoted.
Result<std::string> RestoreAttribute(const arrow::Scalar& value, const File& file,
                                     const FileAttribute& attr);

/// The items of a list, or else an array of just `value`.
Result<std::shared_ptr<arrow::ArrayData>> ItemsOf(const arrow::Scalar& value);

}  // namespace lance_nd::netcdf
