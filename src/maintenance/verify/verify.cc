#include "lance_nd/verify.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ranges>
#include <unordered_map>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "maintenance/compact/replacement.h"
#include "maintenance/copy/repair.h"
#include "maintenance/row_sources.h"
#include "maintenance/verify/fragment_check.h"
#include "model/columns.h"
#include "read/parts/split_variable.h"
#include "read/table.h"
#include "table/deletions.h"
#include "table/features.h"
#include "table/versions/history.h"
#include "table/versions/tags.h"

namespace lance_nd {
namespace {

using maintenance::Damage;
using table::Fragment;
using table::Snapshot;
using table::SnapshotPointer;

class Verifier {
 public:
  Verifier(table::Environment environment, const VerifyOptions& options)
      : environment_(std::move(environment)), store_(*environment_.store), options_(options) {}

  // Checks `wanted`, or the latest version.
  Result<VerifyResult> Run(std::optional<uint64_t> wanted) {
    ARROW_ASSIGN_OR_RAISE(const auto history, table::History::List(store_));
    result_.version = wanted.value_or(history.latest());
    if (!history.Has(result_.version)) return history.NotFound(result_.version);
    for (const uint64_t version : history.versions() | std::views::reverse) {
      const bool seeks_sound = version <= result_.version && !result_.newest_sound_version;
      const Result<bool> is_sound =
          CheckVersion(history, version, options_.all_versions || seeks_sound);
      const bool was_cleaned_up = KindOf(is_sound.status()) == ErrorKind::kVersionNotFound;
      if (was_cleaned_up && version != result_.version) continue;
      ARROW_RETURN_NOT_OK(is_sound);
      if (seeks_sound && *is_sound) result_.newest_sound_version = version;
    }
    ARROW_RETURN_NOT_OK(CheckTags(history));
    result_.problems.reserve(problems_.size());
    for (auto& [file, problem] : problems_) {
      std::ranges::reverse(problem.versions);
      result_.problems.push_back(std::move(problem));
    }
    return std::move(result_);
  }

  // For each damaged fragment of a version, the live rows that can be trusted.
  Result<std::vector<std::optional<Ranges>>> SoundRows(const Snapshot& snapshot) {
    ARROW_ASSIGN_OR_RAISE(const auto damage, CheckFragments(snapshot));
    std::vector<Ranges> lost(damage.size());
    for (size_t index = 0; index < damage.size(); ++index) {
      for (const Damage& one : damage[index]) lost[index] = Union(lost[index], one.rows);
    }
    ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, snapshot.Parts());
    parts->AddOtherParts(lost, table::PartIndex::Given::kAnyPart);
    std::vector<std::optional<Ranges>> sound(damage.size());
    for (size_t index = 0; index < damage.size(); ++index) {
      if (damage[index].empty() && lost[index].empty()) continue;
      const Fragment& fragment = snapshot.manifest().fragments[index];
      const Ranges deleted = table::ReadDeletedRows(store_, fragment).ValueOr(Ranges());
      sound[index] = Complement(Union(deleted, lost[index]), fragment.physical_rows);
    }
    return sound;
  }

 private:
  // Returns whether it is the first word on that file.
  bool Report(const std::string& file, const std::string& message, uint64_t version) {
    const auto [entry, is_first] = problems_.try_emplace(file, Problem{file, message});
    if (version > 0) entry->second.versions.push_back(version);
    return is_first;
  }

  // Returns whether all that it looked at is sound.
  Result<bool> CheckVersion(const table::History& history, uint64_t version, bool with_files) {
    ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
    auto manifest = history.Read(version);
    if (store::IsNotFound(manifest.status())) return history.NotFound(version);
    ++result_.files_checked;
    if (store::IsDamage(manifest.status())) {
      Report(history.ManifestName(version), manifest.status().message(), version);
      return false;
    }
    ARROW_RETURN_NOT_OK(manifest);
    if (!with_files) return true;
    ARROW_RETURN_NOT_OK(At(store_.uri(), table::CheckReadable(*manifest)));
    ARROW_ASSIGN_OR_RAISE(const auto snapshot,
                          Snapshot::Of(environment_, manifest.MoveValueUnsafe()));
    ARROW_RETURN_NOT_OK(read::CheckLayout(*snapshot));
    ARROW_ASSIGN_OR_RAISE(const Pin pin,
                          Pin::Take(read::HandleOn(snapshot), {.stop = options_.control.stop}));
    ARROW_ASSIGN_OR_RAISE(const auto damage, CheckFragments(*snapshot));
    ARROW_ASSIGN_OR_RAISE(const auto other_damage, CheckSmallFiles(snapshot->manifest()));
    const auto is_empty = [](const std::vector<Damage>& some) { return some.empty(); };
    if (other_damage.empty() && std::ranges::all_of(damage, is_empty)) return true;
    // A file that went with its version is not missing.
    ARROW_RETURN_NOT_OK(snapshot->CheckStillListed());
    for (const Damage& one : other_damage) Report(one.file, one.message, version);
    for (size_t index = 0; index < damage.size(); ++index) {
      for (const Damage& one : damage[index]) {
        if (!Report(one.file, one.message, version)) continue;
        ARROW_RETURN_NOT_OK(NameRows(*snapshot, snapshot->manifest().fragments[index], one));
      }
    }
    return false;
  }

