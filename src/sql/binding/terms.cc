#include "sql/binding/terms.h"

#include <utility>

namespace lance_nd::sql {
namespace {

using Kind = Syntax::Kind;
using enum Comparison;

/// A longer IN list rules out too little to be worth a test for each item.
constexpr size_t kMaxItems = 1'000;

/// Whether some value within the bounds could compare so with `constant`.
Result<NodePtr> MayCompare(const Bounds& bounds, Comparison comparison, const NodePtr& constant) {
  // As numbers or times, texts have another order.
  if (bounds.min->family() == Family::kText && constant->family() != Family::kText) {
    return NullConstant(arrow::boolean());
  }
  if (comparison != kEqual && comparison != kNotEqual) {
    const bool is_less = comparison == kLess || comparison == kLessEqual;
    return Compare(comparison, is_less ? bounds.min : bounds.max, constant);
  }
  const bool equal = comparison == kEqual;
  ARROW_ASSIGN_OR_RAISE(NodePtr low, Compare(equal ? kLessEqual : kLess, bounds.min, constant));
  ARROW_ASSIGN_OR_RAISE(NodePtr high,
                        Compare(equal ? kGreaterEqual : kGreater, bounds.max, constant));
  return equal ? And({low, high}) : Or({low, high});
}

}  // namespace

std::vector<const Syntax*> ConjunctsOf(const Syntax& syntax) {
  if (syntax.kind != Syntax::Kind::kAnd) return {&syntax};
  std::vector<const Syntax*> conjuncts;
  for (const Syntax& child : syntax.children)
    std::ranges::copy(ConjunctsOf(child), std::back_inserter(conjuncts));
  return conjuncts;
}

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
    if (!IsConstant(child) || term.constants.size() == kMaxItems) return std::nullopt;
    term.constants.push_back(&child);
  }
  return term;
}

Result<NodePtr> MayHold(Binder& binder, const Term& term, const Bounds& bounds, bool outcome) {
  if (term.kind == Kind::kIn && !outcome) return nullptr;
  Nodes tests;
  for (const Syntax* written : term.constants) {
    ARROW_ASSIGN_OR_RAISE(NodePtr constant, binder.ConstantBeside(*written, bounds.min->type));
    Comparison comparison = term.comparison;
    if (term.kind == Kind::kBetween) comparison = tests.empty() ? kGreaterEqual : kLessEqual;
    if (!outcome) comparison = Opposite(comparison);
    ARROW_ASSIGN_OR_RAISE(tests.emplace_back(), MayCompare(bounds, comparison, constant));
  }
  return term.kind == Kind::kBetween && outcome ? And(std::move(tests)) : Or(std::move(tests));
}

}  // namespace lance_nd::sql
