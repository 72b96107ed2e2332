#include "sql/binding/binder.h"

#include <algorithm>
#include <utility>

#include <arrow/compute/expression.h>

#include "sql/binding/literals.h"
#include "sql/functions/casts.h"
#include "sql/functions/functions.h"
#include "sql/functions/masks.h"
#include "sql/functions/times.h"
#include "sql/syntax/arrow_expression.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;

/// Whether the magnitudes of a function's arguments say nothing about that of its result.
bool ForgetsMagnitude(const Syntax& syntax) {
  const std::optional<Reduction> reduction = ReductionOf(syntax);
  return (reduction && !IsExtreme(*reduction)) || IsComparison(syntax) || IsLogic(syntax) ||
         syntax.kind == Kind::kIsNull || syntax.text.ends_with("length") ||
         syntax.text.ends_with("empty") || syntax.text.starts_with("date") ||
         syntax.text == "cardinality" || syntax.text == "isnan" || syntax.IsCall("within");
}

/// Whether a number that the user wrote goes into the value.
bool HasNumber(const Syntax& syntax) {
  if (syntax.kind == Kind::kNumber) return true;
  if (syntax.kind == Kind::kValue) return arrow::is_numeric(syntax.origin->type()->id());
  if (syntax.kind == Kind::kString) return SpelledNumber(syntax.text) != nullptr;
  if (syntax.IsPath() || ForgetsMagnitude(syntax)) return false;
  if (syntax.IsCall("array_element") && !syntax.children.empty()) {
    return HasNumber(syntax.children[0]);
  }
  return std::ranges::any_of(syntax.children, HasNumber);
}

bool HasBareName(const Syntax& syntax) {
  if (syntax.IsPath()) return syntax.kind == Kind::kName;
  return !ReductionOf(syntax) && std::ranges::any_of(syntax.children, HasBareName);
}

bool HasDoubleQuotes(const Syntax& syntax) {
  return (syntax.kind == Kind::kString && syntax.quoted) ||
         std::ranges::any_of(syntax.children, HasDoubleQuotes);
}

/// A condition that is the same for every row, most likely since a name was put in quotes.
bool IsSlipOfQuotes(const Syntax& term) {
  if (IsLogic(term) || !IsConstant(term)) return false;
  const auto is_text = [](const Syntax& side) { return side.kind == Kind::kString; };
  const auto is_literal = [&](const Syntax& side) {
    return is_text(side) || side.kind == Kind::kNumber;
  };
  const bool compares = IsComparison(term) || term.kind == Kind::kIsNull ||
                        (term.kind == Kind::kCall && term.text.ends_with("like"));
  return HasDoubleQuotes(term) || (compares && std::ranges::any_of(term.children, is_text) &&
                                   std::ranges::all_of(term.children, is_literal));
}

Status ExplainArrays(std::string_view path, std::string_view variable, const TypePtr& values) {
  const Family family = FamilyOf(values);
  const std::string_view test = family == Family::kText      ? "= 'a'"
                                : family == Family::kInstant ? ">= '2020-01-01'"
                                : IsNumeric(family)          ? "> 5"
                                                             : "IS NULL";
  return InvalidArgument(
      "{0} is a whole array in each row; ask about its values, as in nd_any({1} {2}) or "
      "nd_all({1} {2})",
      path, variable, test);
}

/// Replaces the error of an operator that was given the values of a variable.
Result<NodePtr> ExplainIfArray(Result<NodePtr> result, const Syntax& syntax, const Scope& scope) {
  for (size_t i = 0; !result.ok() && i < syntax.children.size(); ++i) {
    const Syntax& child = syntax.children[i];
    if (child.kind == Kind::kField && scope.FormOf(child).kind == Form::Kind::kVariable) {
      const std::string& variable = scope.SubjectOf(child).spelling();
      return ExplainArrays(variable + ".values", variable, scope.FormOf(child).type);
    }
  }
  return result;
}

}  // namespace

