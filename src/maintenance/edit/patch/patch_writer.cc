#include <algorithm>
#include <deque>

#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "maintenance/edit/patch/leaf_copy.h"
#include "maintenance/edit/patch/patch.h"
#include "model/columns.h"
#include "read/plan/stats_link.h"
#include "table/features.h"
#include "write/fragments/fragment_builder.h"
#include "write/fragments/partial_schema.h"

namespace lance_nd::edit {
namespace {

using file::Field;
using table::FieldPath;
using write::Destination;

/// Rows mostly keep their order of names.
template <typename Named>
const Named* Counterpart(const std::vector<Named>& items, size_t place, const std::string& name) {
  return place < items.size() && items[place].name == name ? &items[place] : Find(items, name);
}

/// Calls `visit(before, after)` for each name, with null on the side that lacks it.
template <typename Named, typename Visit>
Status ForEachPair(const std::vector<Named>& before, const std::vector<Named>& after,
                   const Visit& visit) {
  for (size_t i = 0; i < before.size(); ++i)
    ARROW_RETURN_NOT_OK(visit(&before[i], Counterpart(after, i, before[i].name)));
  for (size_t i = 0; i < after.size(); ++i) {
    if (Counterpart(before, i, after[i].name) == nullptr)
      ARROW_RETURN_NOT_OK(visit(nullptr, &after[i]));
  }
  return Status::OK();
}

bool IsSameAttribute(const Attribute& one, const Attribute& other) {
  return one.value == other.value && one.name == other.name;
}

}  // namespace

class PatchWriter::State {
 public:
  State(const PatchWriter& owner, table::NewDataFile file, proto::StringMap defaults)
      : snapshot_(owner.snapshot_),
        source_(snapshot_.store(), owner.fragment_),
        file_(std::move(file)),
        router_(snapshot_.manifest().schema, owner.first_new_id_,
                {Casting::kAuto, std::move(defaults)}, nullptr),
        patch_{.first_new_id = owner.first_new_id_} {}

  Status Change(int64_t row, const Dataset& before, const Dataset& after) {
    last_cells_.clear();
    ARROW_RETURN_NOT_OK(ForEachPair(
        before.variables, after.variables,
        [&](const Variable* old, const Variable* now) { return ChangeVariable(row, old, now); }));
    if (std::ranges::equal(before.attrs, after.attrs, IsSameAttribute)) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(Owner* const globals, GlobalsIn(row));
    return ChangeAttributes(*globals, row, before.attrs, after.attrs);
  }

  Status SetGlobal(int64_t row, const std::string& name,
                   const std::shared_ptr<arrow::Scalar>& value) {
    ARROW_ASSIGN_OR_RAISE(Owner* const globals, GlobalsIn(row));
    return SetAttribute(*globals, row, name, value);
  }

  Status SetMark(int64_t row, Field column, bool is_set) {
    const Field* known = snapshot_.FindColumn(column.name);
    if (!is_set && (known == nullptr || !source_.Has(*known))) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(Part* const part,
                          OpenPart({&router_.HiddenColumn(std::move(column))}, none_));
    return is_set ? PutScalar(*part, row, true_) : PutNull(*part, row, 0);
  }

  /// Completes a row that has just got its first global attributes.
  Status EndRow() {
    const int64_t row = std::exchange(entered_globals_, -1);
    if (row < 0) return Status::OK();
    for (const auto& [name, parts] : owners_.at(&router_.GlobalAttrs()).attrs) {
      for (Part* part : parts) {
        if (part->leaves[0].column().rows() <= row)
          ARROW_RETURN_NOT_OK(PutNull(*part, row, part->depth));
      }
    }
    return Status::OK();
  }

  Status Repeat(int64_t rows) {
    constexpr int64_t kRowsBetweenPages = 256;
    for (const Cell& cell : last_cells_) {
      for (int64_t done = 0; done < rows; done += kRowsBetweenPages) {
        ARROW_RETURN_NOT_OK(cell.Append(std::min(kRowsBetweenPages, rows - done)));
        for (LeafCopy& leaf : cell.part->leaves)
          ARROW_RETURN_NOT_OK(file_.writer().Appended(leaf.column()));
      }
    }
    return Status::OK();
  }

  Result<std::optional<Patch>> Finish() {
    const int64_t rows = source_.fragment().physical_rows;
    for (auto& [id, part] : parts_) {
      for (LeafCopy& leaf : part.leaves) ARROW_RETURN_NOT_OK(leaf.CatchUp(rows));
    }
    if (parts_.empty()) return std::nullopt;
    ARROW_RETURN_NOT_OK(router_.CheckFieldCount());
    ARROW_ASSIGN_OR_RAISE(patch_.file, schema_.Finish(file_, rows));
    patch_.schema = schema_.schema();
    return std::move(patch_);
  }

