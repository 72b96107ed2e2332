#include "archive/sync/idle.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "maintenance/row_sources.h"

namespace lance_nd::archive {
namespace {

// Gives each file to at most one row. Safe to share between threads.
class UnclaimedFiles {
 public:
  explicit UnclaimedFiles(const std::vector<FoundFile>& files)
      : files_(files), is_claimed_(files.size()) {}

  // Rows mostly lie in the order of their files, so `next` says where to look first.
  bool Claim(const maintenance::SourceState& row, size_t& next) {
    if (row.stamp == 0 || !row.has_checksum) return false;
    if (next < files_.size() && ClaimAt(next, row)) {
      ++next;
      return true;
    }
    std::call_once(is_indexed_, [this] { IndexByStamp(); });
    for (const auto& [stamp, index] :
         std::ranges::equal_range(by_stamp_, row.stamp, {}, &Stamped::first)) {
      next = index + 1;
      if (ClaimAt(index, row)) return true;
    }
    return false;
  }

 private:
  using Stamped = std::pair<uint64_t, size_t>;

  bool ClaimAt(size_t index, const maintenance::SourceState& row) {
    const FoundFile& file = files_[index];
    return file.stamp == row.stamp && file.fault.ok() && file.size == row.size &&
           file.modified.time_since_epoch().count() == row.mtime && file.uri == row.uri &&
           !is_claimed_[index].exchange(true);
  }

  void IndexByStamp() {
    by_stamp_.reserve(files_.size());
    for (const FoundFile& file : files_) by_stamp_.emplace_back(file.stamp, by_stamp_.size());
    std::ranges::sort(by_stamp_);
  }

  const std::vector<FoundFile>& files_;
  std::vector<std::atomic<bool>> is_claimed_;
  std::once_flag is_indexed_;
  std::vector<Stamped> by_stamp_;
};

// Entries without a content raise doubts, and a row that lacks parts is written again.
Result<bool> NeedsUpkeep(const table::Snapshot& latest) {
  const auto bans = maintenance::withheld::Read(latest.store(), latest.manifest());
  // The matching explains the error.
  if (!bans.ok() || std::ranges::count(*bans, 0U, &maintenance::Ban::content) > 0) return true;
  ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, latest.Parts());
  return std::ranges::any_of(parts->groups(),
                             [](const auto& group) { return group.second.missing > 0; });
}

}  // namespace

Result<bool> RowsMirrorFiles(const table::Snapshot& latest, const Listing& listing,
                             const arrow::StopToken& stop) {
  const int64_t files = std::ssize(listing.files);
  if (files == 0 || files != latest.manifest().CountRows()) return false;
  ARROW_ASSIGN_OR_RAISE(const bool needs_upkeep, NeedsUpkeep(latest));
  if (needs_upkeep) return false;
  const std::vector<table::Fragment>& fragments = latest.manifest().fragments;
  std::vector<size_t> first_rows = {0};
  for (const table::Fragment& fragment : fragments)
    first_rows.push_back(first_rows.back() + fragment.live_rows() - fragment.further_parts);
  UnclaimedFiles unclaimed(listing.files);
  std::atomic<int64_t> paired = 0;
  std::atomic<bool> differs = false;
  const auto compare = [&](size_t index) -> Status {
    if (differs) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const Ranges rows, table::ReadLeadingRows(latest, fragments[index]));
    table::FragmentReader reader(latest.store(), fragments[index]);
    size_t next = first_rows[index];
    const auto has_file = [&](const auto& row) { return unclaimed.Claim(row, next); };
    ARROW_ASSIGN_OR_RAISE(const bool have_files,
                          maintenance::AllSourcesAre(latest, reader, rows, has_file));
    if (!have_files) differs = true;
    paired += Count(rows);
    return stop.Poll();
  };
  ARROW_RETURN_NOT_OK(table::OverlapCalls(latest.store(), fragments.size(), compare));
  return !differs && paired == files;
}

}  // namespace lance_nd::archive
