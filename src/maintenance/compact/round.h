#pragma once

#include <span>
#include <vector>

#include "lance_nd/maintenance.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// Rows of the fragment at a position.
struct Origin {
  size_t fragment;
  Ranges rows;
};

struct Output {
  /// It takes the place of the fragment at this position.
  size_t anchor = 0;
  /// In order. A fragment stands here several times if its rows are sorted.
  std::vector<Origin> parts;
};

/// One pass of rewriting, as a plain value. Its outputs can be written independently.
struct Round {
  /// The positions of the fragments that it replaces, ascending.
  std::vector<size_t> sources;
  std::vector<Output> outputs;
};

/// Plans to rewrite what `options` call for among `fragments`. Where `eligible` is not empty, it
/// leaves alone those for which that is false.
Result<Round> PlanRound(const table::Snapshot& snapshot, std::span<const table::Fragment> fragments,
                        const CompactOptions& options, const std::vector<bool>& eligible = {});

/// Plans what `CompactInTiers` rewrites.
Result<Round> PlanRoundInTiers(const table::Snapshot& snapshot, const CompactOptions& options,
                               uint64_t first_new_id);

}  // namespace lance_nd::maintenance
