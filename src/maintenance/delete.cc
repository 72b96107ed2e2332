#include <functional>
#include <mutex>
#include <unordered_map>

#include <arrow/compute/expression.h>

#include "base/tasks.h"
#include "base/text.h"
#include "lance_nd/maintenance.h"
#include "nd/layout.h"
#include "nd/selection.h"
#include "table/commit.h"
#include "table/deletions.h"

namespace lance_nd {
namespace {

using table::Fragment;
using table::SnapshotPointer;
using MakePredicate =
    std::function<Result<std::shared_ptr<const sql::Predicate>>(const arrow::Schema&)>;

class Deletion {
 public:
  Deletion(MakePredicate make_predicate, std::string description, const Control& control,
           table::NewFiles& files)
      : make_predicate_(std::move(make_predicate)),
        description_(std::move(description)),
        control_(control),
        files_(files) {}

  int64_t rows_deleted() const { return rows_deleted_; }

  Result<std::optional<table::Proposal>> Propose(const SnapshotPointer& latest) {
    ARROW_RETURN_NOT_OK(nd::CheckLayout(*latest));
    ARROW_ASSIGN_OR_RAISE(const std::vector<Ranges> deleted, Plan(*latest));
    table::Proposal proposal{latest->manifest()};
    proposal.manifest.operation = table::Operation::kDelete;
    std::vector<Fragment> updated;
    std::vector<uint64_t> removed;
    std::vector<Fragment>& fragments = proposal.manifest.fragments;
    ARROW_RETURN_NOT_OK(ParallelFor(fragments.size(), [&](size_t index) {
      const int64_t count = Count(deleted[index]);
      if (count == 0 || count == fragments[index].physical_rows) return Status::OK();
      return table::WriteDeletedRows(files_, latest->version(), deleted[index], fragments[index]);
    }));
    std::vector<Fragment> kept;
    for (size_t index = 0; index < fragments.size(); ++index) {
      if (!deleted[index].empty() && Count(deleted[index]) == fragments[index].physical_rows) {
        removed.push_back(fragments[index].id);
        continue;
      }
      if (!deleted[index].empty()) updated.push_back(fragments[index]);
      kept.push_back(std::move(fragments[index]));
    }
    fragments = std::move(kept);
    rows_deleted_ = latest->manifest().CountRows() - proposal.manifest.CountRows();
    if (rows_deleted_ == 0) return std::nullopt;
    proposal.transaction = table::Transaction::Delete(updated, removed, description_);
    return proposal;
  }

 private:
  // For each fragment in which a live row matches, all rows that are then deleted. Else none.
  Result<std::vector<Ranges>> Plan(const table::Snapshot& snapshot) {
    ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
    ARROW_ASSIGN_OR_RAISE(const auto predicate, make_predicate_(*schema));
    const std::vector<Fragment>& fragments = snapshot.manifest().fragments;
    std::vector<Ranges> deleted(fragments.size());
    ProgressMeter meter(control_, snapshot.manifest().CountRows());
    ARROW_RETURN_NOT_OK(ParallelFor(fragments.size(), [&](size_t index) -> Status {
      const Fragment& fragment = fragments[index];
      ARROW_ASSIGN_OR_RAISE(const Ranges before,
                            table::ReadDeletedRows(snapshot.store(), fragment));
      const Ranges live = Complement(before, fragment.physical_rows);
      ARROW_ASSIGN_OR_RAISE(const Ranges matches, Match(snapshot, *predicate, fragment, live));
      if (!matches.empty()) deleted[index] = Union(before, matches);
      return meter.Advance(fragment.live_rows());
    }));
    return deleted;
  }

  // Data files never change, so a retry after a rival's commit reads only the ones that are new.
  Result<Ranges> Match(const table::Snapshot& snapshot, const sql::Predicate& predicate,
                       const Fragment& fragment, const Ranges& live) {
    std::string key;
    for (const table::DataFile& file : fragment.files) key += file.path;
    {
      const std::scoped_lock lock(mutex_);
      const auto known = matches_.find(key);
      if (known != matches_.end()) return Intersection(known->second, live);
    }
    table::FragmentReader reader(snapshot.store(), fragment);
    ARROW_ASSIGN_OR_RAISE(Ranges matches,
                          nd::MatchRows(snapshot, reader, predicate, live, control_.stop));
    const std::scoped_lock lock(mutex_);
    return matches_[key] = std::move(matches);
  }

  const MakePredicate make_predicate_;
  const std::string description_;
  const Control& control_;
  table::NewFiles& files_;
  std::mutex mutex_;
  std::unordered_map<std::string, Ranges> matches_;
  int64_t rows_deleted_ = 0;
};

Result<DeleteResult> DeleteWhere(Table& table, MakePredicate make_predicate,
                                 std::string description, const DeleteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto base, nd::SnapshotToChange(table));
  table::NewFiles files(base->environment().store);
  Deletion deletion(std::move(make_predicate), std::move(description), options.control, files);
  ARROW_ASSIGN_OR_RAISE(
      auto committed,
      table::Commit(base->environment(), files, {.base = base, .stop = options.control.stop},
                    [&](const SnapshotPointer& latest) { return deletion.Propose(latest); }));
  table = Table(std::move(committed));
  return DeleteResult{table.version(), deletion.rows_deleted()};
}

}  // namespace

Result<DeleteResult> Delete(Table& table, std::string_view predicate,
                            const DeleteOptions& options) {
  const auto parse = [&](const arrow::Schema& schema) { return sql::Parse(predicate, schema); };
  return DeleteWhere(table, parse, EscapeInvalidUtf8(predicate), options);
}

Result<DeleteResult> Delete(Table& table, const arrow::compute::Expression& predicate,
                            const DeleteOptions& options) {
  const auto bind = [&](const arrow::Schema& schema) { return sql::Bind(predicate, schema); };
  return DeleteWhere(table, bind, EscapeInvalidUtf8(predicate.ToString()), options);
}

}  // namespace lance_nd
