// A copy of one version is a commit of its own, on files that hold nothing but that version.

#include <algorithm>
#include <unordered_set>

#include "base/text.h"
#include "file/file_reader.h"
#include "lance_nd/maintenance.h"
#include "maintenance/compact/rewrite.h"
#include "maintenance/compact/unused_names.h"
#include "maintenance/copy/copy.h"
#include "maintenance/copy/follow_purges.h"
#include "maintenance/delete/purge_mark.h"
#include "table/commit/commit.h"
#include "table/deletions.h"
#include "table/features.h"
#include "table/versions/lineage.h"
#include "table/versions/listing.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd::maintenance {
namespace {

using table::Fragment;
using table::History;
using table::Manifest;
using table::Snapshot;
using table::SnapshotPointer;

// Which version of which table a release was made from.
struct Provenance {
  static constexpr std::string_view kKey = "lance_nd:copy_of";

  uint64_t version = 0;
  uint64_t mark = 0;
  std::string origin;

  static std::optional<Provenance> Of(const Manifest& release) {
    const std::string* text = proto::Get(release.table_metadata, kKey);
    if (text == nullptr) return std::nullopt;
    const auto words = arrow::internal::SplitString(*text, ' ');
    if (words.size() != 3) return std::nullopt;
    return Provenance{ParseNumber<uint64_t>(words[0]).value_or(0),
                      ParseNumber<uint64_t>(words[1]).value_or(0), std::string(words[2])};
  }

  void Put(Manifest& release) const {
    proto::Set(release.table_metadata, kKey, fmt::format("{} {} {}", version, mark, origin));
  }
};

// Whether its files hold more than its live rows' current values.
Result<bool> HasRemnants(const Snapshot& snapshot, const std::unordered_set<int32_t>& fields,
                         const Fragment& fragment) {
  if (fragment.deletions) return true;
  for (const table::DataFile& file : fragment.files) {
    std::unordered_set<int32_t> used;
    for (size_t index = 0; index < std::min(file.fields.size(), file.columns.size()); ++index) {
      if (fields.contains(file.fields[index]) && file.columns[index] >= 0)
        used.insert(file.columns[index]);
    }
    ARROW_ASSIGN_OR_RAISE(const auto reader, file::FileReader::Open(snapshot.store(), file.name(),
                                                                    file.size, used.size()));
    ARROW_ASSIGN_OR_RAISE(const bool has_unused_pages, reader->HasUnusedPages());
    if (has_unused_pages || std::ssize(used) < reader->num_columns()) return true;
  }
  return false;
}

class ReleaseMaker {
 public:
  ReleaseMaker(SnapshotPointer version, History history, Destination& destination)
      : version_(std::move(version)),
        source_(version_->store()),
        history_(std::move(history)),
        destination_(destination),
        options_(destination.options()) {}

  Status Run(const Snapshot& latest) {
    ARROW_RETURN_NOT_OK(FindPlace());
    ARROW_ASSIGN_OR_RAISE(const table::Tags tags, PlanTags());
    const Status made = is_there_ ? Complete() : Make();
    if (store::IsDamage(made)) {
      ARROW_RETURN_NOT_OK(version_->CheckStillListed());
      return DamageNotCopied(source_, fmt::format("version {}", version_->version()), made);
    }
    ARROW_RETURN_NOT_OK(made);
    for (const auto& [name, version] : tags) ARROW_RETURN_NOT_OK(PutTag(name));
    if (!options_.dry_run) {
      ARROW_RETURN_NOT_OK(destination_.store().Flush(table::kVersionFolder));
      ARROW_RETURN_NOT_OK(destination_.store().Flush(table::kTagFolder));
      ARROW_RETURN_NOT_OK(table::WriteListing(destination_.store()));
    }
    // An interrupted copy of another version may have left rows that this one must not show.
    if (!options_.dry_run && destination_.record().exists)
      ARROW_RETURN_NOT_OK(RemoveFromCopy({}, destination_));
    const auto has_version = [this](uint64_t version) { return kept_by_source_.contains(version); };
    return FollowPurges(latest, {has_version, files_}, destination_);
  }

 private:
  uint64_t& number() { return destination_.result().version; }

  Result<std::optional<uint64_t>> MarkInSource(uint64_t version) const {
    ARROW_ASSIGN_OR_RAISE(const auto marks, ReadVersionMarks(source_, history_, {&version, 1}));
    if (marks.empty()) return std::nullopt;
    return marks.begin()->second;
  }

