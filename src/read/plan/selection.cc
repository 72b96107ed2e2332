#include "read/plan/selection.h"

#include <utility>

#include "read/plan/row_batches.h"
#include "read/plan/row_names.h"
#include "table/deletions.h"

namespace lance_nd::read {

Result<Ranges> MatchRows(FragmentColumns& columns, const sql::Predicate& predicate,
                         RangeSpan candidates, sql::Notes* notes, const arrow::StopToken& stop) {
  return TestInBatches(
      columns, predicate.columns(), candidates, notes,
      [&](const StoredBatch& batch, sql::Notes* own) { return predicate.Match(batch, own, stop); });
}

Matches Matches::Among(RangeSpan others) const {
  Matches result{Intersection(rows, others)};
  for (const auto& [note, noted] : notes)
    sql::AddNote(result.notes, note, Intersection(noted, others));
  return result;
}

SelectedRows::SelectedRows(table::SnapshotPointer snapshot)
    : snapshot_(std::move(snapshot)), fragments_(snapshot_->manifest().fragments.size()) {}

void SelectedRows::Put(size_t fragment, Selected selected) {
  if (selected.rows.empty() || open_++ >= kMostOpenFragments) selected.columns.reset();
  fragments_[fragment] = std::move(selected);
}

Selected SelectedRows::Take(size_t fragment) {
  Selected selected{std::move(fragments_[fragment].columns), fragments_[fragment].rows};
  if (!selected.columns && !selected.rows.empty()) {
    selected.columns =
        std::make_shared<FragmentColumns>(*snapshot_, snapshot_->manifest().fragments[fragment]);
  }
  return selected;
}

Status ForEachFragment(const table::Snapshot& snapshot, const arrow::StopToken& stop,
                       const std::function<Status(size_t)>& visit) {
  const auto visit_one = [&](size_t fragment) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    return visit(fragment);
  };
  return ParallelFor(snapshot.manifest().fragments.size(), visit_one,
                     ThreadsFor(snapshot.store().is_remote()));
}

Result<Selector> Selector::MakeUnchecked(table::SnapshotPointer snapshot, std::string_view filter,
                                         std::string_view prune, const arrow::StopToken& stop,
                                         const Expressions& expressions) {
  if (!filter.empty() && expressions.filter)
    return InvalidArgument("give filter or filter_expression, not both");
  if (!prune.empty() && expressions.prune)
    return InvalidArgument("give prune or prune_expression, not both");
  Selector selector;
  selector.snapshot_ = std::move(snapshot);
  selector.stop_ = stop;
  if (filter.empty() && prune.empty() && !expressions.filter && !expressions.prune) return selector;
  ARROW_ASSIGN_OR_RAISE(const auto schema, selector.snapshot_->ArrowSchema());
  if (!prune.empty()) {
    ARROW_ASSIGN_OR_RAISE(selector.prune_, sql::Predicate::ParsePrune(prune, schema));
  } else if (expressions.prune) {
    ARROW_ASSIGN_OR_RAISE(selector.prune_, sql::Predicate::BindPrune(*expressions.prune, schema));
  }
  if (!filter.empty()) {
    ARROW_ASSIGN_OR_RAISE(selector.filter_, sql::Predicate::Parse(filter, schema));
  } else if (expressions.filter) {
    ARROW_ASSIGN_OR_RAISE(selector.filter_, sql::Predicate::Bind(*expressions.filter, schema));
  }
  return selector;
}

Result<Selector> Selector::Make(const table::SnapshotPointer& snapshot, std::string_view filter,
                                std::string_view prune, const arrow::StopToken& stop,
                                const Expressions& expressions) {
  ARROW_ASSIGN_OR_RAISE(Selector selector,
                        MakeUnchecked(snapshot, filter, prune, stop, expressions));
  const auto takes_notes = [](const std::optional<sql::Predicate>& predicate) {
    return predicate && predicate->takes_notes();
  };
  if (!takes_notes(selector.filter_) && !takes_notes(selector.prune_)) return selector;
  selector.is_exact_ = !selector.filter_ || !selector.filter_->reads_values();
  while (true) {
    selector.found_ = std::make_shared<SelectedRows>(snapshot);
    ARROW_ASSIGN_OR_RAISE(
        const std::optional<Status> refusal,
        snapshot->Explain(selector.Survey(selector.is_exact_ ? Pass::kExact : Pass::kOutlines,
                                          *selector.found_)));
    if (!refusal) return selector;
    // Only the values tell whether the rows that gave cause do reach the term.
    if (std::exchange(selector.is_exact_, true)) return *refusal;
  }
}

Result<std::optional<Status>> Selector::Survey(Pass pass, SelectedRows& found) const {
  sql::Ledger filter, prune;
  ARROW_RETURN_NOT_OK(ForEachFragment(*snapshot_, stop_, [&](size_t fragment) -> Status {
    sql::Notes of_filter, of_prune;
    ARROW_ASSIGN_OR_RAISE(Selected selected, Narrow(fragment, pass, &of_filter, &of_prune));
    found.Put(fragment, std::move(selected));
    filter.Add(fragment, of_filter);
    prune.Add(fragment, of_prune);
    return Status::OK();
  }));
  Status verdict = filter.Judge(NamerOf(*snapshot_));
  if (verdict.ok()) verdict = prune.Judge(NamerOf(*snapshot_));
  return verdict.ok() ? std::nullopt : std::optional(verdict);
}

Result<Selected> Selector::Narrow(size_t fragment, Pass pass, sql::Notes* of_filter,
                                  sql::Notes* of_prune) const {
  const table::Fragment& home = snapshot_->manifest().fragments[fragment];
  const auto columns = std::make_shared<FragmentColumns>(*snapshot_, home);
  ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLiveRows(snapshot_->store(), home));
  if (filter_ && filter_->reads_values() && pass == Pass::kOutlines) {
    const auto screen = [&](const StoredBatch& batch, sql::Notes* notes) {
      return filter_->Screen(batch, notes, stop_);
    };
    ARROW_ASSIGN_OR_RAISE(
        rows, TestInBatches(*columns, filter_->outline_columns(), rows, of_filter, screen));
  } else if (filter_) {
    ARROW_ASSIGN_OR_RAISE(rows, MatchRows(*columns, *filter_, rows, of_filter, stop_));
  }
  if (prune_) {
    ARROW_ASSIGN_OR_RAISE(rows, MatchRows(*columns, *prune_, rows, of_prune, stop_));
  }
  return Selected{columns, std::move(rows)};
}

Result<Selected> Selector::Select(size_t fragment) const {
  ARROW_ASSIGN_OR_RAISE(
      Selected selected,
      found_ ? found_->Take(fragment) : Narrow(fragment, Pass::kOutlines, nullptr, nullptr));
  if (is_exact_ || selected.rows.empty() || !filter_ || !filter_->reads_values()) return selected;
  ARROW_ASSIGN_OR_RAISE(selected.rows,
                        MatchRows(*selected.columns, *filter_, selected.rows, nullptr, stop_));
  return selected;
}

Status Selector::Explain(const Status& status) const {
  if (KindOf(status) != ErrorKind::kInvalidArgument || selects_all() || is_exact_) {
    return snapshot_->Explain(status);
  }
  SelectedRows ignored(snapshot_);
  return Survey(Pass::kExact, ignored).ValueOr(std::nullopt).value_or(status);
}

}  // namespace lance_nd::read
