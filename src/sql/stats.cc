#include "sql/stats.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "sql/logic.h"

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;
using enum Comparison;

/// A longer IN list rules out too little to be worth a test for each item.
constexpr size_t kMaxItems = 1'000;

/// Each binding of now() gives another instant, so a test cannot stand in for such a term.
bool UsesClock(const Syntax& syntax) {
  return syntax.IsCall("now") || std::ranges::any_of(syntax.children, UsesClock);
}

bool IsFixed(const Syntax& syntax) { return IsConstant(syntax) && !UsesClock(syntax); }

/// A comparison of one subject with constants.
struct Term {
  const Syntax* subject;
  /// For a plain comparison, with the subject on its left.
  Comparison comparison = kEqual;
  std::vector<const Syntax*> constants;
  Kind kind = Kind::kCompare;
};

std::optional<Term> TermOf(const Syntax& syntax) {
  if (syntax.kind != Kind::kCompare && syntax.kind != Kind::kBetween && syntax.kind != Kind::kIn) {
    return std::nullopt;
  }
  Term term{.subject = syntax.children.data(), .kind = syntax.kind};
  if (syntax.kind == Kind::kCompare) {
    term.comparison = ComparisonOf(syntax.text);
    if (IsConstant(*term.subject)) {
      term.subject = &syntax.children[1];
      term.comparison = Mirror(term.comparison);
    }
  }
  for (const Syntax& child : syntax.children) {
    if (&child == term.subject) continue;
    if (!IsFixed(child) || term.constants.size() == kMaxItems) return std::nullopt;
    term.constants.push_back(&child);
  }
  return term;
}

struct Bounds {
  NodePtr min;
  NodePtr max;
};

/// Whether some value within the bounds could compare so with `constant`.
Result<NodePtr> MayCompare(const Bounds& bounds, Comparison comparison, const NodePtr& constant,
                           Matching matching) {
  if (comparison != kEqual && comparison != kNotEqual) {
    const bool is_less = comparison == kLess || comparison == kLessEqual;
    return Compare(comparison, is_less ? bounds.min : bounds.max, constant, matching);
  }
  const bool equal = comparison == kEqual;
  ARROW_ASSIGN_OR_RAISE(NodePtr low,
                        Compare(equal ? kLessEqual : kLess, bounds.min, constant, matching));
  ARROW_ASSIGN_OR_RAISE(NodePtr high,
                        Compare(equal ? kGreaterEqual : kGreater, bounds.max, constant, matching));
  return equal ? And({low, high}) : Or({low, high});
}

/// Builds tests that are true wherever a condition could have a given outcome. A null test stands
/// for "unknown".
class TestBuilder {
 public:
  TestBuilder(Binder& binder, bool is_prune)
      : binder_(binder), scope_(binder.scope()), is_prune_(is_prune) {}

  /// Fails only on an unknown name.
  Result<bool> ReadsValues(const Syntax& syntax, bool in_call = false) {
    if (syntax.IsPath()) {
      ARROW_ASSIGN_OR_RAISE(const Fields fields, binder_.Resolve(syntax, in_call));
      return fields[0].is_values();
    }
    bool reads = ReductionOf(syntax).has_value();
    for (const Syntax& child : syntax.children) {
      ARROW_ASSIGN_OR_RAISE(const bool child_reads, ReadsValues(child, in_call || reads));
      reads |= child_reads;
    }
    return reads;
  }

  Result<NodePtr> InRow(const Syntax& syntax, bool outcome) {
    ARROW_ASSIGN_OR_RAISE(const bool reads_values, ReadsValues(syntax));
    if (!reads_values && (is_prune_ || !IsLogic(syntax))) return Exact(syntax, outcome);
    if (is_prune_ && syntax.kind == Kind::kNot) return nullptr;
    if (IsLogic(syntax)) return Logic(syntax, outcome, &TestBuilder::InRow);
    if (const std::optional<Reduction> reduction = ReductionOf(syntax)) {
      if (is_prune_) ARROW_RETURN_NOT_OK(binder_.Condition(syntax));
      // nd_all is true only if some point holds, and false only if some point fails.
      if (*reduction == Reduction::kAny && !outcome) return nullptr;
      return AtSomePoint(syntax.children[0], outcome);
    }
    if (syntax.IsCall("array_has") && outcome && !is_prune_) return Has(syntax);
    const std::optional<Term> term = TermOf(syntax);
    if (!term) return nullptr;
    if (term->subject->IsPath()) {
      // It may be a constant, such as nd_min(1), that looks as if it read values.
      ARROW_ASSIGN_OR_RAISE(const bool is_values, ReadsValues(*term->subject));
      if (!is_prune_ || !is_values || term->comparison == kNotEqual) return nullptr;
      return OverBounds(term->subject->children[0],
                        [&](const Bounds& bounds) { return MayHold(*term, bounds, outcome); });
    }
    const std::optional<Reduction> reduction = ReductionOf(*term->subject);
    if (!reduction) return nullptr;
    if (is_prune_) ARROW_RETURN_NOT_OK(binder_.Condition(syntax));
    return OfReduction(*reduction, *term, outcome);
  }

  Result<NodePtr> AtSomePoint(const Syntax& syntax, bool outcome) {
    if (IsLogic(syntax)) return Logic(syntax, outcome, &TestBuilder::AtSomePoint);
    const std::optional<Term> term = TermOf(syntax);
    if (!term || term->subject->kind != Kind::kName) return nullptr;
    return OverBounds(*term->subject,
                      [&](const Bounds& bounds) { return MayHold(*term, bounds, outcome); });
  }