  // The destination may hold earlier releases of the same table, and what purges made of them.
  Status FindPlace() {
    ARROW_ASSIGN_OR_RAISE(const auto mark, MarkInSource(version_->version()));
    if (!mark) return history_.NotFound(version_->version());
    provenance_ = {version_->version(), *mark, table::OriginOf(version_->manifest())};
    const History& here = destination_.history();
    if (here.empty() && !destination_.record().copied.empty())
      return destination_.HasOwnHistory(source_, "a copy of all versions was begun there");
    number() = std::max(version_->version(), here.latest() + 1);
    uint64_t newest = 0;
    for (const uint64_t version : here.versions()) {
      ARROW_ASSIGN_OR_RAISE(const Manifest release, here.Read(version, table::SchemaUse::kSkip));
      ARROW_ASSIGN_OR_RAISE(const Provenance earlier, CheckIsRelease(release));
      newest = std::max(newest, earlier.version);
      if (earlier.version != version_->version()) continue;
      is_there_ = true;
      number() = version;
    }
    if (is_there_ || newest < version_->version()) return Status::OK();
    return InvalidArgument("{} holds the later version {} already; copy version {} to a new place",
                           destination_.store().uri(), newest, version_->version());
  }

  Result<Provenance> CheckIsRelease(const Manifest& release) {
    const std::optional<Provenance> earlier = Provenance::Of(release);
    const bool is_made_so = release.operation == table::Operation::kCopy ||
                            release.operation == table::Operation::kPurge;
    if (earlier && is_made_so) {
      ARROW_ASSIGN_OR_RAISE(const auto mark, MarkInSource(earlier->version));
      if (mark == earlier->mark) kept_by_source_.insert(release.version);
      const bool has_same_origin =
          !earlier->origin.empty() && earlier->origin == provenance_.origin;
      if (mark ? mark == earlier->mark : has_same_origin) return *earlier;
    }
    return destination_.HasOwnHistory(
        source_, fmt::format("its version {} was not copied from there as a single version",
                             release.version));
  }

  Result<table::Tags> PlanTags() {
    const Status read = table::ReadTagsWithNotes(source_).Value(&source_tags_);
    if (!store::CannotList(read)) ARROW_RETURN_NOT_OK(read);
    table::Tags tags;
    for (const auto& [name, tag] : source_tags_) {
      if (tag.version == version_->version()) tags[name] = number();
    }
    return destination_.PlanTags(tags);
  }

  Status PutTag(const std::string& name) {
    const std::string file = table::TagFileName(name);
    store::Store& to = destination_.store();
    if (!options_.dry_run) {
      ARROW_RETURN_NOT_OK(to.Remove({file}));
      ARROW_RETURN_NOT_OK(
          table::WriteTag(destination_.environment(), name, number(), source_tags_[name].note));
    }
    ARROW_ASSIGN_OR_RAISE(const auto info, (options_.dry_run ? source_ : to).Stat(file));
    destination_.CountFile(info ? info->size : 0);
    return Status::OK();
  }

  Status ReceiveFiles() {
    ARROW_RETURN_NOT_OK(destination_.Claim(source_, files_));
    ARROW_ASSIGN_OR_RAISE(const LostFiles lost,
                          destination_.Receive(version_->environment(), files_));
    return lost.empty() ? Status::OK() : lost.begin()->second;
  }

  // The version is there. A first try may have died before its tags and its listing.
  Status Complete() {
    ARROW_ASSIGN_OR_RAISE(const Manifest release, destination_.history().Read(number()));
    for (const Fragment& fragment : release.fragments)
      AddWantedDataFiles(fragment, release.schema, files_);
    AddWantedSideRecord(release, files_);
    for (auto& [name, file] : files_) file.is_trusted = true;
    return ReceiveFiles();
  }

  Status Make() {
    ARROW_RETURN_NOT_OK(At(source_.uri(), table::CheckWritable(version_->manifest())));
    // Stale stats, indices and the names that only deleted rows have would tell of what is gone.
    Manifest bare = version_->manifest();
    bare.index_section.clear();
    ARROW_ASSIGN_OR_RAISE(
        SnapshotPointer lean,
        write::WithTrueStats(std::make_shared<Snapshot>(version_->environment(), std::move(bare)),
                             {.stop = options_.control.stop}));
    ARROW_ASSIGN_OR_RAISE(lean, WithoutUnusedNames(lean, options_.control.stop));
    ARROW_ASSIGN_OR_RAISE(const std::vector<size_t> to_rewrite, SortOutFragments(*lean));
    ARROW_RETURN_NOT_OK(TrustEarlierRelease());
    ARROW_RETURN_NOT_OK(ReceiveFiles());
    ++destination_.result().versions_copied;
    return options_.dry_run ? Estimate(*lean, to_rewrite) : RewriteAndCommit(*lean, to_rewrite);
  }

