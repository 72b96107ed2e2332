#include "write/fragments/fragment_builder.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>

#include "base/limits.h"
#include "model/columns.h"

namespace lance_nd::write {
namespace {

using file::Field;

void AppendListLevels(const file::LeafSlot& leaf, size_t count) {
  const uint16_t empty_list = leaf.shape->layers[1].null_def + 1;
  leaf.data->AppendRows(*leaf.shape, count == 0 ? empty_list : 0, 1);
  file::AppendRun(leaf.data->runs, 0, 0, static_cast<int64_t>(count) - 1);
}

// The entries of a map from destinations, in the order of their fields.
template <typename Map>
auto InSchemaOrder(Map& map) {
  std::vector<typename Map::value_type*> entries;
  entries.reserve(map.size());
  for (auto& entry : map) entries.push_back(&entry);
  std::ranges::sort(entries, {}, [](const auto* entry) { return entry->first->position; });
  return entries;
}

}  // namespace

Result<size_t> AppendScalar(const arrow::Scalar& scalar, size_t depth,
                            std::span<const file::LeafSlot> leaves) {
  const arrow::Type::type type = scalar.type->id();
  file::LeafData& first = *leaves[0].data;
  const size_t before = first.values.data().size();
  if (arrow::is_primitive(type) || arrow::is_base_binary_like(type)) {
    first.values.Append(
        AsBytes(static_cast<const arrow::internal::PrimitiveScalarBase&>(scalar).view()));
    first.AppendRows(*leaves[0].shape, 0, 1);
  } else if (type == arrow::Type::LIST) {
    file::AppendListRow(*static_cast<const arrow::ListScalar&>(scalar).value->data(), depth,
                        leaves);
  } else {
    ARROW_ASSIGN_OR_RAISE(const auto array, arrow::MakeArrayFromScalar(scalar, 1));
    file::AppendRows(*array->data(), depth, leaves);
  }
  return first.values.data().size() - before + (arrow::is_primitive(type) ? 0 : 4);
}

void AppendDimensionNames(const Variable& variable, const file::LeafSlot& leaf) {
  AppendListLevels(leaf, variable.dims.size());
  for (const std::string& name : variable.dims) leaf.data->values.Append(AsBytes(name));
}

void AppendDimensionSizes(const Variable& variable, const file::LeafSlot& leaf) {
  AppendListLevels(leaf, variable.shape.size());
  for (const int64_t size : variable.shape)
    leaf.data->values.data().Put(static_cast<uint32_t>(size));
}

FragmentBuilder::FragmentBuilder(Router& router, table::NewDataFile file)
    : router_(router), file_(std::move(file)) {}

Result<FragmentBuilder::Part> FragmentBuilder::OpenPart(table::FieldPath path, TypePointer type) {
  Part part{.field = *path.back(), .type = std::move(type)};
  ARROW_RETURN_NOT_OK(table::ForEachLeafPath(path, [&](const table::FieldPath& leaf) -> Status {
    ARROW_ASSIGN_OR_RAISE(Column * column, file_.writer().AddColumn(leaf));
    part.columns.push_back(column);
    part.slots.push_back({&column->shape(), &column->pending()});
    return Status::OK();
  }));
  return part;
}

Result<FragmentBuilder::Owner*> FragmentBuilder::OpenOwner(const Destination& destination) {
  const auto [entry, is_new] = owners_.try_emplace(&destination);
  Owner& owner = entry->second;
  if (!is_new) return &owner;
  const table::FieldPath path = router_.PathOf(destination);
  const Field& column = *path.front();
  owner.column = WithoutChildren(column);
  if (!model::IsVariable(column)) return &owner;
  ARROW_ASSIGN_OR_RAISE(owner.values, OpenPart(path, destination.type));
  ARROW_ASSIGN_OR_RAISE(owner.dim_names,
                        OpenPart({&column, model::FindChild(column, model::kDimNames)}));
  ARROW_ASSIGN_OR_RAISE(owner.dim_sizes,
                        OpenPart({&column, model::FindChild(column, model::kDimSizes)}));
  ARROW_RETURN_NOT_OK(OpenStats(destination, owner));
  return &owner;
}

Status FragmentBuilder::OpenStats(const Destination& destination, Owner& owner) {
  for (Column* column : owner.stats.columns) file_.writer().Abandon(*column);
  const Field* stats = router_.StatsColumn(destination);
  if (stats == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(owner.stats, OpenPart({stats}));
  const Column& values = *owner.values.columns[0];
  StatsColumns{owner.stats.columns[0], owner.stats.columns[1]}.AppendRows(
      *destination.type, values.shape(), *owner.values.slots[0].data);
  return Status::OK();
}

bool FragmentBuilder::CanTake(const RoutedRow& row) const {
  if (rows_ == limits::kFragmentRows) return false;
  if (router_.changed().empty()) return true;
  const auto can_convert = [](const Part& part) {
    return std::ranges::all_of(
        part.columns, [](Column* column) { return column->rows() == column->pending().rows; });
  };
  return std::ranges::all_of(row.variables, [&](const RoutedVariable& variable) {
    const auto owner = owners_.find(variable.destination);
    if (owner == owners_.end()) return true;
    const Owner& open = owner->second;
    return open.values.type == variable.destination->type ||
           (can_convert(open.values) && can_convert(open.stats));
  });
}

// Moves rows that are not yet in a page to a column of the destination's new type.
Status FragmentBuilder::Retype(const Destination& destination, Part& part) {
  ARROW_ASSIGN_OR_RAISE(Part wider, OpenPart(router_.PathOf(destination), destination.type));
  file::LeafData& before = *part.slots[0].data;
  file::LeafData& after = *wider.slots[0].data;
  ARROW_ASSIGN_OR_RAISE(after.values, Cast(before.values, ItemType(part.type),
                                           ItemType(destination.type), Rounding::kRefuse));
  after.runs = std::move(before.runs);
  after.rows = before.rows;
  file_.writer().Abandon(*part.columns[0]);
  part = std::move(wider);
  return Status::OK();
}

void FragmentBuilder::FillAbsent(const Part& part, int64_t rows) {
  for (Column* column : part.columns) column->FillAbsent(rows);
}

// Each leaf repeats the validity of its parents, so a gap must say where the owner was present.
void FragmentBuilder::FillAttribute(const Part& part, const Owner& owner, size_t depth,
                                    int64_t rows) {
  const int64_t filled = part.columns[0]->rows();
  if (filled == rows) return;
  for (const Range& present : Clip(owner.present, {filled, rows})) {
    FillAbsent(part, present.begin);
    for (const file::LeafSlot& leaf : part.slots) {
      leaf.data->AppendRows(*leaf.shape, leaf.shape->layers[depth].null_def, present.size());
    }
  }
  FillAbsent(part, rows);
}

Status FragmentBuilder::Appended(const Part& part) {
  for (Column* column : part.columns) ARROW_RETURN_NOT_OK(file_.writer().Appended(*column));
  return Status::OK();
}

Result<size_t> FragmentBuilder::AppendAttrs(const std::vector<RoutedAttribute>& attrs, Owner& owner,
                                            size_t depth) {
  size_t memory = 0;
  for (const RoutedAttribute& attribute : attrs) {
    const Destination& destination = *attribute.destination;
    const auto [entry, is_new] = owner.attrs.try_emplace(&destination);
    Part& part = entry->second;
    if (is_new) {
      const table::FieldPath path = router_.PathOf(destination);
      owner.attrs_field = WithoutChildren(*path[depth - 1]);
      ARROW_ASSIGN_OR_RAISE(part, OpenPart(path, destination.type));
    }
    FillAttribute(part, owner, depth, rows_);
    ARROW_ASSIGN_OR_RAISE(const size_t bytes, AppendScalar(*attribute.value, depth, part.slots));
    memory += bytes;
    ARROW_RETURN_NOT_OK(Appended(part));
  }
  Extend(owner.present, {rows_, rows_ + 1});
  return memory;
}

Status FragmentBuilder::AppendValues(const arrow::ArrayData& values, Owner& owner) {
  const file::LeafShape& shape = *owner.values.slots[0].shape;
  const bool is_long = file::IsLongRow(shape, values.length);
  const auto end_pages = [&]() -> Status {
    for (Column* column : owner.values.columns) ARROW_RETURN_NOT_OK(file_.writer().Flush(*column));
    return Status::OK();
  };
  if (is_long) ARROW_RETURN_NOT_OK(end_pages());
  const file::Values& stored = owner.values.slots[0].data->values;
  const int64_t first = stored.count();
  file::AppendListRow(values, 1, owner.values.slots);
  if (!owner.stats.columns.empty()) {
    StatsColumns{owner.stats.columns[0], owner.stats.columns[1]}.AppendRow(
        *owner.values.type, stored, {first, stored.count()});
  }
  return is_long ? end_pages() : Status::OK();
}

Result<size_t> FragmentBuilder::AppendVariable(const RoutedVariable& variable) {
  ARROW_ASSIGN_OR_RAISE(Owner* const owner, OpenOwner(*variable.destination));
  if (owner->values.type != variable.destination->type) {
    ARROW_RETURN_NOT_OK(Retype(*variable.destination, owner->values));
    ARROW_RETURN_NOT_OK(OpenStats(*variable.destination, *owner));
    owner->column = WithoutChildren(*router_.PathOf(*variable.destination).front());
  }
  const auto parts = {&owner->values, &owner->dim_names, &owner->dim_sizes, &owner->stats};
  for (const Part* part : parts) FillAbsent(*part, rows_);
  const arrow::ArrayData& values = *variable.values->data();
  ARROW_RETURN_NOT_OK(AppendValues(values, *owner));

  // What the cell takes in Arrow: three list offsets, the values, and the dimensions.
  size_t memory = 12 + values.length * std::max(values.type->bit_width(), 0) / 8;
  if (values.type->id() == arrow::Type::STRING && values.length > 0) {
    const auto* offsets = values.GetValues<int32_t>(1);
    memory += 4 * values.length + offsets[values.length] - offsets[0];
  }
  const Variable& source = *variable.source;
  AppendDimensionNames(source, owner->dim_names.slots[0]);
  AppendDimensionSizes(source, owner->dim_sizes.slots[0]);
  for (const std::string& name : source.dims) memory += name.size() + 8;
  for (const Part* part : parts) ARROW_RETURN_NOT_OK(Appended(*part));
  ARROW_ASSIGN_OR_RAISE(const size_t attrs_memory, AppendAttrs(variable.attrs, *owner, 2));
  return memory + attrs_memory;
}

Status FragmentBuilder::AppendHidden(const arrow::Scalar& value, Field (*new_column)(),
                                     Part& part) {
  if (part.columns.empty()) {
    ARROW_ASSIGN_OR_RAISE(part, OpenPart({&router_.HiddenColumn(new_column())}));
  }
  FillAbsent(part, rows_);
  ARROW_RETURN_NOT_OK(AppendScalar(value, 0, part.slots));
  return Appended(part);
}

Status FragmentBuilder::Append(const RoutedRow& row) {
  uint64_t memory = 8;
  for (const RoutedVariable& variable : row.variables) {
    ARROW_ASSIGN_OR_RAISE(const size_t bytes, AppendVariable(variable));
    memory += bytes;
  }
  if (!row.attrs.empty()) {
    ARROW_ASSIGN_OR_RAISE(Owner* const owner, OpenOwner(*row.attrs[0].destination->owner));
    ARROW_ASSIGN_OR_RAISE(const size_t bytes, AppendAttrs(row.attrs, *owner, 1));
    memory += bytes;
  }
  if (row.is_plain)
    ARROW_RETURN_NOT_OK(AppendHidden(arrow::BooleanScalar(true), model::NewPlainColumn, plain_));
  if (row.stamp != 0)
    ARROW_RETURN_NOT_OK(
        AppendHidden(arrow::UInt64Scalar(row.stamp), model::NewStampColumn, stamp_));
  // Every row has this column, so even a file of empty rows has one.
  if (rows_ == 0) {
    ARROW_ASSIGN_OR_RAISE(memory_, OpenPart({&router_.HiddenColumn(model::NewMemoryColumn())}));
  }
  memory_.slots[0].data->values.data().Put(memory);
  memory_.slots[0].data->AppendRows(*memory_.slots[0].shape, 0, 1);
  ++rows_;
  widest_row_ = std::max(widest_row_, row.variables.size());
  return Appended(memory_);
}

size_t FragmentBuilder::CountNewVariables(const RoutedRow& row) const {
  return std::ranges::count_if(row.variables, [&](const RoutedVariable& variable) {
    return !owners_.contains(variable.destination);
  });
}

Result<bool> FragmentBuilder::HasReached(int64_t bytes) {
  if (file_.writer().EstimatedSize() < bytes) return false;
  ARROW_RETURN_NOT_OK(file_.writer().RefineEstimate());
  return file_.writer().EstimatedSize() >= bytes;
}

Status FragmentBuilder::AddToSchema(const Destination& destination, Owner& owner,
                                    file::Schema& schema, std::vector<Column*>& columns) {
  const auto add = [&](Part& part, std::vector<Field>& fields) {
    if (part.columns.empty()) return;
    FillAbsent(part, rows_);
    columns.insert(columns.end(), part.columns.begin(), part.columns.end());
    fields.push_back(std::move(part.field));
  };
  Field& column = schema.fields.emplace_back(std::move(owner.column));
  const bool is_variable = model::IsVariable(column);
  for (Part* part : {&owner.values, &owner.dim_names, &owner.dim_sizes})
    add(*part, column.children);

  // Lance cannot read a fragment that has a variable but no leaf of its non-nullable `attrs`.
  const Field& staged = *router_.PathOf(destination).front();
  const Field* attrs = is_variable ? model::FindChild(staged, model::kAttrs) : nullptr;
  const Destination stand_in;
  if (owner.attrs.empty() && attrs != nullptr && !attrs->nullable && !attrs->children.empty()) {
    owner.attrs_field = WithoutChildren(*attrs);
    ARROW_ASSIGN_OR_RAISE(owner.attrs[&stand_in], OpenPart({&staged, attrs, &attrs->children[0]}));
  }
  if (is_variable && !owner.attrs.empty()) column.children.push_back(std::move(owner.attrs_field));
  for (auto* entry : InSchemaOrder(owner.attrs)) {
    FillAttribute(entry->second, owner, is_variable ? 2 : 1, rows_);
    add(entry->second, is_variable ? column.children.back().children : column.children);
  }
  add(owner.stats, schema.fields);
  return Status::OK();
}

Result<NewFragment> FragmentBuilder::Finish() {
  NewFragment finished{.schema = {.metadata = router_.schema().metadata},
                       .fragment = {.physical_rows = rows_}};
  std::vector<Column*> columns;
  for (auto* entry : InSchemaOrder(owners_)) {
    ARROW_RETURN_NOT_OK(AddToSchema(*entry->first, entry->second, finished.schema, columns));
  }
  for (const Part* hidden : {&plain_, &stamp_, &memory_}) {
    if (hidden->columns.empty()) continue;
    FillAbsent(*hidden, rows_);
    finished.schema.fields.push_back(hidden->field);
    columns.push_back(hidden->columns[0]);
  }
  ARROW_ASSIGN_OR_RAISE(finished.fragment.files.emplace_back(),
                        file_.Finish(finished.schema, columns, rows_));
  return finished;
}

}  // namespace lance_nd::write
