#include "sql/key_bounds.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "model/time/date_text.h"
#include "sql/binding/terms.h"

namespace lance_nd::sql {
namespace {

/// Each version's manifest has two for each fragment.
constexpr size_t kLongestBound = 256;

bool CanBeBounded(const TypePtr& type) {
  const Family family = FamilyOf(type);
  if (family == Family::kFloat) return type->id() != arrow::Type::HALF_FLOAT;
  return arrow::is_integer(type->id()) || type->id() == arrow::Type::STRING ||
         type->id() == arrow::Type::TIMESTAMP;
}

std::string BytesOfBound(const DatumView& values, int64_t index) {
  if (values.family() == Family::kText) return std::string(values.Text(index));
  Bytes bytes;
  values.family() == Family::kFloat ? bytes.Put(values.Real(index))
                                    : bytes.Put(static_cast<uint64_t>(values.Integer(index)));
  return std::string(AsText(bytes.span()));
}

void WriteBound(std::string_view bytes, Family family, CellWriter& out) {
  if (family == Family::kText) return out.Text(bytes);
  if (bytes.size() != sizeof(uint64_t)) return out.Null();
  family == Family::kFloat ? out.Real(Load<double>(AsBytes(bytes).data()))
                           : out.Integer(Load<int64_t>(AsBytes(bytes).data()));
}

/// A name that is a variable in all rows that have it, or a global attribute in all.
struct BoundedName {
  static Result<std::optional<BoundedName>> Of(const Syntax& path, model::Names& names) {
    if (!path.IsPath()) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto reference, Resolve(path, {}, names, /*exact_case=*/false));
    const auto is_variable = [](const model::Field& one) {
      return one.is_variable() && !one.is_alone;
    };
    const auto is_global = [](const model::Field& one) {
      return one.is_attribute() && one.variable.empty() && !one.is_alone;
    };
    if (reference.fields.empty() || !(std::ranges::all_of(reference.fields, is_variable) ||
                                      std::ranges::all_of(reference.fields, is_global)))
      return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto subject,
                          model::Subject::Make(names, reference, model::Subject::Use::kTimes));
    return BoundedName{subject.is_variable(), subject.ColumnsBehind()};
  }

  bool is_variable;
  std::vector<ColumnPath> columns;

  bool operator==(const BoundedName&) const = default;
};

bool IsExtremeOfOne(const Syntax& syntax) {
  const std::optional<Reduction> reduction = ReductionOf(syntax);
  return reduction && IsExtreme(*reduction) && syntax.children.size() == 1;
}

/// Comparisons of one name with constants, which a value of each matching row passes.
struct TermsOnName {
  /// Empty unless the condition asks nothing else.
  static Result<std::optional<TermsOnName>> Of(const Syntax& condition, model::Names& names) {
    const bool at_points =
        ReductionOf(condition) == Reduction::kAny && condition.children.size() == 1;
    TermsOnName found;
    for (const Syntax* conjunct : ConjunctsOf(at_points ? condition.children[0] : condition)) {
      const std::optional<Term> term = TermOf(*conjunct);
      if (!term) return std::nullopt;
      const bool is_extreme = !at_points && IsExtremeOfOne(*term->subject);
      ARROW_ASSIGN_OR_RAISE(
          auto name,
          BoundedName::Of(is_extreme ? term->subject->children[0] : *term->subject, names));
      if (!name || name->is_variable != (at_points || is_extreme) ||
          (!found.terms.empty() && *name != found.name))
        return std::nullopt;
      found.name = *std::move(name);
      found.terms.push_back(*term);
    }
    return found;
  }

  BoundedName name;
  std::vector<Term> terms;
};

/// Whether such a date is refused depends on the calendars of all rows.
bool NamesUnusualDate(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kString)
    return std::ranges::any_of(syntax.children, NamesUnusualDate);
  const model::DateText text = model::ParseDateText(syntax.text);
  return text.fault == model::DateText::Fault::kNone &&
         !DayNumber(model::Calendar::kProleptic, text.date);
}

/// Null if bounds of this type tell nothing.
NodePtr BindTerms(std::span<const Term> terms, const Bounds& bounds) {
  const Subjects none;
  Scope scope(none, {});
  Binder binder(scope, /*is_trial=*/false);
  Nodes tests;
  for (const Term& term : terms) {
    tests.push_back(MayHold(binder, term, bounds, true).ValueOr(nullptr));
    if (!tests.back() || tests.back()->fallible) return nullptr;
  }
  return And(std::move(tests)).ValueOr(nullptr);
}

/// The sets in which a condition can refuse no row, and those among them in which it matches none.
struct Verdicts {
  Ranges told, ruled_out;
};

using BoundsOfSets = std::vector<std::optional<ValueBounds>>;

