// Takes its input as a date, as units, and as an encoding record, as the model reads them.

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "base/bytes.h"
#include "findings.h"
#include "model/time/date_text.h"
#include "model/values/values.h"

namespace lance_nd::model {
namespace {

using fuzz::Require;

void TryDate(std::string_view text) {
  const DateText date = ParseDateText(text);
  if (date.fault != DateText::Fault::kNone) return;
  const DateText again = ParseDateText(FormatDate(date.date));
  Require(again.fault == DateText::Fault::kNone && FormatDate(again.date) == FormatDate(date.date),
          "a date reads back as it is written");
}

void TryValues(Evidence evidence) {
  for (const ScalarPtr& value :
       {arrow::MakeScalar(1.5), arrow::MakeScalar(int16_t{-32'767}), arrow::MakeScalar("a "),
        ScalarPtr(std::make_shared<arrow::TimestampScalar>(1, arrow::TimeUnit::NANO))}) {
    evidence.column_type = value->type;
    const Meaning meaning = MeaningOf(evidence);
    if (!meaning.fault.empty()) continue;
    const Stretch all{{0, 1}, &meaning};
    const Result<ArrayPtr> meant = Interpret(*arrow::MakeArrayFromScalar(*value, 1), {&all, 1});
    Require(meant.ok() && (*meant)->ValidateFull().ok() && (*meant)->type()->Equals(meaning.type),
            "values of the type of their meaning");
  }
}

void TryUnits(const std::string& text) {
  for (const char* calendar : {"", "julian", "360_day"}) {
    TryValues({.attributes = {{"units", arrow::MakeScalar(text)},
                              {"calendar", arrow::MakeScalar(calendar)},
                              {"missing_value", arrow::MakeScalar(text)}},
               .times = Evidence::Times::kAlways});
  }
  const Result<UnitsRelation> relation = CompareUnits({text}, {"K"});
  Require(relation.ok() && relation == CompareUnits({"K"}, {text}), "units relate alike both ways");
}

}  // namespace
}  // namespace lance_nd::model

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lance_nd::model;
  const std::string text(lance_nd::AsText({data, size}));
  TryDate(text);
  TryUnits(text);
  const std::shared_ptr<const Record> record = RecordCache().Get(text);
  for (const auto& [name, variable] : record->variables) TryValues({.record = variable.get()});
  return 0;
}
