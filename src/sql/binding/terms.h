#pragma once

#include <optional>
#include <vector>

#include "sql/binding/binder.h"

// What a comparison with constants can say of values, if only their bounds are known.

namespace lance_nd::sql {

/// The conditions that AND joins in it, however they are nested; or else itself.
std::vector<const Syntax*> ConjunctsOf(const Syntax& syntax);

/// A comparison of one subject with constants.
struct Term {
  const Syntax* subject;
  /// For a plain comparison, with the subject on its left.
  Comparison comparison = Comparison::kEqual;
  std::vector<const Syntax*> constants;
  Syntax::Kind kind = Syntax::Kind::kCompare;
};

std::optional<Term> TermOf(const Syntax& syntax);

struct Bounds {
  NodePtr min;
  NodePtr max;
};

/// Whether the term could have this outcome for some value within the bounds. Null if the bounds
/// never tell.
Result<NodePtr> MayHold(Binder& binder, const Term& term, const Bounds& bounds, bool outcome);

}  // namespace lance_nd::sql
