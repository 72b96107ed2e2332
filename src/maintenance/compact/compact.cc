#include <algorithm>

#include "base/exceptions.h"
#include "maintenance/compact/plan.h"
#include "maintenance/compact/presort.h"
#include "maintenance/compact/replacement.h"
#include "maintenance/compact/sort_order.h"
#include "maintenance/compact/tiers.h"
#include "model/columns.h"
#include "read/plan/fragment_bounds.h"
#include "read/table.h"
#include "table/indices.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd {
namespace {

using maintenance::Draft;
using maintenance::Round;
using table::SnapshotPointer;

// Two or three are the rule. The bound is for targets so small that no layout satisfies them.
constexpr int kMaxRounds = 12;

// Clusters would go on merging until all is mixed again, so a version says when it is clustered.
constexpr std::string_view kClusteredKey = "lance_nd:clustered";

std::string ClusterMark(const table::Manifest& manifest, const CompactOptions& options) {
  std::string state =
      fmt::format("{} {} {} {}", write::TargetBytes(manifest, options.target_fragment_bytes),
                  options.small_fraction, options.large_factor, options.deleted_fraction);
  for (const table::Fragment& fragment : manifest.fragments) {
    state += fmt::format(" {} {}", fragment.DataKey(), fragment.deleted_rows());
  }
  return fmt::format("{:016x}", Checksum(AsBytes(state)));
}

bool ChoosesOrder(const CompactOptions& options) {
  return options.cluster || options.forget_order || !maintenance::OrderIn(options).keys.empty();
}

// What the options leave open is as the table remembers it.
Result<CompactOptions> Completed(const table::Snapshot& snapshot, CompactOptions options) {
  options.target_fragment_bytes =
      write::TargetBytes(snapshot.manifest(), options.target_fragment_bytes);
  if (ChoosesOrder(options)) return options;
  ARROW_ASSIGN_OR_RAISE(write::SortOrder order, maintenance::UsableOrder(snapshot));
  (order.is_lexical ? options.order_by : options.sort_by) = std::move(order.keys);
  return options;
}

// Returns whether the table did not know that yet.
bool Remember(const CompactOptions& options, table::Manifest& manifest) {
  const proto::StringMap before = manifest.table_metadata;
  write::RememberTarget(write::TargetBytes(manifest, options.target_fragment_bytes), manifest);
  if (ChoosesOrder(options)) write::RememberOrder(maintenance::OrderIn(options), manifest);
  return manifest.table_metadata != before;
}

// It alone decides which fragments are replaced, so a dry run can tell exactly.
Result<Round> PlanFirstRound(const table::Snapshot& snapshot, const CompactOptions& options) {
  const std::string* mark = proto::Get(snapshot.manifest().table_metadata, kClusteredKey);
  if (options.cluster && mark != nullptr && *mark == ClusterMark(snapshot.manifest(), options)) {
    return Round();
  }
  return maintenance::PlanRound(snapshot, snapshot.manifest().fragments, options);
}

// The keys of a sort are looked up afterwards, so that a remembered one may have gone.
Result<CompactOptions> DropNamesAndComplete(Draft& draft, const CompactOptions& given) {
  ARROW_RETURN_NOT_OK(draft.DropUnusedNames(given.control.stop));
  return Completed(draft.snapshot(), given);
}

// Sizes are only known once they are written: a thousand one-row files shrink fifty-fold when they
// share their metadata. So it plans again on its own outputs until nothing is left to do.
Status Rewrite(Draft& draft, table::NewFiles& files, const CompactOptions& given) {
  ARROW_ASSIGN_OR_RAISE(CompactOptions options, DropNamesAndComplete(draft, given));
  ARROW_ASSIGN_OR_RAISE(Round round, PlanFirstRound(draft.snapshot(), options));
  auto presort = maintenance::PlanPresort(round, draft.fragments(), options.memory_limit);
  if (presort) {
    round = std::move(*presort);
    // A run must be cut up, however large a fragment may otherwise be.
    options.large_factor = 2;
  }
  for (int count = 0; count < kMaxRounds && !round.sources.empty(); ++count) {
    ARROW_RETURN_NOT_OK(draft.Apply(round, files, options.memory_limit, options.control));
    if (!presort || count > 0) options.sort_by = options.order_by = {};
    if (options.cluster) options.small_fraction = 0;
    std::vector<bool> is_new;
    is_new.reserve(draft.lineages().size());
    for (const Draft::Lineage& lineage : draft.lineages()) is_new.push_back(lineage.is_new);
    ARROW_ASSIGN_OR_RAISE(
        round, maintenance::PlanRound(draft.snapshot(), draft.fragments(), options, is_new));
  }
  return Status::OK();
}

Status RewriteInTiers(Draft& draft, table::NewFiles& files, const CompactOptions& given,
                      uint64_t first_new_id) {
  ARROW_ASSIGN_OR_RAISE(const CompactOptions options, Completed(draft.snapshot(), given));
  ARROW_ASSIGN_OR_RAISE(const Round round,
                        maintenance::PlanRoundInTiers(draft.snapshot(), options, first_new_id));
  if (round.sources.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(draft.DropUnusedNames(options.control.stop));
  return draft.Apply(round, files, options.memory_limit, options.control);
}

// Every fragment from the first rewritten one on takes an id that no index knows.
Result<int64_t> PredictUnindexedRows(table::Manifest manifest, const Round& round) {
  if (!round.sources.empty()) {
    for (table::Fragment& fragment : std::span(manifest.fragments).subspan(round.sources.front()))
      fragment.id = manifest.NewFragmentId();
  }
  return table::CountUnindexedRows(manifest);
}

Result<CompactResult> Preview(const SnapshotPointer& latest, const CompactOptions& given) {
  ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
  ARROW_ASSIGN_OR_RAISE(const auto renewed, write::WithTrueStats(latest, {}));
  Draft draft(renewed);
  ARROW_ASSIGN_OR_RAISE(const CompactOptions options, DropNamesAndComplete(draft, given));
  ARROW_ASSIGN_OR_RAISE(const Round round, PlanFirstRound(draft.snapshot(), options));
  table::Manifest next{.table_metadata = latest->manifest().table_metadata};
  CompactResult result{.version = latest->version()};
  if (renewed != latest || !round.sources.empty() || draft.drops_names() || Remember(given, next))
    ++result.version;
  for (const size_t source : round.sources) {
    maintenance::CountReplaced(latest->manifest().fragments[source], result);
  }
  result.files_added = result.fragments_added = std::ssize(round.outputs);
  ARROW_ASSIGN_OR_RAISE(result.rows_unindexed, PredictUnindexedRows(latest->manifest(), round));
  return result;
}

enum class StaleStats { kRenewAll, kRenewInSources };

Result<CompactResult> CommitRewrite(
    Table& table, const CompactOptions& options, StaleStats stale_stats,
    const std::function<Status(Draft&, table::NewFiles&)>& rewrite) {
  const SnapshotPointer base = read::SnapshotOf(table);
  table::NewFiles files(base->environment(), options.executor);
  maintenance::Replacement replacement(files, [&](Draft& draft) { return rewrite(draft, files); });
  const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
    SnapshotPointer renewed = latest;
    if (stale_stats == StaleStats::kRenewAll) {
      ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
      ARROW_ASSIGN_OR_RAISE(renewed, write::WithTrueStats(latest, {&files, options.control.stop}));
    }
    ARROW_ASSIGN_OR_RAISE(auto proposal, replacement.Propose(renewed));
    const bool changes = proposal.has_value() || renewed != latest;
    if (!proposal) proposal = {renewed->manifest(), table::Transaction::Delete({})};
    table::Manifest& next = proposal->manifest;
    if (!Remember(options, next) && !changes) return std::nullopt;
    if (renewed != latest) proposal->transaction = table::Transaction::Merge(next);
    next.operation = table::Operation::kCompact;
    ARROW_RETURN_NOT_OK(read::RecordBounds(latest->environment(), write::OrderOf(next).keys,
                                           options.control.stop, next));
    if (options.cluster) proto::Set(next.table_metadata, kClusteredKey, ClusterMark(next, options));
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(
      auto committed,
      table::Commit(files, {.base = base, .stop = options.control.stop, .note = options.note},
                    propose));
  CompactResult result = replacement.result();
  result.version = committed->version();
  // The change has landed, so a damaged index is no failure of it.
  result.rows_unindexed = table::CountUnindexedRows(committed->manifest()).ValueOr(0);
  table = read::HandleOn(std::move(committed));
  return result;
}

}  // namespace

Result<CompactResult> Compact(Table& table, const CompactOptions& options) try {
  ARROW_RETURN_NOT_OK(maintenance::Validate(options));
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  if (options.dry_run) {
    ARROW_ASSIGN_OR_RAISE(
        const auto latest,
        table::LatestToChange(base->environment(),
                              {.base = base, .stop = options.control.stop, .note = options.note}));
    return latest->Explain(Preview(latest, options));
  }
  return CommitRewrite(
      table, options, StaleStats::kRenewAll,
      [&](Draft& draft, table::NewFiles& files) { return Rewrite(draft, files, options); });
} catch (...) {
  return CaughtError();
}

Result<CompactResult> maintenance::CompactInTiers(Table& table, const CompactOptions& options,
                                                  uint64_t first_new_id) {
  return CommitRewrite(table, options, StaleStats::kRenewInSources,
                       [&](Draft& draft, table::NewFiles& files) {
                         return RewriteInTiers(draft, files, options, first_new_id);
                       });
}

}  // namespace lance_nd