/// For sets whose bounds have one type.
Result<Verdicts> JudgeAlike(std::span<const Term> terms, const BoundsOfSets& all, RangeSpan sets) {
  const TypePtr& type = all[sets[0].begin]->type;
  const Bounds bounds{Input(type, true), Input(type, true)};
  const NodePtr test = BindTerms(terms, bounds);
  if (!test) return Verdicts();
  CellWriter least(type), greatest(type);
  for (const Range& range : sets) {
    for (int64_t set = range.begin; set < range.end; ++set) {
      WriteBound(all[set]->least, FamilyOf(type), least);
      WriteBound(all[set]->greatest, FamilyOf(type), greatest);
    }
  }
  NodeValues known;
  ARROW_ASSIGN_OR_RAISE(known[bounds.min.get()], least.Finish());
  ARROW_ASSIGN_OR_RAISE(known[bounds.max.get()], greatest.Finish());
  ARROW_ASSIGN_OR_RAISE(const Datum holds, test->Evaluate({Count(sets), &known}));
  ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(holds, Count(sets)));
  const Ranges told = model::ValidPositions(*mask);
  const Ranges fails = Intersection(told, Complement(model::TruePositions(*mask), Count(sets)));
  return Verdicts{Pick(sets, told), Pick(sets, fails)};
}

Result<Verdicts> JudgeSets(std::span<const Term> terms, const BoundsOfSets& all) {
  std::set<std::string_view> units;
  std::map<std::string_view, Ranges> by_type;
  for (int64_t set = 0; set < std::ssize(all); ++set) {
    if (all[set] && !all[set]->units.empty()) units.insert(all[set]->units);
    if (all[set] && CanBeBounded(all[set]->type))
      Extend(by_type[all[set]->type->fingerprint()], {set, set + 1});
  }
  // A row that matches nothing can still differ in its units from another.
  const bool are_all_known = std::ranges::all_of(all, &std::optional<ValueBounds>::has_value);
  Verdicts verdicts;
  if (units.size() > (are_all_known ? 1 : 0)) return verdicts;
  for (const auto& [type, sets] : by_type) {
    ARROW_ASSIGN_OR_RAISE(const Verdicts own, JudgeAlike(terms, all, sets));
    verdicts = {Union(verdicts.told, own.told), Union(verdicts.ruled_out, own.ruled_out)};
  }
  return verdicts;
}

}  // namespace

Result<std::optional<BoundsRecipe>> BoundsRecipe::OfKey(std::string_view key,
                                                        const SchemaPtr& schema) {
  model::Names names(*schema);
  ARROW_ASSIGN_OR_RAISE(const KeySyntax parsed, ParseKey(key, names));
  const Syntax& path = IsExtremeOfOne(parsed.syntax) ? parsed.syntax.children[0] : parsed.syntax;
  ARROW_ASSIGN_OR_RAISE(auto name, BoundedName::Of(path, names));
  if (!name) return std::nullopt;
  BoundsRecipe recipe{std::move(name->columns)};
  ARROW_ASSIGN_OR_RAISE(recipe.keys.emplace_back(),
                        SortKey::OfExtreme(path, name->is_variable, false, schema));
  if (name->is_variable) {
    ARROW_ASSIGN_OR_RAISE(recipe.keys.emplace_back(), SortKey::OfExtreme(path, true, true, schema));
  }
  return recipe;
}

void BoundsTally::Add(const DatumView& values, int64_t index) {
  if (!least_ || !greatest_) {
    least_ = greatest_ = Cell{values, index};
  } else if (!values.type()->Equals(least_->values.type())) {
    has_several_types_ = true;
  } else if (CompareCells(values, index, least_->values, least_->index) < 0) {
    least_ = Cell{values, index};
  } else if (CompareCells(values, index, greatest_->values, greatest_->index) > 0) {
    greatest_ = Cell{values, index};
  }
}

std::optional<ValueBounds> BoundsTally::Finish(const Notes& notes) const {
  ValueBounds bounds;
  for (const auto& [note, rows] : notes) {
    const bool differs = !bounds.units.empty() && bounds.units != note.units.spelling;
    if (note.kind != Note::Kind::kUnits || differs) return std::nullopt;
    bounds.units = note.units.spelling;
  }
  if (!least_ || !greatest_) return bounds;
  bounds.type = least_->values.type();
  if (has_several_types_ || !CanBeBounded(bounds.type)) return std::nullopt;
  bounds.least = BytesOfBound(least_->values, least_->index);
  bounds.greatest = BytesOfBound(greatest_->values, greatest_->index);
  if (std::max(bounds.least.size(), bounds.greatest.size()) > kLongestBound) return std::nullopt;
  return bounds;
}

Result<Ranges> RuleOutSets(const Syntax& condition, const arrow::Schema& schema, int64_t sets,
                           const FindBounds& find, const IsHarmless& is_harmless) {
  if (NamesUnusualDate(condition)) return Ranges();
  model::Names names(schema);
  const std::vector<const Syntax*> conjuncts = ConjunctsOf(condition);
  // A term is reached by the rows that have passed those before it, and may refuse them.
  Ranges unrefused = Complement({}, sets);
  Ranges ruled_out;
  for (const Syntax* conjunct : conjuncts) {
    if (unrefused.empty()) break;
    ARROW_ASSIGN_OR_RAISE(const auto asked, TermsOnName::Of(*conjunct, names));
    ARROW_ASSIGN_OR_RAISE(const Verdicts verdicts,
                          asked ? JudgeSets(asked->terms, find(asked->name.columns)) : Verdicts());
    ruled_out = Union(ruled_out, Intersection(verdicts.ruled_out, unrefused));
    if (conjunct != conjuncts.back() && !is_harmless(*conjunct))
      unrefused = Intersection(unrefused, verdicts.told);
  }
  return ruled_out;
}

}  // namespace lance_nd::sql
