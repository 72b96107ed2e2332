#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include <arrow/compute/expression.h>

#include "base/tasks.h"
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

/// What a caller has given in place of the text of a filter or a prune.
struct Expressions {
  std::optional<arrow::compute::Expression> filter, prune;
};

/// The rows that a read covers, and the one way to their fragments. It keeps a bounded number of
/// those open for its later passes. Threads may use its `const` members at once.
class ScanPlan {
 public:
  /// `filter` and `prune` may be empty. Whether they are refused depends on all rows, so this
  /// looks at the outlines of all if it must, before any is given out.
  static Result<ScanPlan> Make(const table::SnapshotPointer& snapshot, std::string_view filter,
                               std::string_view prune, const arrow::StopToken& stop,
                               const Expressions& expressions = {});
  /// For options that have the fields of a `RowSelection`.
  template <typename Options>
  static Result<ScanPlan> Make(const table::SnapshotPointer& snapshot, const Options& options) {
    return Make(snapshot, options.filter, options.prune, options.stop,
                {options.filter_expression, options.prune_expression});
  }
  /// For a part of a table that `Make` has looked at as a whole.
  static Result<ScanPlan> MakeUnchecked(table::SnapshotPointer snapshot, std::string_view filter,
                                        std::string_view prune, const arrow::StopToken& stop,
                                        const Expressions& expressions = {});
  /// For rows that are known already, by the positions of their fragments.
  static ScanPlan OfRows(table::SnapshotPointer snapshot, std::map<size_t, Ranges> rows,
                         const arrow::StopToken& stop);

  const table::SnapshotPointer& snapshot() const { return snapshot_; }
  const arrow::StopToken& stop() const { return stop_; }
  void StopOn(const arrow::StopToken& stop) { stop_ = stop; }
  bool selects_all() const { return !filter_ && !prune_; }
  int threads() const { return ThreadsFor(snapshot_->store().is_remote()); }

  /// The positions of those that may have rows, in the order of reading.
  const std::vector<size_t>& fragments() const { return fragments_; }
  Status KeepOnly(std::span<const int64_t> fragments);

  /// These leave the open files to the caller.
  Result<Selected> Select(size_t fragment) const;
  std::shared_ptr<FragmentColumns> Open(size_t fragment) const;

  /// Is called side by side for each fragment that has rows. It may leave fewer in `selected`; the
  /// fragment is kept open only if some are left.
  using Visit = std::function<Status(size_t fragment, Selected& selected)>;
  Status ForEachSelected(const Visit& visit) const;
  /// The same, and remembers the rows, so that later passes need not test them again.
  Status Settle(const Visit& visit);

  /// For an error of `Select`: counts and names the rows that were refused for their values, or
  /// says why a file is missing.
  Status Explain(const Status& status) const;

 private:
  enum class Pass { kOutlines, kExact };

  struct OpenFragments {
    std::mutex mutex;
    std::map<size_t, std::shared_ptr<FragmentColumns>> by_position;
  };

  ScanPlan(table::SnapshotPointer snapshot, const arrow::StopToken& stop)
      : snapshot_(std::move(snapshot)), stop_(stop) {}

  Status ForEachFragment(const std::function<Status(size_t fragment)>& visit) const;
  void KeepOpen(size_t fragment, const Selected& selected) const;
  void Remember(std::map<size_t, Ranges> rows);
  /// Goes through all fragments. Gives the refusal, if their notes amount to one.
  Result<std::optional<Status>> Survey(Pass pass, std::map<size_t, Ranges>& found) const;
  Result<Selected> Narrow(size_t fragment, Pass pass, sql::Notes* of_filter,
                          sql::Notes* of_prune) const;

  table::SnapshotPointer snapshot_;
  arrow::StopToken stop_;
  std::optional<sql::Predicate> filter_, prune_;
  std::vector<size_t> fragments_;
  /// What a pass over all fragments has left. Unless it `is_exact_`, the values may rule out more.
  std::optional<std::map<size_t, Ranges>> found_;
  std::unique_ptr<OpenFragments> open_ = std::make_unique<OpenFragments>();
  bool is_exact_ = false;
};

}  // namespace lance_nd::read
