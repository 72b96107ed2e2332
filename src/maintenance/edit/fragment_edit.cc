#include "maintenance/edit/fragment_edit.h"

#include <algorithm>

#include <arrow/scalar.h>

#include "maintenance/edit/alike_rows.h"
#include "maintenance/edit/row/names.h"
#include "model/columns.h"
#include "read/plan/row_names.h"
#include "read/plan/scan_plan.h"

namespace lance_nd::edit {
namespace {

constexpr int64_t kEditBatchRows = 1'024;
constexpr int64_t kEditBatchBytes = 16 << 20;

bool HasChanged(const RowDraft& draft) { return draft.is_changed; }

}  // namespace

struct FragmentEditor::Batch {
  Batch(read::FragmentColumns& columns, const Ranges& rows, RecordStates& states,
        std::vector<Dataset> datasets)
      : columns(columns), stored(columns, rows), before(std::move(datasets)), after(before) {
    for (const Range& range : rows) {
      for (int64_t row = range.begin; row < range.end; ++row) places.push_back(row);
    }
    drafts.reserve(after.size());
    for (size_t index = 0; index < after.size(); ++index)
      drafts.emplace_back(after[index], states, [this, index] { return RecordOf(index); });
  }

  Result<std::string> RecordOf(size_t index) {
    const model::ColumnPath& path = model::RecordPath();
    if (!stored.Holds(path)) return std::string();
    if (!records) {
      ARROW_ASSIGN_OR_RAISE(const auto read,
                            stored.Read({&path, 1}, Complement({}, stored.size())));
      records = read[0];
      renames = stored.renames();
    }
    model::Renames own = renames;
    std::erase_if(own, [&](const model::Rename& rename) {
      return Find(before[index].variables, rename.now) == nullptr;
    });
    return model::WithRenames(model::TextAt(*records, static_cast<int64_t>(index)).value_or(""),
                              own);
  }

