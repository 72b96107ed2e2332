#include "read/rows/row_reader.h"

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>
#include <fmt/ranges.h>

#include "base/limits.h"
#include "base/tasks.h"
#include "model/columns.h"
#include "read/parts/split_variable.h"
#include "read/plan/stats_link.h"
#include "read/table.h"
#include "table/occupied_rows.h"

namespace lance_nd::read {
namespace {

using file::Field;

bool RepeatsRowBefore(const arrow::Array& values, int64_t row) {
  if (row == 0 || values.IsNull(row - 1)) return false;
  if (values.type_id() == arrow::Type::STRING) {
    const auto& texts = static_cast<const arrow::StringArray&>(values);
    return texts.GetView(row) == texts.GetView(row - 1);
  }
  const int width = values.type()->byte_width();
  if (width <= 0) return false;
  const uint8_t* value = values.data()->GetValues<uint8_t>(1, row * width);
  return std::memcmp(value, value - width, width) == 0;
}

bool MayHaveAnyOf(Range occupied, RangeSpan rows) {
  return !rows.empty() && occupied.begin < rows.back().end && rows.front().begin < occupied.end;
}

// Calls `visit(position, value)` for the rows that have the attribute. Equal neighbours, which are
// the rule, share one scalar.
template <typename Visit>
Status ForEachAttribute(const table::FieldReader& field, Range occupied, RangeSpan rows,
                        const table::Prefetch& prefetch, const Visit& visit) {
  const Ranges wanted = Clip(rows, occupied);
  if (wanted.empty()) return Status::OK();
  const int64_t skipped = Count(Clip(rows, {0, occupied.begin}));
  ARROW_ASSIGN_OR_RAISE(const auto values, field.Read(wanted, &prefetch));
  std::shared_ptr<arrow::Scalar> value;
  for (int64_t row = 0; row < values->length(); ++row) {
    if (values->IsNull(row)) continue;
    if (!RepeatsRowBefore(*values, row)) {
      ARROW_ASSIGN_OR_RAISE(value, values->GetScalar(row));
    }
    visit(skipped + row, value);
  }
  return Status::OK();
}

// Without its sizes a variable would pass for absent. That is right only if its other leaves agree,
// as does an attribute that Lance has added to every fragment.
Status CheckNoRowHas(table::FragmentReader& fragment, const Field& column) {
  table::FieldPath root = {&column};
  return table::ForEachLeafPath(root, [&](const table::FieldPath& path) -> Status {
    ARROW_ASSIGN_OR_RAISE(const table::LeafReader leaf, fragment.OpenLeaf(path));
    for (const file::StoredPage& page : leaf.pages) {
      ARROW_ASSIGN_OR_RAISE(const file::LeafData data, leaf.Read({&page.rows, 1}));
      if (file::RowsPresentAt(leaf.shape, data, 0).empty()) continue;
      return Corrupt("{}: cells of '{}' lack their dimensions", leaf.file->place(), column.name);
    }
    return Status::OK();
  });
}

std::vector<const Field*> ColumnsToRead(const table::Snapshot& snapshot,
                                        const table::FragmentReader& fragment,
                                        const Projection& projection) {
  std::vector<const Field*> columns;
  for (const size_t position : snapshot.ColumnsOf(fragment.fragment())) {
    const Field& column = snapshot.schema().fields[position];
    const bool is_wanted = !projection || std::ranges::binary_search(*projection, &column);
    if (column.name == model::kGlobalAttrs || (is_wanted && model::IsVariable(column)))
      columns.push_back(&column);
  }
  return columns;
}

}  // namespace

Result<ShapeReader> ShapeReader::Open(table::FragmentReader& fragment, const Field& column) {
  ShapeReader reader;
  ARROW_ASSIGN_OR_RAISE(reader.sizes_,
                        fragment.OpenField({&column, model::FindChild(column, model::kDimSizes)}));
  if (!reader.sizes_.leaves[0].file && fragment.Has(column)) {
    ARROW_RETURN_NOT_OK(CheckNoRowHas(fragment, column));
  }
  return reader;
}

Result<ShapeReader::Shapes> ShapeReader::Read(RangeSpan rows,
                                              const table::Prefetch* prefetch) const {
  const table::LeafReader& leaf = sizes_.leaves[0];
  Shapes result;
  if (!leaf.file) return result;
  // From the runs, so that the rows that lack the variable cost nothing.
  ARROW_ASSIGN_OR_RAISE(const file::LeafData data, leaf.Read(rows, prefetch));
  result.present = file::RowsPresentAt(leaf.shape, data, 0);
  result.shapes.reserve(Count(result.present));
  const auto* next = data.values.data().as<uint32_t>();
  for (const file::Run& run : data.runs) {
    if (run.def == leaf.shape.absent_def()) continue;
    for (uint32_t i = 0; i < run.count; ++i) {
      if (run.rep == 1) result.shapes.emplace_back();
      if (run.def == 1 || result.shapes.empty()) return Corrupt("a dimension has no size");
      if (run.def != 0) continue;
      if (result.shapes.back().size() == limits::kRank) {
        return Error(ErrorKind::kInvalidTable, "{}: a cell has more than {} dimensions, the limit",
                     leaf.file->place(), limits::kRank);
      }
      result.shapes.back().push_back(*next++);
    }
  }
  for (const std::vector<int64_t>& shape : result.shapes) {
    if (model::CellLength(shape)) continue;
    return Corrupt("{}: a cell has the shape ({}), and one holds at most {} values",
                   leaf.file->place(), fmt::join(shape, ", "), limits::kValues);
  }
  return result;
}

Result<std::vector<RowReader::AttributeReader>> RowReader::OpenAttrs(
    table::FragmentReader& fragment, table::FieldPath parent, const RowDetail& detail) {
  std::vector<AttributeReader> attrs;
  const Field* owner = parent.back();
  if (owner == nullptr) return attrs;
  parent.emplace_back();
  for (const Field& attribute : owner->children) {
    if (!fragment.Has(attribute) ||
        !detail.with_attribute(*parent[0], model::LogicalName(attribute)))
      continue;
    parent.back() = &attribute;
    ARROW_ASSIGN_OR_RAISE(auto field, fragment.OpenField(parent));
    attrs.push_back({&model::LogicalName(attribute), std::move(field)});
  }
  return attrs;
}

Result<RowReader> RowReader::Open(table::FragmentReader& fragment,
                                  std::span<const Field* const> columns, const RowDetail& detail) {
  RowReader reader;
  reader.fragment_ = &fragment.fragment();
  for (const Field* column : columns) {
    if (!model::IsVariable(*column)) {
      ARROW_ASSIGN_OR_RAISE(reader.global_attrs_, OpenAttrs(fragment, {column}, detail));
      continue;
    }
    VariableReader& variable =
        reader.variables_.emplace_back(VariableReader{column, detail.with_values(*column)});
    ARROW_ASSIGN_OR_RAISE(variable.shapes, ShapeReader::Open(fragment, *column));
    ARROW_ASSIGN_OR_RAISE(
        variable.dim_names,
        fragment.OpenField({column, model::FindChild(*column, model::kDimNames)}));
    ARROW_ASSIGN_OR_RAISE(variable.values,
                          fragment.OpenField({column, model::FindChild(*column, model::kValues)}));
    ARROW_ASSIGN_OR_RAISE(
        variable.attrs,
        OpenAttrs(fragment, {column, model::FindChild(*column, model::kAttrs)}, detail));
  }
  return reader;
}

Result<Projection> Project(const table::Snapshot& snapshot,
                           const std::optional<std::vector<std::string>>& names) {
  return names ? Result<Projection>(ColumnsOfVariables(snapshot, *names)) : Projection();
}

Result<RowReader> RowReader::Open(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                                  const Projection& projection, bool with_values) {
  ARROW_ASSIGN_OR_RAISE(
      RowReader reader,
      Open(fragment, ColumnsToRead(snapshot, fragment, projection), RowDetail::Whole(with_values)));
  reader.snapshot_ = &snapshot;
  reader.renames_ = RenamesIn(snapshot, fragment.fragment());
  return reader;
}

Result<RowReader> RowReader::OpenAsStored(const table::Snapshot& snapshot,
                                          table::FragmentReader& fragment) {
  return Open(fragment, ColumnsToRead(snapshot, fragment, {}), RowDetail::Whole(true));
}

Result<Range> RowReader::SkipAbsentFields() {
  std::vector<table::NestedField> fields;
  std::vector<Range*> answers;
  const auto ask_for = [&](std::vector<AttributeReader>& attrs) {
    for (AttributeReader& attribute : attrs) {
      fields.push_back({&attribute.field, attribute.field.depth});
      answers.push_back(&attribute.occupied);
    }
  };
  ask_for(global_attrs_);
  for (VariableReader& variable : variables_) {
    fields.push_back({&variable.shapes.field(), 0});
    answers.push_back(&variable.occupied);
    ask_for(variable.attrs);
  }
  ARROW_ASSIGN_OR_RAISE(const std::vector<Range> found, table::FindOccupiedRows(fields));
  Range all;
  for (size_t index = 0; index < found.size(); ++index) {
    const Range own = *answers[index] = found[index];
    if (own.size() == 0) continue;
    all = all.size() == 0 ? own : Range{std::min(all.begin, own.begin), std::max(all.end, own.end)};
  }
  return all;
}

template <typename Visit>
void RowReader::ForEachField(RangeSpan rows, const Visit& visit) const {
  const auto visit_each = [&](const std::vector<AttributeReader>& attrs) {
    for (const AttributeReader& attribute : attrs) {
      if (MayHaveAnyOf(attribute.occupied, rows)) visit(attribute.field);
    }
  };
  visit_each(global_attrs_);
  for (const VariableReader& variable : variables_) {
    if (!MayHaveAnyOf(variable.occupied, rows)) continue;
    if (variable.with_values) visit(variable.values);
    visit(variable.dim_names);
    visit(variable.shapes.field());
    visit_each(variable.attrs);
  }
}

table::RowWeights RowReader::Weigh() const {
  table::RowWeights weights(fragment_->physical_rows);
  ForEachField(Complement({}, fragment_->physical_rows),
               [&](const table::FieldReader& field) { weights.AddDecoded(field); });
  return weights;
}

Result<RowReader::PlacedVariables> RowReader::ReadCells(const VariableReader& reader,
                                                        RangeSpan all_rows,
                                                        const table::Prefetch& prefetch) const {
  ARROW_ASSIGN_OR_RAISE(ShapeReader::Shapes shapes, reader.shapes.Read(all_rows, &prefetch));
  const Ranges rows = Pick(all_rows, shapes.present);
  PlacedVariables cells{std::move(shapes.present), std::vector<Variable>(shapes.shapes.size())};
  if (rows.empty()) return cells;

  ARROW_ASSIGN_OR_RAISE(const auto name_lists, reader.dim_names.Read(rows, &prefetch));
  ARROW_ASSIGN_OR_RAISE(const auto value_lists, reader.with_values
                                                    ? reader.values.Read(rows, &prefetch)
                                                    : arrow::MakeEmptyArray(reader.values.type));
  const auto& names = static_cast<const arrow::ListArray&>(*name_lists);
  const auto& texts = static_cast<const arrow::StringArray&>(*names.values());
  const auto& values = static_cast<const arrow::ListArray&>(*value_lists);
  const std::string& name = model::LogicalName(*reader.column);
  const bool raw = model::HoldsRawValues(*reader.column);
  constexpr size_t kUsualAttributes = 32;
  for (int64_t row = 0; row < std::ssize(cells.variables); ++row) {
    Variable& variable = cells.variables[row];
    variable.name = name;
    variable.raw = raw;
    variable.shape = std::move(shapes.shapes[row]);
    variable.values = reader.with_values ? values.value_slice(row) : values.values();
    variable.attrs.reserve(std::min(reader.attrs.size(), kUsualAttributes));
    variable.dims.reserve(names.value_length(row));
    for (int64_t i = names.value_offset(row); i < names.value_offset(row + 1); ++i) {
      variable.dims.push_back(texts.GetString(i));
    }
    if (variable.dims.size() != variable.shape.size() ||
        (reader.with_values && model::CellLength(variable.shape) != variable.values->length())) {
      return Corrupt("a cell of '{}' has dimensions that do not fit its values", variable.name);
    }
  }
  for (const AttributeReader& attribute : reader.attrs) {
    ARROW_RETURN_NOT_OK(ForEachAttribute(
        attribute.field, attribute.occupied, rows, prefetch, [&](int64_t row, const auto& value) {
          cells.variables[row].attrs.push_back({*attribute.name, value});
        }));
  }
  return cells;
}

Status RowReader::ResolveStandIns(RangeSpan rows, std::span<Dataset> datasets) const {
  ARROW_ASSIGN_OR_RAISE(const auto* parts, table::PartsIn(*snapshot_, *fragment_));
  const auto is_label = [](const Attribute& one) { return model::IsAboutParts(one.name); };
  for (const auto& [row, group] : parts->leaders) {
    if (!Contains(rows, row)) continue;
    Dataset& dataset = datasets[Count(Clip(rows, {0, row}))];
    std::erase_if(dataset.attrs, is_label);
    ARROW_ASSIGN_OR_RAISE(const auto all, FindSplitVariables(*snapshot_, *fragment_, row));
    for (const SplitVariable& split : all) {
      const auto variable = std::ranges::find(dataset.variables, split.name(), &Variable::name);
      if (variable == dataset.variables.end()) continue;
      if (variable->dims.size() != split.shape().size())
        return Corrupt("'{}' has other dimensions than its parts", split.name());
      std::erase_if(variable->attrs, is_label);
      variable->shape = split.shape();
      variable->values = variable->values->Slice(0, 0);
    }
  }
  return Status::OK();
}

void RowReader::AddTo(table::Prefetch& prefetch, RangeSpan rows) const {
  ForEachField(rows, [&](const table::FieldReader& field) { prefetch.Add(field, rows); });
}

Result<std::vector<Dataset>> RowReader::Read(RangeSpan rows) const {
  table::Prefetch prefetch;
  AddTo(prefetch, rows);
  ARROW_RETURN_NOT_OK(prefetch.Fetch());
  return Read(rows, prefetch);
}

Result<std::vector<Dataset>> RowReader::Read(RangeSpan rows,
                                             const table::Prefetch& prefetch) const {
  std::vector<const VariableReader*> wanted;
  for (const VariableReader& variable : variables_) {
    if (MayHaveAnyOf(variable.occupied, rows)) wanted.push_back(&variable);
  }
  std::vector<PlacedVariables> columns(wanted.size());
  ARROW_RETURN_NOT_OK(ParallelFor(columns.size(), [&](size_t index) {
    return ReadCells(*wanted[index], rows, prefetch).Value(&columns[index]);
  }));
  std::vector<Dataset> datasets(Count(rows));
  for (PlacedVariables& cells : columns) {
    auto next = cells.variables.begin();
    for (const Range& range : cells.positions) {
      for (int64_t row = range.begin; row < range.end; ++row) {
        datasets[row].variables.push_back(std::move(*next++));
      }
    }
  }
  for (const AttributeReader& attribute : global_attrs_) {
    if (!MayHaveAnyOf(attribute.occupied, rows)) continue;
    const bool is_record = *attribute.name == model::kEncodingAttribute &&
                           attribute.field.type->id() == arrow::Type::STRING;
    ARROW_RETURN_NOT_OK(ForEachAttribute(
        attribute.field, attribute.occupied, rows, prefetch, [&](int64_t row, const auto& value) {
          if (is_record) {
            datasets[row].encoding = static_cast<const arrow::StringScalar&>(*value).view();
          } else {
            datasets[row].attrs.push_back({*attribute.name, value});
          }
        }));
  }
  if (snapshot_ != nullptr) ARROW_RETURN_NOT_OK(ResolveStandIns(rows, datasets));
  if (renames_.empty()) return datasets;
  for (Dataset& dataset : datasets) {
    model::Renames own = renames_;
    std::erase_if(own, [&](const model::Rename& rename) {
      return std::ranges::count(dataset.variables, rename.now, &Variable::name) == 0;
    });
    dataset.encoding = model::WithRenames(dataset.encoding, own);
  }
  return datasets;
}

}  // namespace lance_nd::read
