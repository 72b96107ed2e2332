#include "maintenance/copy/destination.h"

#include <algorithm>
#include <filesystem>

namespace lance_nd::maintenance {
namespace {

using FileSizes = std::map<std::string, int64_t>;

// A cleanup of the destination gives way for this long to a copy that has died.
constexpr std::chrono::seconds kCopyLeaseLifetime{20};

std::set<std::string> FoldersOfFiles(const WantedFiles& files) {
  std::set<std::string> folders;
  for (const auto& [name, file] : files) folders.insert(FolderOfFile(name));
  return folders;
}

// Empty for a store that cannot list.
Result<FileSizes> ListSizes(store::Store& store, const std::set<std::string>& folders) {
  FileSizes sizes;
  if (store.is_read_only()) return sizes;
  for (const std::string& folder : folders) {
    ARROW_ASSIGN_OR_RAISE(const auto files, store.ListFiles(folder));
    for (const store::ListedFile& file : files)
      sizes[fmt::format("{}/{}", folder, file.name)] = file.size;
  }
  return sizes;
}

bool IsOnDisk(const store::Store& store) { return store.location().starts_with('/'); }

// As with `cp`, the copy of a private folder is private.
Status WithdrawRights(const store::Store& source, const store::Store& destination) {
  namespace fs = std::filesystem;
  if (!IsOnDisk(source) || !IsOnDisk(destination)) return Status::OK();
  std::error_code error;
  const fs::perms denied = ~fs::status(source.location(), error).permissions() &
                           (fs::perms::group_all | fs::perms::others_all);
  if (!error) fs::permissions(destination.location(), denied, fs::perm_options::remove, error);
  // Some file systems have no rights to set.
  if (!error || error == std::errc::operation_not_permitted || error == std::errc::not_supported)
    return Status::OK();
  return SystemError(error.value(), "set the rights of", destination.uri());
}

}  // namespace

Result<std::unique_ptr<Destination>> Destination::Open(const table::Environment& environment,
                                                       const CopyOptions& options,
                                                       CopyResult& result) {
  store::Store& store = *environment.store;
  ARROW_ASSIGN_OR_RAISE(table::History history, table::History::List(store));
  auto opened = std::make_unique<Destination>(environment, options, result, std::move(history));
  ARROW_ASSIGN_OR_RAISE(const auto names, table::ListTags(store));
  for (const std::string& name : names) {
    // A damaged tag is as good as none.
    const auto version = table::ReadTag(store, name);
    if (!store::IsDamage(version.status())) ARROW_RETURN_NOT_OK(version);
    if (version.ok() && *version) opened->tags_[name] = **version;
  }
  if (!opened->history_.empty()) {
    ARROW_ASSIGN_OR_RAISE(opened->record_, CopyRecord::Read(store));
  } else {
    // Without versions, all that counts is that a copy has begun here, and of which kind.
    ARROW_RETURN_NOT_OK(store.List(""));
    ARROW_ASSIGN_OR_RAISE(const CopyRecord earlier, CopyRecord::Read(store));
    opened->record_.exists = earlier.exists;
    opened->record_.copied = earlier.copied;
  }
  return opened;
}

Status Destination::HasOwnHistory(const store::Store& source, std::string_view sign) const {
  return InvalidArgument(
      "cannot copy {} to {}, which has a history of its own: {}; copy to a new place instead",
      source.uri(), store().uri(), sign);
}

Result<table::Tags> Destination::PlanTags(const table::Tags& tags) {
  std::set<uint64_t> copied;
  for (const auto& [name, version] : tags_) {
    if (record_.tags.contains(MarkOfTag(name, version))) copied.insert(MarkOfTag(name, version));
  }
  table::Tags lacking;
  for (const auto& [name, version] : tags) {
    copied.insert(MarkOfTag(name, version));
    const auto here = tags_.find(name);
    if (here != tags_.end() && here->second == version) continue;
    if (here != tags_.end() && !copied.contains(MarkOfTag(name, here->second))) {
      return InvalidArgument(
          "{} has a tag '{}' of its own on version {}, and the source's is on version {}; delete "
          "one of the two",
          store().uri(), name, here->second, version);
    }
    lacking[name] = version;
  }
  record_.tags = std::move(copied);
  return lacking;
}

Status Destination::CheckIsVacant(const WantedFiles& files) const {
  std::set<std::string> folders = FoldersOfFiles(files);
  folders.insert({table::kVersionFolder, table::kDataFolder, table::kDeletionFolder,
                  table::kTransactionFolder, table::kIndexFolder});
  const auto refuse = [&](std::string_view name) {
    return InvalidArgument(
        "cannot copy to {}, which is not empty and is no copy of a table: it holds '{}'; give a "
        "new or an empty folder",
        store().uri(), name);
  };
  ARROW_ASSIGN_OR_RAISE(const auto entries, store().List(""));
  for (const std::string& entry : entries) {
    const bool is_harmless = entry == table::kOwnFolder || entry == table::kReferenceFolder ||
                             entry == "lost+found" || store::IsDraft(entry);
    if (!is_harmless && !folders.contains(entry)) return refuse(entry);
  }
  if (record_.exists) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const FileSizes found, ListSizes(store(), folders));
  for (const auto& [name, size] : found) {
    if (!files.contains(name) && !store::IsDraft(name)) return refuse(name);
  }
  return Status::OK();
}

