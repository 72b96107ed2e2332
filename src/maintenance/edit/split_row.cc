#include "maintenance/edit/split_row.h"

#include <algorithm>

#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "base/user_text.h"
#include "model/columns.h"
#include "read/rows/row_reader.h"

namespace lance_nd::edit {
namespace {

bool IsPartLabel(const Attribute& attribute) { return model::IsAboutParts(attribute.name); }

/// Where a tile starts. Empty for any other variable of a part.
std::optional<Shape> StartOfTile(const Variable& variable) {
  const Attribute* label = Find(variable.attrs, model::kPart);
  if (label == nullptr) return std::nullopt;
  const std::vector<model::Number> numbers = model::NumbersOf(label->value);
  if (numbers.size() != variable.shape.size()) return std::nullopt;
  return Shape(numbers.begin(), numbers.end());
}

void MirrorAttributes(const std::vector<Attribute>& before, const std::vector<Attribute>& now,
                      std::vector<Attribute>& own) {
  for (const Attribute& old : before) {
    const Attribute* kept = Find(now, old.name);
    if (kept != nullptr && kept->value == old.value) continue;
    std::erase_if(own, [&](const Attribute& one) { return one.name == old.name; });
  }
  for (const Attribute& attribute : now) {
    if (!IsPartLabel(attribute) && Find(own, attribute.name) == nullptr) own.push_back(attribute);
  }
}

Status KeepCorrections(const ValueStore& store, const sql::NewValues& values,
                       const Demands& demands, Variable& tile) {
  const Attribute* fixes = Find(tile.attrs, model::kPartFixes);
  ARROW_ASSIGN_OR_RAISE(std::string kept,
                        store.KeptFixes(fixes ? model::TextOf(fixes->value) : "", values, demands));
  std::erase_if(tile.attrs, [&](const Attribute& one) {
    return one.name == model::kPartFixes ||
           (one.name == model::kPartMissing && demands.breaks_storage);
  });
  if (!kept.empty())
    tile.attrs.push_back(
        {std::string(model::kPartFixes), std::make_shared<arrow::BinaryScalar>(std::move(kept))});
  return Status::OK();
}

}  // namespace

const read::SplitVariable* TiledUpdate::FindSplit(const std::string& name) const {
  const auto found = std::ranges::find(split_, name, &read::SplitVariable::name);
  return found == split_.end() ? nullptr : &*found;
}

const read::SplitVariable* TiledUpdate::AnchorOf(const Target& target,
                                                 const sql::Setter& setter) const {
  if (!target.is_variable()) return nullptr;
  if (Find(whole_.variables, target.variable) != nullptr) return FindSplit(target.variable);
  const read::SplitVariable* largest = nullptr;
  for (const std::string& name : setter.point_inputs()) {
    const read::SplitVariable* one = FindSplit(name);
    if (one != nullptr && (largest == nullptr || one->size() > largest->size())) largest = one;
  }
  return largest;
}

Status TiledUpdate::ReadHead(const Updater& updater) {
  const table::Fragment& fragment = snapshot_.manifest().fragments[head_.fragment];
  std::vector<const file::Field*> columns;
  for (const sql::Setter& setter : updater.setters()) {
    for (const model::ColumnPath& path : setter.columns()) {
      const file::Field* column = snapshot_.FindColumn(path[0]);
      if (column != nullptr && model::IsVariable(*column)) columns.push_back(column);
    }
  }
  std::ranges::sort(columns);
  table::FragmentReader source(snapshot_.store(), fragment);
  ARROW_ASSIGN_OR_RAISE(const auto reader, read::RowReader::Open(snapshot_, source, columns, true));
  ARROW_ASSIGN_OR_RAISE(std::vector<Dataset> rows, reader.Read(Ranges{{head_.row, head_.row + 1}}));
  whole_ = std::move(rows[0]);
  return read::FindSplitVariables(snapshot_, fragment, head_.row).Value(&split_);
}

Result<Variable> TiledUpdate::Cut(const Variable& whole, const Variable& anchor,
                                  const Box& tile) const {
  Box box = Box::Whole(whole.shape);
  for (size_t axis = 0; axis < whole.dims.size(); ++axis) {
    if (whole.shape[axis] == 1) continue;
    const size_t along = std::ranges::find(anchor.dims, whole.dims[axis]) - anchor.dims.begin();
    if (along == anchor.dims.size() || anchor.shape[along] != whole.shape[axis]) {
      return InvalidArgument(
          "{} is stored in parts, and lacks the dimension {} of {}; use only "
          "variables on its dimensions",
          SqlName(anchor.name), SqlName(whole.dims[axis]), SqlName(whole.name));
    }
    box.start[axis] = tile.start[along];
    box.count[axis] = tile.count[along];
  }
  Variable cut = whole;
  cut.shape = box.count;
  if (const read::SplitVariable* split = FindSplit(whole.name)) {
    ARROW_ASSIGN_OR_RAISE(cut.values, split->Read(box));
  } else if (box.count != whole.shape) {
    arrow::ArrayVector runs;
    ForEachRun(box, Box::Whole(whole.shape), box, [&](int64_t from, int64_t, int64_t length) {
      runs.push_back(whole.values->Slice(from, length));
    });
    ARROW_ASSIGN_OR_RAISE(cut.values, arrow::Concatenate(runs));
  }
  return cut;
}

Result<std::optional<TiledUpdate::Tile>> TiledUpdate::Evaluate(const Step& step, const Box& box,
                                                               sql::Notes& notes) const {
  const Variable& anchor = *Find(whole_.variables, step.anchor->name());
  Dataset tile = whole_;
  for (Variable& variable : tile.variables) {
    if (std::ranges::count(step.inputs, variable.name) == 0) continue;
    ARROW_ASSIGN_OR_RAISE(variable, Cut(variable, anchor, box));
  }
  // A new variable takes the order of its dimensions from the last.
  std::ranges::stable_partition(tile.variables,
                                [&](const Variable& one) { return one.name != anchor.name; });
  const DatasetRows rows(std::move(tile));
  ARROW_ASSIGN_OR_RAISE(const Updater updater, updaters_.For(rows, [&](const auto& schema) {
    return Updater::Make(edit_, schema, /*allows_unknown=*/true);
  }));
  ARROW_ASSIGN_OR_RAISE(std::vector<sql::NewValues> all,
                        updater.setters()[step.assignment].SetValues(
                            rows, sql::Setter::Give::kAllRows, notes, stop_));
  if (all.empty() || HasRefusal(notes)) return std::nullopt;
  const Variable* target = Find(rows.row().variables, edit_.set[step.assignment].target.variable);
  if (all[0].dims != anchor.dims)
    return InvalidArgument("its variables are stored in parts that do not line up");
  return Tile{std::move(all[0]), target != nullptr ? target->values : nullptr};
}

Result<bool> TiledUpdate::ChangesSomeTile(const Step& step, sql::Notes& notes) const {
  const Tiling& tiling = step.anchor->tiling();
  for (int64_t number = 0; number < tiling.count(); ++number) {
    ARROW_ASSIGN_OR_RAISE(const auto tile, Evaluate(step, tiling[number], notes));
    if (!tile || tile->values.changed->true_count() > 0) return tile.has_value();
  }
  return false;
}

Status TiledUpdate::PlanStep(Step step, const RowsToEdit& rows) {
  const Target& target = edit_.set[step.assignment].target;
  sql::Notes& notes = rows.notes[1 + step.assignment];
  ARROW_ASSIGN_OR_RAISE(const bool changes, ChangesSomeTile(step, notes));
  if (!changes) return Status::OK();
  RowDraft& draft = rows.drafts[0];
  const Tiling& tiling = step.anchor->tiling();
  for (int64_t number = 0; number < tiling.count(); ++number) {
    ARROW_ASSIGN_OR_RAISE(const auto tile, Evaluate(step, tiling[number], notes));
    if (!tile) return Status::OK();
    if (number == 0) {
      sql::NewValues stand_in = tile->values;
      stand_in.shape.assign(stand_in.shape.size(), 1);
      stand_in.before = stand_in.before->Slice(0, 1);
      ARROW_ASSIGN_OR_RAISE(step.store, ValueStore::Of(draft, target.variable, stand_in));
    }
    ARROW_ASSIGN_OR_RAISE(const Demands demands, step.store.Examine(tile->values));
    ARROW_RETURN_NOT_OK(step.demands.Add(demands));
    ARROW_RETURN_NOT_OK(rows.tally.AddChanged(
        target, tile->values, [&] { return rows.name(0); }, tiling[number].start));
  }
  Variable& stand_in = *draft.FindVariable(target.variable);
  const model::TypePtr type = step.store.TypeFor(step.demands);
  if (!type->Equals(stand_in.values->type()))
    ARROW_RETURN_NOT_OK(arrow::MakeArrayOfNull(type, 1).Value(&stand_in.values));
  if (target.variable != step.anchor->name()) {
    if (!step.store.is_in_record()) {
      return InvalidArgument("it is stored in parts, where a new variable must hold numbers");
    }
    // The new tiles lie in the same parts.
    stand_in.attrs.push_back(*Find(draft.FindVariable(step.anchor->name())->attrs, model::kPart));
  }
  ARROW_RETURN_NOT_OK(step.store.Adapt(draft, step.demands, ""));
  draft.is_changed = true;
  draft.updated_variables.push_back(target.variable);
  steps_.push_back(std::move(step));
  return Status::OK();
}

Result<std::vector<size_t>> TiledUpdate::Plan(const Updater& updater, const RowsToEdit& rows) {
  std::vector<size_t> made;
  if (!edit_.set[0].target.is_variable()) return made;
  ARROW_RETURN_NOT_OK(ReadHead(updater));
  for (size_t index = 0; index < edit_.set.size(); ++index) {
    const sql::Setter& setter = updater.setters()[index];
    const read::SplitVariable* anchor = AnchorOf(edit_.set[index].target, setter);
    if (anchor == nullptr) continue;
    made.push_back(index);
    ARROW_RETURN_NOT_OK(rows.In(
        0, setter.uses_whole_arrays()
               ? InvalidArgument("{} is stored in parts and is updated a part at a time, so the "
                                 "update cannot ask about whole arrays; set an attribute to that "
                                 "value first, or use a filter",
                                 SqlName(anchor->name()))
               : PlanStep({index, anchor, setter.point_inputs()}, rows)));
  }
  return made;
}

Status TiledUpdate::Store(Dataset& part) const {
  for (const Step& step : steps_) {
    const Variable* anchor = Find(part.variables, step.anchor->name());
    const std::optional<Shape> start = anchor != nullptr ? StartOfTile(*anchor) : std::nullopt;
    if (!start) continue;
    sql::Notes known;
    ARROW_ASSIGN_OR_RAISE(const auto tile, Evaluate(step, {*start, anchor->shape}, known));
    if (!tile) continue;
    const std::string& name = edit_.set[step.assignment].target.variable;
    if (!tile->stored) {
      part.variables.push_back(
          {name, anchor->dims, anchor->shape, nullptr, {*Find(anchor->attrs, model::kPart)}});
    } else if (tile->values.changed->true_count() == 0 && !step.store.ChangesFill(step.demands) &&
               step.store.TypeFor(step.demands)->Equals(tile->stored->type())) {
      continue;
    }
    Variable& variable = *std::ranges::find(part.variables, name, &Variable::name);
    ARROW_ASSIGN_OR_RAISE(variable.values,
                          step.store.Merge(tile->stored ? *tile->stored : *tile->values.before,
                                           tile->values, step.demands));
    ARROW_RETURN_NOT_OK(KeepCorrections(step.store, tile->values, step.demands, variable));
  }
  return Status::OK();
}

void MirrorHead(const Edit& edit, const Dataset& head_before, const Dataset& head, Dataset& part) {
  MirrorAttributes(head_before.attrs, head.attrs, part.attrs);
  const auto tile = std::ranges::find_if(
      part.variables, [](const Variable& one) { return StartOfTile(one).has_value(); });
  const Variable place = tile == part.variables.end() ? Variable() : *tile;
  std::erase_if(part.variables, [&](Variable& variable) {
    const Variable* before = Find(head_before.variables, variable.name);
    const Variable* now = Find(head.variables, variable.name);
    if (now == nullptr) return false;
    MirrorAttributes(before ? before->attrs : std::vector<Attribute>(), now->attrs, variable.attrs);
    variable.dims = now->dims;
    if (StartOfTile(variable) || !edit.Sets({variable.name}) || before->values == now->values)
      return false;
    // A part whose tile was dropped no longer tells which share of a coordinate is its own.
    const size_t axis = std::ranges::find(place.dims, variable.name) - place.dims.begin();
    if (axis == place.dims.size()) return true;
    variable.values = now->values->Slice((*StartOfTile(place))[axis], place.shape[axis]);
    return false;
  });
}

}  // namespace lance_nd::edit
