#pragma once

#include <functional>

#include "model/axes.h"
#include "model/values/subject.h"
#include "read/describe/sightings.h"
#include "read/describe/value_range.h"
#include "read/plan/fragment_columns.h"

/// What one column of a variable has in a batch of rows.
namespace lance_nd::read {

/// Rows in which a variable has the same dimensions, type and describing attributes.
struct VariableGroup {
  /// Has the form, and the stats of each row.
  model::Part part;
  std::vector<std::string> dims;
  model::AxisEvidence evidence;
  std::string long_name;
  /// The names in its `coordinates` attribute.
  std::string coordinates;
  /// Of values that are stored packed, as in a raw table.
  model::Unpacking unpacking;
  /// The rows whose range the stats do not tell. In the others, no stats means no values.
  Ranges unknown;
  /// Whether that is for lack of stats, or as a rule, and not for a stray fill value.
  bool lacks_stats = false;

  /// Whether its values are numbers, times or durations.
  bool has_order() const;
  /// Of the unpacked values.
  model::TypePtr type() const;
  model::Number Unpacked(model::Number stored) const;
  /// From the stats of a row that is not `unknown`.
  ValueRange RangeIn(int64_t row) const;
  ValueRange RangeIn(RangeSpan rows) const;
};

/// Immutable, and safe to share between threads.
class ColumnSurveyor {
 public:
  static Result<ColumnSurveyor> Make(model::Names& names, const model::Field& column);

  /// Numbers with the units of a time are read as times by a second reader, which is slow to make.
  bool MayHoldTimesAsNumbers(model::Rows& rows) const;
  Status AddTimeReader(model::Names& names);

  const std::string& name() const { return fields_.column.name; }
  void AddColumns(std::vector<ColumnPath>& columns) const;
  Result<std::vector<VariableGroup>> Survey(model::Rows& rows) const;

  /// How many values the variable has in a row.
  Result<int64_t> CountValues(model::Rows& rows, int64_t row) const;

  /// Reads the values of some rows of a fragment, a few megabytes at a time. `visit` gets each
  /// row's position among them, and some of its values. A large row may come more than once.
  using VisitValues = std::function<void(int64_t position, const arrow::Array& values, Range some)>;
  Status ReadValues(FragmentColumns& columns, RangeSpan rows, model::RecordCache& records,
                    const arrow::StopToken& stop, const VisitValues& visit) const;

 private:
  Result<VariableGroup> DescribeGroup(model::Rows& rows, model::Part part) const;
  Status FindUnknown(model::Rows& rows, VariableGroup& group) const;

  model::VariableFields fields_;
  std::shared_ptr<const model::PartReader> reader_;
};

/// Calls `visit` with each of the values that is not null.
template <typename Visit>
void ForEachNumber(const arrow::Array& values, Range some, const Visit& visit) {
  const bool has_nulls = values.null_count() > 0;
  model::VisitNumbers(values, [&](const auto& number_at) {
    for (int64_t i = some.begin; i < some.end; ++i) {
      if (!has_nulls || values.IsValid(i)) visit(number_at(i));
    }
  });
}

}  // namespace lance_nd::read
