#include "table/commit/new_files.h"

#include <algorithm>

#include "base/random.h"
#include "file/container.h"
#include "table/commit/transaction.h"
#include "table/side_record.h"

namespace lance_nd::table {
namespace {

// "<the lease's id>-<as many random digits>.nd.lance"
constexpr size_t kIdDigits = 16;
constexpr std::string_view kOurSuffix = ".nd.lance";

// It matters only after a crash, and then only to a purge; a cleanup waits for days anyway.
constexpr std::chrono::seconds kLeaseLifetime{60};

std::string EndingFor(std::string_view source) {
  return fmt::format("{:08x}{}", static_cast<uint32_t>(Checksum(AsBytes(source))), kOurSuffix);
}

}  // namespace

bool IsDerivedFrom(std::string_view path, std::string_view source) {
  return path.ends_with(EndingFor(source));
}

std::string_view WriterOf(std::string_view path) {
  const bool is_ours =
      path.size() == 2 * kIdDigits + 1 + kOurSuffix.size() && path.ends_with(kOurSuffix);
  return is_ours ? path.substr(0, kIdDigits) : std::string_view();
}

Result<bool> SeesTable(store::Store& store, std::string_view lease) {
  if (store.is_remote()) return true;
  if (lease.empty()) {
    ARROW_ASSIGN_OR_RAISE(const auto names, store.List(""));
    return std::ranges::count(names, kVersionFolder) + std::ranges::count(names, kOwnFolder) > 0;
  }
  ARROW_ASSIGN_OR_RAISE(const auto leases, ListLeases(store));
  return std::ranges::count(leases, lease, &LeaseFile::id) > 0;
}

// The files of tasks that failed, died or ran twice.
Status NewFiles::AddStrays() {
  ARROW_ASSIGN_OR_RAISE(const auto paths, store().List(kDataFolder));
  for (const std::string& path : paths) {
    std::string name = DataFile{path}.name();
    if (WriterOf(path) == lease_id_ && !handed_over_.contains(name)) names_.insert(std::move(name));
  }
  return Status::OK();
}

NewFiles::~NewFiles() {
  if (has_lent_) ARROW_UNUSED(AddStrays());
  // What cannot be removed now is in no version, and a cleanup will find it.
  if (!names_.empty()) ARROW_UNUSED(store().Remove({names_.begin(), names_.end()}));
  // A table keeps its folder of leases, since making it anew would cost each write two flushes.
  if (!has_committed_) lease_.reset();
  store().RemoveUnusedFolders();
}

Result<std::string> NewFiles::LeaseId() {
  const std::scoped_lock lock(mutex_);
  if (lease_id_.empty()) {
    ARROW_ASSIGN_OR_RAISE(lease_, Lease::Take(environment_, LeaseKind::kWriter, 0, kLeaseLifetime));
    lease_id_ = lease_->id();
  }
  return lease_id_;
}

Result<std::string> NewFiles::Lend() {
  ARROW_ASSIGN_OR_RAISE(std::string lease, LeaseId());
  const std::scoped_lock lock(mutex_);
  has_lent_ = true;
  return lease;
}

void NewFiles::Adopt(const DataFile& file) {
  const std::scoped_lock lock(mutex_);
  names_.insert(file.name());
}

void NewFiles::HandOverAll() {
  const std::scoped_lock lock(mutex_);
  names_.clear();
}

Result<std::string> NewFiles::NewDataPath(std::string_view derived_from) {
  ARROW_ASSIGN_OR_RAISE(const std::string lease, LeaseId());
  if (derived_from.empty()) return fmt::format("{}-{:016x}{}", lease, RandomNumber(), kOurSuffix);
  return fmt::format("{}-{:08x}{}", lease, static_cast<uint32_t>(RandomNumber()),
                     EndingFor(derived_from));
}

Result<std::unique_ptr<store::OutputFile>> NewFiles::Create(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(auto output, store().Create(name));
  const std::scoped_lock lock(mutex_);
  names_.insert(name);
  return output;
}

Status NewFiles::Write(const std::string& name, ByteSpan content) {
  ARROW_ASSIGN_OR_RAISE(auto output, Create(name));
  ARROW_RETURN_NOT_OK(output->Append(content));
  return output->Finish();
}

Status NewFiles::Discard(const Fragment& fragment) {
  const std::vector<std::string> names = fragment.FileNames();
  ARROW_RETURN_NOT_OK(store().Remove(names));
  const std::scoped_lock lock(mutex_);
  for (const std::string& name : names) names_.erase(name);
  return Status::OK();
}

Status NewFiles::CheckStillThere(const Manifest& manifest, const arrow::StopToken& stop) {
  const std::scoped_lock lock(mutex_);
  if (lease_ && lease_->has_lapsed()) ARROW_RETURN_NOT_OK(lease_->WaitForCleanups(0, stop));
  std::vector<std::string> ours = FileNames(manifest);
  std::erase_if(ours, [&](const std::string& name) { return !names_.contains(name); });
  return CheckExist(ours);
}

Status NewFiles::CheckNoneWasTaken() {
  const std::scoped_lock lock(mutex_);
  if (!lease_ || !lease_->has_lapsed()) return Status::OK();
  return CheckExist({names_.begin(), names_.end()});
}

Status NewFiles::CheckExist(const std::vector<std::string>& ours) const {
  const auto check = [&](size_t index) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto info, store().Stat(ours[index]));
    if (info) return Status::OK();
    return Error(ErrorKind::kCommitConflict,
                 "{}/{} was removed before it could be committed; nothing has changed, try again",
                 store().uri(), ours[index]);
  };
  return OverlapCalls(store(), ours.size(), check);
}

