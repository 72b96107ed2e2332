#include "read/plan/scan_plan.h"

#include <numeric>
#include <set>
#include <utility>

#include "read/plan/fragment_bounds.h"
#include "read/plan/row_batches.h"
#include "read/plan/row_names.h"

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

ScanPlan ScanPlan::OfRows(table::SnapshotPointer snapshot, std::map<size_t, Ranges> rows,
                          const arrow::StopToken& stop) {
  ScanPlan plan(std::move(snapshot), stop);
  for (const auto& [fragment, some] : rows) plan.fragments_.push_back(fragment);
  plan.found_ = std::move(rows);
  return plan;
}

Result<ScanPlan> ScanPlan::MakeUnchecked(table::SnapshotPointer snapshot, std::string_view filter,
                                         std::string_view prune, const arrow::StopToken& stop,
                                         const Expressions& expressions) {
  if (!filter.empty() && expressions.filter)
    return InvalidArgument("give filter or filter_expression, not both");
  if (!prune.empty() && expressions.prune)
    return InvalidArgument("give prune or prune_expression, not both");
  ScanPlan plan(std::move(snapshot), stop);
  plan.fragments_.resize(plan.snapshot_->manifest().fragments.size());
  std::iota(plan.fragments_.begin(), plan.fragments_.end(), 0);
  if (filter.empty() && prune.empty() && !expressions.filter && !expressions.prune) return plan;
  ARROW_ASSIGN_OR_RAISE(const auto schema, plan.snapshot_->ArrowSchema());
  if (!prune.empty()) {
    ARROW_ASSIGN_OR_RAISE(plan.prune_, sql::Predicate::ParsePrune(prune, schema));
  } else if (expressions.prune) {
    ARROW_ASSIGN_OR_RAISE(plan.prune_, sql::Predicate::BindPrune(*expressions.prune, schema));
  }
  if (!filter.empty()) {
    ARROW_ASSIGN_OR_RAISE(plan.filter_, sql::Predicate::Parse(filter, schema));
  } else if (expressions.filter) {
    ARROW_ASSIGN_OR_RAISE(plan.filter_, sql::Predicate::Bind(*expressions.filter, schema));
  }
  return plan;
}

Result<ScanPlan> ScanPlan::Make(const table::SnapshotPointer& snapshot, std::string_view filter,
                                std::string_view prune, const arrow::StopToken& stop,
                                const Expressions& expressions) {
  ARROW_ASSIGN_OR_RAISE(ScanPlan plan, MakeUnchecked(snapshot, filter, prune, stop, expressions));
  if (plan.filter_) {
    ARROW_ASSIGN_OR_RAISE(const Ranges ruled_out, RuleOutFragments(*snapshot, *plan.filter_));
    std::erase_if(plan.fragments_,
                  [&](size_t one) { return Contains(ruled_out, static_cast<int64_t>(one)); });
  }
  const auto takes_notes = [](const std::optional<sql::Predicate>& predicate) {
    return predicate && predicate->takes_notes();
  };
  if (!takes_notes(plan.filter_) && !takes_notes(plan.prune_)) return plan;
  plan.is_exact_ = !plan.filter_ || !plan.filter_->reads_values();
  while (true) {
    std::map<size_t, Ranges> found;
    const Pass pass = plan.is_exact_ ? Pass::kExact : Pass::kOutlines;
    ARROW_ASSIGN_OR_RAISE(const auto refusal, snapshot->Explain(plan.Survey(pass, found)));
    if (!refusal) {
      plan.Remember(std::move(found));
      return plan;
    }
    // Only the values tell whether the rows that gave cause do reach the term.
    if (std::exchange(plan.is_exact_, true)) return *refusal;
  }
}

Status ScanPlan::KeepOnly(std::span<const int64_t> fragments) {
  const int64_t count = std::ssize(snapshot_->manifest().fragments);
  std::set<int64_t> seen;
  for (const int64_t position : fragments) {
    if (position < 0 || position >= count) {
      return InvalidArgument("there is no fragment {}; the table has {}, counted from 0", position,
                             count);
    }
    if (!seen.insert(position).second)
      return InvalidArgument("fragment {} is given twice", position);
  }
  fragments_.assign(fragments.begin(), fragments.end());
  if (found_) Remember(std::move(*found_));
  return Status::OK();
}