bool Binder::VariesByPoint(const Syntax& syntax) const {
  if (syntax.IsPath()) {
    return syntax.kind == Kind::kName && scope_.FormOf(syntax).kind != Form::Kind::kValue;
  }
  return !ReductionOf(syntax) && !syntax.IsCall("is_decoded") &&
         std::ranges::any_of(syntax.children,
                             [&](const Syntax& one) { return VariesByPoint(one); });
}

Status Binder::Fatal(const Status& status, const Syntax& syntax) {
  is_fatal_ |= !status.ok();
  return SiteOf(syntax).Locate(status);
}

Status Binder::Count(const Node& bound) {
  if (++findings_.parts > kMaxBoundParts) {
    return InvalidArgument("the predicate has more than {} parts", kMaxBoundParts);
  }
  if (bound.value && !bound.is_null()) {
    const bool is_list = bound.family() == Family::kList;
    constant_bytes_ += BytesOfCells(is_list ? DatumView(bound.value).Items() : Datum(bound.value));
  }
  if (constant_bytes_ <= kMaxConstantBytes) return Status::OK();
  return InvalidArgument("the constants of the predicate take more than {} MiB",
                         kMaxConstantBytes >> 20U);
}

Result<NodePtr> Binder::Condition(const Syntax& syntax, Outcome outcome, GridBuilder* grid) {
  return BindCondition(syntax, {.outcome = outcome, .in_call = grid != nullptr, .grid = grid});
}

Result<NodePtr> Binder::RowCondition(const Syntax& syntax, bool at_points) {
  return BindCondition(syntax, {.in_call = at_points});
}

Result<NodePtr> Binder::Value(const Syntax& syntax, bool is_measured, GridBuilder* grid) {
  return OrRefusal(Bind(syntax, {.in_call = true, .meets_number = is_measured, .grid = grid}),
                   syntax, arrow::null(), grid);
}

Result<NodePtr> Binder::ConstantBeside(const Syntax& syntax, const TypePtr& other) {
  Result<NodePtr> constant = Bind(syntax, {.in_call = true, .calendar = model::CalendarOf(*other)});
  error_site_.reset();
  return constant;
}

NodePtr Binder::Refuse(const Syntax& term, const Status& error) {
  return AddRefusal(term, SiteOf(term), error, arrow::null());
}

NodePtr Binder::AddRefusal(const Syntax& term, const Site& site, const Status& error,
                           const TypePtr& type) {
  findings_.errors.emplace(std::pair(site.text_number, term.offset), site.Locate(error));
  findings_.notes.push_back(
      {.site = site, .text = error.message(), .guard = std::exchange(guard_, "")});
  return Noting(NullConstant(type), {findings_.notes.back()});
}

NodePtr Binder::NoteUnits(NodePtr node, const Syntax& path) {
  const Form& form = scope_.FormOf(path);
  if (form.units.spelling.empty()) return node;
  findings_.notes.push_back(
      {Note::Kind::kUnits, SiteOf(path), scope_.SubjectOf(path).spelling(), form.units});
  return Noting(std::move(node), {findings_.notes.back()});
}

Grid Binder::FinishGrid(GridBuilder& builder) {
  Grid grid = builder.Finish();
  std::vector<size_t> subjects;
  for (const Grid::Variable& variable : grid.variables) {
    if (variable.spans) subjects.push_back(variable.subject);
  }
  if (subjects.size() > 1) findings_.grids.emplace_back(grid.site, std::move(subjects));
  return grid;
}

Status Binder::AddVariables(const Syntax& syntax, GridBuilder& grid) {
  if (!VariesByPoint(syntax)) return Status::OK();
  if (syntax.IsPath()) return grid.Value(scope_.subjects().IndexOf(syntax)).status();
  for (const Syntax& child : syntax.children) ARROW_RETURN_NOT_OK(AddVariables(child, grid));
  return Status::OK();
}

Result<NodePtr> Binder::OrRefusal(Result<NodePtr> bound, const Syntax& term, const TypePtr& type,
                                  GridBuilder* grid) {
  if (bound.ok()) return bound;
  const Site site = std::exchange(error_site_, std::nullopt).value_or(SiteOf(term));
  if (is_fatal_ || !IsUsersError(bound.status())) return site.Locate(bound.status());
  if (grid != nullptr) ARROW_RETURN_NOT_OK(AddVariables(term, *grid));
  return AddRefusal(term, site, bound.status(), type);
}