  read::FragmentColumns& columns;
  const read::StoredBatch stored;
  const std::vector<Dataset> before;
  std::vector<Dataset> after;
  std::vector<int64_t> places;
  std::vector<RowDraft> drafts;
  model::ArrayPtr records;
  model::Renames renames;
};

struct FragmentEditor::SplitRow {
  std::shared_ptr<read::FragmentColumns> columns;
  RecordStates states;
  std::optional<Batch> head;
  std::optional<TiledUpdate> tiled;
  table::PartPlace place;
};

Result<std::unique_ptr<FragmentEditor>> FragmentEditor::Make(const table::Snapshot& snapshot,
                                                             const Edit& edit,
                                                             const EditSettings& settings,
                                                             const arrow::StopToken& stop) {
  auto editor = std::make_unique<FragmentEditor>(snapshot, edit, settings, stop);
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
  if (!edit.filter.empty()) {
    ARROW_ASSIGN_OR_RAISE(editor->filter_, settings.allows_unknown
                                               ? sql::Predicate::ParseForOneRow(edit.filter, schema)
                                               : sql::Predicate::Parse(edit.filter, schema));
  }
  if (edit.kind == Edit::Kind::kUpdate) {
    ARROW_ASSIGN_OR_RAISE(editor->updater_, Updater::Make(edit, schema, settings.allows_unknown));
  }
  return editor;
}

bool FragmentEditor::IsTarget(const file::Field& column) const {
  const std::string name = column.name == model::kGlobalAttrs ? "" : model::LogicalName(column);
  return std::ranges::count(edit_.names, name, &Target::variable) > 0 ||
         std::ranges::any_of(edit_.set,
                             [&](const Assignment& one) { return one.target.variable == name; });
}

Result<Ranges> FragmentEditor::Select(read::FragmentColumns& columns, RangeSpan candidates,
                                      sql::Notes& notes) const {
  if (filter_) return read::MatchRows(columns, *filter_, candidates, &notes, stop_);
  const auto is_target = [&](size_t position) {
    return IsTarget(snapshot_.schema().fields[position]);
  };
  const bool is_concerned =
      updater_ || std::ranges::any_of(snapshot_.ColumnsOf(columns.reader().fragment()), is_target);
  return is_concerned ? Ranges(candidates.begin(), candidates.end()) : Ranges();
}

// Renaming or dropping such a variable concerns all others.
Result<bool> FragmentEditor::MayBeDimension(table::FragmentReader& fragment,
                                            const file::Field& column) const {
  const std::string& name = model::LogicalName(column);
  if (std::ranges::count(edit_.names, Target{name}) == 0) return false;
  const file::Field* attrs = model::FindChild(column, model::kAttrs);
  const auto joins_dimensions = [](const file::Field& one) {
    return one.name.ends_with("_dimension");
  };
  if (attrs != nullptr && std::ranges::any_of(attrs->children, joins_dimensions)) return true;
  const file::Field* names = model::FindChild(column, model::kDimNames);
  ARROW_ASSIGN_OR_RAISE(const auto leaf,
                        fragment.OpenLeaf({&column, names, names->children.data()}));
  if (!leaf.file) return false;
  ARROW_ASSIGN_OR_RAISE(const auto data,
                        leaf.Read(Complement({}, fragment.fragment().physical_rows)));
  for (int64_t i = 0; i < data.values.count(); ++i) {
    if (AsText(data.values[i]) == name) return true;
  }
  return false;
}

Result<read::RowReader> FragmentEditor::OpenReader(read::FragmentColumns& columns,
                                                   bool for_parts) const {
  table::FragmentReader& fragment = columns.reader();
  const bool follows_references = std::ranges::any_of(edit_.names, &Target::is_variable);
  read::RowDetail detail;
  detail.with_values = [&](const file::Field& column) {
    return edit_.Sets({model::LogicalName(column)});
  };
  detail.with_attribute = [&](const file::Field& column, const std::string& name) {
    if (name == model::kEncodingAttribute && column.name == model::kGlobalAttrs) return false;
    if (for_parts || (follows_references && IsReference(name))) return true;
    if (!IsTarget(column)) return false;
    return detail.with_values(column) || name == edit_.new_name ||
           std::ranges::count(edit_.names, name, &Target::attribute) > 0 ||
           std::ranges::any_of(edit_.set,
                               [&](const Assignment& one) { return one.target.attribute == name; });
  };
  const auto has_wanted_attribute = [&](const file::Field& column) {
    const file::Field* attrs =
        model::IsVariable(column) ? model::FindChild(column, model::kAttrs) : &column;
    return attrs != nullptr && std::ranges::any_of(attrs->children, [&](const file::Field& one) {
             return fragment.Has(one) && detail.with_attribute(column, model::LogicalName(one));
           });
  };
  std::vector<const file::Field*> wanted;
  bool wants_all = for_parts;
  for (const size_t position : snapshot_.ColumnsOf(fragment.fragment())) {
    const file::Field& column = snapshot_.schema().fields[position];
    if (column.name != model::kGlobalAttrs && !model::IsVariable(column)) continue;
    wanted.push_back(&column);
    if (!wants_all && model::IsVariable(column))
      ARROW_RETURN_NOT_OK(MayBeDimension(fragment, column).Value(&wants_all));
  }
  std::erase_if(wanted, [&](const file::Field* column) {
    return !wants_all && !IsTarget(*column) && model::LogicalName(*column) != edit_.new_name &&
           !(follows_references && has_wanted_attribute(*column));
  });
  return read::RowReader::Open(fragment, wanted, detail);
}

Result<std::vector<Ranges>> FragmentEditor::CutIntoBatches(read::FragmentColumns& columns,
                                                           const read::RowReader& reader,
                                                           RangeSpan rows) const {
  std::vector<model::ColumnPath> inputs;
  for (const sql::Setter& setter : updater_ ? updater_->setters() : std::vector<sql::Setter>())
    inputs.insert(inputs.end(), setter.columns().begin(), setter.columns().end());
  ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, columns.Weigh(inputs));
  std::vector<Ranges> batches;
  for (const Ranges& some : reader.Weigh().Batches(rows, kEditBatchRows, kEditBatchBytes))
    std::ranges::move(weights.Batches(some, kEditBatchRows, kEditBatchBytes),
                      std::back_inserter(batches));
  return batches;
}

