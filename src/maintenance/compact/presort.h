#pragma once

#include <optional>
#include <span>

#include "maintenance/compact/round.h"

namespace lance_nd::maintenance {

/// A round to run ahead of a sort whose many outputs would each pick rows from all over the
/// sources. It joins neighbouring sources into a few sorted *runs*, so that an output takes one
/// stretch of each. Empty if the sort is better done in one step.
std::optional<Round> PlanPresort(const Round& round, std::span<const table::Fragment> fragments,
                                 int64_t memory_limit);

}  // namespace lance_nd::maintenance
