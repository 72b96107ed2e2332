#pragma once

#include <map>
#include <string>
#include <vector>

#include "archive/matching/bans.h"
#include "archive/matching/file_rows.h"
#include "archive/sources/search_area.h"

namespace lance_nd::archive {

struct KnownRow;

struct KnownFile {
  const FoundFile* found;
  /// With a checksum if the file was read, or a row vouches for it.
  model::Source source;
  std::string place;
  /// The fingerprint of its checksum, which the record of what stays away may also give. 0 if
  /// nothing depends on it.
  uint64_t content = 0;
  Status fault;
  /// The rows from its place, or from a link to it.
  std::vector<KnownRow*> rows_here;
  /// The one that has its bytes, from here or from where it has moved away.
  KnownRow* row = nullptr;
  /// The entries at its place, and those without a content that fit its path, time and size.
  BanIndex::Found bans_here, bans_by_time;
};

struct KnownRow {
  FileRow stored;
  /// Set once it has gained a checksum, or followed its folder.
  std::optional<model::Source> amended;
  /// What is at its place now, and what has its bytes.
  KnownFile* file_here = nullptr;
  KnownFile* file = nullptr;
  bool has_moved = false;

  const model::Source& source() const { return amended ? *amended : *stored.source; }
  model::Source& Amend() { return amended ? *amended : amended.emplace(*stored.source); }
  const std::string& location() const {
    return source().uri.empty() ? *stored.location : source().uri;
  }
  /// It was written by 0.1 or the Rust project.
  bool is_old() const { return stored.source->checksum.empty(); }
};

/// Old folders, each with the one that it has become.
using FolderMoves = std::map<std::string, std::string, std::less<>>;

/// Tells which row has the bytes of which file, and reads as few files as it can for that.
class Matching {
 public:
  /// Only a sync looks for moved files, unless entries without a content depend on it.
  enum class Purpose { kSync, kAppend, kOverwrite };

  /// `latest` is null if there is no table. The arguments must outlive this object.
  Matching(const table::Snapshot* latest, const Listing& listing, const SearchArea& area,
           const IngestOptions& options, FileRows& file_rows)
      : latest_(latest), listing_(listing), area_(area), options_(options), file_rows_(file_rows) {}

  Status Run(Purpose purpose);

  /// Those of the listing, in its order.
  std::vector<KnownFile>& files() { return files_; }
  std::vector<KnownRow>& rows() { return rows_; }
  const BanIndex& bans() const { return bans_; }
  /// The entries for the folders that have moved since the last sync.
  const std::vector<Ban>& moved_folders() const { return moved_folders_; }

  /// The entries that keep this file away, if it has no row.
  BanIndex::Found BansOf(const KnownFile& file) const;
  bool HasLiveRow(uint64_t content) const { return live_contents_.contains(content); }

  /// Whether a file without a row or a ban may yet be one that was withdrawn, as the entries that
  /// cannot be matched any more suggest.
  bool IsInDoubt(const KnownFile& file, bool counts_deletes) const;
  bool has_doubts() const { return has_lost_bans_ || last_old_birth_; }
  bool has_lost_bans() const { return has_lost_bans_; }
  const BanIndex::Found& unmatched_bans() const { return unmatched_bans_; }

  /// The error that lists files which are in doubt.
  Status Doubt(const std::vector<const KnownFile*>& files) const;

 private:
  Status ReadRows();
  void PlaceRows();
  void PlaceBans();
  void TrustStamps();
  Status ReadWhatMayMatch();
  void MatchInPlace();
  Status IdentifyOldRows();
  Status MatchMoves();
  Status FindVacated(std::vector<KnownRow*>& candidates);
  Status FollowFolders();
  void WeighDoubts();

  const table::Snapshot* latest_;
  const Listing& listing_;
  const SearchArea& area_;
  const IngestOptions& options_;
  FileRows& file_rows_;
  bool follows_moves_ = true;
  std::vector<KnownFile> files_;
  std::vector<KnownRow> rows_;
  std::unordered_map<std::string, KnownFile*> file_at_;
  BanIndex bans_;
  std::unordered_set<uint64_t> live_contents_;
  FolderMoves folder_moves_;
  std::vector<Ban> moved_folders_;
  BanIndex::Found unmatched_bans_;
  bool has_lost_bans_ = false;
  bool times_have_changed_ = false;
  /// Set in the first pass over files of old rows. A file made after it is surely new.
  std::optional<TimePoint> last_old_birth_;
};

}  // namespace lance_nd::archive