Result<NodePtr> Binder::BindCondition(const Syntax& syntax, Context context) {
  if (IsSlipOfQuotes(syntax)) {
    return Fatal(InvalidArgument("this asks about texts alone, and so says the same of every row; "
                                 "write a name bare or in `backticks`, without quotes"),
                 syntax);
  }
  context.meets_number = false;
  Result<NodePtr> bound = Bind(syntax, context);
  if (bound.ok()) bound = AsCondition(*std::move(bound));
  return OrRefusal(std::move(bound), syntax, arrow::boolean(), context.grid);
}

Result<NodePtr> Binder::Bind(const Syntax& syntax, Context context) {
  if (GridBuilder* const grid = context.grid; grid != nullptr && !VariesByPoint(syntax)) {
    context.grid = nullptr;
    ARROW_ASSIGN_OR_RAISE(NodePtr in_row, Bind(syntax, context));
    return grid->Repeat(std::move(in_row));
  }
  Result<NodePtr> result = BindKind(syntax, context);
  if (result.ok() && !(context.grid && syntax.IsPath())) result = NanAsNull(*result);
  if (!result.ok()) {
    if (!error_site_) error_site_ = SiteOf(syntax);
    return result;
  }
  ARROW_RETURN_NOT_OK(Fatal(Count(**result), syntax));
  if (syntax.kind == Kind::kCast && (*result)->value) return Typed(*result);
  return Located(*std::move(result), SiteOf(syntax));
}

Result<NodePtr> Binder::BindKind(const Syntax& syntax, Context context) {
  switch (syntax.kind) {
    case Kind::kName:
    case Kind::kField:
      return BindPath(syntax, context);
    case Kind::kAnd:
    case Kind::kOr:
    case Kind::kNot:
    case Kind::kIs:
      return BindLogic(syntax, context);
    case Kind::kIsNull:
      return BindIsNull(syntax, context);
    case Kind::kIsDistinct:
    case Kind::kCompare:
    case Kind::kIn:
    case Kind::kBetween:
      return BindComparison(syntax, context);
    case Kind::kArithmetic:
      return BindArithmetic(syntax, context);
    case Kind::kCase:
    case Kind::kCaseOf:
      return BindCase(syntax, context);
    case Kind::kCast:
    case Kind::kTryCast:
      return BindCast(syntax, context);
    case Kind::kCall:
      return BindCall(syntax, context);
    case Kind::kOfGroup:
      return group_columns_.at(std::stoul(syntax.text));
    case Kind::kArrowCall: {
      context.meets_number &= !ForgetsMagnitude(syntax);
      Nodes arguments;
      for (const Syntax& child : syntax.children) {
        ARROW_ASSIGN_OR_RAISE(arguments.emplace_back(), Bind(child, context.Inner()));
      }
      return CallInArrow(*syntax.origin, std::move(arguments));
    }
    default:
      return BindLiteral(syntax);
  }
}

Result<Nodes> Binder::BindSides(const Syntax& syntax, Context context) {
  Nodes nodes(syntax.children.size());
  for (const bool constants : {false, true}) {
    for (size_t i = 0; i < nodes.size(); ++i) {
      if (nodes[i] || IsConstant(syntax.children[i]) != constants) continue;
      ARROW_ASSIGN_OR_RAISE(nodes[i], Bind(syntax.children[i], context.Inner()));
      if (constants || nodes[i]->family() != Family::kInstant) continue;
      context.calendar = model::CalendarOf(*nodes[i]->type);
    }
  }
  return nodes;
}

