#pragma once

#include <optional>
#include <string_view>

#include "sql/grid.h"

namespace lance_nd::sql {

/// The array functions, which reduce the points of a row's grid to one value.
enum class Reduction { kAny, kAll, kCount, kMin, kMax };

std::optional<Reduction> ReductionNamed(std::string_view function);

inline bool IsExtreme(Reduction reduction) {
  return reduction == Reduction::kMin || reduction == Reduction::kMax;
}

Result<NodePtr> Reduce(Reduction reduction, Grid grid, NodePtr at_point);

}  // namespace lance_nd::sql
