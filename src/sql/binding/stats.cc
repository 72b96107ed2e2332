#include "sql/binding/stats.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "sql/binding/terms.h"
#include "sql/functions/logic.h"
#include "sql/functions/masks.h"
#include "sql/places/places.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;
using Slot = Scope::Slot;
using enum Comparison;

/// Builds tests that are true wherever a condition could have a given outcome. A null test stands
/// for "unknown".
class TestBuilder {
 public:
  using Rule = Result<NodePtr> (TestBuilder::*)(const Syntax&, bool);

  TestBuilder(Binder& binder, bool is_prune)
      : binder_(binder), scope_(binder.scope()), is_prune_(is_prune) {}

  /// Those of the terms joined by AND that need no values make the gate, and the others the test.
  Status AddTests(const Syntax& syntax, bool at_points, Binding& binding) {
    const Binder::Findings of_condition = binder_.findings();
    Nodes gates, tests;
    for (const Syntax* conjunct : ConjunctsOf(syntax))
      ARROW_RETURN_NOT_OK(AddConjunct(*conjunct, at_points, gates, tests));
    if (!gates.empty()) ARROW_RETURN_NOT_OK(And(std::move(gates)).Value(&binding.gate));
    if (!tests.empty()) ARROW_RETURN_NOT_OK(And(std::move(tests)).Value(&binding.stats_test));
    binder_.findings() = of_condition;
    return Status::OK();
  }

  /// Nothing is read that would tell which rows reach a term, so all that pass the gate do.
  Result<NodePtr> Prune(const Syntax& syntax) {
    Nodes gates, tests;
    for (const Syntax* conjunct : ConjunctsOf(syntax))
      ARROW_RETURN_NOT_OK(AddConjunct(*conjunct, false, gates, tests));
    tests.push_back(BooleanConstant(true));
    ARROW_ASSIGN_OR_RAISE(gates.emplace_back(), And(std::move(tests), Outcome::kTrue));
    std::vector<Note> units = binder_.findings().notes;
    std::erase_if(units, [](const Note& note) { return note.kind != Note::Kind::kUnits; });
    if (!units.empty()) gates.back() = Noting(gates.back(), std::move(units));
    return And(std::move(gates), Outcome::kTrue);
  }

