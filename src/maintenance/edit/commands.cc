#include "base/exceptions.h"
#include "lance_nd/edit.h"
#include "maintenance/edit/table_edit.h"
#include "maintenance/withheld.h"
#include "model/columns.h"
#include "read/table.h"
#include "table/commit/commit.h"

namespace lance_nd {
namespace {

using edit::Edit;

table::Operation OperationOf(Edit::Kind kind) {
  if (kind == Edit::Kind::kUpdate) return table::Operation::kUpdate;
  return kind == Edit::Kind::kRename ? table::Operation::kRename : table::Operation::kDrop;
}

/// By the first fragment that has it in some row.
Result<bool> IsScalar(const table::Snapshot& latest, const edit::Target& variable) {
  for (const table::Fragment& fragment : latest.manifest().fragments) {
    for (const size_t position : latest.ColumnsOf(fragment)) {
      const file::Field& column = latest.schema().fields[position];
      if (!variable.LiesIn(column)) continue;
      table::FragmentReader reader(latest.store(), fragment);
      const file::Field* sizes = model::FindChild(column, model::kDimSizes);
      ARROW_ASSIGN_OR_RAISE(const auto leaf,
                            reader.OpenLeaf({&column, sizes, sizes->children.data()}));
      if (!leaf.file) continue;
      ARROW_ASSIGN_OR_RAISE(const auto data, leaf.Read(Complement({}, fragment.physical_rows)));
      if (!file::RowsPresentAt(leaf.shape, data, 0).empty()) return data.values.count() == 0;
    }
  }
  return true;
}

Result<EditResult> RunEdit(Table& table, const EditOptions& options, bool stands,
                           const std::function<Result<Edit>(model::Names&)>& parse) {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  table::NewFiles files(base->environment(), options.executor);
  edit::TableEdit change(files, {.dry_run = options.dry_run, .is_one_off = !stands},
                         options.control);
  const auto propose = [&](const table::Snapshot& latest, EditResult& result) -> edit::NextVersion {
    ARROW_ASSIGN_OR_RAISE(const auto schema, latest.ArrowSchema());
    model::Names names(*schema);
    ARROW_ASSIGN_OR_RAISE(Edit edit, parse(names));
    for (edit::Assignment& one : edit.set) {
      if (one.target.is_variable())
        ARROW_RETURN_NOT_OK(IsScalar(latest, one.target).Value(&one.is_for_all_rows));
    }
    ARROW_ASSIGN_OR_RAISE(std::optional<table::Manifest> next, change.On(latest, edit));
    const edit::Tally& tally = change.tally();
    result = {0, tally.rows, tally.points, tally.samples};
    if (stands) {
      if (!next) next = latest.manifest();
      ARROW_ASSIGN_OR_RAISE(result.rule,
                            edit::AddRule({0, edit, change.units(), options.note}, *next));
    }
    if (next) next->operation = OperationOf(edit.kind);
    return next;
  };
  return edit::CommitEdit(table, files, options, propose);
}

/// The rules that are left judge these files again at the next sync.
Status LiftBansOfRules(table::NewFiles& files, table::Manifest& next) {
  ARROW_ASSIGN_OR_RAISE(auto bans, maintenance::withheld::Read(files.store(), next));
  const auto is_by_rule = [](const maintenance::Ban& ban) {
    return ban.Is(maintenance::Ban::kByRule);
  };
  if (std::erase_if(bans, is_by_rule) == 0) return Status::OK();
  return maintenance::withheld::Write(std::move(bans), files, next);
}

}  // namespace

Result<EditResult> edit::CommitEdit(Table& table, table::NewFiles& files,
                                    const EditOptions& options, const ProposeEdit& propose) {
  EditResult result;
  bool has_change = false;
  const auto on_latest = [&](const table::SnapshotPointer& latest) -> table::Proposed {
    ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
    ARROW_ASSIGN_OR_RAISE(const std::optional<table::Manifest> next, propose(*latest, result));
    has_change = next.has_value();
    if (!has_change || options.dry_run) return std::nullopt;
    return table::Proposal{*next, table::Transaction::Merge(*next)};
  };
  const table::CommitOptions commit{
      .base = read::SnapshotOf(table), .stop = options.control.stop, .note = options.note};
  ARROW_ASSIGN_OR_RAISE(auto committed, table::Commit(files, commit, on_latest));
  result.version = committed->version() + (options.dry_run && has_change ? 1 : 0);
  if (!options.dry_run) table = read::HandleOn(std::move(committed));
  return result;
}

Result<EditResult> Update(Table& table, const std::vector<std::string>& set,
                          const UpdateOptions& options) try {
  return RunEdit(table, options, options.standing, [&](model::Names& names) {
    return edit::ParseUpdate(set, options.filter, options.where, names);
  });
} catch (...) {
  return CaughtError();
}

Result<EditResult> Rename(Table& table, std::string_view name, std::string_view new_name,
                          const EditOptions& options) try {
  return RunEdit(table, options, true,
                 [&](model::Names& names) { return edit::ParseRename(name, new_name, names); });
} catch (...) {
  return CaughtError();
}

Result<EditResult> Drop(Table& table, const std::vector<std::string>& names,
                        const EditOptions& options) try {
  return RunEdit(table, options, true,
                 [&](model::Names& known) { return edit::ParseDrop(names, known); });
} catch (...) {
  return CaughtError();
}

Result<std::vector<RuleInfo>> Rules(const Table& table) try {
  ARROW_ASSIGN_OR_RAISE(const auto rules, edit::ReadRules(read::SnapshotOf(table)->manifest()));
  std::vector<RuleInfo> all;
  all.reserve(rules.size());
  for (const edit::Rule& rule : rules)
    all.push_back({rule.id, rule.edit.Spelling(), rule.note.message, rule.note.author});
  return all;
} catch (...) {
  return CaughtError();
}

Result<EditResult> DeleteRule(Table& table, int64_t id, const EditOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  table::NewFiles files(base->environment());
  const auto propose = [&](const table::Snapshot& latest, EditResult&) -> edit::NextVersion {
    table::Manifest next = latest.manifest();
    next.operation = table::Operation::kRules;
    ARROW_ASSIGN_OR_RAISE(const edit::Rule rule, edit::RemoveRule(id, next));
    if (rule.edit.kind == Edit::Kind::kDelete && !options.dry_run)
      ARROW_RETURN_NOT_OK(LiftBansOfRules(files, next));
    return next;
  };
  return edit::CommitEdit(table, files, options, propose);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