  Status NameRows(const Snapshot& snapshot, const Fragment& fragment, const Damage& damage) {
    const Ranges rows =
        Intersection(damage.rows, table::ReadLiveRows(store_, fragment).ValueOr(damage.rows));
    table::FragmentReader reader(store_, fragment, file::SealUse::kIgnore);
    using maintenance::SourceList;
    ARROW_ASSIGN_OR_RAISE(SourceList list,
                          SourceList::Read(snapshot, reader, rows, SourceList::Names::kWith,
                                           maintenance::OnDamage::kLeaveEmpty));
    const size_t repeats = fragment.further_parts == 0 ? 0 : std::ranges::unique(list.names).size();
    list.names.resize(list.names.size() - repeats);
    problems_[damage.file].rows = Count(rows) - static_cast<int64_t>(repeats);
    problems_[damage.file].source_files = std::move(list.names);
    return Status::OK();
  }

  Result<std::vector<Damage>> CheckSmallFiles(const table::Manifest& manifest) {
    std::vector<Damage> damage;
    const auto note = [&](const std::string& file, const Status& status) {
      ++result_.files_checked;
      if (!store::IsDamage(status)) return status;
      damage.push_back({file, status.message()});
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(note(TransactionName(manifest), table::CheckTransaction(store_, manifest)));
    if (const auto file = table::side_record::FileName(manifest)) {
      ARROW_RETURN_NOT_OK(note(*file, maintenance::withheld::Read(store_, manifest).status()));
    }
    return damage;
  }

  // What is wrong with each fragment. A file is read once, however many versions have it.
  Result<std::vector<std::vector<Damage>>> CheckFragments(const Snapshot& snapshot) {
    const std::vector<Fragment>& fragments = snapshot.manifest().fragments;
    std::vector<std::vector<Damage>> damage(fragments.size());
    ProgressMeter meter(options_.control, std::ssize(fragments));
    const auto check = [&](size_t index) -> Status {
      const Fragment& fragment = fragments[index];
      ARROW_RETURN_NOT_OK(Once(fragment.DataKey(), damage[index], [&] {
        return maintenance::CheckDataFiles(snapshot, fragment, options_.executor,
                                           options_.control.stop);
      }));
      if (fragment.deletions) {
        ARROW_RETURN_NOT_OK(Once(fragment.deletions->name(fragment.id), damage[index],
                                 [&] { return CheckDeletionFile(fragment); }));
      }
      return meter.Advance(1);
    };
    ARROW_RETURN_NOT_OK(task::ForEachTask(options_.executor, fragments.size(), check,
                                          table::FragmentsAtOnce(store_)));
    ARROW_RETURN_NOT_OK(CheckParts(snapshot, damage));
    return damage;
  }

  static Status CheckParts(const Snapshot& snapshot, std::vector<std::vector<Damage>>& damage) {
    ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, snapshot.Parts());
    for (const auto& [id, group] : parts->groups()) {
      const Status status = read::CheckIsWhole(snapshot, group);
      if (status.ok()) continue;
      const auto [position, row] = group.places.begin()->second;
      const std::string file = snapshot.manifest().fragments[position].files[0].name();
      std::vector<Damage>& all = damage[position];
      auto known = std::ranges::find(all, file, &Damage::file);
      if (known == all.end()) known = all.insert(known, {file, status.message()});
      known->rows = Union(known->rows, Ranges{{row, row + 1}});
    }
    return Status::OK();
  }

  template <typename Check>
  Status Once(const std::string& key, std::vector<Damage>& damage, const Check& check) {
    std::unique_lock lock(mutex_);
    if (!checked_.contains(key)) {
      lock.unlock();
      ARROW_ASSIGN_OR_RAISE(maintenance::Findings findings, check());
      lock.lock();
      result_.files_checked += findings.files;
      result_.bytes_checked += findings.bytes;
      result_.files_without_checksums += findings.files_without_checksums;
      checked_[key] = std::move(findings.damage);
    }
    std::ranges::copy(checked_[key], std::back_inserter(damage));
    return Status::OK();
  }

  // Without its deletion file, nobody can tell which rows of a fragment count.
  Result<maintenance::Findings> CheckDeletionFile(const Fragment& fragment) const {
    const Status status = table::ReadDeletedRows(store_, fragment).status();
    if (status.ok()) return maintenance::Findings{.files = 1};
    if (!store::IsDamage(status)) return status;
    const Damage damage{fragment.deletions->name(fragment.id), status.message(),
                        Complement({}, fragment.physical_rows)};
    return maintenance::Findings{{damage}, 1};
  }

