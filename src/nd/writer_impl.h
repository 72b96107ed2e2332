#pragma once

#include <unistd.h>

#include <vector>

#include "model/record.h"
#include "nd/open.h"
#include "nd/open_fragments.h"

namespace lance_nd {

class Writer::Impl {
 public:
  /// For an append, `base` is the table's latest version. Otherwise it is empty.
  Impl(table::SnapshotPointer base, WriteOptions options, nd::Router::Settings settings);

  const table::Snapshot& base() const { return *base_; }
  const WriteOptions& options() const { return options_; }
  const nd::Router::Settings& settings() const { return settings_; }
  table::NewFiles& files() { return files_; }
  const Status& failure() const { return failure_; }
  bool is_raw() const { return is_raw_; }

  /// In a forked child the files, the lease and the threads are the parent's.
  bool is_inherited() const { return getpid() != process_; }

  /// `stamp` is that of the rows' source file.
  Status Write(std::span<const Dataset> datasets, uint64_t stamp = 0);

  /// Adds a fragment that a task has written. It comes after those written here.
  void Adopt(nd::NewFragment fragment);

  /// Ends the open fragments, and returns all.
  Result<std::vector<const nd::NewFragment*>> EndFragments();

  Result<Table> Finish(const nd::Amend& amend);

 private:
  Result<std::optional<table::Proposal>> Propose(const table::SnapshotPointer& latest,
                                                 std::span<const nd::NewFragment* const> added);

  const pid_t process_ = getpid();
  const table::SnapshotPointer base_;
  const bool is_raw_;
  const WriteOptions options_;
  const nd::Router::Settings settings_;
  table::NewFiles files_;
  model::RecordCache records_;
  nd::Router router_;
  nd::OpenFragments fragments_;
  std::vector<nd::NewFragment> adopted_;
  Status failure_;
};

}  // namespace lance_nd
