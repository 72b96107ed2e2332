#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "maintenance/compaction_draft.h"
#include "maintenance/compaction_plan.h"
#include "nd/layout.h"
#include "table/commit.h"
#include "table/deletions.h"
#include "table/features.h"

namespace lance_nd {
namespace {

using maintenance::DraftFragment;
using table::Fragment;
using table::SnapshotPointer;

// A fragment of the next version, and the rows that its deletion file must hold.
struct Placed {
  Fragment fragment;
  Ranges deleted;
};

class Compaction {
 public:
  Compaction(const CompactOptions& options, table::NewFiles& files)
      : options_(options), files_(files) {}

  const CompactResult& result() const { return result_; }

  Result<std::optional<table::Proposal>> Propose(const SnapshotPointer& latest) {
    ARROW_RETURN_NOT_OK(nd::CheckLayout(*latest));
    if (!source_ || !FindSources(latest->manifest())) {
      source_ = nullptr;
      ARROW_ASSIGN_OR_RAISE(draft_, maintenance::DraftCompaction(*latest, files_, options_));
      source_ = latest;
      FindSources(latest->manifest());
    }
    result_ = {};
    if (replaced_.empty()) return std::nullopt;
    ARROW_RETURN_NOT_OK(table::CheckNoIndices(latest->manifest(), "compact"));
    return Rebase(*latest);
  }

 private:
  // Finds the rewritten fragments in a version, by their files, since ids change. False if a rival
  // has rewritten or dropped one, in which case the draft is of no use.
  bool FindSources(const table::Manifest& manifest) {
    const std::vector<Fragment>& sources = source_->manifest().fragments;
    std::vector<bool> stays(sources.size());
    for (const DraftFragment& entry : draft_) {
      if (!entry.is_new) stays[entry.origins[0].fragment] = true;
    }
    std::unordered_map<std::string_view, size_t> position_of;
    for (size_t position = 0; position < manifest.fragments.size(); ++position) {
      position_of.emplace(manifest.fragments[position].files[0].path, position);
    }
    replaced_.clear();
    for (size_t source = 0; source < sources.size(); ++source) {
      if (stays[source]) continue;
      const auto found = position_of.find(sources[source].files[0].path);
      if (found == position_of.end()) return false;
      const Fragment& now = manifest.fragments[found->second];
      if (now.files != sources[source].files ||
          now.deleted_rows() < sources[source].deleted_rows()) {
        return false;
      }
      replaced_.emplace(source, found->second);
    }
    return true;
  }

  // The rows of a new fragment that rivals have deleted from its sources meanwhile.
  Result<Ranges> CarriedDeletions(const table::Snapshot& latest,
                                  const DraftFragment& output) const {
    Ranges deleted;
    int64_t start = 0;
    for (const maintenance::Origin& origin : output.origins) {
      const Fragment& now = latest.manifest().fragments[replaced_.at(origin.fragment)];
      if (now.deletions != source_->manifest().fragments[origin.fragment].deletions) {
        ARROW_ASSIGN_OR_RAISE(const Ranges gone, table::ReadDeletedRows(latest.store(), now));
        for (const Range& rows : Shift(PositionsIn(origin.rows, gone), start))
          Extend(deleted, rows);
      }
      start += Count(origin.rows);
    }
    return deleted;
  }

  // All fragments from position `first` on, with the new ones in place of their sources.
  Result<std::vector<Placed>> PlaceTail(const table::Snapshot& latest, size_t first) {
    const std::vector<Fragment>& fragments = latest.manifest().fragments;
    std::vector<std::vector<const DraftFragment*>> outputs_at(fragments.size());
    for (const DraftFragment& entry : draft_) {
      if (entry.is_new) outputs_at[replaced_.at(entry.origins[0].fragment)].push_back(&entry);
    }
    std::vector<bool> is_replaced(fragments.size());
    for (const auto& [source, position] : replaced_) is_replaced[position] = true;

    std::vector<Placed> tail;
    for (size_t position = first; position < fragments.size(); ++position) {
      const Fragment& fragment = fragments[position];
      if (!is_replaced[position]) {
        ARROW_ASSIGN_OR_RAISE(Ranges deleted, table::ReadDeletedRows(latest.store(), fragment));
        tail.push_back({fragment, std::move(deleted)});
        continue;
      }
      ++result_.fragments_removed;
      result_.files_removed += std::ssize(fragment.FileNames());
      for (const DraftFragment* output : outputs_at[position]) {
        ARROW_ASSIGN_OR_RAISE(Ranges deleted, CarriedDeletions(latest, *output));
        if (Count(deleted) == output->fragment.physical_rows) continue;
        tail.push_back({output->fragment, std::move(deleted)});
        result_.files_added = ++result_.fragments_added;
      }
    }
    return tail;
  }

  // Lance orders fragments by id. So to keep the row order, every fragment from the first new one
  // on takes a new id, and with it a new deletion file, since that is named after the id.
  Result<table::Proposal> Rebase(const table::Snapshot& latest) {
    const size_t first = std::ranges::min(replaced_ | std::views::values);
    ARROW_ASSIGN_OR_RAISE(std::vector<Placed> tail, PlaceTail(latest, first));
    table::Manifest next = latest.manifest();
    next.operation = table::Operation::kCompact;
    for (Placed& placed : tail) placed.fragment.id = next.NewFragmentId();
    ARROW_RETURN_NOT_OK(ParallelFor(tail.size(), [&](size_t index) {
      auto& [fragment, deleted] = tail[index];
      fragment.deletions.reset();
      return deleted.empty() ? Status::OK()
                             : table::WriteDeletedRows(files_, latest.version(), deleted, fragment);
    }));
    next.fragments.resize(first);
    for (Placed& placed : tail) next.fragments.push_back(std::move(placed.fragment));
    auto transaction =
        table::Transaction::Rewrite(std::span(latest.manifest().fragments).subspan(first),
                                    std::span(next.fragments).subspan(first));
    return table::Proposal{std::move(next), std::move(transaction)};
  }

  const CompactOptions& options_;
  table::NewFiles& files_;
  /// The version that the draft was made from.
  SnapshotPointer source_;
  std::vector<DraftFragment> draft_;
  /// From a rewritten fragment's position in `source_` to that in the latest version.
  std::unordered_map<size_t, size_t> replaced_;
  CompactResult result_;
};

}  // namespace

Result<CompactResult> Compact(Table& table, const CompactOptions& options) {
  ARROW_RETURN_NOT_OK(maintenance::Validate(options));
  ARROW_ASSIGN_OR_RAISE(const auto base, nd::SnapshotToChange(table));
  table::NewFiles files(base->environment().store);
  Compaction compaction(options, files);
  ARROW_ASSIGN_OR_RAISE(
      auto committed,
      table::Commit(base->environment(), files, {.base = base, .stop = options.control.stop},
                    [&](const SnapshotPointer& latest) { return compaction.Propose(latest); }));
  table = Table(std::move(committed));
  CompactResult result = compaction.result();
  result.version = table.version();
  return result;
}

}  // namespace lance_nd