Result<NodePtr> Binder::BindLogic(const Syntax& syntax, Context context) {
  const Outcome outcome = context.outcome;
  if (syntax.kind == Kind::kNot) context.outcome = Opposite(outcome);
  if (syntax.kind == Kind::kIs) {
    context.outcome = syntax.text == "true" ? Outcome::kTrue : Outcome::kFalse;
  }
  Nodes conditions(syntax.children.size());
  for (size_t i = 0; i < conditions.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(conditions[i], BindCondition(syntax.children[i], context));
  }
  if (syntax.kind == Kind::kNot) return Not(conditions[0]);
  if (syntax.kind == Kind::kIs) return Is(conditions[0], syntax.text == "true");
  return syntax.kind == Kind::kAnd ? And(std::move(conditions), outcome)
                                   : Or(std::move(conditions), outcome);
}

Result<NodePtr> Binder::BindPath(const Syntax& syntax, Context context) {
  const size_t subject = scope_.subjects().IndexOf(syntax);
  const std::string& name = scope_.subjects()[subject].spelling();
  const Form& form = scope_.form(subject);
  if (form.kind == Form::Kind::kVariable && syntax.kind == Kind::kName && !context.grid) {
    const Status whole = ExplainArrays(name, name, form.type);
    if (!scope_.subjects()[subject].is_both()) return whole;
    return InvalidArgument("{}, or write {}.{} for the attribute", whole.message(),
                           model::kGlobalAttrs, name);
  }
  if (!form.fault.empty()) {
    guard_ = fmt::format("is_decoded({})", name);
    return InvalidArgument("{} cannot be decoded: {}", name, form.fault);
  }
  NodePtr value = NullConstant(arrow::null());
  if (context.grid) {
    ARROW_ASSIGN_OR_RAISE(value, context.grid->Value(subject));
  } else if (form.kind != Form::Kind::kAbsent) {
    value = scope_.InputOf(subject, Scope::Slot::kValues);
    if (form.kind == Form::Kind::kVariable) value = WholeList(std::move(value), subject);
  }
  return context.meets_number ? NoteUnits(std::move(value), syntax) : value;
}

Result<NodePtr> Binder::BindIsNull(const Syntax& syntax, Context context) {
  const Syntax& operand = syntax.children[0];
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(operand, context.Meeting(false)));
  const bool is_presence = operand.IsPath() && scope_.SubjectOf(operand).is_presence();
  return is_presence ? Not(std::move(value)) : IsNull(std::move(value));
}

Result<NodePtr> Binder::BindComparison(const Syntax& syntax, Context context) {
  context = context.Meeting(std::ranges::any_of(syntax.children, HasNumber));
  context.is_number = std::ranges::any_of(
      syntax.children, [](const Syntax& side) { return side.kind == Kind::kNumber; });
  ARROW_ASSIGN_OR_RAISE(const Nodes sides, BindSides(syntax, context));
  ARROW_ASSIGN_OR_RAISE(const std::vector<Note> dates, CheckDates(syntax, sides));
  Result<NodePtr> result;
  if (syntax.kind == Kind::kCompare) {
    result = Compare(ComparisonOf(syntax.text), sides[0], sides[1]);
  } else if (syntax.kind == Kind::kBetween) {
    result = Between(sides[0], sides[1], sides[2]);
  } else if (syntax.kind == Kind::kIn) {
    result = In(sides[0], {sides.begin() + 1, sides.end()});
  } else if (syntax.runs_on &&
             (sides[1]->family() == Family::kBoolean || syntax.children[1].kind == Kind::kNull)) {
    result = InvalidArgument("put IS DISTINCT FROM and its two sides in parentheses");
  } else {
    result = IsDistinct(sides[0], sides[1]);
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr comparison, ExplainIfArray(std::move(result), syntax, scope_));
  if (dates.empty()) return comparison;
  findings_.notes.insert(findings_.notes.end(), dates.begin(), dates.end());
  return Noting(std::move(comparison), dates);
}

Result<std::vector<Note>> Binder::CheckDates(const Syntax& comparison, const Nodes& sides) {
  std::vector<Note> notes;
  const auto time = std::ranges::find_if(sides, [](const NodePtr& side) {
    return side->family() == Family::kInstant && !side->value;
  });
  for (size_t i = 0; time != sides.end() && i < sides.size(); ++i) {
    const Result<std::optional<model::Date>> date = WrittenDate(*sides[i]);
    ARROW_RETURN_NOT_OK(Fatal(date.status(), comparison.children[i]));
    if (!*date || DayNumber(model::Calendar::kProleptic, **date)) continue;
    const bool is_held = DayNumber(model::CalendarOf(*(*time)->type), **date).has_value();
    notes.push_back({is_held ? Note::Kind::kDateHeld : Note::Kind::kDateLacking,
                     SiteOf(comparison.children[i]), FormatDate(**date)});
  }
  return notes;
}