 private:
  /// A field that is being rewritten.
  struct Part {
    size_t depth = 0;
    std::deque<LeafCopy> leaves;
    std::vector<file::LeafSlot> slots;
  };

  /// What a row gets in a part: a value, or else a null at some depth.
  struct Cell {
    Part* part;
    std::shared_ptr<arrow::Scalar> value;
    size_t null_depth = 0;

    Status Append(int64_t rows) const {
      if (!value) {
        for (const auto& [shape, data] : part->slots)
          data->AppendRows(*shape, shape->layers[null_depth].null_def, rows);
        return Status::OK();
      }
      const auto& [shape, data] = part->slots[0];
      const bool is_single = part->slots.size() == 1 && shape->max_rep == 0 && value->is_valid;
      for (int64_t row = 0; row < (is_single ? 1 : rows); ++row)
        ARROW_RETURN_NOT_OK(write::AppendScalar(*value, part->depth, part->slots));
      if (!is_single || rows == 1) return Status::OK();
      const Bytes last(data->values[data->values.count() - 1]);
      data->values.AppendRepeated(last.span(), rows - 1);
      data->AppendRows(*shape, 0, rows - 1);
      return Status::OK();
    }
  };

  /// The column of a variable, or that of the global attributes.
  struct Owner {
    Destination* destination;
    Ranges present;
    /// By their names, the fields that may have a value in some row.
    std::unordered_map<std::string, std::vector<Part*>> attrs;
    std::optional<Part*> stats;
  };

  const Field& ColumnOf(const Owner& owner) const {
    return router_.schema().fields[owner.destination->position];
  }

  Result<Part*> OpenPart(FieldPath path, const Ranges& present) {
    const auto [entry, is_new] = parts_.try_emplace(path.back()->id);
    Part& part = entry->second;
    if (!is_new) return &part;
    part.depth = path.size() - 1;
    ARROW_RETURN_NOT_OK(table::ForEachLeafPath(path, [&](const FieldPath& leaf) -> Status {
      ARROW_ASSIGN_OR_RAISE(table::LeafReader source, source_.OpenLeaf(leaf));
      ARROW_ASSIGN_OR_RAISE(auto* const column, schema_.Add(leaf, file_.writer()));
      part.leaves.emplace_back(std::move(source), file_.writer(), *column, part.depth, present);
      part.slots.push_back(part.leaves.back().slot());
      return Status::OK();
    }));
    return &part;
  }

  Result<Part*> OpenChild(const Owner& owner, std::string_view name) {
    const Field& column = ColumnOf(owner);
    return OpenPart({&column, model::FindChild(column, name)}, none_);
  }

  template <typename Append>
  Status Put(Part& part, int64_t row, const Append& append) {
    for (LeafCopy& leaf : part.leaves) ARROW_RETURN_NOT_OK(leaf.CatchUp(row));
    ARROW_RETURN_NOT_OK(append());
    for (LeafCopy& leaf : part.leaves) ARROW_RETURN_NOT_OK(file_.writer().Appended(leaf.column()));
    return Status::OK();
  }

  Status PutCell(int64_t row, Cell cell) {
    const Cell& last = last_cells_.emplace_back(std::move(cell));
    return Put(*last.part, row, [&] { return last.Append(1); });
  }

  Status PutNull(Part& part, int64_t row, size_t depth) {
    return PutCell(row, {&part, nullptr, depth});
  }

  Status PutScalar(Part& part, int64_t row, std::shared_ptr<arrow::Scalar> value) {
    return PutCell(row, {&part, std::move(value)});
  }

  Result<Owner*> OwnerOf(Destination& destination) {
    const auto [entry, is_new] = owners_.try_emplace(&destination, Owner{&destination});
    Owner& owner = entry->second;
    if (!is_new) return &owner;
    // Any leaf tells which rows have the column, so the one that is cheapest to read does.
    const Field& column = ColumnOf(owner);
    std::vector<FieldPath> guides = HeldAttributes(owner);
    std::ranges::stable_partition(guides, [](const FieldPath& path) {
      return path.back()->name != model::kEncodingAttribute;
    });
    if (model::IsVariable(column)) {
      const Field* sizes = model::FindChild(column, model::kDimSizes);
      // Lance may have added an attribute to rows that lack the variable.
      std::erase_if(guides, [&](const FieldPath& path) {
        return source_.FileOf(*path.back()) != source_.FileOf(sizes->children[0]);
      });
      guides.push_back({&column, sizes});
    }
    if (guides.empty()) return &owner;
    FieldPath& guide = guides.front();
    ARROW_RETURN_NOT_OK(table::ForEachLeafPath(guide, [&](const FieldPath& path) -> Status {
      ARROW_ASSIGN_OR_RAISE(const table::LeafReader leaf, source_.OpenLeaf(path));
      if (!leaf.file) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const auto data,
                            leaf.Read(Complement({}, source_.fragment().physical_rows)));
      owner.present = file::RowsPresentAt(leaf.shape, data, 0);
      return Status::OK();
    }));
    return &owner;
  }

