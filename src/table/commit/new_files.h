#pragma once

#include <memory>
#include <mutex>
#include <string>
#include <unordered_set>

#include "file/file_writer.h"
#include "lance_nd/executor.h"
#include "table/commit/lease.h"
#include "table/manifest.h"

namespace lance_nd::table {

/// The files that a change has written. Those that no commit has published are removed with this
/// object, so a change that fails leaves nothing. Safe to share between threads.
class NewFiles {
 public:
  explicit NewFiles(Environment environment, Executor executor = {})
      : environment_(std::move(environment)), executor_(std::move(executor)) {}
  NewFiles(const NewFiles&) = delete;
  NewFiles& operator=(const NewFiles&) = delete;
  ~NewFiles();

  const Environment& environment() const { return environment_; }
  store::Store& store() const { return *environment_.store; }

  /// If set, the change's data files are to be written by tasks.
  const Executor& executor() const { return executor_; }

  /// Takes the lease at the first call.
  Result<std::string> LeaseId();
  /// The lease under which tasks may write. What they leave under it is removed with this object.
  Result<std::string> Lend();
  /// Takes over a file that a task has written.
  void Adopt(const DataFile& file);

  /// A task's side of those: it writes under the caller's lease, and at the end leaves all to it.
  void Borrow(std::string lease) { lease_id_ = std::move(lease); }
  void HandOverAll();

  /// A path below `data/`, which a lease protects from cleanups for as long as this object lives.
  /// With `derived_from`, the path of another data file, `IsDerivedFrom` holds for it.
  Result<std::string> NewDataPath(std::string_view derived_from = {});

  Result<std::unique_ptr<store::OutputFile>> Create(const std::string& name);
  Status Write(const std::string& name, ByteSpan content);

  /// Removes the files of a fragment that was only a step on the way.
  Status Discard(const Fragment& fragment);

  /// Fails if a file of ours that `manifest` names has been removed by someone else.
  Status CheckStillThere(const Manifest& manifest, const arrow::StopToken& stop);
  /// The same for all of our files, if the lease has lapsed.
  Status CheckNoneWasTaken();

  /// Leaves the files that `manifest` names to the table.
  void HandOver(const Manifest& manifest);
  /// For a commit that may still be on its way: its files stay protected after this object ends.
  void LeaveLease();

 private:
  Status AddStrays();
  Status CheckExist(const std::vector<std::string>& ours) const;

  const Environment environment_;
  const Executor executor_;
  std::mutex mutex_;
  std::unique_ptr<Lease> lease_;
  std::string lease_id_;
  std::unordered_set<std::string> names_, handed_over_;
  bool has_lent_ = false;
  bool has_committed_ = false;
};

/// The id of the lease under which we wrote a data file. Empty for a file of another writer.
std::string_view WriterOf(std::string_view path);

/// Whether we computed the one data file from the other. Its name tells, since Lance keeps that.
bool IsDerivedFrom(std::string_view path, std::string_view source);

/// Whether the store has that writer's lease or, if there is none, a table.
Result<bool> SeesTable(store::Store& store, std::string_view lease);

/// A data file being written.
class NewDataFile {
 public:
  static Result<NewDataFile> Create(NewFiles& files, int minor_version, size_t memory_budget,
                                    std::string_view derived_from = {});

  file::FileWriter& writer() { return *writer_; }

  /// `columns` are the leaves of `schema`, depth first.
  Result<DataFile> Finish(const file::Schema& schema,
                          std::span<file::FileWriter::Column* const> columns, int64_t rows);

 private:
  DataFile description_;
  std::unique_ptr<file::FileWriter> writer_;
};

/// Every file that a version needs, apart from its manifest and indices.
std::vector<std::string> FileNames(const Manifest& manifest);

}  // namespace lance_nd::table
