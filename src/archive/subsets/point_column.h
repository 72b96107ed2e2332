#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "lance_nd/dataset.h"

namespace lance_nd::archive {

/// How a NetCDF file stores a column of points. That follows from all its values.
class PointColumn {
 public:
  /// Refuses a type that NetCDF has no form for.
  static Result<PointColumn> Of(std::shared_ptr<arrow::Field> field);

  /// Must see all values before any other call.
  Status Watch(const arrow::Array& values);

  /// With its attributes, and an empty array of the stored type.
  Result<Variable> Header() const;
  /// Nulls stay, for the writer to fill.
  Result<std::shared_ptr<arrow::Array>> Stored(const arrow::Array& values) const;

 private:
  bool is_text() const;
  bool is_time() const;
  std::shared_ptr<arrow::DataType> StoredType() const;
  Result<std::shared_ptr<arrow::Array>> Ticks(const arrow::Array& times) const;
  void DescribeTimes(std::vector<Attribute>& attrs) const;
  Status WatchIntegers(const arrow::Array& values);

  std::shared_ptr<arrow::Field> field_;
  bool has_nulls_ = false;
  int longest_text_ = 1;
  /// Whether one of its integers is NetCDF's mark for a missing one.
  bool has_default_fill_ = false;
  /// The coarsest unit that counts all its times exactly, in its own ticks and in nanoseconds.
  int64_t step_ticks_ = 1;
  int64_t step_nanos_ = 1;
};

}  // namespace lance_nd::archive