  Result<Owner*> OwnerHolding(const std::string& name, int64_t row) {
    std::vector<Owner*>& siblings = siblings_[name];
    if (siblings.empty()) {
      ARROW_ASSIGN_OR_RAISE(const auto destinations, router_.FindVariable(name));
      for (Destination* one : destinations)
        ARROW_RETURN_NOT_OK(OwnerOf(*one).Value(&siblings.emplace_back()));
    }
    for (Owner* owner : siblings) {
      if (Contains(owner->present, row)) return owner;
    }
    return Corrupt("the leaves of '{}' disagree on which rows have it", name);
  }

  /// The paths of those that the fragment holds. They are valid until the schema changes.
  std::vector<FieldPath> HeldAttributes(const Owner& owner) const {
    FieldPath parent = {&ColumnOf(owner)};
    if (model::IsVariable(*parent[0]))
      parent.push_back(model::FindChild(*parent[0], model::kAttrs));
    std::vector<FieldPath> paths;
    if (parent.back() == nullptr) return paths;
    for (const Field& attribute : parent.back()->children) {
      if (source_.Has(attribute)) paths.emplace_back(parent).push_back(&attribute);
    }
    return paths;
  }

  Result<std::vector<Part*>*> PartsOfAttribute(Owner& owner, const std::string& name) {
    const auto [entry, is_new] = owner.attrs.try_emplace(name);
    if (!is_new) return &entry->second;
    for (const FieldPath& path : HeldAttributes(owner)) {
      if (model::LogicalName(*path.back()) != name) continue;
      ARROW_ASSIGN_OR_RAISE(entry->second.emplace_back(), OpenPart(path, owner.present));
    }
    return &entry->second;
  }

  /// Each leaf repeats the validity of its column, so all must follow where that changes.
  Status OpenAllAttributes(Owner& owner) {
    if (!with_all_attributes_.insert(&owner).second) return Status::OK();
    for (const FieldPath& path : HeldAttributes(owner))
      ARROW_RETURN_NOT_OK(PartsOfAttribute(owner, model::LogicalName(*path.back())));
    return Status::OK();
  }

  Status SetAttribute(Owner& owner, int64_t row, const std::string& name,
                      std::shared_ptr<arrow::Scalar> value) {
    ARROW_ASSIGN_OR_RAISE(std::vector<Part*>* const parts, PartsOfAttribute(owner, name));
    Part* home = nullptr;
    if (value) {
      ARROW_ASSIGN_OR_RAISE(const Destination* destination,
                            router_.RouteAttribute(*owner.destination, name, value->type, nullptr));
      Part*& known = attribute_parts_[destination];
      if (known == nullptr)
        ARROW_RETURN_NOT_OK(OpenPart(router_.PathOf(*destination), owner.present).Value(&known));
      home = known;
      if (std::ranges::count(*parts, home) == 0) parts->push_back(home);
      if (value->type != destination->type && !value->type->Equals(*destination->type)) {
        ARROW_ASSIGN_OR_RAISE(auto one, arrow::MakeArrayFromScalar(*value, 1));
        ARROW_ASSIGN_OR_RAISE(one, write::Cast(*one, destination->type, write::Rounding::kRefuse));
        ARROW_ASSIGN_OR_RAISE(value, one->GetScalar(0));
      }
      ARROW_RETURN_NOT_OK(PutScalar(*home, row, value));
    }
    for (Part* part : *parts) {
      if (part != home) ARROW_RETURN_NOT_OK(PutNull(*part, row, part->depth));
    }
    return Status::OK();
  }

  Status ChangeAttributes(Owner& owner, int64_t row, const std::vector<Attribute>& before,
                          const std::vector<Attribute>& after) {
    return ForEachPair(before, after, [&](const Attribute* old, const Attribute* now) {
      if (old != nullptr && now != nullptr && old->value == now->value) return Status::OK();
      return SetAttribute(owner, row, now ? now->name : old->name, now ? now->value : nullptr);
    });
  }

