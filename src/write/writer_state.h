#pragma once

#include <unistd.h>

#include <vector>

#include "lance_nd/writer.h"
#include "model/values/record_summary.h"
#include "write/fragments/open_fragments.h"

namespace lance_nd::write {

class WriterState {
 public:
  /// For an append, `base` is the table's latest version. Otherwise it is empty.
  WriterState(table::SnapshotPointer base, WriteOptions options, Router::Settings settings);

  /// Null once the writer is closed.
  static std::unique_ptr<WriterState>& Of(Writer& writer) { return writer.state_; }
  static Writer Start(table::SnapshotPointer base, WriteOptions options,
                      Router::Settings settings) {
    return Writer(
        std::make_unique<WriterState>(std::move(base), std::move(options), std::move(settings)));
  }

  const table::SnapshotPointer& base() const { return base_; }
  const WriteOptions& options() const { return options_; }
  const Router::Settings& settings() const { return settings_; }
  table::NewFiles& files() { return files_; }
  const Status& failure() const { return failure_; }
  bool is_raw() const { return is_raw_; }

  /// In a forked child the files, the lease and the threads are the parent's.
  bool is_inherited() const { return getpid() != process_; }

  /// `stamp` is that of the rows' source file.
  Status Write(std::span<const Dataset> datasets, uint64_t stamp = 0);

  /// Has another writer put rows in fragments of their own. If `fill` fails they are removed, and
  /// this writer is unharmed. Else they are for it to `Adopt`, or `Discard` through its files.
  Result<std::vector<NewFragment>> WriteApart(const std::function<Status(WriterState&)>& fill);
  /// The other writer's side of that: it writes under the first one's lease.
  Result<std::vector<NewFragment>> FillFor(std::string lease, const std::function<Status()>& fill);

  /// Adds a fragment that a task has written. It comes after those written here.
  void Adopt(NewFragment fragment);

  /// Ends the open fragments, and returns all.
  Result<std::vector<const NewFragment*>> EndFragments();

 private:
  const pid_t process_ = getpid();
  const table::SnapshotPointer base_;
  const bool is_raw_;
  const WriteOptions options_;
  const Router::Settings settings_;
  table::NewFiles files_;
  model::RecordCache records_;
  Router router_;
  OpenFragments fragments_;
  std::vector<NewFragment> adopted_;
  Status failure_;
};

}  // namespace lance_nd::write
