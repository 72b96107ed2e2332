#pragma once

#include <optional>

#include "sql/grid/grid.h"
#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// The array functions, which reduce the points of a row's grid to one value.
enum class Reduction { kAny, kAll, kCount, kMin, kMax };

/// The array function that `syntax` calls, if any.
std::optional<Reduction> ReductionOf(const Syntax& syntax);

inline bool IsExtreme(Reduction reduction) {
  return reduction == Reduction::kMin || reduction == Reduction::kMax;
}

Result<NodePtr> Reduce(Reduction reduction, Grid grid, NodePtr at_point);

}  // namespace lance_nd::sql
