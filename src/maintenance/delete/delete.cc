#include <functional>
#include <mutex>
#include <unordered_map>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "base/text.h"
#include "lance_nd/maintenance.h"
#include "maintenance/edit/rules.h"
#include "maintenance/row_sources.h"
#include "model/columns.h"
#include "read/plan/row_names.h"
#include "read/plan/scan_plan.h"
#include "read/table.h"
#include "table/commit/commit.h"
#include "table/deletions.h"

namespace lance_nd {
namespace {

using maintenance::SourceList;
using read::Matches;
using table::Fragment;
using table::SnapshotPointer;
using MakePredicate = std::function<Result<sql::Predicate>(sql::Predicate::SchemaPtr)>;

struct DeletePlan {
  /// The live rows that match, with all their parts, for each fragment.
  std::vector<Ranges> rows;
  int64_t count = 0;
  SourceList sources;
  edit::UsedUnits units;
};

class DeletePlanner {
 public:
  DeletePlanner(MakePredicate make_predicate, const DeleteOptions& options)
      : make_predicate_(std::move(make_predicate)),
        control_(options.control),
        names_(options.list_source_files ? SourceList::Names::kWith : SourceList::Names::kWithout) {
  }

  Result<DeletePlan> Plan(const table::Snapshot& snapshot) {
    ARROW_RETURN_NOT_OK(read::CheckLayout(snapshot));
    ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
    ARROW_ASSIGN_OR_RAISE(const auto predicate, make_predicate_(schema));
    const std::vector<Fragment>& fragments = snapshot.manifest().fragments;
    DeletePlan plan{std::vector<Ranges>(fragments.size())};
    std::vector<SourceList> sources(fragments.size());
    std::vector<sql::Notes> notes(fragments.size());
    ProgressMeter meter(control_, snapshot.manifest().CountRows());
    sql::Ledger ledger;
    ARROW_RETURN_NOT_OK(
        table::OverlapCalls(snapshot.store(), fragments.size(), [&](size_t index) -> Status {
          read::FragmentColumns columns(snapshot, fragments[index]);
          ARROW_ASSIGN_OR_RAISE(Matches matches, Match(predicate, columns));
          plan.rows[index] = std::move(matches.rows);
          ledger.Add(index, matches.notes);
          notes[index] = std::move(matches.notes);
          ARROW_ASSIGN_OR_RAISE(sources[index], SourceList::Read(snapshot, columns.reader(),
                                                                 plan.rows[index], names_));
          return meter.Advance(fragments[index].live_rows() - fragments[index].further_parts);
        }));
    ARROW_RETURN_NOT_OK(ledger.Judge(read::NamerOf(snapshot)));
    for (size_t index = 0; index < fragments.size(); ++index) {
      plan.count += Count(plan.rows[index]);
      plan.sources.Add(std::move(sources[index]));
      plan.units.Add(notes[index]);
    }
    ARROW_ASSIGN_OR_RAISE(const table::PartIndex* parts, snapshot.Parts());
    parts->AddOtherParts(plan.rows);
    return plan;
  }

 private:
  // Data files never change, so a retry after a rival's commit evaluates only the ones that are
  // new.
  Result<Matches> Match(const sql::Predicate& predicate, read::FragmentColumns& columns) {
    const Fragment& fragment = columns.reader().fragment();
    ARROW_ASSIGN_OR_RAISE(const Ranges live, table::ReadLeadingRows(columns.snapshot(), fragment));
    const std::string key = fragment.DataKey();
    {
      const std::scoped_lock lock(mutex_);
      const auto known = matches_.find(key);
      if (known != matches_.end()) return known->second.Among(live);
    }
    Matches matches;
    ARROW_ASSIGN_OR_RAISE(matches.rows,
                          read::MatchRows(columns, predicate, live, &matches.notes, control_.stop));
    const std::scoped_lock lock(mutex_);
    return matches_[key] = std::move(matches);
  }

  const MakePredicate make_predicate_;
  const Control& control_;
  const SourceList::Names names_;
  std::mutex mutex_;
  std::unordered_map<std::string, Matches> matches_;
};

Result<int64_t> MakeStand(std::string_view predicate, const CommitNote& note, DeletePlan& plan,
                          table::Manifest& next) {
  for (maintenance::Ban& ban : plan.sources.bans) ban.flags |= maintenance::Ban::kByRule;
  const edit::Edit rule{.kind = edit::Edit::Kind::kDelete,
                        .filter = std::string(Trimmed(predicate))};
  return edit::AddRule({0, rule, plan.units, note}, next);
}

/// `text` is that of the predicate, if it has one.
Result<DeleteResult> DeleteWhere(Table& table, MakePredicate make_predicate, std::string_view text,
                                 const DeleteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  table::NewFiles files(base->environment());
  DeletePlanner planner(std::move(make_predicate), options);
  DeletePlan plan;
  int64_t rule = 0;
  bool has_change = false;
  const auto propose = [&](const SnapshotPointer& latest) -> table::Proposed {
    ARROW_ASSIGN_OR_RAISE(plan, planner.Plan(*latest));
    table::Manifest next = latest->manifest();
    if (options.standing)
      ARROW_RETURN_NOT_OK(MakeStand(text, options.note, plan, next).Value(&rule));
    has_change = plan.count > 0 || !edit::HaveSameRules(next, latest->manifest());
    if (!has_change || options.dry_run) return std::nullopt;
    next.operation = table::Operation::kDelete;
    table::Deletions deletions;
    table::Manifest with_bans{.table_metadata = next.table_metadata};
    // Both mostly wait for a flush.
    ARROW_RETURN_NOT_OK(ParallelFor(2, [&](size_t step) {
      if (step == 0) return table::DeleteRows(files, plan.rows, next).Value(&deletions);
      return maintenance::withheld::Add(std::move(plan.sources.bans), files, with_bans);
    }));
    next.table_metadata = std::move(with_bans.table_metadata);
    return table::Proposal{std::move(next), table::Transaction::Delete(deletions)};
  };
  ARROW_ASSIGN_OR_RAISE(
      auto committed,
      table::Commit(files, {.base = base, .stop = options.control.stop, .note = options.note},
                    propose));
  const uint64_t version = committed->version() + (options.dry_run && has_change ? 1 : 0);
  if (!options.dry_run) table = read::HandleOn(std::move(committed));
  return DeleteResult{version, plan.count, std::move(plan.sources.names), rule};
}

}  // namespace

Result<DeleteResult> Delete(Table& table, std::string_view predicate,
                            const DeleteOptions& options) try {
  const auto parse = [&](const auto& schema) { return sql::Predicate::Parse(predicate, schema); };
  return DeleteWhere(table, parse, predicate, options);
} catch (...) {
  return CaughtError();
}

Result<DeleteResult> Delete(Table& table, const arrow::compute::Expression& predicate,
                            const DeleteOptions& options) try {
  const auto bind = [&](const auto& schema) { return sql::Predicate::Bind(predicate, schema); };
  if (options.standing)
    return InvalidArgument("a rule is stored as text; give the predicate as SQL");
  return DeleteWhere(table, bind, "", options);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
