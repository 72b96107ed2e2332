#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "sql/grid/grid.h"

namespace lance_nd::sql {

/// Shorter stretches of equal keys are not worth treating as one.
constexpr int64_t kShortestMeanStretch = 8;

/// Leaves only the first point of each stretch in which the row and these inputs stay the same, as
/// the time and place of a profile do. Gives the ends of the stretches, among the points that the
/// block had. If the stretches are short, it gives none and leaves the block as it is.
std::vector<int32_t> KeepFirstOfStretches(Block& block, std::span<const size_t> inputs);

}  // namespace lance_nd::sql
