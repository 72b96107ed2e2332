#include "maintenance/compact/replacement.h"

#include <algorithm>
#include <ranges>
#include <unordered_map>

#include "maintenance/compact/unused_names.h"
#include "model/columns.h"
#include "read/table.h"
#include "table/deletions.h"
#include "write/merge.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;

// The rows of a new fragment that rivals have deleted from its sources meanwhile.
Ranges CarriedDeletions(const Draft::Lineage& output, const std::map<size_t, Ranges>& gone) {
  Ranges deleted;
  int64_t start = 0;
  for (const Origin& origin : output.origins) {
    if (const auto found = gone.find(origin.fragment); found != gone.end()) {
      const Ranges near = Clip(found->second, {origin.rows.front().begin, origin.rows.back().end});
      for (const Range& rows : Shift(PositionsIn(origin.rows, near), start)) Extend(deleted, rows);
    }
    start += Count(origin.rows);
  }
  return deleted;
}

}  // namespace

void CountReplaced(const Fragment& fragment, CompactResult& result) {
  ++result.fragments_removed;
  result.files_removed += std::ssize(fragment.FileNames());
  result.replaced.push_back(fragment.id);
}

Round PlanKeeping(std::span<const std::optional<Ranges>> rows_to_keep) {
  Round round;
  for (size_t position = 0; position < rows_to_keep.size(); ++position) {
    const std::optional<Ranges>& rows = rows_to_keep[position];
    if (!rows) continue;
    round.sources.push_back(position);
    if (!rows->empty()) round.outputs.push_back({position, {{position, *rows}}});
  }
  return round;
}

// Finds the rewritten fragments in a version, by their files, since ids change. False if a rival
// has rewritten or dropped one, or restored rows of one, in which case the draft is of no use.
Result<bool> Replacement::FindSources(const table::Snapshot& latest) {
  const table::Manifest& manifest = latest.manifest();
  const std::vector<Fragment>& sources = draft_->snapshot().manifest().fragments;
  std::vector<bool> stays(sources.size());
  for (const Draft::Lineage& lineage : draft_->lineages()) {
    if (!lineage.is_new) stays[lineage.anchor] = true;
  }
  std::unordered_map<std::string_view, size_t> position_of;
  for (size_t position = 0; position < manifest.fragments.size(); ++position) {
    position_of.emplace(manifest.fragments[position].files[0].path, position);
  }
  replaced_.clear();
  deleted_now_.clear();
  for (size_t source = 0; source < sources.size(); ++source) {
    if (stays[source]) continue;
    const auto found = position_of.find(sources[source].files[0].path);
    if (found == position_of.end()) return false;
    const Fragment& now = manifest.fragments[found->second];
    if (now.files != sources[source].files) return false;
    replaced_.emplace(source, found->second);
    if (now.deletions == sources[source].deletions) continue;
    ARROW_ASSIGN_OR_RAISE(deleted_now_[source], table::ReadDeletedRows(latest.store(), now));
    const auto before = table::ReadDeletedRows(latest.store(), sources[source]);
    // A cleanup may have removed the earlier deletion file.
    if (store::IsNotFound(before.status())) return false;
    ARROW_RETURN_NOT_OK(before);
    if (Union(*before, deleted_now_[source]) != deleted_now_[source]) return false;
  }
  return true;
}

// All fragments from position `first` on, with the new ones in place of their sources.
Result<std::vector<Replacement::Placed>> Replacement::PlaceTail(const table::Snapshot& latest,
                                                                size_t first) {
  const std::vector<Fragment>& fragments = latest.manifest().fragments;
  std::vector<std::vector<size_t>> outputs_at(fragments.size());
  for (size_t index = 0; index < draft_->lineages().size(); ++index) {
    const Draft::Lineage& lineage = draft_->lineages()[index];
    if (lineage.is_new) outputs_at[replaced_.at(lineage.anchor)].push_back(index);
  }
  std::vector<bool> is_replaced(fragments.size());
  for (const auto& [source, position] : replaced_) is_replaced[position] = true;

  std::vector<Placed> tail;
  for (size_t position = first; position < fragments.size(); ++position) {
    if (!is_replaced[position]) {
      tail.push_back({fragments[position]});
      continue;
    }
    CountReplaced(fragments[position], result_);
    for (const size_t index : outputs_at[position]) {
      const Fragment& output = draft_->fragments()[index];
      Ranges deleted = CarriedDeletions(draft_->lineages()[index], deleted_now_);
      if (Count(deleted) == output.physical_rows) continue;
      tail.push_back({output, std::move(deleted)});
      result_.files_added = ++result_.fragments_added;
    }
  }
  ARROW_RETURN_NOT_OK(table::OverlapCalls(latest.store(), tail.size(), [&](size_t index) {
    auto& [fragment, deleted] = tail[index];
    if (!fragment.deletions) return Status::OK();
    return table::ReadDeletedRows(latest.store(), fragment).Value(&deleted);
  }));
  return tail;
}

Result<table::Proposal> Replacement::Replace(const table::Snapshot& latest) {
  if (replaced_.empty()) return table::Proposal{latest.manifest()};

  // Lance orders fragments by id. So to keep the row order, every fragment from the first new one
  // on takes a new id, and with it a new deletion file, since that is named after the id.
  const size_t first = std::ranges::min(replaced_ | std::views::values);
  ARROW_ASSIGN_OR_RAISE(std::vector<Placed> tail, PlaceTail(latest, first));
  table::Manifest next = latest.manifest();
  for (Placed& placed : tail) placed.fragment.id = next.NewFragmentId();
  ARROW_RETURN_NOT_OK(table::OverlapCalls(latest.store(), tail.size(), [&](size_t index) {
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

Status Replacement::DropNames(const table::Snapshot& latest, table::Proposal& proposal) const {
  table::Manifest& next = proposal.manifest;
  if (latest.version() == draft_->snapshot().version()) {
    next.schema = draft_->snapshot().manifest().schema;
  } else {
    // A rival's rows may have the names.
    const auto whole = std::make_shared<table::Snapshot>(latest.environment(), next);
    ARROW_ASSIGN_OR_RAISE(const auto lean, WithoutUnusedNames(whole, {}));
    next.schema = lean->manifest().schema;
  }
  write::KeepReadable(latest, next);
  proposal.transaction = table::Transaction::Merge(next);
  return Status::OK();
}

table::Proposed Replacement::Propose(const table::SnapshotPointer& latest) {
  ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
  bool is_usable = draft_ && !replaced_.empty();
  if (is_usable) ARROW_RETURN_NOT_OK(FindSources(*latest).Value(&is_usable));
  if (!is_usable) {
    draft_.reset();
    Draft draft(latest);
    ARROW_RETURN_NOT_OK(rewrite_(draft));
    draft_ = std::move(draft);
    ARROW_RETURN_NOT_OK(FindSources(*latest));
  }
  result_ = {};
  if (replaced_.empty() && !draft_->drops_names()) return std::nullopt;
  ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, Replace(*latest));
  if (draft_->drops_names()) ARROW_RETURN_NOT_OK(DropNames(*latest, proposal));
  return proposal;
}

}  // namespace lance_nd::maintenance