Status Destination::Claim(const store::Store& source, const WantedFiles& files) {
  if (history_.empty()) ARROW_RETURN_NOT_OK(CheckIsVacant(files));
  if (options_.dry_run) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(
      lease_, table::Lease::Take(environment_, table::LeaseKind::kCopy, 0, kCopyLeaseLifetime));
  if (history_.empty()) {
    ARROW_RETURN_NOT_OK(WithdrawRights(source, store()));
    ARROW_RETURN_NOT_OK(store().Flush(""));
  }
  ARROW_RETURN_NOT_OK(lease_->WaitForCleanups(0, options_.control.stop));
  ARROW_RETURN_NOT_OK(record_.Write(store()));
  return RemoveDebris(files);
}

// What copies that died have left. Those in the folder of versions may be a writer's.
Status Destination::RemoveDebris(const WantedFiles& files) {
  std::vector<std::string> debris;
  ARROW_ASSIGN_OR_RAISE(const table::LeaseListing listing, lease_->ListOthers());
  for (const table::LeaseFile& lease : listing.leases) {
    if (lease.kind == table::LeaseKind::kCopy && lease.state == table::LeaseState::kDead)
      debris.push_back(lease.name);
  }
  std::set<std::string> folders = FoldersOfFiles(files);
  folders.insert(table::kDataFolder);
  for (const std::string& folder : folders) {
    ARROW_ASSIGN_OR_RAISE(const auto names, store().List(folder));
    for (const std::string& name : names) {
      if (store::IsDraft(name)) debris.push_back(fmt::format("{}/{}", folder, name));
    }
  }
  return debris.empty() ? Status::OK() : store().Remove(debris);
}

Result<std::vector<const WantedFiles::value_type*>> Destination::FindLacking(
    const table::Environment& source, const WantedFiles& files) const {
  std::set<std::string> folders = FoldersOfFiles(files);
  ARROW_ASSIGN_OR_RAISE(const FileSizes here, ListSizes(store(), folders));
  folders.erase(table::kDataFolder);
  ARROW_ASSIGN_OR_RAISE(FileSizes there, here.empty() ? here : ListSizes(*source.store, folders));
  std::vector<const WantedFiles::value_type*> lacking;
  std::vector<const WantedFiles::value_type*> doubtful;
  for (const auto& entry : files) {
    const auto& [name, file] = entry;
    const auto found = here.find(name);
    const int64_t size = file.size > 0 ? file.size : there[name];
    if (found == here.end() || (size > 0 && found->second != size)) {
      lacking.push_back(&entry);
    } else if (!file.is_trusted) {
      doubtful.push_back(&entry);
    }
  }
  const Control silent{options_.control.stop};
  ProgressMeter meter(silent, 0);
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(table::OverlapCalls(store(), doubtful.size(), [&](size_t index) {
    const auto& [name, file] = *doubtful[index];
    Status status = SendFile(environment_, name, file, nullptr, meter).status();
    if (!store::IsDamage(status)) return status;
    const std::scoped_lock lock(mutex);
    lacking.push_back(doubtful[index]);
    return Status::OK();
  }));
  // The largest first, so that none is left to run alone at the end.
  std::ranges::stable_sort(lacking, std::greater(), [](auto* one) { return one->second.size; });
  return lacking;
}

Result<LostFiles> Destination::Receive(const table::Environment& source, const WantedFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto lacking, FindLacking(source, files));
  int64_t total = 0;
  for (const auto* entry : lacking) total += entry->second.size;
  // Only the sizes of data files are known beforehand.
  const Control silent{options_.control.stop};
  ProgressMeter data_meter(options_.control, total);
  ProgressMeter silent_meter(silent, 0);
  LostFiles lost;
  std::set<std::string> excused;
  const auto send = [&](size_t index) -> Status {
    const auto& [name, file] = *lacking[index];
    const Result<int64_t> sent =
        options_.dry_run && file.size > 0
            ? file.size
            : SendFile(source, name, file, options_.dry_run ? nullptr : &store(),
                       file.size > 0 ? data_meter : silent_meter);
    if (sent.ok()) CountFile(*sent);
    if (!store::IsDamage(sent.status())) return sent.status();
    const std::scoped_lock lock(mutex_);
    excused.insert(name);
    if (!file.is_optional || !store::IsNotFound(sent.status())) lost[name] = sent.status();
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ParallelFor(lacking.size(), send, FilesAtOnce()));
  if (!options_.dry_run) ARROW_RETURN_NOT_OK(CheckStillThere(files, excused));
  return lost;
}

// A cleanup may have run before the lease was taken, or while it had lapsed.
Status Destination::CheckStillThere(const WantedFiles& files,
                                    const std::set<std::string>& excused) {
  if (lease_->has_lapsed()) ARROW_RETURN_NOT_OK(lease_->WaitForCleanups(0, options_.control.stop));
  std::set<std::string> here;
  for (const std::string& folder : FoldersOfFiles(files)) {
    ARROW_RETURN_NOT_OK(store().Flush(folder));
    ARROW_ASSIGN_OR_RAISE(const auto names, store().List(folder));
    for (const std::string& name : names) here.insert(fmt::format("{}/{}", folder, name));
  }
  for (const auto& [name, file] : files) {
    if (here.contains(name) || excused.contains(name)) continue;
    return Error(ErrorKind::kCommitConflict, "{}/{} was removed during the copy; copy again",
                 store().uri(), name);
  }
  return Status::OK();
}

// Flushes wait for the disk as round trips do for a server, so more threads than cores pay.
int Destination::FilesAtOnce() const { return store().is_remote() || IsOnDisk(store()) ? 16 : 0; }

void Destination::CountFile(int64_t bytes) {
  const std::scoped_lock lock(mutex_);
  ++result_.files_copied;
  result_.bytes_copied += bytes;
}

}  // namespace lance_nd::maintenance