Status FragmentEditor::EditBatch(Batch& batch, FragmentOutcome& outcome, TiledUpdate* tiled) const {
  std::vector<sql::Notes> notes(outcome.notes.size());
  const auto name = [&](int64_t index) {
    return read::NameOfRow(batch.columns, batch.places[index]).label;
  };
  const RowsToEdit rows{batch.stored, batch.drafts, name, notes, outcome.tally, stop_};
  if (updater_) {
    std::vector<size_t> made;
    if (tiled != nullptr) ARROW_RETURN_NOT_OK(tiled->Plan(*updater_, rows).Value(&made));
    ARROW_RETURN_NOT_OK(updater_->Apply(rows, made));
  } else {
    for (int64_t index = 0; index < batch.stored.size(); ++index) {
      RowDraft& draft = batch.drafts[index];
      ARROW_RETURN_NOT_OK(rows.In(index, PrepareNames(edit_, draft).Value(&draft.is_changed)));
    }
  }
  outcome.tally.rows += std::ranges::count_if(batch.drafts, HasChanged);
  for (size_t index = 0; index < notes.size(); ++index) {
    for (const auto& [note, positions] : notes[index])
      sql::AddNote(outcome.notes[index], note, Pick(batch.stored.rows(), positions));
  }
  return Status::OK();
}

Result<FragmentOutcome> FragmentEditor::PlanSplitRows(size_t fragment) {
  FragmentOutcome outcome{.notes = std::vector<sql::Notes>(1 + edit_.set.size())};
  const table::Fragment& home = snapshot_.manifest().fragments[fragment];
  ARROW_ASSIGN_OR_RAISE(const table::FragmentParts* parts, table::PartsIn(snapshot_, home));
  if (parts->leaders.empty()) return outcome;
  const auto columns = std::make_shared<read::FragmentColumns>(snapshot_, home);
  ARROW_ASSIGN_OR_RAISE(const Ranges leaders,
                        columns->LeadersAmong(Complement({}, home.physical_rows)));
  ARROW_ASSIGN_OR_RAISE(const Ranges heads, Select(*columns, leaders, outcome.notes[0]));
  ARROW_ASSIGN_OR_RAISE(const read::RowReader reader, OpenReader(*columns, /*for_parts=*/true));
  ARROW_RETURN_NOT_OK(model::ForEachRow(heads, [&](int64_t row) -> Status {
    const table::PartGroup& group = *parts->leaders.at(row);
    ARROW_RETURN_NOT_OK(read::CheckIsWhole(snapshot_, group));
    const Ranges one = {{row, row + 1}};
    ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> head, reader.Read(one));
    const auto split = std::make_shared<SplitRow>();
    split->columns = columns;
    split->place = {fragment, row};
    split->head.emplace(*columns, one, split->states, std::move(head));
    split->tiled.emplace(snapshot_, split->place, edit_, updaters_of_tiles_, stop_);
    ARROW_RETURN_NOT_OK(EditBatch(*split->head, outcome, &*split->tiled));
    if (!split->head->drafts[0].is_changed) return Status::OK();
    const std::scoped_lock lock(mutex_);
    for (const auto& [number, place] : group.places) parts_[place.fragment][place.row] = split;
    return Status::OK();
  }));
  return outcome;
}

Status FragmentEditor::Write(int64_t row, const Dataset& before, RowDraft& draft,
                             PatchWriter& writer) const {
  RowChange change{before, draft.row(), {}, {}, settings_.is_one_off};
  if (const RecordState::Pointer record = draft.NewRecord()) {
    change.record = record->text();
    if (!record->is_plain()) change.is_plain = false;
  }
  return writer.Change(row, change);
}

Status FragmentEditor::WritePart(size_t fragment, int64_t row, const read::RowReader& reader,
                                 PatchWriter& writer) const {
  SplitRow& split = *parts_.at(fragment).at(row);
  Batch& head = *split.head;
  if (split.place.fragment == fragment && split.place.row == row)
    return Write(row, head.before[0], head.drafts[0], writer);
  ARROW_ASSIGN_OR_RAISE(const std::vector<Dataset> before, reader.Read(Ranges{{row, row + 1}}));
  Dataset after = before[0];
  ARROW_RETURN_NOT_OK(split.tiled->Store(after));
  MirrorHead(edit_, head.before[0], head.after[0], after);
  return writer.Change(row, {before[0], after});
}

struct FragmentEditor::Pass {
  read::FragmentColumns& columns;
  FragmentOutcome& outcome;
  PatchWriter& writer;
  std::function<Status(int64_t row)> write_parts_before;
};