  static void SetPresent(Owner& owner, int64_t row, bool is_present) {
    const Ranges one = {{row, row + 1}};
    if (is_present && (owner.present.empty() || owner.present.back().end <= row))
      return Extend(owner.present, one[0]);
    owner.present = is_present ? Union(owner.present, one)
                               : Intersection(owner.present, Complement(one, INT64_MAX));
  }

  /// Gives the row the column, with these attributes and no others.
  Status Enter(Owner& owner, int64_t row, const std::vector<Attribute>& attrs) {
    ARROW_RETURN_NOT_OK(OpenAllAttributes(owner));
    SetPresent(owner, row, true);
    for (const auto& [name, parts] : owner.attrs) {
      if (Find(attrs, name) != nullptr) continue;
      for (Part* part : parts) ARROW_RETURN_NOT_OK(PutNull(*part, row, part->depth));
    }
    return ChangeAttributes(owner, row, {}, attrs);
  }

  /// A row without any global attribute lacks their column. It gets it with all that is set next.
  Result<Owner*> GlobalsIn(int64_t row) {
    ARROW_ASSIGN_OR_RAISE(Owner* const owner, OwnerOf(router_.GlobalAttrs()));
    if (Contains(owner->present, row)) return owner;
    ARROW_RETURN_NOT_OK(OpenAllAttributes(*owner));
    SetPresent(*owner, row, true);
    entered_globals_ = row;
    return owner;
  }

  Status Leave(Owner& owner, int64_t row) {
    ARROW_RETURN_NOT_OK(OpenAllAttributes(owner));
    std::vector<Part*> all;
    for (const auto& [name, parts] : owner.attrs) all.insert(all.end(), parts.begin(), parts.end());
    for (const std::string_view name : {model::kValues, model::kDimNames, model::kDimSizes})
      ARROW_RETURN_NOT_OK(OpenChild(owner, name).Value(&all.emplace_back()));
    ARROW_ASSIGN_OR_RAISE(Part* const stats, StatsOf(owner));
    if (stats != nullptr) all.push_back(stats);
    for (Part* part : all) ARROW_RETURN_NOT_OK(PutNull(*part, row, 0));
    SetPresent(owner, row, false);
    return Status::OK();
  }

  /// Null if the variable has none, or stale ones.
  Result<Part*> StatsOf(Owner& owner) {
    if (owner.stats) return *owner.stats;
    owner.stats = nullptr;
    const Field& column = ColumnOf(owner);
    const Field* stats = router_.StatsColumn(*owner.destination);
    if (stats == nullptr || !read::AreLinked(column, *stats)) return nullptr;
    if (source_.Has(*model::FindChild(column, model::kValues)) &&
        !read::HasTrueStats(source_, column, *stats)) {
      file::ForEachLeaf(*stats, [&](const Field& leaf) { patch_.forgotten.push_back(leaf.id); });
      return nullptr;
    }
    ARROW_ASSIGN_OR_RAISE(owner.stats, OpenPart({stats}, none_));
    return *owner.stats;
  }

  Status PutValues(Owner& owner, int64_t row, std::shared_ptr<arrow::Array> values) {
    const write::TypePointer& type = owner.destination->type;
    if (!values->type()->Equals(type))
      ARROW_RETURN_NOT_OK(write::Cast(*values, type, write::Rounding::kRefuse).Value(&values));
    ARROW_ASSIGN_OR_RAISE(Part* const part, OpenChild(owner, model::kValues));
    ARROW_ASSIGN_OR_RAISE(Part* const stats, StatsOf(owner));
    // First, since any append may take away the pending values that the bounds are made from.
    if (stats != nullptr) {
      for (LeafCopy& leaf : stats->leaves) ARROW_RETURN_NOT_OK(leaf.CatchUp(row));
    }
    const bool is_long = file::IsLongRow(*part->slots[0].shape, values->length());
    const auto end_pages = [&]() -> Status {
      for (LeafCopy& leaf : part->leaves) ARROW_RETURN_NOT_OK(file_.writer().Flush(leaf.column()));
      return Status::OK();
    };
    return Put(*part, row, [&]() -> Status {
      if (is_long) ARROW_RETURN_NOT_OK(end_pages());
      const file::Values& stored = part->slots[0].data->values;
      const int64_t first = stored.count();
      file::AppendListRow(*values->data(), 1, part->slots);
      if (stats != nullptr) {
        const write::StatsColumns bounds{&stats->leaves[0].column(), &stats->leaves[1].column()};
        bounds.AppendRow(*type, stored, {first, stored.count()});
      }
      return is_long ? end_pages() : Status::OK();
    });
  }

