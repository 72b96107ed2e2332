// A copy of all versions has the source's own manifests, byte for byte.

#include <algorithm>

#include <fmt/ranges.h>

#include "maintenance/copy/copy.h"
#include "maintenance/copy/follow_purges.h"
#include "maintenance/copy/kinship.h"
#include "maintenance/delete/purge_mark.h"
#include "table/indices.h"
#include "table/versions/listing.h"

namespace lance_nd::maintenance {
namespace {

using table::History;

class HistoryCopier {
 public:
  HistoryCopier(const table::Snapshot& latest, History history, Destination& destination)
      : latest_(latest),
        source_(latest.store()),
        history_(std::move(history)),
        destination_(destination),
        record_(destination.record()),
        options_(destination.options()) {}

  Status Run() {
    destination_.result().version = latest_.version();
    ARROW_RETURN_NOT_OK(Plan());
    ARROW_RETURN_NOT_OK(destination_.Claim(source_, survey_.files));
    ARROW_ASSIGN_OR_RAISE(lost_, destination_.Receive(latest_.environment(), survey_.files));
    ARROW_RETURN_NOT_OK(SendManifests());
    ARROW_RETURN_NOT_OK(SendTags());
    const bool is_current = arrived_.contains(latest_.version());
    if (is_current && !options_.dry_run) ARROW_RETURN_NOT_OK(RemoveOutdated());
    if (!options_.dry_run) ARROW_RETURN_NOT_OK(table::WriteListing(destination_.store()));
    if (is_current || !has_news()) {
      const auto has_version = [this](uint64_t version) {
        return arrived_.contains(version) || own_.contains(version);
      };
      ARROW_RETURN_NOT_OK(FollowPurges(latest_, {has_version, survey_.files}, destination_));
    }
    return ReportDamage();
  }

 private:
  // False while the copy has been purged, and the source has not moved on since.
  bool has_news() const { return latest_.version() > record_.purged_here; }

  Status Plan() {
    const History& here = destination_.history();
    ARROW_ASSIGN_OR_RAISE(marks_, ReadVersionMarks(destination_.store(), here, here.versions()));
    ARROW_RETURN_NOT_OK(SetOwnPurgesAside());
    ARROW_RETURN_NOT_OK(Survey());
    ARROW_RETURN_NOT_OK(CheckKinship(source_, history_, survey_, marks_, own_, destination_));
    for (const auto& [name, version] : destination_.tags()) {
      if (!record_.superseded.contains(version)) continue;
      return destination_.HasOwnHistory(
          source_, fmt::format("the tag '{}' holds version {}, which a purge has made there", name,
                               version));
    }
    std::erase_if(record_.copied, [&](const auto& entry) {
      return !here.Has(entry.first) && !history_.Has(entry.first);
    });
    for (const auto& [number, version] : survey_.versions) record_.copied[number] = version.mark;
    ARROW_RETURN_NOT_OK(PlanTags());
    return Warn();
  }

  // The version that a purge makes in a copy has a number that the source will use too. It stays
  // until the source has a later version to put in its place.
  Status SetOwnPurgesAside() {
    std::erase_if(record_.superseded,
                  [this](const auto& one) { return !HasMark(marks_, one.first, one.second); });
    ARROW_ASSIGN_OR_RAISE(const auto purges, FindOwnPurges(marks_, destination_));
    own_ = record_.superseded;
    if (purges.empty()) return Status::OK();
    for (const uint64_t version : purges) own_[version] = marks_[version];
    record_.purged_here = std::min(purges.front() - 1, record_.copied.rbegin()->first);
    if (has_news()) record_.superseded = own_;
    return Status::OK();
  }

  Status Survey() {
    const Ranges purged = PurgedVersions(latest_.manifest());
    std::vector<uint64_t> shared;
    std::vector<uint64_t> lacking;
    for (const uint64_t version : history_.versions()) {
      // An interrupted purge leaves some of the versions that it was about to remove.
      if (version > latest_.version() || Contains(purged, static_cast<int64_t>(version))) continue;
      if (marks_.contains(version) && !own_.contains(version)) {
        shared.push_back(version);
      } else if (version > record_.purged_here) {
        lacking.push_back(version);
      }
    }
    ARROW_RETURN_NOT_OK(survey_.Add(source_, history_, shared, true, options_.control.stop));
    ARROW_RETURN_NOT_OK(survey_.Add(source_, history_, lacking, false, options_.control.stop));
    if (!has_news()) return Status::OK();
    if (!survey_.versions.contains(latest_.version())) return history_.NotFound(latest_.version());
    return AddWantedCheckpoints(source_, survey_.files);
  }