  Status CheckTags(const table::History& history) {
    const auto names = table::ListTags(store_);
    if (!names.ok()) return store::CannotList(names.status()) ? Status::OK() : names.status();
    for (const std::string& name : *names) {
      ++result_.files_checked;
      const auto version = table::ReadTag(store_, name);
      if (store::IsDamage(version.status())) {
        Report(table::TagFileName(name), version.status().message(), 0);
        continue;
      }
      ARROW_RETURN_NOT_OK(version);
      if (!*version || **version > history.latest() || history.Has(**version)) continue;
      Report(table::TagFileName(name),
             fmt::format("the tag '{}' names version {}, which is gone", name, **version), 0);
    }
    return Status::OK();
  }

  const table::Environment environment_;
  store::Store& store_;
  const VerifyOptions& options_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::vector<Damage>> checked_;
  std::map<std::string, Problem> problems_;
  VerifyResult result_;
};

Result<int64_t> CountDamagedRows(const table::Snapshot& snapshot, Verifier& verifier) {
  ARROW_ASSIGN_OR_RAISE(const auto sound, verifier.SoundRows(snapshot));
  int64_t count = 0;
  for (size_t index = 0; index < sound.size(); ++index) {
    if (!sound[index]) continue;
    const table::Fragment& fragment = snapshot.manifest().fragments[index];
    count += fragment.live_rows() - fragment.further_parts;
    if (sound[index]->empty()) continue;
    ARROW_ASSIGN_OR_RAISE(const Ranges leading, table::ReadLeadingRows(snapshot, fragment));
    count -= Count(Intersection(*sound[index], leading));
  }
  return count;
}

// The sound rows of damaged fragments move to new files, so that the damage is in no file that the
// new version needs. The others are not recorded as withheld, so a sync brings them back.
Status DropDamagedRows(Table& table, Verifier& verifier, const VerifyOptions& options,
                       VerifyResult& result) {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  if (options.dry_run) return CountDamagedRows(*base, verifier).Value(&result.rows_dropped);
  const Control& control = options.control;
  table::NewFiles files(base->environment(), options.executor);
  maintenance::Replacement replacement(files, [&](maintenance::Draft& draft) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto sound, verifier.SoundRows(draft.snapshot()));
    return draft.Apply(maintenance::PlanKeeping(sound), files, CompactOptions().memory_limit,
                       control);
  });
  const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
    ARROW_ASSIGN_OR_RAISE(auto proposal, replacement.Propose(latest));
    if (!proposal) proposal = {latest->manifest(), table::Transaction::Delete({})};
    proposal->manifest.operation = table::Operation::kRepair;
    if (store::IsDamage(
            maintenance::withheld::Read(latest->store(), latest->manifest()).status())) {
      ARROW_ASSIGN_OR_RAISE(auto left,
                            maintenance::withheld::Salvage(latest->store(), latest->manifest()));
      ARROW_RETURN_NOT_OK(maintenance::withheld::Write(std::move(left), files, proposal->manifest));
    }
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(
      auto committed,
      table::Commit(files, {.base = base, .stop = control.stop, .note = options.note}, propose));
  result.rows_dropped = committed->manifest().change.rows_removed;
  table = read::HandleOn(std::move(committed));
  result.version = table.version();
  result.repaired = true;
  return Status::OK();
}

}  // namespace

Result<VerifyResult> Verify(Table& table, const VerifyOptions& options) try {
  if (!options.repair_from.empty()) {
    return maintenance::RepairFromCopy(read::SnapshotOf(table)->environment(), options,
                                       [&](const auto& rest) { return Verify(table, rest); });
  }
  if (options.drop_damaged) ARROW_RETURN_NOT_OK(read::SnapshotToChange(table));
  Verifier verifier(read::SnapshotOf(table)->environment(), options);
  ARROW_ASSIGN_OR_RAISE(VerifyResult result, verifier.Run(table.version()));
  if (options.drop_damaged && result.newest_sound_version != result.version) {
    ARROW_RETURN_NOT_OK(DropDamagedRows(table, verifier, options, result));
  } else if (options.drop_damaged) {
    // The sound version may be from a first try that died before its flush.
    ARROW_RETURN_NOT_OK(read::SnapshotOf(table)->store().Flush(table::kVersionFolder));
  }
  return result;
} catch (...) {
  return CaughtError();
}

Result<VerifyResult> Verify(std::string_view uri, const VerifyOptions& options,
                            const StorageOptions& storage) try {
  if (!options.repair_from.empty()) {
    ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, storage));
    return maintenance::RepairFromCopy(
        {std::move(store)}, options, [&](const auto& rest) { return Verify(uri, rest, storage); });
  }
  while (true) {
    Result<Table> table = Table::Open(uri, storage);
    if (KindOf(table.status()) == ErrorKind::kCorrupt) {
      ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, storage));
      return Verifier({std::move(store)}, options).Run(std::nullopt);
    }
    ARROW_RETURN_NOT_OK(table);
    // A cleanup may take the version away before it is pinned.
    Result<VerifyResult> result = Verify(*table, options);
    if (KindOf(result.status()) != ErrorKind::kVersionNotFound) return result;
  }
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
