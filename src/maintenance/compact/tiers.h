#pragma once

#include "lance_nd/maintenance.h"
#include "maintenance/compact/plan.h"

/// The compaction that follows a sync. It runs every night, so it must not rewrite the same rows
/// every night: it merges fragments only once that makes them several times as large.
namespace lance_nd::maintenance {

std::vector<Group> PlanTiers(std::span<const FragmentSize> fragments, int64_t target_bytes);

/// The fragments with an id of `first_new_id` or more were just written, and are not yet sorted.
Result<CompactResult> CompactInTiers(Table& table, const CompactOptions& options,
                                     uint64_t first_new_id);

}  // namespace lance_nd::maintenance
