// What the engine asks the model, so that its times and units follow the rules of predicates.

#include "model/values/meaning.h"
#include "lance_nd/stack.h"

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>

#include "bindings.h"
#include "calls.h"
#include "model/values/values.h"

namespace lance_nd::python {
namespace {

using Texts = std::map<std::string, std::string>;

model::Attributes ToModel(const std::vector<Attribute>& stored, const Texts& texts) {
  model::Attributes attributes;
  for (const auto& [name, text] : texts) attributes[name] = arrow::MakeScalar(text);
  for (const Attribute& attribute : stored) attributes.emplace(attribute.name, attribute.value);
  return attributes;
}

/// Timestamps in nanoseconds or else microseconds of the calendar, and its name. None if these are
/// no times that can be decoded.
std::optional<std::pair<Array, std::string>> DecodeTimes(const Variable& variable,
                                                         const Texts& texts, nb::handle values) {
  const std::shared_ptr<arrow::Array> numbers = ImportArray(values);
  const model::Meaning meaning = model::MeaningOf({.column_type = numbers->type(),
                                                   .attributes = ToModel(variable.attrs, texts),
                                                   .times = model::Evidence::Times::kAlways});
  if (!meaning.time_units || !meaning.fault.empty()) return std::nullopt;
  auto times = Check(model::DecodeStoredTimes(numbers, meaning));
  if (!times) return std::nullopt;
  if (model::NanosPerTick(*times->type()) != 1) times = Check(times->View(arrow::int64()));
  return std::pair(Array{times}, std::string(CalendarName(meaning.time_units->calendar)));
}

/// What stands for an unwritten step among the timestamps of a row.
std::vector<int64_t> UnwrittenTimes(const Variable& variable, const std::string& record) {
  static model::RecordCache records;
  const std::shared_ptr<const model::Record> parsed = records.Get(record);
  const model::Meaning meaning = model::MeaningOf(
      {.column_type = variable.values->type(), .record = parsed->Find(variable.name)});
  return {meaning.missing.begin(), meaning.missing.end()};
}

/// None if that is not known.
std::optional<bool> AreSameUnits(const std::string& variable, const Texts& first,
                                 const Texts& second) {
  const auto with = [&](const Texts& texts) {
    Variable named{.name = variable};
    for (const auto& [name, text] : texts) named.attrs.push_back({name, arrow::MakeScalar(text)});
    return named;
  };
  // UDUNITS is not thread-safe, so only the library may call it.
  return Check(HaveSameUnits(with(first), with(second)));
}

}  // namespace

void BindMeaning(nb::module_& module) {
  module.def("are_same_units", AreSameUnits)
      .def("are_time_units",
           [](const std::string& units) { return model::LooksLikeTimeUnits(units); })
      .def("calendar_name",
           [](const std::string& spelling) {
             const auto calendar = model::ParseCalendar(spelling);
             return calendar ? std::string(CalendarName(*calendar)) : spelling;
           })
      .def("decode_times", DecodeTimes)
      .def("unwritten_times", UnwrittenTimes);
}

}  // namespace lance_nd::python
