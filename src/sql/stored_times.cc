#include "sql/stored_times.h"

#include <algorithm>

#include <arrow/array/builder_primitive.h>

#include "sql/functions/times.h"

namespace lance_nd::sql {
namespace {

using model::Calendar;

const model::TimeUnits* CountedIn(const model::Part& variable, int64_t row) {
  const auto found = std::ranges::partition_point(
      variable.counted_times, [&](const auto& run) { return run.first.end <= row; });
  const bool has_row = found != variable.counted_times.end() && found->first.begin <= row;
  return has_row ? &found->second : nullptr;
}

template <typename Type, typename Convert>
Result<model::ArrayPtr> ConvertTimes(const model::ArrayPtr& times, RangeSpan wanted,
                                     const TypePtr& type, const Convert& convert) {
  const DatumView view(times);
  arrow::NumericBuilder<Type> builder(type, arrow::default_memory_pool());
  for (const Range& range : Intersection(wanted, model::ValidPositions(*times))) {
    ARROW_RETURN_NOT_OK(builder.AppendNulls(range.begin - builder.length()));
    for (int64_t i = range.begin; i < range.end; ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto value, convert(InstantAt(view, i)));
      ARROW_RETURN_NOT_OK(builder.Append(value));
    }
  }
  ARROW_RETURN_NOT_OK(builder.AppendNulls(times->length() - builder.length()));
  return builder.Finish();
}

Result<model::ArrayPtr> AsCounts(const model::ArrayPtr& times, RangeSpan wanted,
                                 const model::TimeUnits& units) {
  // A double would lose the last digits of nanoseconds.
  auto whole = ConvertTimes<arrow::Int64Type>(
      times, wanted, arrow::int64(), [&](Int128 instant) -> Result<int64_t> {
        const Int128 since = instant - units.epoch_ns;
        const auto steps = static_cast<int64_t>(since / units.step_ns);
        if (Int128{steps} * units.step_ns == since) return steps;
        return Status::Invalid("between two steps");
      });
  if (whole.ok()) return whole;
  return ConvertTimes<arrow::DoubleType>(
      times, wanted, arrow::float64(), [&](Int128 instant) -> Result<double> {
        return static_cast<double>(static_cast<model::Number>(instant - units.epoch_ns) /
                                   units.step_ns);
      });
}

}  // namespace

Result<model::ArrayPtr> AsStoredTimes(const model::ArrayPtr& times, RangeSpan wanted,
                                      const model::Part* variable, int64_t row) {
  if (const model::TimeUnits* units = variable != nullptr ? CountedIn(*variable, row) : nullptr)
    return AsCounts(times, wanted, *units);
  const Calendar calendar = model::CalendarOf(*times->type());
  const TypePtr& plain = model::TimeType(Calendar::kProleptic);
  if (calendar == Calendar::kProleptic) return times;
  if (!IsModelCalendar(calendar)) return times->View(plain);
  return ConvertTimes<arrow::TimestampType>(
      times, wanted, plain, [&](Int128 instant) -> Result<int64_t> {
        if (const auto same = SameFields(instant, calendar, Calendar::kProleptic))
          return static_cast<int64_t>(*same / model::NanosPerTick(*plain));
        return InvalidArgument(
            "a new time falls on {} of the {} calendar, which the row's timestamps cannot hold; "
            "replace the row from Python",
            FormatDate(ToCivil(calendar, instant).date), CalendarName(calendar));
      });
}

}  // namespace lance_nd::sql
