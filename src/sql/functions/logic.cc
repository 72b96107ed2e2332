#include "sql/functions/logic.h"

#include <algorithm>
#include <utility>

#include "sql/functions/casts.h"

namespace lance_nd::sql {
namespace {

/// `mask` with null read as `fill`.
Result<Datum> Fill(const Datum& mask, bool fill) {
  if (mask.null_count() == 0) return mask;
  ARROW_ASSIGN_OR_RAISE(const Datum other, CallArrow(fill ? "is_null" : "is_valid", {mask}));
  return CallArrow(fill ? "or_kleene" : "and_kleene", {mask, other});
}

Result<NodePtr> Join(Nodes conditions, bool is_and, Outcome outcome) {
  if (conditions.size() == 1) return conditions[0];
  std::stable_partition(conditions.begin(), conditions.end(),
                        [](const NodePtr& node) { return !node->costly && !node->fallible; });
  const bool null_settles = outcome == (is_and ? Outcome::kTrue : Outcome::kFalse);
  // Arrow's plain functions are faster, and give null if either side is.
  const std::string function = std::string(is_and ? "and" : "or") + (null_settles ? "" : "_kleene");
  auto evaluate = [=](const Node& self, const Batch& batch) -> Result<Datum> {
    ARROW_ASSIGN_OR_RAISE(Datum result, self.operands[0]->Evaluate(batch));
    for (size_t i = 1; i < self.operands.size(); ++i) {
      const Node& operand = *self.operands[i];
      ARROW_RETURN_NOT_OK(batch.Poll());
      Batch open = batch;
      if (operand.fallible || operand.costly) {
        ARROW_ASSIGN_OR_RAISE(const Datum so_far, Fill(result, is_and != null_settles));
        ARROW_ASSIGN_OR_RAISE(open.wanted,
                              CallArrow(is_and ? "and" : "and_not", {batch.wanted, so_far}));
      }
      ARROW_ASSIGN_OR_RAISE(const Datum next, operand.Evaluate(open));
      ARROW_ASSIGN_OR_RAISE(result, CallArrow(function, {result, next}));
    }
    return result;
  };
  return Finish({arrow::boolean(), evaluate, std::move(conditions)});
}

Result<Datum> EvaluateCase(const Node& self, const Batch& batch) {
  Batch open = batch;
  Datum result = arrow::MakeNullScalar(self.type);
  for (size_t i = 0; i < self.operands.size(); i += 2) {
    Holding holding(batch);
    ARROW_RETURN_NOT_OK(holding.Add(self, result));
    Batch chosen = open;
    const bool is_else = i + 1 == self.operands.size();
    if (!is_else) {
      ARROW_ASSIGN_OR_RAISE(Datum holds, self.operands[i]->Evaluate(open));
      ARROW_ASSIGN_OR_RAISE(holds, Fill(holds, false));
      ARROW_ASSIGN_OR_RAISE(chosen.wanted, CallArrow("and", {open.wanted, holds}));
      ARROW_ASSIGN_OR_RAISE(open.wanted, CallArrow("and_not", {open.wanted, holds}));
    }
    ARROW_ASSIGN_OR_RAISE(const Datum value, self.operands[is_else ? i : i + 1]->Evaluate(chosen));
    ARROW_ASSIGN_OR_RAISE(result, CallArrow("if_else", {chosen.wanted, value, result}));
  }
  return result;
}

}  // namespace

Result<NodePtr> AsCondition(NodePtr node) {
  if (node->family() == Family::kBoolean) return node;
  if (node->family() == Family::kNull) return NullConstant(arrow::boolean());
  return InvalidArgument("expected a condition (true or false), found {}", TypeName(node->type));
}

Result<NodePtr> And(Nodes conditions, Outcome outcome) {
  return Join(std::move(conditions), true, outcome);
}

Result<NodePtr> Or(Nodes conditions, Outcome outcome) {
  return Join(std::move(conditions), false, outcome);
}

Result<NodePtr> Not(NodePtr condition) {
  return ApplyArrow(arrow::boolean(), "invert", {std::move(condition)});
}

Result<NodePtr> Is(NodePtr condition, bool value) {
  if (!value) {
    ARROW_ASSIGN_OR_RAISE(condition, Not(condition));
  }
  return Apply(arrow::boolean(), {condition},
               [](const std::vector<Datum>& masks, const Batch&) { return Fill(masks[0], false); });
}

Result<NodePtr> IsNull(NodePtr node) {
  return ApplyArrow(arrow::boolean(), "is_null", {std::move(node)});
}

Result<NodePtr> Case(Nodes operands) {
  Nodes results = {operands.back()};
  for (size_t i = 1; i < operands.size(); i += 2) results.push_back(operands[i]);
  ARROW_ASSIGN_OR_RAISE(results, Unify(std::move(results)));
  if (results[0]->family() == Family::kNull) return results[0];
  operands.back() = results[0];
  for (size_t i = 1; i < operands.size(); i += 2) {
    ARROW_ASSIGN_OR_RAISE(operands[i - 1], AsCondition(operands[i - 1]));
    operands[i] = results[i / 2 + 1];
  }
  return Finish({results[0]->type, EvaluateCase, std::move(operands)});
}

Result<NodePtr> Coalesce(Nodes operands) {
  Nodes cases;
  for (size_t i = 0; i + 1 < operands.size(); ++i) {
    const NodePtr operand = Shared(std::move(operands[i]));
    ARROW_ASSIGN_OR_RAISE(const NodePtr present,
                          ApplyArrow(arrow::boolean(), "is_valid", {operand}));
    cases.insert(cases.end(), {present, operand});
  }
  cases.push_back(operands.back());
  return Case(std::move(cases));
}

}  // namespace lance_nd::sql
