#pragma once

#include <memory>
#include <string>
#include <vector>

#include <arrow/array/array_primitive.h>
#include <arrow/datum.h>
#include <arrow/util/cancel.h>

#include "model/values/subject.h"
#include "sql/refusals.h"

namespace lance_nd::sql {

/// What an assignment makes of one variable in one row. The arrays are flat, and equally long.
struct NewValues {
  int64_t row = 0;
  std::vector<std::string> dims;
  std::vector<int64_t> shape;
  /// As predicates see them: what is missing is null. All null if the variable is new.
  model::ArrayPtr before;
  /// These count only where `changed` is true. Times are in the form that the row stores.
  model::ArrayPtr after;
  std::shared_ptr<arrow::BooleanArray> changed;
};

/// What an assignment gives an attribute in some rows.
struct NewAttributes {
  Ranges rows;
  /// One for all rows, or an array as long as the batch. A null removes the attribute.
  arrow::Datum values;
  /// A number that the user wrote, and which so takes the float type that it meets.
  bool is_literal = false;
};

/// The right side of one assignment of an update. A row that lacks a name in it, and for which it
/// gives nothing but missing values, is left as it is. Cheap to copy, and safe to share between
/// threads.
class Setter {
 public:
  struct Texts {
    /// The variable that is set. Empty for an attribute.
    std::string variable;
    std::string expression;
    /// As `nd_any` takes it. If it is empty, every point is set.
    std::string where;
    /// Whether a row that lacks the variable gets it even from a value without dimensions.
    bool is_for_all_rows = false;
  };

  /// With `allows_unknown`, a name that the schema lacks is missing.
  static Result<Setter> Make(const Texts& texts, std::shared_ptr<const arrow::Schema> schema,
                             bool allows_unknown);

  /// The fields that it is sure to read.
  const std::vector<model::ColumnPath>& columns() const;
  /// The names whose values it takes point by point.
  const std::vector<std::string>& point_inputs() const;
  /// Whether it also asks about some variable as a whole, as `nd_max` does.
  bool uses_whole_arrays() const;

  enum class Give { kChangedRows, kAllRows };
  Result<std::vector<NewValues>> SetValues(const model::StoredRows& rows, Give give, Notes& notes,
                                           const arrow::StopToken& stop) const;
  Result<std::vector<NewAttributes>> SetAttribute(const model::StoredRows& rows, RangeSpan wanted,
                                                  Notes& notes, const arrow::StopToken& stop) const;

 private:
  class Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace lance_nd::sql
