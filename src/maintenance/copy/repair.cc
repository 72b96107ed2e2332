#include "maintenance/copy/repair.h"

#include <algorithm>
#include <set>

#include "maintenance/copy/copy_record.h"
#include "maintenance/copy/wanted_files.h"
#include "table/commit/transaction.h"
#include "table/versions/tags.h"

namespace lance_nd::maintenance {
namespace {

using table::History;

class FileRestorer {
 public:
  FileRestorer(store::Store& store, table::Environment copy, History copied,
               const VerifyOptions& options)
      : store_(store),
        copy_(std::move(copy)),
        copied_(std::move(copied)),
        control_{options.control.stop},
        is_dry_run_(options.dry_run) {}

  const std::set<std::string>& restored() const { return restored_; }

  // Nothing but a copy shows that a table has lost its newest manifests.
  Status RestoreLostVersions() {
    ARROW_ASSIGN_OR_RAISE(const History history, History::List(store_));
    for (const uint64_t version : copied_.versions()) {
      if (version <= history.latest()) continue;
      ARROW_RETURN_NOT_OK(RestoreManifest(history.empty() ? copied_ : history, version));
    }
    return Status::OK();
  }

  // Returns whether it has restored a file.
  Result<bool> Restore(const std::vector<Problem>& problems) {
    const size_t before = restored_.size();
    ARROW_ASSIGN_OR_RAISE(const History history, History::List(store_));
    for (const Problem& problem : problems) {
      if (!tried_.insert(problem.file).second) continue;
      const Status status = RestoreOne(history, problem);
      if (!store::IsDamage(status)) ARROW_RETURN_NOT_OK(status);
      if (status.ok()) continue;
      hindrances_[problem.file] =
          store::IsNotFound(status) ? "the copy lacks it" : "the copy's is damaged too";
    }
    return restored_.size() > before;
  }

  void Explain(Problem& problem) const {
    const auto hindrance = hindrances_.find(problem.file);
    if (hindrance != hindrances_.end()) problem.message += "; " + hindrance->second;
  }

 private:
  Status RestoreOne(const History& history, const Problem& problem) {
    const std::string folder = FolderOfFile(problem.file);
    if (folder == table::kVersionFolder) return RestoreManifest(history, problem.versions.back());
    if (folder == table::kTagFolder) return RestoreTag(history, problem.file);
    if (!wanted_.contains(problem.file)) {
      ARROW_ASSIGN_OR_RAISE(const auto manifest, history.Read(problem.versions.back()));
      ARROW_RETURN_NOT_OK(AddWantedFiles(store_, history, manifest, wanted_));
    }
    // These names are random, so a file of that name is the same file.
    const auto wanted = wanted_.find(problem.file);
    return wanted == wanted_.end() ? Status::OK() : Fetch(problem.file, wanted->second);
  }

  Status RestoreTag(const History& history, const std::string& file) {
    ARROW_ASSIGN_OR_RAISE(const auto names, table::ListTags(store_));
    const auto name = std::ranges::find(names, file, table::TagFileName);
    // A sound tag on a version that is gone is not for a copy to mend.
    if (name == names.end() || table::ReadTag(store_, *name).ok()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto version, table::ReadTag(*copy_.store, *name));
    if (!version) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto ours, ReadVersionMarks(store_, history, {&*version, 1}));
    ARROW_ASSIGN_OR_RAISE(const auto theirs,
                          ReadVersionMarks(*copy_.store, copied_, {&*version, 1}));
    return !ours.empty() && ours == theirs ? Fetch(file, WantedTag(*name)) : Status::OK();
  }

  // Every table has a version 1. The name of its transaction tells whether it is this table's.
  Status RestoreManifest(const History& naming, uint64_t version) {
    const auto content = store::ReadFile(*copy_.store, copied_.ManifestName(version));
    const auto manifest = content.ok() ? table::ParseManifest(content->span()) : content.status();
    const std::string name = naming.ManifestName(version);
    if (store::IsDamage(manifest.status())) {
      hindrances_[name] = "the copy has no sound one";
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_ASSIGN_OR_RAISE(const auto marks, ReadVersionMarks(store_, naming, {&version, 1}));
    bool is_ours = HasMark(marks, version, MarkOfManifest(content->span()));
    if (!is_ours && !manifest->transaction_file.empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto transaction, store_.Stat(TransactionName(*manifest)));
      is_ours = transaction.has_value();
    }
    if (!is_ours || manifest->version != version) {
      hindrances_[name] = "the copy's version of that number is another";
      return Status::OK();
    }
    if (is_dry_run_) return Note(name);
    if (marks.empty()) {
      ARROW_ASSIGN_OR_RAISE(const bool is_new, store_.PutIfAbsent(name, content->span()));
      return is_new ? Note(name) : Status::OK();
    }
    ARROW_RETURN_NOT_OK(store::OverwriteFile(store_, name, content->span()));
    return Note(name);
  }

  Status Fetch(const std::string& name, const WantedFile& file) {
    ProgressMeter meter(control_, 0);
    ARROW_RETURN_NOT_OK(SendFile(copy_, name, file, is_dry_run_ ? nullptr : &store_, meter));
    return Note(name);
  }

  Status Note(const std::string& name) {
    restored_.insert(name);
    return store_.Flush(FolderOfFile(name));
  }

  store::Store& store_;
  const table::Environment copy_;
  const History copied_;
  const Control control_;
  const bool is_dry_run_;
  WantedFiles wanted_;
  std::set<std::string> tried_, restored_;
  std::map<std::string, std::string> hindrances_;
};

}  // namespace

Result<VerifyResult> RepairFromCopy(const table::Environment& environment,
                                    const VerifyOptions& options, const VerifyCall& verify) {
  store::Store& store = *environment.store;
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(store));
  ARROW_ASSIGN_OR_RAISE(const auto copy,
                        store::OpenStore(options.repair_from, options.repair_storage));
  ARROW_ASSIGN_OR_RAISE(History copied, History::List(*copy));
  if (copied.empty()) return copied.NotFound(0);
  FileRestorer restorer(store, {copy}, std::move(copied), options);
  ARROW_RETURN_NOT_OK(restorer.RestoreLostVersions());

  VerifyOptions plain{options.all_versions, false, options.control, options.executor};
  VerifyResult result;
  // A restored manifest may name further files that are damaged.
  for (bool has_restored = true; has_restored;) {
    ARROW_ASSIGN_OR_RAISE(result, verify(plain));
    ARROW_ASSIGN_OR_RAISE(has_restored, restorer.Restore(result.problems));
    if (options.dry_run) break;
  }
  // A first try may have died before its flush.
  for (const char* folder : {table::kDataFolder, table::kDeletionFolder, table::kTransactionFolder,
                             table::kSideRecordFolder, table::kVersionFolder, table::kTagFolder}) {
    ARROW_RETURN_NOT_OK(store.Flush(folder));
  }
  if (options.drop_damaged && !result.ok()) {
    plain = options;
    plain.repair_from.clear();
    ARROW_ASSIGN_OR_RAISE(result, verify(plain));
  }
  for (Problem& problem : result.problems) restorer.Explain(problem);
  for (const std::string& name : restorer.restored()) {
    if (options.dry_run || std::ranges::count(result.problems, name, &Problem::file) == 0)
      result.files_restored.push_back(name);
  }
  result.repaired |= !options.dry_run && result.ok() && !result.files_restored.empty();
  return result;
}

}  // namespace lance_nd::maintenance