  // Returns the positions of those to rewrite. The files of the others are wanted as they are.
  Result<std::vector<size_t>> SortOutFragments(const Snapshot& lean) {
    const std::vector<Fragment>& fragments = lean.manifest().fragments;
    std::unordered_set<int32_t> fields;
    file::ForEachField(lean.schema().fields,
                       [&](const file::Field& one) { fields.insert(one.id); });
    std::vector<Result<bool>> has_remnants(fragments.size());
    ARROW_RETURN_NOT_OK(table::OverlapCalls(source_, fragments.size(), [&](size_t index) {
      has_remnants[index] = HasRemnants(lean, fields, fragments[index]);
      return has_remnants[index].status() & options_.control.stop.Poll();
    }));
    std::vector<size_t> positions;
    for (size_t index = 0; index < fragments.size(); ++index) {
      if (*has_remnants[index]) {
        positions.push_back(index);
      } else {
        AddWantedDataFiles(fragments[index], lean.manifest().schema, files_);
      }
    }
    AddWantedSideRecord(lean.manifest(), files_);
    return positions;
  }

  Status TrustEarlierRelease() {
    const History& here = destination_.history();
    if (here.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto earlier, here.Read(here.latest(), table::SchemaUse::kSkip));
    for (const std::string& name : FileNames(earlier)) {
      if (const auto file = files_.find(name); file != files_.end()) file->second.is_trusted = true;
    }
    return Status::OK();
  }

  Status Estimate(const Snapshot& lean, std::span<const size_t> to_rewrite) {
    for (const size_t position : to_rewrite) {
      const Fragment& fragment = lean.manifest().fragments[position];
      ARROW_ASSIGN_OR_RAISE(const int64_t bytes, lean.DataBytes(fragment));
      destination_.CountFile(bytes / std::max<int64_t>(fragment.physical_rows, 1) *
                             fragment.live_rows());
    }
    const Manifest next = AsRelease(lean.manifest());
    destination_.CountFile(std::ssize(SerializeManifest(next)));
    destination_.CountFile(std::ssize(table::Transaction::Overwrite(next).body));
    return Status::OK();
  }

  Manifest AsRelease(Manifest next) const {
    // Rules may quote the values that they removed or replaced.
    std::erase_if(next.table_metadata,
                  [](const auto& entry) { return entry.first.starts_with("lance_nd:rule"); });
    ForgetPurgedVersions(next);
    provenance_.Put(next);
    next.operation = table::Operation::kCopy;
    return next;
  }

  Status RewriteAndCommit(const Snapshot& lean, std::span<const size_t> to_rewrite) {
    constexpr int kRewritesAtOnce = 4;
    const Control control{options_.control.stop};
    ProgressMeter meter(control, 0);
    table::NewFiles files(destination_.environment());
    Manifest next = AsRelease(lean.manifest());
    const auto rewrite = [&](size_t index) -> Status {
      const Fragment& old = lean.manifest().fragments[to_rewrite[index]];
      ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLiveRows(source_, old));
      const Piece piece{&old, std::move(rows)};
      Fragment& fresh = next.fragments[to_rewrite[index]];
      ARROW_ASSIGN_OR_RAISE(fresh, Rewrite(lean, files, {&piece, 1},
                                           CompactOptions().memory_limit / kRewritesAtOnce, meter));
      fresh.id = old.id;
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(
        ParallelFor(to_rewrite.size(), rewrite, std::min(kRewritesAtOnce, CoreCount())));
    ARROW_ASSIGN_OR_RAISE(
        const SnapshotPointer whole,
        write::WithTrueStats(std::make_shared<Snapshot>(files.environment(), std::move(next)),
                             {&files, control.stop}));
    return Publish(whole->manifest(), files);
  }

  Status Publish(const Manifest& next, table::NewFiles& files) {
    const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
      if ((latest ? latest->version() : 0) != destination_.history().latest()) {
        return Error(ErrorKind::kCommitConflict, "{} got a version during the copy; copy again",
                     files.store().uri());
      }
      table::Proposal proposal{next, table::Transaction::Overwrite(next)};
      proposal.least_version = number();
      return proposal;
    };
    ARROW_ASSIGN_OR_RAISE(
        const SnapshotPointer release,
        table::Commit(files, {.stop = options_.control.stop, .note = options_.note}, propose));
    std::vector<std::string> names = FileNames(release->manifest());
    names.push_back(destination_.history().ManifestName(release->version()));
    for (const std::string& name : names) {
      if (files_.contains(name)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto info, files.store().Stat(name));
      destination_.CountFile(info ? info->size : 0);
    }
    return Status::OK();
  }

  const SnapshotPointer version_;
  store::Store& source_;
  const History history_;
  Destination& destination_;
  const CopyOptions& options_;
  Provenance provenance_;
  std::map<std::string, table::Tag> source_tags_;
  bool is_there_ = false;
  /// The destination's versions whose sources are still there.
  std::set<uint64_t> kept_by_source_;
  WantedFiles files_;
};

}  // namespace

Status CopyOneVersion(const SnapshotPointer& version, const Snapshot& latest,
                      Destination& destination) {
  ARROW_ASSIGN_OR_RAISE(History history, History::List(version->store()));
  return ReleaseMaker(version, std::move(history), destination).Run(latest);
}

}  // namespace lance_nd::maintenance
