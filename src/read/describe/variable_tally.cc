#include "read/describe/variable_tally.h"

#include <set>

#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/user_text.h"
#include "base/wording.h"
#include "model/values/missing.h"

namespace lance_nd::read {
namespace {

using arrow::Type;
using Spellings = std::vector<std::pair<std::string, Sightings>>;

std::string PlainTypeName(const arrow::DataType& type) {
  if (arrow::is_floating(type.id())) return fmt::format("float{}", type.bit_width());
  if (arrow::is_string(type.id())) return "string";
  return type.id() == Type::TIMESTAMP || type.id() == Type::DURATION ? type.name()
                                                                     : type.ToString();
}

std::vector<CountedText> AsCountedTexts(const Spellings& spellings) {
  std::vector<CountedText> texts;
  texts.reserve(spellings.size());
  for (const auto& [text, seen] : spellings) texts.push_back({text, seen.rows});
  return texts;
}

// Names a row for each but the most common one.
Finding Disagreement(std::string kind, const std::string& variable, std::string_view what,
                     const Spellings& spellings, const table::Snapshot& snapshot) {
  constexpr size_t kNamedAtMost = 5;
  Finding finding{std::move(kind), variable};
  std::vector<std::string> items;
  for (const auto& [text, seen] : spellings) {
    const bool is_first = items.empty();
    if (!is_first) finding.rows += seen.rows;
    if (items.size() == kNamedAtMost) items.emplace_back("and more");
    if (items.size() > kNamedAtMost) continue;
    items.push_back(fmt::format("'{}' in {}", Printable(text), Counted(seen.rows, "row")));
    if (!is_first) items.back() += fmt::format(" (such as {})", LabelOfRow(snapshot, seen.first));
  }
  finding.message = fmt::format("{} has {}: {}", Printable(variable), what, fmt::join(items, ", "));
  return finding;
}

// Different if any two are, and the same only if all are.
Result<model::UnitsRelation> RelateUnits(const SightingsBy<model::Units>& all) {
  const model::Units* known = nullptr;
  model::UnitsRelation relation = model::UnitsRelation::kSame;
  for (const auto& [units, seen] : all) {
    const model::Units& first = all.begin()->first;
    ARROW_ASSIGN_OR_RAISE(const bool is_known, model::AreKnownUnits(units));
    if (!is_known) {
      if (AsciiToLower(units.spelling) != AsciiToLower(first.spelling))
        relation = model::UnitsRelation::kUnknown;
      continue;
    }
    if (known == nullptr) known = &units;
    ARROW_ASSIGN_OR_RAISE(const auto found, model::CompareUnits(*known, units));
    if (found == model::UnitsRelation::kDifferent) return found;
    if (known != &first) relation = model::UnitsRelation::kUnknown;
  }
  return relation;
}

// What can be compared with what: times, durations, or numbers.
Type::type SortOfValues(const arrow::DataType& type) {
  return arrow::is_numeric(type.id()) ? Type::DOUBLE : type.id();
}

struct TypedBound {
  model::Number number;
  const arrow::DataType* type;

  double InSeconds() const {
    return static_cast<double>(number * model::NanosPerTick(*type) / model::kNanosPerSecond);
  }

  bool operator<(const TypedBound& other) const {
    if (type->id() == Type::TIMESTAMP)
      return CalendarTime::Of(number, *type) < CalendarTime::Of(other.number, *other.type);
    return type->id() == Type::DURATION ? InSeconds() < other.InSeconds() : number < other.number;
  }

  model::ScalarPtr AsScalar() const {
    if (type->id() == Type::TIMESTAMP)
      return arrow::MakeScalar(CalendarTime::Of(number, *type).Text());
    if (type->id() == Type::DURATION) return arrow::MakeScalar(InSeconds());
    // Stats give a zero of either sign.
    const model::Number plain = number == 0 ? 0 : number;
    model::ScalarPtr scalar = arrow::MakeScalar(static_cast<double>(plain));
    model::VisitNativeType(
        *type, [&]<typename T>(T) { scalar = arrow::MakeScalar(static_cast<T>(plain)); });
    return scalar;
  }
};

}  // namespace

void VariableTally::Add(const VariableGroup& group, const Sightings& seen,
                        std::optional<ValueRange> range) {
  const model::Form& form = group.part.form;
  dims_[group.dims].Add(seen);
  types_[PlainTypeName(*form.type)].Add(seen);
  if (!group.long_name.empty()) long_names_[group.long_name].Add(seen);
  if (!form.units.spelling.empty()) units_[form.units].Add(seen);
  if (!form.fault.empty()) faults_[form.fault].Add(seen);
  lacks_range_ |= !range;
  if (!range || range->empty()) return;
  TypedRange& known = ranges_[group.type()->fingerprint()];
  known.type = group.type();
  known.range.Add(*range);
}

void VariableTally::FillRange(VariableSummary& summary) const {
  std::vector<TypedBound> bounds;
  std::set<Type::type> sorts;
  for (const auto& [fingerprint, typed] : ranges_) {
    bounds.push_back({typed.range.low, typed.type.get()});
    bounds.push_back({typed.range.high, typed.type.get()});
    sorts.insert(SortOfValues(*typed.type));
  }
  if (sorts.size() != 1 || lacks_range_) return;
  const auto [least, greatest] = std::minmax_element(bounds.begin(), bounds.end());
  summary.min = least->AsScalar();
  summary.max = greatest->AsScalar();
}

Result<VariableSummary> VariableTally::Finish(const std::string& name,
                                              const table::Snapshot& snapshot,
                                              std::vector<Finding>& warnings) const {
  VariableSummary summary{.name = name};
  for (const auto& [dims, seen] : MostCommonFirst(dims_)) {
    const std::vector<std::string> earlier = summary.dims;
    summary.rows += seen.rows;
    std::ranges::copy_if(dims, std::back_inserter(summary.dims), [&](const std::string& dim) {
      return std::ranges::count(earlier, dim) == 0;
    });
  }
  if (!long_names_.empty()) summary.long_name = MostCommonFirst(long_names_)[0].first;
  SightingsBy<std::string> by_spelling;
  for (const auto& [units, seen] : units_) by_spelling[units.spelling].Add(seen);
  const Spellings units = MostCommonFirst(by_spelling);
  const Spellings types = MostCommonFirst(types_);
  summary.units = AsCountedTexts(units);
  summary.dtypes = AsCountedTexts(types);

  ARROW_ASSIGN_OR_RAISE(const auto relation,
                        units.size() > 1 ? RelateUnits(units_) : model::UnitsRelation::kSame);
  const bool units_differ = relation == model::UnitsRelation::kDifferent;
  if (!units_differ) FillRange(summary);
  if (relation != model::UnitsRelation::kSame) {
    warnings.push_back(Disagreement("units", name,
                                    units_differ ? "units that differ" : "units that may differ",
                                    units, snapshot));
  }
  if (types.size() > 1)
    warnings.push_back(Disagreement("types", name, "types that differ", types, snapshot));
  Sightings undecoded;
  for (const auto& [fault, seen] : faults_) undecoded.Add(seen);
  if (undecoded.rows > 0) {
    const auto [fault, seen] = MostCommonFirst(faults_)[0];
    warnings.push_back(
        {"undecoded", name, undecoded.rows,
         fmt::format("{} cannot be decoded in {}, such as {}: {}", Printable(name),
                     Counted(undecoded.rows, "row"), LabelOfRow(snapshot, seen.first), fault)});
  }
  return summary;
}

}  // namespace lance_nd::read