  Status PutDimensions(Owner& owner, int64_t row, const Variable& variable, bool names) {
    ARROW_ASSIGN_OR_RAISE(Part* const part,
                          OpenChild(owner, names ? model::kDimNames : model::kDimSizes));
    return Put(*part, row, [&] {
      (names ? write::AppendDimensionNames : write::AppendDimensionSizes)(variable, part->slots[0]);
      return Status::OK();
    });
  }

  Status ChangeVariable(int64_t row, const Variable* before, const Variable* after) {
    const bool has_both = before != nullptr && after != nullptr && before->raw == after->raw;
    const bool keeps_values = has_both && before->values == after->values;
    if (keeps_values && before->dims == after->dims && before->shape == after->shape &&
        std::ranges::equal(before->attrs, after->attrs, IsSameAttribute))
      return Status::OK();
    Owner* from = nullptr;
    if (before != nullptr) ARROW_RETURN_NOT_OK(OwnerHolding(before->name, row).Value(&from));
    Owner* to = after == nullptr ? nullptr : from;
    if (after != nullptr && !keeps_values &&
        !(has_both && from->destination->type->Equals(after->values->type()))) {
      ARROW_ASSIGN_OR_RAISE(
          Destination* const destination,
          router_.RouteVariable(after->name, after->raw, after->values->type(), nullptr));
      ARROW_ASSIGN_OR_RAISE(to, OwnerOf(*destination));
    }
    const bool moves = from != to;
    if (moves && from != nullptr) ARROW_RETURN_NOT_OK(Leave(*from, row));
    if (to == nullptr) return Status::OK();
    if (!keeps_values) ARROW_RETURN_NOT_OK(PutValues(*to, row, after->values));
    if (moves || before->dims != after->dims)
      ARROW_RETURN_NOT_OK(PutDimensions(*to, row, *after, true));
    if (moves || before->shape != after->shape)
      ARROW_RETURN_NOT_OK(PutDimensions(*to, row, *after, false));
    return moves ? Enter(*to, row, after->attrs)
                 : ChangeAttributes(*to, row, before->attrs, after->attrs);
  }

  const table::Snapshot& snapshot_;
  table::FragmentReader source_;
  table::NewDataFile file_;
  write::Router router_;
  write::PartialSchema schema_;
  Patch patch_;
  const Ranges none_;
  /// By the ids of their fields.
  std::unordered_map<int32_t, Part> parts_;
  std::unordered_map<const Destination*, Part*> attribute_parts_;
  std::unordered_map<const Destination*, Owner> owners_;
  std::unordered_map<std::string, std::vector<Owner*>> siblings_;
  std::unordered_set<const Owner*> with_all_attributes_;
  int64_t entered_globals_ = -1;
  std::vector<Cell> last_cells_;
  const std::shared_ptr<arrow::Scalar> true_ = arrow::MakeScalar(true);
};

PatchWriter::PatchWriter(const table::Snapshot& snapshot, const table::Fragment& fragment,
                         int32_t first_new_id, table::NewFiles& files)
    : snapshot_(snapshot), fragment_(fragment), first_new_id_(first_new_id), files_(files) {}

PatchWriter::~PatchWriter() = default;

Status PatchWriter::Change(int64_t row, const RowChange& change) {
  if (!state_) {
    constexpr size_t kBudget = 32 << 20;
    ARROW_ASSIGN_OR_RAISE(auto defaults, model::ColumnDefaults(snapshot_.schema()));
    ARROW_ASSIGN_OR_RAISE(
        auto file,
        table::NewDataFile::Create(files_, table::FileMinorVersion(snapshot_.manifest()), kBudget));
    state_ = std::make_unique<State>(*this, std::move(file), std::move(defaults));
  }
  ARROW_RETURN_NOT_OK(state_->Change(row, change.before, change.after));
  if (change.record)
    ARROW_RETURN_NOT_OK(
        state_->SetGlobal(row, std::string(model::kEncodingAttribute), *change.record));
  if (change.is_plain)
    ARROW_RETURN_NOT_OK(state_->SetMark(row, model::NewPlainColumn(), *change.is_plain));
  if (change.is_corrected)
    ARROW_RETURN_NOT_OK(state_->SetMark(row, model::NewCorrectedColumn(), true));
  return state_->EndRow();
}

Status PatchWriter::Repeat(int64_t rows) { return state_->Repeat(rows); }

Result<std::optional<Patch>> PatchWriter::Finish() {
  return state_ ? state_->Finish() : std::optional<Patch>();
}

}  // namespace lance_nd::edit