Result<NodePtr> Binder::BindArithmetic(const Syntax& syntax, Context context) {
  ARROW_ASSIGN_OR_RAISE(Nodes sides, BindSides(syntax, context));
  for (size_t i = 0; i < sides.size(); ++i) {
    const Node& other = *sides[1 - i];
    const bool meets_time = other.family() == Family::kInstant && !other.value;
    ARROW_ASSIGN_OR_RAISE(sides[i], InCalendar(sides[i], meets_time ? model::CalendarOf(*other.type)
                                                                    : context.calendar));
  }
  return ExplainIfArray(Arithmetic(syntax.text[0], sides[0], sides[1]), syntax, scope_);
}

Result<NodePtr> Binder::BindCase(const Syntax& syntax, Context context) {
  context.in_call = true;  // Lance takes CASE only inside a call.
  const std::span children = syntax.children;
  const size_t first = syntax.kind == Kind::kCaseOf ? 1 : 0;
  const auto is_result = [&](size_t i) { return i + 1 == children.size() || i % 2 != first; };
  NodePtr subject;
  Context test = context.Meeting(false);
  if (first == 1) {
    for (size_t i = 1; i < children.size(); ++i)
      test.meets_number |= !is_result(i) && HasNumber(children[i]);
    ARROW_ASSIGN_OR_RAISE(subject, Bind(children[0], test).Map(Shared));
  }
  Nodes nodes;
  for (size_t i = first; i < children.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(NodePtr node, Bind(children[i], is_result(i) ? context.Inner() : test));
    if (subject && !is_result(i)) {
      ARROW_ASSIGN_OR_RAISE(node, Compare(Comparison::kEqual, subject, node));
    }
    nodes.push_back(std::move(node));
  }
  return Case(std::move(nodes));
}

Result<NodePtr> Binder::BindCast(const Syntax& syntax, Context context) {
  ARROW_ASSIGN_OR_RAISE(const TypePtr type, TypeFromSql(syntax.text, context.in_call));
  context.meets_number &= IsNumeric(FamilyOf(type)) || FamilyOf(type) == Family::kText;
  ARROW_ASSIGN_OR_RAISE(NodePtr value, Bind(syntax.children[0], context.Inner()));
  const OnFailure on_failure = syntax.kind == Kind::kCast ? OnFailure::kFail : OnFailure::kNull;
  if (FamilyOf(type) != Family::kInstant) return Cast(std::move(value), type, on_failure);
  return CastToTime(std::move(value), type, syntax.text.ends_with(')'), on_failure);
}

Result<NodePtr> Binder::BindCall(const Syntax& syntax, Context context) {
  if (const std::optional<Reduction> reduction = ReductionOf(syntax)) {
    return BindReduction(*reduction, syntax, context);
  }
  if (syntax.text == "in_units") return BindInUnits(syntax, context);
  if (syntax.text == "is_decoded") return BindIsDecoded(syntax);
  if (IsPlaceCall(syntax)) return BindPlace(syntax, context);
  const Result<const Function*> function = FindFunction(syntax.text);
  ARROW_RETURN_NOT_OK(Fatal(function.status(), syntax));
  context.in_call |= EntersCall(syntax);
  context.is_number = false;
  if (ForgetsMagnitude(syntax)) {
    context.meets_number = false;
  } else if ((*function)->compares) {
    context.meets_number |= std::ranges::any_of(syntax.children, HasNumber);
  }
  ARROW_ASSIGN_OR_RAISE(Nodes arguments, BindSides(syntax, context));
  // A variable that the row lacks is missing at every point.
  if (context.grid && syntax.text == "isnan" && arguments.size() == 1) return IsNull(arguments[0]);
  Result<NodePtr> result = Call(**function, syntax.text, std::move(arguments));
  return (*function)->parameters.starts_with('l')
             ? result
             : ExplainIfArray(std::move(result), syntax, scope_);
}