void ScanPlan::Remember(std::map<size_t, Ranges> rows) {
  std::erase_if(fragments_, [&](size_t fragment) { return !rows.contains(fragment); });
  found_ = std::move(rows);
}

std::shared_ptr<FragmentColumns> ScanPlan::Open(size_t fragment) const {
  std::unique_lock lock(open_->mutex);
  if (auto kept = open_->by_position.extract(fragment)) return std::move(kept.mapped());
  lock.unlock();
  return std::make_shared<FragmentColumns>(*snapshot_, snapshot_->manifest().fragments[fragment]);
}

void ScanPlan::KeepOpen(size_t fragment, const Selected& selected) const {
  const std::scoped_lock lock(open_->mutex);
  if (!selected.rows.empty() && std::ssize(open_->by_position) < kMostOpenFragments)
    open_->by_position.emplace(fragment, selected.columns);
}

Status ScanPlan::ForEachFragment(const std::function<Status(size_t)>& visit) const {
  const auto visit_one = [&](size_t index) {
    ARROW_RETURN_NOT_OK(stop_.Poll());
    return visit(fragments_[index]);
  };
  return ParallelFor(fragments_.size(), visit_one, threads());
}

Status ScanPlan::ForEachSelected(const Visit& visit) const {
  return Explain(ForEachFragment([&](size_t fragment) -> Status {
    ARROW_ASSIGN_OR_RAISE(Selected selected, Select(fragment));
    if (!selected.rows.empty()) ARROW_RETURN_NOT_OK(visit(fragment, selected));
    KeepOpen(fragment, selected);
    return Status::OK();
  }));
}

Status ScanPlan::Settle(const Visit& visit) {
  std::mutex mutex;
  std::map<size_t, Ranges> found;
  ARROW_RETURN_NOT_OK(ForEachSelected([&](size_t fragment, Selected& selected) {
    std::unique_lock lock(mutex);
    found[fragment] = selected.rows;
    lock.unlock();
    return visit(fragment, selected);
  }));
  Remember(std::move(found));
  is_exact_ = true;
  return Status::OK();
}

Result<std::optional<Status>> ScanPlan::Survey(Pass pass, std::map<size_t, Ranges>& found) const {
  sql::Ledger filter, prune;
  std::mutex mutex;
  ARROW_RETURN_NOT_OK(ForEachFragment([&](size_t fragment) -> Status {
    sql::Notes of_filter, of_prune;
    ARROW_ASSIGN_OR_RAISE(Selected selected, Narrow(fragment, pass, &of_filter, &of_prune));
    KeepOpen(fragment, selected);
    filter.Add(fragment, of_filter);
    prune.Add(fragment, of_prune);
    const std::scoped_lock lock(mutex);
    if (!selected.rows.empty()) found[fragment] = std::move(selected.rows);
    return Status::OK();
  }));
  Status verdict = filter.Judge(NamerOf(*snapshot_));
  if (verdict.ok()) verdict = prune.Judge(NamerOf(*snapshot_));
  return verdict.ok() ? std::nullopt : std::optional(verdict);
}

Result<Selected> ScanPlan::Narrow(size_t fragment, Pass pass, sql::Notes* of_filter,
                                  sql::Notes* of_prune) const {
  const auto columns = Open(fragment);
  ARROW_ASSIGN_OR_RAISE(Ranges rows,
                        table::ReadLeadingRows(*snapshot_, columns->reader().fragment()));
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

Result<Selected> ScanPlan::Select(size_t fragment) const {
  if (found_ && !found_->contains(fragment)) return Selected();
  ARROW_ASSIGN_OR_RAISE(Selected selected,
                        found_ ? Result<Selected>(Selected{Open(fragment), found_->at(fragment)})
                               : Narrow(fragment, Pass::kOutlines, nullptr, nullptr));
  if (is_exact_ || selected.rows.empty() || !filter_ || !filter_->reads_values()) return selected;
  ARROW_ASSIGN_OR_RAISE(selected.rows,
                        MatchRows(*selected.columns, *filter_, selected.rows, nullptr, stop_));
  return selected;
}

Status ScanPlan::Explain(const Status& status) const {
  if (KindOf(status) != ErrorKind::kInvalidArgument || selects_all() || is_exact_) {
    return snapshot_->Explain(status);
  }
  std::map<size_t, Ranges> ignored;
  return Survey(Pass::kExact, ignored).ValueOr(std::nullopt).value_or(status);
}

}  // namespace lance_nd::read
