#include "read/cube/batch_kinds.h"

#include <algorithm>

#include <arrow/array/array_binary.h>

#include "model/columns.h"
#include "model/record/parts.h"
#include "read/cube/cell_bytes.h"
#include "read/cube/record_gist.h"

namespace lance_nd::read {
namespace {

// The names tell what some units mean, as "C" beside a temperature. The last has the shape of a
// variable that is stored in parts.
constexpr std::string_view kDecidingAttributes[] = {
    "units",      "calendar",  "standard_name", "long_name",   "scale_factor",
    "add_offset", "_Unsigned", "_Encoding",     "_FillValue",  "missing_value",
    "dtype",      "bounds",    "climatology",   "coordinates", model::kPart};

Result<arrow::ArrayVector> ReadFields(FragmentColumns& fragment,
                                      const std::vector<OutlineField>& fields, RangeSpan rows) {
  std::vector<ColumnPath> paths(fields.size());
  std::ranges::transform(fields, paths.begin(), &OutlineField::path);
  return fragment.Read(paths, rows);
}

bool IsRecord(const OutlineField& field, const arrow::Array& values) {
  return field.path.size() == 2 && field.field->name == model::kEncodingAttribute &&
         values.type_id() == arrow::Type::STRING;
}

void AppendToKey(const OutlineField& field, const arrow::Array& values, int64_t position,
                 std::string& key) {
  if (values.IsNull(position)) return;
  key.append(reinterpret_cast<const char*>(&field.field->id), sizeof field.field->id);
  AppendItem(values, position, key);
}

// Gives the position of each kind's first row.
std::vector<int64_t> SortIntoKinds(const std::vector<OutlineField>& fields,
                                   const arrow::ArrayVector& arrays, RowKinds::Records compared,
                                   BatchKinds& batch) {
  enum Change : uint8_t { kNone, kOfRecord, kOfOthers };
  std::vector<Change> changes(batch.kind_of_row.size());
  changes[0] = kOfOthers;
  const arrow::StringArray* records = nullptr;
  for (size_t i = 0; i < fields.size(); ++i) {
    const bool has_gist =
        compared == RowKinds::Records::kDecoded && IsRecord(fields[i], *arrays[i]);
    if (has_gist) records = static_cast<const arrow::StringArray*>(arrays[i].get());
    for (const int64_t position : FindChanges(*arrays[i])) {
      changes[position] = std::max(changes[position], has_gist ? kOfRecord : kOfOthers);
    }
  }
  KindNumbers numbers;
  std::vector<int64_t> firsts;
  std::vector<std::string_view> codings;
  std::string key;
  size_t size_without_gist = 0;
  for (int64_t position = 0, kind = 0; position < std::ssize(changes); ++position) {
    if (changes[position] == kOfOthers) {
      key.clear();
      for (size_t i = 0; i < fields.size(); ++i) {
        if (arrays[i].get() != records) AppendToKey(fields[i], *arrays[i], position, key);
      }
      size_without_gist = key.size();
    }
    if (changes[position] != kNone) {
      key.resize(size_without_gist);
      if (records != nullptr) AppendRecordGist(records->GetView(position), key, codings);
      kind = numbers.Of(key, codings);
      if (kind == std::ssize(firsts)) {
        batch.kinds.push_back({key, {codings.begin(), codings.end()}});
        firsts.push_back(position);
      }
    }
    batch.kind_of_row[position] = kind;
  }
  return firsts;
}

void AddIfShared(const OutlineField& field, const arrow::Array& values,
                 const std::vector<int64_t>& firsts, BatchKinds& batch) {
  std::vector<bool> varies(firsts.size());
  if (!IsConstant(values)) {
    for (int64_t position = 0; position < values.length(); ++position) {
      const int64_t kind = batch.kind_of_row[position];
      if (!varies[kind]) varies[kind] = !AreSameItems(values, firsts[kind], position);
    }
  }
  for (size_t kind = 0; kind < firsts.size(); ++kind) {
    if (varies[kind] || values.IsNull(firsts[kind])) continue;
    batch.kinds[kind].shared.push_back({field.column, field.field});
    AppendItem(values, firsts[kind], batch.kinds[kind].shared.back().value);
  }
}

}  // namespace

bool DecidesKind(std::string_view attribute, bool is_global) {
  if (is_global) return attribute == model::kEncodingAttribute || attribute == "coordinates";
  return std::ranges::count(kDecidingAttributes, attribute) != 0;
}

OutlineFields OutlineFields::Of(FragmentColumns& fragment) {
  const table::Snapshot& snapshot = fragment.snapshot();
  OutlineFields fields;
  const auto add = [&](const file::Field& column, ColumnPath path, const file::Field* field,
                       bool decides) {
    if (field == nullptr || !fragment.reader().Has(*field)) return;
    path.push_back(field->name);
    (decides ? fields.deciding : fields.describing).push_back({std::move(path), &column, field});
  };
  for (const size_t position : snapshot.ColumnsOf(fragment.reader().fragment())) {
    const file::Field& column = snapshot.schema().fields[position];
    const bool is_global = column.name == model::kGlobalAttrs;
    if (!is_global && !model::IsVariable(column)) continue;
    ColumnPath path = {column.name};
    if (!is_global) {
      add(column, path, model::FindChild(column, model::kDimNames), true);
      add(column, path, model::FindChild(column, model::kDimSizes), true);
      path.emplace_back(model::kAttrs);
    }
    const file::Field* attrs = is_global ? &column : model::FindChild(column, model::kAttrs);
    if (attrs == nullptr) continue;
    for (const file::Field& attribute : attrs->children) {
      add(column, path, &attribute, DecidesKind(model::LogicalName(attribute), is_global));
    }
  }
  return fields;
}

Status OutlineFields::DropVarying(FragmentColumns& fragment, RangeSpan rows) {
  ARROW_ASSIGN_OR_RAISE(const auto arrays,
                        ReadFields(fragment, describing, Pick(rows, Ranges{{0, 2}})));
  std::vector<OutlineField> left;
  for (size_t i = 0; i < arrays.size(); ++i) {
    if (arrays[i]->null_count() != 0 || AreSameItems(*arrays[i], 0, 1))
      left.push_back(describing[i]);
  }
  describing = std::move(left);
  return Status::OK();
}

Result<BatchKinds> BatchKinds::Find(FragmentColumns& fragment, const OutlineFields& fields,
                                    RangeSpan rows, RowKinds::Records records) {
  BatchKinds batch{.kind_of_row = std::vector<int64_t>(Count(rows))};
  ARROW_ASSIGN_OR_RAISE(auto arrays, ReadFields(fragment, fields.deciding, rows));
  const std::vector<int64_t> firsts = SortIntoKinds(fields.deciding, arrays, records, batch);
  ARROW_ASSIGN_OR_RAISE(arrays, ReadFields(fragment, fields.describing, rows));
  for (size_t i = 0; i < arrays.size(); ++i) {
    AddIfShared(fields.describing[i], *arrays[i], firsts, batch);
  }
  for (size_t kind = 0; kind < firsts.size(); ++kind) {
    batch.kinds[kind].first_row = Pick(rows, Ranges{{firsts[kind], firsts[kind] + 1}})[0].begin;
    std::ranges::sort(batch.kinds[kind].shared);
  }
  return batch;
}

}  // namespace lance_nd::read