  Status PlanTags() {
    ARROW_ASSIGN_OR_RAISE(const auto names, table::ListTags(source_));
    table::Tags tags;
    for (const std::string& name : names) {
      const auto version = table::ReadTag(source_, name);
      if (store::IsDamage(version.status())) {
        damaged_tags_[name] = version.status();
        continue;
      }
      ARROW_RETURN_NOT_OK(version);
      if (*version && survey_.versions.contains(**version)) tags[name] = **version;
    }
    return destination_.PlanTags(tags).Value(&tags_);
  }

  Status Warn() {
    std::vector<std::string>& warnings = destination_.result().warnings;
    ARROW_ASSIGN_OR_RAISE(const auto branches, table::ListFolder(source_, table::kBranchFolder));
    if (!branches.empty() || !history_.detached().empty())
      warnings.emplace_back("Lance's branches and detached versions are not copied");
    if (own_.empty() || !has_news()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto purged, destination_.history().Read(own_.rbegin()->first));
    ARROW_ASSIGN_OR_RAISE(const bool returns,
                          HoldsPurgedFile(latest_, destination_.store(), purged));
    if (!returns) return Status::OK();
    warnings.push_back(fmt::format(
        "{0} still has files that were purged from {1}, so they are back there; purge {0} too, and "
        "copy again",
        source_.uri(), destination_.store().uri()));
    return Status::OK();
  }

  // The newest comes before the others that are new, so that an old one is never the latest.
  Status SendManifests() {
    std::vector<uint64_t> first;
    std::vector<uint64_t> rest;
    for (const auto& [number, version] : survey_.versions) {
      if (HasMark(marks_, number, version.mark) && lost_.empty()) {
        arrived_.insert(number);
      } else {
        (marks_.contains(number) || number == latest_.version() ? first : rest).push_back(number);
      }
    }
    for (const uint64_t version : first) ARROW_RETURN_NOT_OK(SendManifest(version));
    ARROW_RETURN_NOT_OK(ParallelFor(
        rest.size(), [&](size_t index) { return SendManifest(rest[index]); },
        destination_.FilesAtOnce()));
    return options_.dry_run ? Status::OK() : destination_.store().Flush(table::kVersionFolder);
  }

  Status SendManifest(uint64_t version) {
    ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
    // A cleanup removes a manifest before its files. So a file that is lost under a manifest that
    // is still there is damage.
    const auto content = store::ReadFile(source_, history_.ManifestName(version));
    if (!store::IsNotFound(content.status())) ARROW_RETURN_NOT_OK(content);
    const SourceSurvey::Version& surveyed = survey_.versions.at(version);
    if (!content.ok() || Checksum(content->span()) != surveyed.checksum)
      return version == latest_.version() ? history_.NotFound(version) : Status::OK();
    ARROW_ASSIGN_OR_RAISE(const std::optional<std::string> lost, LostFileOf(content->span()));
    const bool is_sent = !lost && !HasMark(marks_, version, surveyed.mark);
    if (is_sent) {
      if (!options_.dry_run) ARROW_RETURN_NOT_OK(PutManifest(version, content->span()));
      destination_.CountFile(std::ssize(*content));
    }
    const std::scoped_lock lock(mutex_);
    if (is_sent) ++destination_.result().versions_copied;
    if (lost) survey_.damaged_versions[version] = lost_.at(*lost);
    if (!lost) arrived_.insert(version);
    return Status::OK();
  }

