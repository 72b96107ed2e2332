#pragma once

#include <atomic>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include <arrow/compute/expression.h>

#include "read/plan/fragment_columns.h"
#include "sql/predicate.h"

namespace lance_nd::read {

/// Those of `candidates` for which the predicate is true. It uses no stats.
Result<Ranges> MatchRows(FragmentColumns& columns, const sql::Predicate& predicate,
                         RangeSpan candidates, sql::Notes* notes, const arrow::StopToken& stop);

/// What `MatchRows` has found in a fragment.
struct Matches {
  Ranges rows;
  sql::Notes notes;

  Matches Among(RangeSpan others) const;
};

/// Some rows of a fragment, with the files that have been opened to find them.
struct Selected {
  std::shared_ptr<FragmentColumns> columns;
  Ranges rows;
};

/// Keeps what was found in each fragment for a later pass, and a bounded number of open files.
/// Threads may use it at once, each for its own fragments.
class SelectedRows {
 public:
  explicit SelectedRows(table::SnapshotPointer snapshot);

  void Put(size_t fragment, Selected selected);
  /// The rows stay, and the open files go to the caller.
  Selected Take(size_t fragment);

 private:
  const table::SnapshotPointer snapshot_;
  std::vector<Selected> fragments_;
  std::atomic<int> open_ = 0;
};

/// Calls `visit` side by side with the position of each fragment.
Status ForEachFragment(const table::Snapshot& snapshot, const arrow::StopToken& stop,
                       const std::function<Status(size_t)>& visit);

/// What a caller has given in place of the text of a filter or a prune.
struct Expressions {
  std::optional<arrow::compute::Expression> filter, prune;
};

/// The rows that a read covers. Threads may use it at once, each for its own fragments.
class Selector {
 public:
  /// `filter` and `prune` may be empty. Whether they are refused depends on all rows, so this
  /// looks at the outlines of all if it must, before any is given out.
  static Result<Selector> Make(const table::SnapshotPointer& snapshot, std::string_view filter,
                               std::string_view prune, const arrow::StopToken& stop,
                               const Expressions& expressions = {});
  /// For options that have the fields of a `RowSelection`.
  template <typename Options>
  static Result<Selector> Make(const table::SnapshotPointer& snapshot, const Options& options) {
    return Make(snapshot, options.filter, options.prune, options.stop,
                {options.filter_expression, options.prune_expression});
  }
  /// For a part of a table that `Make` has looked at as a whole.
  static Result<Selector> MakeUnchecked(table::SnapshotPointer snapshot, std::string_view filter,
                                        std::string_view prune, const arrow::StopToken& stop,
                                        const Expressions& expressions = {});

  const table::SnapshotPointer& snapshot() const { return snapshot_; }
  const arrow::StopToken& stop() const { return stop_; }
  bool selects_all() const { return !filter_ && !prune_; }

  Result<Selected> Select(size_t fragment) const;

  /// For an error of `Select`: counts and names the rows that were refused for their values, or
  /// says why a file is missing.
  Status Explain(const Status& status) const;

 private:
  enum class Pass { kOutlines, kExact };

  /// Goes through all fragments. Gives the refusal, if their notes amount to one.
  Result<std::optional<Status>> Survey(Pass pass, SelectedRows& found) const;
  Result<Selected> Narrow(size_t fragment, Pass pass, sql::Notes* of_filter,
                          sql::Notes* of_prune) const;

  table::SnapshotPointer snapshot_;
  arrow::StopToken stop_;
  std::optional<sql::Predicate> filter_, prune_;
  /// Null unless there was a survey.
  std::shared_ptr<SelectedRows> found_;
  bool is_exact_ = false;
};

}  // namespace lance_nd::read
