#include "lance_nd/subsets.h"

#include "base/errors.h"
#include "base/user_text.h"
#include "bindings.h"
#include "calls.h"
#include "model/axes.h"
#include "model/time/date_text.h"

namespace lance_nd::python {
namespace {

void SaveBlocks(const Dataset& dataset, nb::handle read, const nb::bytes& path,
                const StorageOptions& storage) {
  std::exception_ptr raised;
  const auto read_block =
      [&](size_t variable, const std::vector<int64_t>& start,
          const std::vector<int64_t>& count) -> Result<std::shared_ptr<arrow::Array>> {
    const nb::gil_scoped_acquire locked;
    try {
      return ImportArray(read(variable, start, count));
    } catch (const nb::python_error&) {
      raised = std::current_exception();
      return Status::Cancelled("cancelled");
    }
  };
  Call([&, target = FromBytes(path)](const arrow::StopToken& stop) {
    const Status saved =
        SaveNetCdf(dataset, read_block, target, {.stop = stop, .storage = storage});
    return raised ? Status::OK() : saved;
  });
  if (raised) std::rethrow_exception(raised);
}

/// A day of a calendar, and nanoseconds from its midnight.
using Moment = std::pair<int64_t, int64_t>;

/// Where the period starts and ends that a text names, such as a month, a day or a minute.
std::pair<Moment, Moment> PeriodOf(const std::string& text, const std::string& calendar_name) {
  using model::DateText;
  DateText parsed = model::ParseDateText(text);
  if (parsed.has_short_year && parsed.fault == DateText::Fault::kNone)
    parsed.fault = DateText::Fault::kCentury;
  if (parsed.fault != DateText::Fault::kNone)
    Check(InvalidArgument("'{}' {}", Printable(text), Explain(parsed.fault)));
  const auto calendar = model::ParseCalendar(calendar_name).value_or(model::Calendar::kStandard);
  const auto from = [&](model::Date date) { return Moment{FirstDayFrom(calendar, date), 0}; };
  const auto [year, month, day] = parsed.date;
  if (parsed.span != DateText::Span::kInstant) {
    const bool ends_year = parsed.span == DateText::Span::kYear || month == 12;
    return {from(parsed.date), ends_year ? from({year + 1, 1, 1}) : from({year, month + 1, 1})};
  }
  if (const std::optional<int64_t> number = DayNumber(calendar, parsed.date))
    return {{*number, parsed.nanos}, {*number, parsed.nanos + parsed.resolution}};
  // People end a year on 31 December, also where months have 30 days.
  if (!DayNumber(model::Calendar::kProleptic, parsed.date))
    Check(InvalidArgument("the {} calendar has no '{}'", CalendarName(calendar), Printable(text)));
  return {from(parsed.date), from(parsed.date)};
}

bool IsLongitude(const std::string& name, const std::map<std::string, std::string>& attrs) {
  model::AxisEvidence evidence{.name = name};
  for (size_t i = 0; i < model::kAxisAttributes.size(); ++i) {
    const auto found = attrs.find(std::string(model::kAxisAttributes[i]));
    if (found != attrs.end()) evidence.attributes[i] = found->second;
  }
  return model::MatchAxis(evidence).axis == model::Axis::kLongitude;
}

}  // namespace

void BindSubsets(nb::module_& module) {
  module.def("save_netcdf", SaveBlocks)
      .def("history_line", HistoryLine)
      .def("period_of", PeriodOf)
      .def("is_longitude", IsLongitude)
      .def("did_you_mean", [](const std::string& name, const std::vector<std::string>& names) {
        return DidYouMean(name, {names.begin(), names.end()});
      });
}

}  // namespace lance_nd::python