 private:
  using Rule = Result<NodePtr> (TestBuilder::*)(const Syntax&, bool);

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

  Result<NodePtr> Exact(const Syntax& syntax, bool outcome) {
    ARROW_ASSIGN_OR_RAISE(NodePtr condition, binder_.Condition(syntax));
    // A term that can fail may rely on a guard that the test leaves out.
    if (!is_prune_ && (condition->fallible || UsesClock(syntax))) return nullptr;
    return outcome ? condition : Not(condition);
  }

  Result<NodePtr> OfReduction(Reduction reduction, const Term& term, bool outcome) {
    const Syntax& argument = term.subject->children[0];
    if (reduction == Reduction::kCount) {
      // If a count of zero will not do, some point has to hold.
      const NodePtr zero = Constant(Datum(int64_t{0}).scalar());
      const Result<NodePtr> test = MayHold(term, {zero, zero}, outcome);
      if (!test.ok() || !*test || IsTrue(Cells((*test)->value), 0)) return nullptr;
      return AtSomePoint(argument, true);
    }
    if (!IsExtreme(reduction) || argument.kind != Kind::kName) return nullptr;
    return OverBounds(argument, [&](const Bounds& bounds) {
      const NodePtr& extreme = reduction == Reduction::kMin ? bounds.min : bounds.max;
      return MayHold(term, {extreme, extreme}, outcome);
    });
  }

  Result<NodePtr> Has(const Syntax& call) {
    const Syntax& list = call.children[0];
    if (!list.IsPath() || !IsFixed(call.children[1])) return nullptr;
    ARROW_ASSIGN_OR_RAISE(const NodePtr value,
                          binder_.ConstantAtPoints(call.children[1], arrow::null()));
    // A list can have a NaN, which the bounds leave out. Here that reads as null.
    if (value->is_null()) return nullptr;
    return OverBounds(list.children[0], [&](const Bounds& bounds) {
      return MayCompare(bounds, kEqual, value, Matching::kCommonType);
    });
  }

  Result<NodePtr> MayHold(const Term& term, const Bounds& bounds, bool outcome) {
    if (term.kind == Kind::kIn && !outcome) return nullptr;
    Nodes tests;
    for (const Syntax* written : term.constants) {
      ARROW_ASSIGN_OR_RAISE(NodePtr constant, binder_.ConstantAtPoints(*written, bounds.min->type));
      Comparison comparison = term.comparison;
      if (term.kind == Kind::kBetween) comparison = tests.empty() ? kGreaterEqual : kLessEqual;
      if (!outcome) comparison = Opposite(comparison);
      ARROW_ASSIGN_OR_RAISE(tests.emplace_back(),
                            MayCompare(bounds, comparison, constant, Matching::kPoints));
    }
    return term.kind == Kind::kBetween && outcome ? And(std::move(tests)) : Or(std::move(tests));
  }

  std::optional<Bounds> BoundsOf(const Field& variable) {
    Names& names = scope_.names();
    const Fields stats = names.FindStored(std::string(kStatsOfPrefix) + variable.path[0]);
    const Fields min = names.FindChild(stats, "min");
    const Fields max = names.FindChild(stats, "max");
    if (variable.undecoded || min.size() != 1 || max.size() != 1) return std::nullopt;
    return Bounds{scope_.Column(min[0]), scope_.Column(max[0])};
  }

  /// Applies `test` to each sibling of a variable. A row without bounds is kept if it has values.
  Result<NodePtr> OverBounds(const Syntax& name,
                             const std::function<Result<NodePtr>(const Bounds&)>& test) {
    ARROW_ASSIGN_OR_RAISE(const Fields siblings, binder_.Resolve(name, false));
    Nodes tests;
    bool uses_stats = false;
    for (const Field& variable : siblings) {
      ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), scope_.Present(variable));
      const std::optional<Bounds> bounds = BoundsOf(variable);
      // A constant of a type that does not compare leaves the term unknown.
      const NodePtr passes = bounds ? test(*bounds).ValueOr(nullptr) : nullptr;
      if (!passes) continue;
      ARROW_ASSIGN_OR_RAISE(tests.back(), Coalesce({passes, tests.back()}));
      uses_stats = true;
    }
    return uses_stats ? Or(std::move(tests)) : NodePtr();
  }

  Binder& binder_;
  Scope& scope_;
  bool is_prune_;
};

}  // namespace

Result<NodePtr> StatsTestOfRows(const Syntax& syntax, Binder& binder) {
  TestBuilder builder(binder, false);
  ARROW_ASSIGN_OR_RAISE(const bool reads_values, builder.ReadsValues(syntax));
  return reads_values ? builder.InRow(syntax, true) : NodePtr();
}

Result<NodePtr> StatsTestOfPoints(const Syntax& syntax, Binder& binder) {
  return TestBuilder(binder, false).AtSomePoint(syntax, true);
}

Result<NodePtr> PruneTest(const Syntax& syntax, Binder& binder) {
  ARROW_ASSIGN_OR_RAISE(NodePtr test, TestBuilder(binder, true).InRow(syntax, true));
  return test ? test : BooleanConstant(true);
}

}  // namespace lance_nd::sql
