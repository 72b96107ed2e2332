#pragma once

#include "table/commit/commit.h"
#include "write/writer_state.h"

namespace lance_nd::write {

/// For callers that bring their own store, clock or retry delay.
Result<Writer> OpenWriter(const table::Environment& environment, const WriteOptions& options);

/// What a writer has written, for a caller that commits it, perhaps with changes of its own.
class WrittenRows {
 public:
  /// Closes the writer. Only an append may have no rows.
  static Result<WrittenRows> TakeFrom(Writer& writer);

  bool empty() const { return fragments_.empty(); }

  /// These two are for `table::Commit`.
  table::NewFiles& files() const { return writer_->files(); }
  table::CommitOptions commit_options() const;

  /// In an append, the new fragments follow those of `latest`, which is null for a new table.
  Result<table::Proposal> ProposeOn(const table::SnapshotPointer& latest) const;

 private:
  std::unique_ptr<WriterState> writer_;
  std::vector<const NewFragment*> fragments_;
};

}  // namespace lance_nd::write
