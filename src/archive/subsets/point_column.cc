#include "archive/subsets/point_column.h"

#include <algorithm>
#include <cmath>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/key_value_metadata.h>

#include "base/user_text.h"
#include "model/time/calendar.h"
#include "model/values/missing.h"
#include "model/values/numbers.h"
#include "sql/evaluation/arrow_functions.h"

namespace lance_nd::archive {
namespace {

/// For an integer type, or else NaN.
Result<std::shared_ptr<arrow::Scalar>> FillOfPoints(const std::shared_ptr<arrow::DataType>& type) {
  if (arrow::is_floating(type->id())) return arrow::MakeScalar(type, std::nan(""));
  const int64_t of_byte = arrow::is_signed_integer(type->id()) ? -127 : 255;
  const model::Number fill = model::DefaultFill(*type).value_or(of_byte);
  return fill < 0 ? arrow::MakeScalar(type, static_cast<int64_t>(fill))
                  : arrow::MakeScalar(type, static_cast<uint64_t>(fill));
}

}  // namespace

Result<PointColumn> PointColumn::Of(std::shared_ptr<arrow::Field> field) {
  PointColumn column;
  column.field_ = std::move(field);
  const arrow::DataType& type = *column.field_->type();
  if (column.is_time()) {
    column.step_nanos_ = model::kNanosPerSecond;
    if (!arrow::is_date(type.id()))
      column.step_ticks_ = column.step_nanos_ / model::NanosPerTick(type);
  }
  if (column.is_time() || column.is_text() || arrow::is_numeric(type.id()) ||
      type.id() == arrow::Type::BOOL || type.id() == arrow::Type::NA) {
    return column;
  }
  return InvalidArgument(
      "{} is of type {}, which a NetCDF file of points cannot hold; save it as .parquet",
      SqlName(column.field_->name()), type.ToString());
}

bool PointColumn::is_text() const { return arrow::is_binary_like(field_->type()->id()); }

bool PointColumn::is_time() const {
  const arrow::Type::type id = field_->type()->id();
  return id == arrow::Type::TIMESTAMP || id == arrow::Type::DURATION || arrow::is_date(id);
}

Status PointColumn::Watch(const arrow::Array& values) {
  has_nulls_ |= values.null_count() > 0;
  if (arrow::is_integer(values.type_id())) return WatchIntegers(values);
  for (int64_t i = 0; is_text() && i < values.length(); ++i) {
    const int length = static_cast<const arrow::BinaryArray&>(values).value_length(i);
    longest_text_ = std::max(longest_text_, length);
  }
  for (int64_t i = 0; step_ticks_ > 1 && i < values.length(); ++i) {
    while (values.IsValid(i) && values.data()->GetValues<int64_t>(1)[i] % step_ticks_ != 0) {
      step_ticks_ /= 1000;
      step_nanos_ /= 1000;
    }
  }
  return Status::OK();
}

Status PointColumn::WatchIntegers(const arrow::Array& values) {
  ARROW_ASSIGN_OR_RAISE(const auto fill, FillOfPoints(values.type()));
  ARROW_ASSIGN_OR_RAISE(const auto is_fill, sql::CallArrow("equal", {values, fill}));
  has_default_fill_ |= is_fill.array_as<arrow::BooleanArray>()->true_count() > 0;
  return Status::OK();
}

std::shared_ptr<arrow::DataType> PointColumn::StoredType() const {
  if (is_text()) return arrow::fixed_size_binary(longest_text_);
  if (is_time()) return arrow::int64();
  const auto& type = field_->type();
  if (type->id() == arrow::Type::BOOL) return arrow::int8();
  if (type->id() == arrow::Type::HALF_FLOAT || type->id() == arrow::Type::NA)
    return arrow::float32();
  // Readers take the default fill value of all but bytes for missing.
  if (has_default_fill_ && (has_nulls_ || type->byte_width() > 1))
    return type->byte_width() < sizeof(int64_t) ? arrow::int64() : arrow::float64();
  return type;
}

void PointColumn::DescribeTimes(std::vector<Attribute>& attrs) const {
  const std::string unit = step_nanos_ == 1           ? "nanoseconds"
                           : step_nanos_ == 1'000     ? "microseconds"
                           : step_nanos_ == 1'000'000 ? "milliseconds"
                                                      : "seconds";
  const bool is_duration = field_->type()->id() == arrow::Type::DURATION;
  attrs.push_back(
      {"units", arrow::MakeScalar(is_duration ? unit : unit + " since 1970-01-01 00:00:00")});
  if (!is_duration) attrs.push_back({"calendar", arrow::MakeScalar("proleptic_gregorian")});
}

Result<Variable> PointColumn::Header() const {
  const std::shared_ptr<arrow::DataType> type = StoredType();
  Variable variable{.name = field_->name()};
  ARROW_ASSIGN_OR_RAISE(variable.values, arrow::MakeEmptyArray(type));
  for (const std::string key : {"long_name", "standard_name", "units"}) {
    std::string text = field_->metadata() ? field_->metadata()->Get(key).ValueOr("") : "";
    if (key == "long_name" && text.empty()) text = field_->name();
    if (!text.empty() && !(key == "units" && is_time()))
      variable.attrs.push_back({key, arrow::MakeScalar(text)});
  }
  if (is_time()) DescribeTimes(variable.attrs);
  if (field_->type()->id() == arrow::Type::STRING)
    variable.attrs.push_back({"_Encoding", arrow::MakeScalar("utf-8")});
  if (!is_text() && (has_nulls_ || arrow::is_floating(type->id()))) {
    ARROW_ASSIGN_OR_RAISE(const auto fill, FillOfPoints(type));
    variable.attrs.push_back({"_FillValue", fill});
  }
  return variable;
}

Result<std::shared_ptr<arrow::Array>> PointColumn::Ticks(const arrow::Array& times) const {
  if (arrow::is_date(times.type_id())) {
    ARROW_ASSIGN_OR_RAISE(const auto seconds,
                          sql::CastWithArrow(times, arrow::timestamp(arrow::TimeUnit::SECOND)));
    return seconds->View(arrow::int64());
  }
  ARROW_ASSIGN_OR_RAISE(const auto ticks, times.View(arrow::int64()));
  ARROW_ASSIGN_OR_RAISE(const auto steps,
                        sql::CallArrow("divide", {ticks, arrow::Datum(step_ticks_)}));
  return steps.make_array();
}

Result<std::shared_ptr<arrow::Array>> PointColumn::Stored(const arrow::Array& values) const {
  if (is_text()) return arrow::MakeArray(values.data());
  return is_time() ? Ticks(values) : sql::CastWithArrow(values, StoredType());
}

}  // namespace lance_nd::archive