  Result<std::optional<std::string>> LostFileOf(ByteSpan content) const {
    if (lost_.empty()) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const auto manifest, ParseManifest(content, table::SchemaUse::kSkip));
    for (std::string& name : FileNames(manifest)) {
      if (lost_.contains(name)) return std::move(name);
    }
    ARROW_ASSIGN_OR_RAISE(const auto indices, ReadIndices(manifest));
    for (const table::Index& index : indices) {
      const auto lost = lost_.lower_bound(index.folder);
      if (lost != lost_.end() && lost->first.starts_with(index.folder)) return lost->first;
    }
    return std::nullopt;
  }

  Status PutManifest(uint64_t version, ByteSpan content) const {
    store::Store& to = destination_.store();
    const History& naming = destination_.history().empty() ? history_ : destination_.history();
    const std::string name = naming.ManifestName(version);
    if (marks_.contains(version)) return store::OverwriteFile(to, name, content);
    ARROW_ASSIGN_OR_RAISE(const bool is_new, to.PutIfAbsent(name, content));
    if (is_new) return Status::OK();
    return Error(ErrorKind::kCommitConflict, "{} got a version {} during the copy; copy again",
                 to.uri(), version);
  }

  Status SendTags() {
    const Control silent{options_.control.stop};
    ProgressMeter meter(silent, 0);
    store::Store* to = options_.dry_run ? nullptr : &destination_.store();
    for (const auto& [name, version] : tags_) {
      if (!arrived_.contains(version)) continue;
      const auto sent =
          SendFile(latest_.environment(), table::TagFileName(name), WantedTag(name), to, meter);
      if (store::IsNotFound(sent.status())) continue;
      ARROW_RETURN_NOT_OK(sent);
      destination_.CountFile(*sent);
    }
    return to == nullptr || record_.tags.empty() ? Status::OK() : to->Flush(table::kTagFolder);
  }

  // What the copy's own purges have made, and the checkpoints that the source has replaced.
  Status RemoveOutdated() {
    if (!has_news()) return Status::OK();
    std::vector<std::string> names;
    for (const auto& [version, mark] : record_.superseded) {
      if (!arrived_.contains(version))
        names.push_back(destination_.history().ManifestName(version));
    }
    own_.clear();
    ARROW_ASSIGN_OR_RAISE(const auto checkpoints,
                          destination_.store().List(table::kCheckpointFolder));
    for (const std::string& last : checkpoints) {
      std::string name = fmt::format("{}/{}", table::kCheckpointFolder, last);
      if (!survey_.files.contains(name)) names.push_back(std::move(name));
    }
    return names.empty() ? Status::OK() : destination_.store().Remove(names);
  }

  Status ReportDamage() const {
    if (const auto& damaged = survey_.damaged_versions; !damaged.empty()) {
      std::vector<uint64_t> numbers;
      numbers.reserve(damaged.size());
      for (const auto& [version, cause] : damaged) numbers.push_back(version);
      const std::string what = numbers.size() == 1
                                   ? fmt::format("version {}", numbers[0])
                                   : fmt::format("{} versions, from {} to {},", numbers.size(),
                                                 numbers[0], numbers.back());
      return DamageNotCopied(source_, what, damaged.rbegin()->second);
    }
    for (const auto& [name, cause] : lost_) {
      if (name.starts_with(table::kCheckpointFolder)) return DamageNotCopied(source_, name, cause);
    }
    if (damaged_tags_.empty()) return Status::OK();
    const auto& [name, cause] = *damaged_tags_.begin();
    return DamageNotCopied(source_, fmt::format("the tag '{}'", name), cause);
  }

  const table::Snapshot& latest_;
  store::Store& source_;
  const History history_;
  Destination& destination_;
  CopyRecord& record_;
  const CopyOptions& options_;
  /// Of the destination's versions, and of those among them that its own purges have made.
  VersionMarks marks_, own_;
  SourceSurvey survey_;
  table::Tags tags_;
  LostFiles lost_, damaged_tags_;
  std::mutex mutex_;
  /// The source's versions that the destination has by now.
  std::set<uint64_t> arrived_;
};

}  // namespace

Status CopyAllVersions(const table::Snapshot& latest, Destination& destination) {
  ARROW_ASSIGN_OR_RAISE(History history, History::List(latest.store()));
  return HistoryCopier(latest, std::move(history), destination).Run();
}

}  // namespace lance_nd::maintenance