 private:
  Status AddConjunct(const Syntax& syntax, bool at_points, Nodes& gates, Nodes& tests) {
    NodePtr test;
    if (!ReadsValues(syntax) && !(at_points && binder_.VariesByPoint(syntax))) {
      ARROW_ASSIGN_OR_RAISE(test, Exact(syntax, true, at_points));
      if (test) (test->fallible ? tests : gates).push_back(test);
      if (test) return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(test, at_points ? AtSomePoint(syntax, true) : InRow(syntax, true));
    if (test) tests.push_back(std::move(test));
    return Status::OK();
  }

  bool ReadsValues(const Syntax& syntax) const {
    if (syntax.IsPath())
      return syntax.kind == Kind::kField && scope_.SubjectOf(syntax).is_variable();
    return ReductionOf(syntax) || std::ranges::any_of(syntax.children, [&](const Syntax& child) {
             return ReadsValues(child);
           });
  }

  Result<NodePtr> InRow(const Syntax& syntax, bool outcome) {
    if (!ReadsValues(syntax) && (is_prune_ || !IsLogic(syntax)))
      return Exact(syntax, outcome, false);
    if (is_prune_ && syntax.kind == Kind::kNot) return nullptr;
    if (IsLogic(syntax)) return Logic(syntax, outcome, &TestBuilder::InRow);
    if (const std::optional<Reduction> reduction = ReductionOf(syntax)) {
      if (is_prune_) ARROW_RETURN_NOT_OK(binder_.Condition(syntax, Outcome::kBoth));
      // nd_all is true only if some point holds, and false only if some point fails.
      if (*reduction > Reduction::kAll || (*reduction == Reduction::kAny && !outcome))
        return nullptr;
      return AtSomePoint(syntax.children[0], outcome);
    }
    if (syntax.IsCall("array_has") && outcome && !is_prune_) return Has(syntax);
    const std::optional<Term> term = TermOf(syntax);
    if (!term) return nullptr;
    if (term->subject->IsPath()) {
      if (!is_prune_ || term->comparison == kNotEqual) return nullptr;
      binder_.NoteUnits(BooleanConstant(true), *term->subject);
      return OverBounds(*term->subject, *term, outcome);
    }
    const std::optional<Reduction> reduction = ReductionOf(*term->subject);
    if (!reduction) return nullptr;
    if (is_prune_) ARROW_RETURN_NOT_OK(binder_.Condition(syntax, Outcome::kBoth));
    return OfReduction(*reduction, *term, outcome);
  }

  Result<NodePtr> AtSomePoint(const Syntax& syntax, bool outcome) {
    if (IsLogic(syntax)) return Logic(syntax, outcome, &TestBuilder::AtSomePoint);
    if (!binder_.VariesByPoint(syntax)) {
      return ReadsValues(syntax) ? NodePtr() : Exact(syntax, outcome, true);
    }
    if (syntax.IsCall("within")) return outcome ? MayBeWithin(syntax) : NodePtr();
    const std::optional<Term> term = TermOf(syntax);
    if (term && term->subject->IsCall("distance_km"))
      return OfDistance(*term->subject, *term, outcome);
    if (!term || term->subject->kind != Kind::kName) return nullptr;
    return OverBounds(*term->subject, *term, outcome);
  }

  Result<NodePtr> Logic(const Syntax& syntax, bool outcome, Rule rule) {
    if (syntax.kind == Kind::kNot) return (this->*rule)(syntax.children[0], !outcome);
    const bool needs_all = (syntax.kind == Kind::kAnd) == outcome;
    Nodes tests;
    for (const Syntax& child : syntax.children) {
      ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), (this->*rule)(child, outcome));
    }
    const bool has_unknown = std::erase(tests, nullptr) > 0;
    if (tests.empty() || (has_unknown && !needs_all)) return nullptr;
    return needs_all ? And(std::move(tests)) : Or(std::move(tests));
  }

  Result<NodePtr> Exact(const Syntax& syntax, bool outcome, bool at_points) {
    ARROW_ASSIGN_OR_RAISE(NodePtr condition, binder_.RowCondition(syntax, at_points));
    // A term that can fail may rely on a guard that the test leaves out.
    if (condition->fallible && (!is_prune_ || at_points)) return nullptr;
    return outcome ? condition : Not(condition);
  }

  Result<NodePtr> OfReduction(Reduction reduction, const Term& term, bool outcome) {
    const Syntax& argument = term.subject->children[0];
    if (reduction == Reduction::kCount) {
      // If a count of zero will not do, some point has to hold.
      const NodePtr zero = Constant(Datum(int64_t{0}).scalar());
      const Result<NodePtr> test = MayHold(binder_, term, {zero, zero}, outcome);
      if (!test.ok() || !*test || IsTrue(DatumView((*test)->value), 0)) return nullptr;
      return AtSomePoint(argument, true);
    }
    if (IsExtreme(reduction) && argument.IsCall("distance_km"))
      return OfDistance(argument, term, outcome);
    if (!IsExtreme(reduction) || argument.kind != Kind::kName) return nullptr;
    const Slot extreme = reduction == Reduction::kMin ? Slot::kMin : Slot::kMax;
    return OverBounds(argument, term, outcome, extreme, extreme);
  }

  /// Nothing unless both are variables with numbers as their stats.
  Result<std::optional<PlaceBounds>> BoundsOfPlace(const Syntax& lon, const Syntax& lat) {
    Nodes bounds;
    for (const Slot slot : {Slot::kMin, Slot::kMax}) {
      for (const Syntax* name : {&lon, &lat}) {
        if (name->kind != Kind::kName) return std::nullopt;
        const Form& form = scope_.FormOf(*name);
        if (!form.has_bounds || !IsNumeric(FamilyOf(form.type))) return std::nullopt;
        ARROW_ASSIGN_OR_RAISE(bounds.emplace_back(),
                              NanAsNull(scope_.InputOf(scope_.subjects().IndexOf(*name), slot)));
      }
    }
    return PlaceBounds{bounds[0], bounds[1], bounds[2], bounds[3]};
  }

  Result<NodePtr> MayBeWithin(const Syntax& call) {
    if (call.children.size() != 3 || call.children[2].kind != Kind::kString) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const auto bounds, BoundsOfPlace(call.children[0], call.children[1]));
    if (!bounds) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto area, binder_.AreaOf(call.children[2]));
    ARROW_ASSIGN_OR_RAISE(NodePtr touches, Within(*bounds, std::move(area)));
    return Coalesce({std::move(touches), BooleanConstant(true)});
  }

  Result<NodePtr> OfDistance(const Syntax& call, const Term& term, bool outcome) {
    if (call.children.size() != 4) return nullptr;
    const size_t own = IsConstant(call.children[0]) ? 2 : 0;
    ARROW_ASSIGN_OR_RAISE(const auto bounds,
                          BoundsOfPlace(call.children[own], call.children[own + 1]));
    Nodes centre;
    for (const Syntax& written : std::span(call.children).subspan(2 - own, 2)) {
      if (!bounds || !IsConstant(written)) return nullptr;
      centre.push_back(binder_.ConstantBeside(written, arrow::float64()).ValueOr(nullptr));
      if (!centre.back() || !IsNumeric(centre.back()->family())) return nullptr;
    }
    ARROW_ASSIGN_OR_RAISE(NodePtr least, LeastDistance(*bounds, centre[0], centre[1]));
    const NodePtr most = Constant(Datum(std::numeric_limits<double>::infinity()).scalar());
    const NodePtr passes =
        MayHold(binder_, term, {std::move(least), most}, outcome).ValueOr(nullptr);
    return passes && !passes->fallible ? Coalesce({passes, BooleanConstant(true)}) : NodePtr();
  }

  Result<NodePtr> Has(const Syntax& call) {
    if (call.children.size() != 2 || !call.children[0].IsPath() || !IsConstant(call.children[1])) {
      return nullptr;
    }
    const Term term{.subject = call.children.data(), .constants = {&call.children[1]}};
    return OverBounds(*term.subject, term, true);
  }

  /// `MayHold` between two bounds of a variable. A row whose bounds are not known is kept.
  Result<NodePtr> OverBounds(const Syntax& path, const Term& term, bool outcome,
                             Slot low = Slot::kMin, Slot high = Slot::kMax) {
    const size_t subject = scope_.subjects().IndexOf(path);
    const Form& form = scope_.form(subject);
    if (form.kind == Form::Kind::kAbsent && (!is_prune_ || scope_.SubjectOf(path).has_stats())) {
      return BooleanConstant(false);
    }
    if (!form.has_bounds) return nullptr;
    Bounds bounds;
    ARROW_ASSIGN_OR_RAISE(bounds.min, NanAsNull(scope_.InputOf(subject, low)));
    ARROW_ASSIGN_OR_RAISE(bounds.max, NanAsNull(scope_.InputOf(subject, high)));
    // A constant of a type that does not compare leaves the term unknown.
    const NodePtr passes = MayHold(binder_, term, bounds, outcome).ValueOr(nullptr);
    return passes && !passes->fallible ? Coalesce({passes, BooleanConstant(true)}) : NodePtr();
  }

  Binder& binder_;
  Scope& scope_;
  bool is_prune_;
};

}  // namespace

Status AddTests(const Syntax& syntax, bool at_points, Binder& binder, Binding& binding) {
  return TestBuilder(binder, false).AddTests(syntax, at_points, binding);
}

Result<NodePtr> PruneTest(const Syntax& syntax, Binder& binder) {
  return TestBuilder(binder, true).Prune(syntax);
}

}  // namespace lance_nd::sql