void NewFiles::HandOver(const Manifest& manifest) {
  const std::scoped_lock lock(mutex_);
  for (std::string& name : FileNames(manifest)) {
    if (names_.erase(name) > 0 && has_lent_) handed_over_.insert(std::move(name));
  }
  has_committed_ = true;
}

void NewFiles::LeaveLease() {
  const std::scoped_lock lock(mutex_);
  if (lease_) lease_->Leave();
}

Result<NewDataFile> NewDataFile::Create(NewFiles& files, int minor_version, size_t memory_budget,
                                        std::string_view derived_from) {
  NewDataFile file;
  file.description_ = {.major_version = file::kMajorVersion, .minor_version = minor_version};
  ARROW_ASSIGN_OR_RAISE(file.description_.path, files.NewDataPath(derived_from));
  ARROW_ASSIGN_OR_RAISE(auto output, files.Create(file.description_.name()));
  file.writer_ =
      std::make_unique<file::FileWriter>(std::move(output), minor_version, memory_budget);
  return file;
}

Result<DataFile> NewDataFile::Finish(const file::Schema& schema,
                                     std::span<file::FileWriter::Column* const> columns,
                                     int64_t rows) {
  ARROW_ASSIGN_OR_RAISE(description_.size, writer_->Finish(schema, columns, rows));
  for (const file::Field& field : schema.fields) {
    file::ForEachLeaf(field, [&](const file::Field& leaf) {
      description_.columns.push_back(static_cast<int32_t>(description_.fields.size()));
      description_.fields.push_back(leaf.id);
    });
  }
  return description_;
}

std::vector<std::string> FileNames(const Manifest& manifest) {
  std::vector<std::string> names;
  for (const Fragment& fragment : manifest.fragments) {
    for (std::string& name : fragment.FileNames()) names.push_back(std::move(name));
  }
  if (!manifest.transaction_file.empty()) names.push_back(TransactionName(manifest));
  if (auto name = side_record::FileName(manifest)) names.push_back(std::move(*name));
  return names;
}

}  // namespace lance_nd::table