Result<NodePtr> Binder::BindInUnits(const Syntax& syntax, Context context) {
  const Syntax* name = syntax.children.size() == 2 ? syntax.children.data() : nullptr;
  if (name != nullptr && ReductionOf(*name) && IsExtreme(*ReductionOf(*name))) {
    name = name->children.size() == 1 ? name->children.data() : nullptr;
  }
  if (name == nullptr || name->kind != Kind::kName || syntax.children[1].kind != Kind::kString) {
    return Fatal(InvalidArgument("in_units takes the bare name of a variable, and units in quotes"),
                 syntax);
  }
  const Form& form = scope_.FormOf(*name);
  const model::Units wanted{std::string(Trimmed(syntax.children[1].text)), form.units.of_salinity};
  ARROW_ASSIGN_OR_RAISE(NodePtr values, Bind(syntax.children[0], context.Meeting(false)));
  if (values->is_null() || is_trial_) return values;
  ARROW_ASSIGN_OR_RAISE(const auto converter, model::FindConverter(form.units, wanted));
  if (converter && !wanted.spelling.empty()) return ConvertUnits(std::move(values), *converter);
  ARROW_ASSIGN_OR_RAISE(const bool is_known, model::AreKnownUnits(wanted));
  if (!is_known) return InvalidArgument("the units '{}' are unknown", Printable(wanted.spelling));
  const std::string& spelling = scope_.SubjectOf(*name).spelling();
  if (form.units.spelling.empty())
    return InvalidArgument("{} has no units to convert from", spelling);
  return InvalidArgument("{} cannot be converted from '{}' to '{}'", spelling,
                         Printable(form.units.spelling), Printable(wanted.spelling));
}

Result<NodePtr> Binder::BindIsDecoded(const Syntax& syntax) {
  if (syntax.children.size() != 1 || !syntax.children[0].IsPath()) {
    return Fatal(InvalidArgument("is_decoded takes the bare name of a variable"), syntax);
  }
  return BooleanConstant(scope_.FormOf(syntax.children[0]).fault.empty());
}

Result<NodePtr> Binder::BindReduction(Reduction reduction, const Syntax& syntax, Context context) {
  if (syntax.children.size() != 1) {
    return Fatal(InvalidArgument("{} takes 1 argument", syntax.text), syntax);
  }
  const Syntax& argument = syntax.children[0];
  if (!HasBareName(argument)) {
    return Fatal(InvalidArgument("{} needs the bare name of a variable", syntax.text), syntax);
  }
  GridBuilder builder(scope_, SiteOf(syntax));
  const Context inner{.outcome = reduction == Reduction::kAll ? Outcome::kBoth : Outcome::kTrue,
                      .in_call = true,
                      .meets_number = context.meets_number,
                      .grid = &builder};
  ARROW_ASSIGN_OR_RAISE(NodePtr at_point, IsExtreme(reduction) ? Bind(argument, inner.Inner())
                                                               : BindCondition(argument, inner));
  // As numbers, texts have another least and greatest.
  if (IsExtreme(reduction) && context.is_number && at_point->family() == Family::kText) {
    ARROW_ASSIGN_OR_RAISE(at_point, TextAsNumber(at_point));
  }
  // What the row lacks might have matched, so it may be found but not ruled out.
  const bool is_partial = builder.lacks_some();
  if (is_partial && (reduction != Reduction::kAny || !builder.has_variables())) {
    return NullConstant(reduction == Reduction::kCount ? arrow::int64()
                        : IsExtreme(reduction)         ? arrow::null()
                                                       : arrow::boolean());
  }
  ARROW_ASSIGN_OR_RAISE(NodePtr result,
                        Reduce(reduction, FinishGrid(builder), std::move(at_point)));
  return is_partial ? Or({std::move(result), NullConstant(arrow::boolean())}) : result;
}

}  // namespace lance_nd::sql