Result<FragmentEditor::LastRow> FragmentEditor::EditEach(const Pass& pass,
                                                         const read::RowReader& reader,
                                                         RangeSpan rows,
                                                         RecordStates& states) const {
  LastRow last;
  if (rows.empty()) return last;
  ARROW_ASSIGN_OR_RAISE(const auto batches, CutIntoBatches(pass.columns, reader, rows));
  for (const Ranges& some : batches) {
    ARROW_RETURN_NOT_OK(stop_.Poll());
    ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> datasets, reader.Read(some));
    Batch batch(pass.columns, some, states, std::move(datasets));
    ARROW_RETURN_NOT_OK(EditBatch(batch, pass.outcome, nullptr));
    for (size_t index = 0; index < batch.drafts.size() && !settings_.dry_run; ++index) {
      if (!batch.drafts[index].is_changed) continue;
      ARROW_RETURN_NOT_OK(pass.write_parts_before(batch.places[index]));
      ARROW_RETURN_NOT_OK(
          Write(batch.places[index], batch.before[index], batch.drafts[index], pass.writer));
    }
    last = {batch.drafts.back().is_changed, batch.drafts.back().has_loaded_record()};
  }
  return last;
}

// Rows that have the same attributes end up the same, unless their records have a say.
Status FragmentEditor::EditRows(const Pass& pass, RangeSpan rows) const {
  ARROW_ASSIGN_OR_RAISE(const read::RowReader reader,
                        OpenReader(pass.columns, /*for_parts=*/false));
  std::vector<Range> alike;
  if (updater_ && updater_->IsSameForAllRows())
    ARROW_RETURN_NOT_OK(FindAlikeRows(snapshot_, pass.columns.reader(), edit_, rows).Value(&alike));
  RecordStates states;
  int64_t next = 0;
  for (const Range& stretch : alike) {
    const Range rest{stretch.begin + Tally::kSamplesOfTarget, stretch.end};
    ARROW_ASSIGN_OR_RAISE(const LastRow last,
                          EditEach(pass, reader, Clip(rows, {next, rest.begin}), states));
    next = rest.begin;
    if (last.has_used_record) break;
    next = rest.end;
    if (!last.is_changed) continue;
    pass.outcome.tally.rows += rest.size();
    if (!settings_.dry_run) ARROW_RETURN_NOT_OK(pass.writer.Repeat(rest.size()));
  }
  return EditEach(pass, reader, Clip(rows, {next, INT64_MAX}), states).status();
}

Status FragmentEditor::Run(size_t fragment, table::NewFiles& files,
                           FragmentOutcome& outcome) const {
  const table::Fragment& home = snapshot_.manifest().fragments[fragment];
  read::FragmentColumns columns(snapshot_, home);
  ARROW_ASSIGN_OR_RAISE(Ranges rows, table::ReadLeadingRows(snapshot_, home));
  ARROW_ASSIGN_OR_RAISE(const Ranges heads, columns.LeadersAmong(rows));
  ARROW_ASSIGN_OR_RAISE(
      rows,
      Select(columns, Intersection(rows, Complement(heads, home.physical_rows)), outcome.notes[0]));
  PatchWriter writer(snapshot_, home, settings_.first_new_id, files);

  std::deque<int64_t> parts;
  std::optional<read::RowReader> part_reader;
  if (const auto found = parts_.find(fragment); found != parts_.end() && !settings_.dry_run) {
    for (const auto& [row, split] : found->second) parts.push_back(row);
    ARROW_ASSIGN_OR_RAISE(part_reader, OpenReader(columns, /*for_parts=*/true));
  }
  const auto write_parts_before = [&](int64_t end) -> Status {
    for (; !parts.empty() && parts.front() < end; parts.pop_front()) {
      ARROW_RETURN_NOT_OK(stop_.Poll());
      ARROW_RETURN_NOT_OK(WritePart(fragment, parts.front(), *part_reader, writer));
    }
    return Status::OK();
  };

  if (!rows.empty()) {
    ARROW_RETURN_NOT_OK(EditRows({columns, outcome, writer, write_parts_before}, rows));
  }
  ARROW_RETURN_NOT_OK(write_parts_before(home.physical_rows));
  return writer.Finish().Value(&outcome.patch);
}

}  // namespace lance_nd::edit
