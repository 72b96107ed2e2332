#include "archive/matching/matching.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "archive/matching/folder_moves.h"
#include "archive/matching/old_rows.h"
#include "archive/sources/checksums.h"
#include "base/tasks.h"
#include "base/wording.h"

namespace lance_nd::archive {
namespace {

void Learn(const std::string& checksum, KnownFile& file) {
  file.source.checksum = checksum;
  file.content = model::ContentFingerprint(checksum);
}

bool HasBytesOf(const KnownRow& row, const KnownFile& file) {
  const std::string& checksum = row.source().checksum;
  if (checksum.empty()) return false;
  return file.source.checksum.empty() ? model::ContentFingerprint(checksum) == file.content
                                      : checksum == file.source.checksum;
}

void Pair(KnownRow& row, KnownFile& file) {
  row.file = &file;
  file.row = &row;
  if (file.source.checksum.empty()) Learn(row.source().checksum, file);
}

std::string_view LastNames(std::string_view uri, int count) {
  std::string_view folder = uri;
  while (count-- > 0) folder = FolderOf(folder);
  return uri.substr(folder.size());
}

// Among equal files, a row goes to the one whose path ends most like its own.
void PairByPaths(const std::vector<KnownRow*>& rows, const std::vector<KnownFile*>& files) {
  constexpr int kMostNamesCompared = 6;
  for (int count = kMostNamesCompared; count >= 0; --count) {
    std::multimap<std::pair<uint64_t, std::string_view>, KnownRow*> waiting;
    for (KnownRow* row : rows) {
      if (row->file != nullptr) continue;
      waiting.emplace(std::pair(model::ContentFingerprint(row->source().checksum),
                                LastNames(row->location(), count)),
                      row);
    }
    for (KnownFile* file : files) {
      const std::pair key(file->content, LastNames(file->source.uri, count));
      const auto found = waiting.lower_bound(key);
      if (file->row != nullptr || found == waiting.end() || found->first != key ||
          !HasBytesOf(*found->second, *file))
        continue;
      found->second->has_moved = true;
      Pair(*waiting.extract(found).mapped(), *file);
    }
  }
}

}  // namespace

Status Matching::Run(Purpose purpose) {
  files_.reserve(listing_.files.size());
  for (const FoundFile& found : listing_.files) {
    files_.push_back({.found = &found,
                      .source = found.AsSource(),
                      .place = file_rows_.PlaceOf(found.uri),
                      .fault = found.fault});
  }
  if (latest_ == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(bans_,
                        latest_->Explain(BanIndex::Read(latest_->store(), latest_->manifest())));
  follows_moves_ =
      purpose == Purpose::kSync || std::ranges::any_of(bans_.all(), [](const Ban& ban) {
        return ban.content == 0 && ban.flags == Ban::kPurged;
      });
  // An overwrite must work on a table whose rows are damaged.
  if (purpose != Purpose::kOverwrite || follows_moves_) ARROW_RETURN_NOT_OK(ReadRows());
  PlaceRows();
  PlaceBans();
  TrustStamps();
  ARROW_RETURN_NOT_OK(ReadWhatMayMatch());
  ARROW_RETURN_NOT_OK(IdentifyOldRows());
  ARROW_RETURN_NOT_OK(MatchMoves());
  ARROW_RETURN_NOT_OK(FollowFolders());
  if (bans_.all().empty()) return Status::OK();
  for (const KnownRow& row : rows_)
    live_contents_.insert(model::ContentFingerprint(row.source().checksum));
  live_contents_.erase(0);
  WeighDoubts();
  return Status::OK();
}

Status Matching::ReadRows() {
  ARROW_ASSIGN_OR_RAISE(const auto stored, latest_->Explain(file_rows_.In(*latest_)));
  rows_.reserve(stored.size());
  for (const FileRow& row : stored) rows_.push_back({row});
  return Status::OK();
}

void Matching::PlaceRows() {
  file_at_.reserve(files_.size());
  for (KnownFile& file : files_) {
    if (store::IsNotFound(file.fault)) continue;
    file_at_[file.place] = &file;
    if (!file.found->target.empty()) file_at_[file_rows_.PlaceOf(file.found->target)] = &file;
    for (const std::string& link : file.found->links) file_at_[file_rows_.PlaceOf(link)] = &file;
  }
  for (KnownRow& row : rows_) {
    const auto found = file_at_.find(*row.stored.place);
    if (found == file_at_.end()) continue;
    row.file_here = found->second;
    row.file_here->rows_here.push_back(&row);
  }
}

void Matching::PlaceBans() {
  if (bans_.all().empty()) return;
  for (KnownFile& file : files_) {
    const model::Source& source = file.source;
    if (!file.fault.ok() || file.row != nullptr) continue;
    const auto vouches = [&](const KnownRow* row) {
      return source.stamp != 0 && row->source().stamp == source.stamp;
    };
    if (std::ranges::any_of(file.rows_here, vouches)) continue;
    const std::string path = model::NormalPath(source.file);
    file.bans_here = bans_.At({source.uri, file.place, path, file.found->target});
    std::set<std::string> spellings = {source.uri, file.place, path};
    for (const auto& [before, now] : folder_moves_) {
      if (IsBelow(source.uri, now)) spellings.insert(before + source.uri.substr(now.size()));
    }
    file.bans_by_time.clear();
    std::set<std::optional<int64_t>> times = {source.mtime};
    // Release 0.1 knew an object in Cloud Storage by the time of its metadata.
    if (file.found->is_remote()) times.insert(file.found->changed.time_since_epoch().count());
    for (const std::string& spelling : spellings) {
      for (const std::optional<int64_t> time : times) {
        std::ranges::copy(bans_.OfTime(model::TimeFingerprint(spelling, time, source.size)),
                          std::back_inserter(file.bans_by_time));
      }
    }
  }
}

// A file with the stamp that it had when it was read has the same bytes.
void Matching::TrustStamps() {
  for (KnownFile& file : files_) {
    if (file.source.stamp == 0) continue;
    for (const KnownRow* row : file.rows_here) {
      if (row->source().stamp == file.source.stamp) Learn(row->source().checksum, file);
    }
    for (const Ban* ban : file.bans_here) {
      if (file.content == 0 && ban->state == file.source.stamp) file.content = ban->content;
    }
  }
  // To rename a folder leaves the stamps below it as they are. An object's is no such proof.
  std::unordered_map<uint64_t, KnownFile*> unread;
  for (KnownFile& file : files_) {
    if (file.content == 0 && file.source.stamp != 0 && !file.found->is_remote())
      unread[file.source.stamp] = &file;
  }
  for (const KnownRow& row : rows_) {
    const auto found = unread.find(row.source().stamp);
    if (found == unread.end()) continue;
    KnownFile& file = *found->second;
    if (NameOf(row.location()) == NameOf(file.source.uri) || RealPath(row.location()) == file.place)
      Learn(row.source().checksum, file);
  }
  MatchInPlace();
}

Status Matching::ReadWhatMayMatch() {
  std::unordered_set<int64_t> wanted_sizes;
  for (const KnownRow& row : rows_) {
    if (row.file == nullptr && follows_moves_) wanted_sizes.insert(row.source().size.value_or(-1));
  }
  std::vector<KnownFile*> unread;
  std::vector<const FoundFile*> found;
  for (KnownFile& file : files_) {
    const int64_t size = file.found->size;
    const auto has_size = [&](const KnownRow* row) { return row->source().size == size; };
    if (file.content != 0 || !file.fault.ok()) continue;
    if (wanted_sizes.contains(size) || std::ranges::any_of(file.rows_here, has_size) ||
        bans_.MayHaveSize(size) || !BansOf(file).empty()) {
      unread.push_back(&file);
      found.push_back(file.found);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto checksums, ReadChecksums(found, options_));
  for (size_t index = 0; index < unread.size(); ++index) {
    unread[index]->fault = checksums[index].status();
    if (checksums[index].ok()) Learn(*checksums[index], *unread[index]);
  }
  MatchInPlace();
  return Status::OK();
}

void Matching::MatchInPlace() {
  for (KnownFile& file : files_) {
    if (file.content == 0 || file.row != nullptr) continue;
    KnownRow* best = nullptr;
    for (KnownRow* row : file.rows_here) {
      // The path, the time and the size are all that an old row has to go by.
      const model::Source& source = row->source();
      if (source.checksum.empty() && source.mtime == file.source.mtime &&
          source.size == file.source.size) {
        row->Amend().checksum = file.source.checksum;
      }
      if (row->file != nullptr || !HasBytesOf(*row, file)) continue;
      if (best == nullptr ||
          (*best->stored.place != file.place && *row->stored.place == file.place))
        best = row;
    }
    if (best == nullptr) continue;
    Pair(*best, file);
    best->has_moved =
        *best->stored.place != file.place && *best->stored.place != file.found->target;
  }
}

Status Matching::IdentifyOldRows() {
  ARROW_RETURN_NOT_OK(GiveChecksumsToOldRows(*latest_, area_, options_, rows_, files_));
  MatchInPlace();
  return Status::OK();
}

Status Matching::MatchMoves() {
  std::vector<KnownFile*> wanting;
  std::unordered_set<uint64_t> contents;
  for (KnownFile& file : files_) {
    if (file.row != nullptr || file.content == 0) continue;
    wanting.push_back(&file);
    contents.insert(file.content);
  }
  if (wanting.empty()) return Status::OK();
  std::vector<KnownRow*> candidates;
  for (KnownRow& row : rows_) {
    if (row.file == nullptr && contents.contains(model::ContentFingerprint(row.source().checksum)))
      candidates.push_back(&row);
  }
  ARROW_RETURN_NOT_OK(FindVacated(candidates));
  std::ranges::stable_partition(wanting,
                                [](const KnownFile* file) { return file->bans_here.empty(); });
  PairByPaths(candidates, wanting);
  return Status::OK();
}

// Leaves the rows whose paths no longer have their bytes.
Status Matching::FindVacated(std::vector<KnownRow*>& candidates) {
  std::vector<FoundFile> there(candidates.size());
  const auto look = [&](size_t index) {
    if (candidates[index]->file_here == nullptr)
      there[index] = LookAt(candidates[index]->location(), options_.write.storage);
    return options_.control.stop.Poll();
  };
  ARROW_RETURN_NOT_OK(ParallelFor(candidates.size(), look, ThreadsFor(true)));
  std::vector<KnownRow*> vacated, unsure;
  std::vector<const FoundFile*> to_read;
  for (size_t index = 0; index < candidates.size(); ++index) {
    KnownRow& row = *candidates[index];
    const FoundFile& old = there[index];
    const auto linked = old.target.empty() ? file_at_.end() : file_at_.find(old.target);
    if (row.file_here != nullptr) {
      if (row.file_here->fault.ok() && !HasBytesOf(row, *row.file_here)) vacated.push_back(&row);
    } else if (!old.fault.ok()) {
      // To follow a copy loses nothing, so a bucket that is out of reach counts as left.
      if (store::IsNotFound(old.fault) || old.is_remote()) vacated.push_back(&row);
    } else if (old.size != row.source().size || linked != file_at_.end()) {
      vacated.push_back(&row);
    } else if (old.stamp == 0 || old.stamp != row.source().stamp) {
      unsure.push_back(&row);
      to_read.push_back(&old);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto checksums, ReadChecksums(to_read, options_));
  for (size_t index = 0; index < unsure.size(); ++index) {
    if (checksums[index].ok() && *checksums[index] != unsure[index]->source().checksum)
      vacated.push_back(unsure[index]);
  }
  std::ranges::sort(vacated);
  candidates = std::move(vacated);
  return Status::OK();
}

// The rows that are left behind in a moved folder belong to its new place, where their files have
// changed or gone.
Status Matching::FollowFolders() {
  if (!follows_moves_) return Status::OK();
  folder_moves_ = FindFolderMoves(rows_);
  if (folder_moves_.empty()) return Status::OK();
  for (const auto& [before, now] : folder_moves_)
    std::ranges::copy(bans_.AddMovedFolder(before, now), std::back_inserter(moved_folders_));
  for (KnownRow& row : rows_) {
    if (row.file != nullptr || row.file_here != nullptr) continue;
    const std::string uri = AfterMoves(folder_moves_, row.location());
    if (uri.empty() || !area_.Of(uri).is_below_source) continue;
    const FoundFile old = LookAt(row.location(), options_.write.storage);
    if (!store::IsNotFound(old.fault) && (old.fault.ok() || !old.is_remote())) continue;
    const auto found = file_at_.find(file_rows_.PlaceOf(uri));
    model::Source& source = row.Amend();
    source.file = found == file_at_.end() ? uri : found->second->source.file;
    source.uri = uri;
    if (found == file_at_.end()) continue;
    row.file_here = found->second;
    row.file_here->rows_here.push_back(&row);
  }
  PlaceBans();
  return ReadWhatMayMatch();
}

BanIndex::Found Matching::BansOf(const KnownFile& file) const {
  BanIndex::Found found = file.bans_by_time;
  // A new file at a purged place that has a row all the same is a correction of that row.
  const auto stays_here = [](const KnownRow* row) { return row->file == nullptr; };
  const bool has_row_here = std::ranges::any_of(file.rows_here, stays_here);
  for (const Ban* ban : file.bans_here) {
    if ((ban->Is(Ban::kPurged) && !has_row_here) ||
        (ban->content != 0 && ban->content == file.content))
      found.push_back(ban);
  }
  for (const Ban* ban : bans_.Of(file.content)) {
    if (!ban->Is(Ban::kOnlyHere) && (ban->Is(Ban::kPurged) || !HasLiveRow(file.content)))
      found.push_back(ban);
  }
  return found;
}

void Matching::WeighDoubts() {
  std::unordered_set<const Ban*> matched;
  for (const KnownFile& file : files_) {
    matched.insert(file.bans_by_time.begin(), file.bans_by_time.end());
    if (file.row == nullptr || !file.row->is_old()) continue;
    times_have_changed_ |= file.row->source().mtime != file.source.mtime;
    last_old_birth_ =
        std::max(last_old_birth_.value_or(latest_->manifest().timestamp), file.found->born);
  }
  for (const Ban& ban : bans_.all()) {
    has_lost_bans_ |= ban.Is(Ban::kLost);
    if (ban.content == 0 && !matched.contains(&ban)) unmatched_bans_.push_back(&ban);
  }
}

bool Matching::IsInDoubt(const KnownFile& file, bool counts_deletes) const {
  if (!file.fault.ok() || file.row != nullptr || !file.rows_here.empty() || !BansOf(file).empty())
    return false;
  if (has_lost_bans_) return true;
  if (!last_old_birth_) return false;
  const bool is_old_file = file.found->born != TimePoint() && file.found->born < *last_old_birth_;
  return (times_have_changed_ || is_old_file) &&
         std::ranges::any_of(unmatched_bans_, [&](const Ban* ban) {
           return counts_deletes || ban->Is(Ban::kPurged);
         });
}

Status Matching::Doubt(const std::vector<const KnownFile*>& files) const {
  std::vector<std::string_view> names;
  names.reserve(files.size());
  for (const KnownFile* file : files) names.emplace_back(file->source.file);
  return InvalidArgument(
      "{}, so it is not certain whether {} without a row had been deleted or purged; nothing has "
      "changed. "
      "Sync with --exclude for those that must stay away, and with --bring-back to add the "
      "others:\n{}",
      has_lost_bans_
          ? "a part of the record of what stays away was lost to damage"
          : "the table knows withdrawn files only by their times, and not all are found by those",
      Counted(std::ssize(files), "file"), fmt::join(names, "\n"));
}

}  // namespace lance_nd::archive
