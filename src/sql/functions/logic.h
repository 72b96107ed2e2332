#pragma once

#include "sql/evaluation/node.h"

// Three-valued logic and choice. A later operand is wanted only for the rows that the earlier ones
// leave open, so `n != 0 AND total / n > 1` cannot fail.

namespace lance_nd::sql {

/// Checks that `node` is boolean, and gives an untyped NULL that type.
Result<NodePtr> AsCondition(NodePtr node);

/// Which outcome of a condition matters. Where only one does, null may stand in for the other, and
/// so an operand that is null settles a row too.
enum class Outcome { kBoth, kTrue, kFalse };

inline Outcome Opposite(Outcome outcome) {
  return outcome == Outcome::kBoth   ? outcome
         : outcome == Outcome::kTrue ? Outcome::kFalse
                                     : Outcome::kTrue;
}

/// These take at least one condition.
Result<NodePtr> And(Nodes conditions, Outcome outcome = Outcome::kBoth);
Result<NodePtr> Or(Nodes conditions, Outcome outcome = Outcome::kBoth);
Result<NodePtr> Not(NodePtr condition);

/// Never null.
Result<NodePtr> Is(NodePtr condition, bool value);
Result<NodePtr> IsNull(NodePtr node);

/// Takes pairs of condition and result, then the result for all other rows.
Result<NodePtr> Case(Nodes operands);
Result<NodePtr> Coalesce(Nodes operands);

}  // namespace lance_nd::sql
