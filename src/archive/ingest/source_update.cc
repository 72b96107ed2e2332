#include "archive/ingest/source_update.h"

#include <algorithm>

#include <arrow/type.h>

#include "model/columns.h"
#include "table/features.h"
#include "write/fragments/partial_schema.h"
#include "write/routing/router.h"

namespace lance_nd::archive {
namespace {

using model::Source;

template <typename Integer>
std::string StoredBytes(Integer number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

struct SourceField {
  std::string name;
  /// Null for the hidden column.
  write::TypePointer type;
  std::string (*bytes_of)(const Source&);
  table::FieldPath path;

  bool Changes(const SourceUpdates::value_type& update) const {
    return bytes_of(*update.second.first) != bytes_of(*update.second.second);
  }
  bool ChangesAny(const SourceUpdates& updates) const {
    return std::ranges::any_of(updates, [&](const auto& update) { return Changes(update); });
  }
};

std::vector<SourceField> SourceFields(const std::string& file_attribute) {
  return {{file_attribute, arrow::utf8(), [](const Source& source) { return source.file; }},
          {std::string(model::kSourceMtime), arrow::int64(),
           [](const Source& source) { return StoredBytes(source.mtime.value_or(0)); }},
          {std::string(model::kSourceSize), arrow::int64(),
           [](const Source& source) { return StoredBytes(source.size.value_or(0)); }},
          {std::string(model::kSourceUri), arrow::utf8(),
           [](const Source& source) { return source.uri; }},
          {std::string(model::kSourceChecksum), arrow::utf8(),
           [](const Source& source) { return source.checksum; }},
          {std::string(model::kStampColumn), nullptr,
           [](const Source& source) { return StoredBytes(source.stamp); }}};
}

// For a fragment that lacks the leaf: nulls, which repeat where the global attributes as a whole
// are.
Result<file::LeafData> NullsFor(const table::FieldPath& path, const file::LeafShape& shape,
                                table::FragmentReader& reader) {
  const Ranges all = Complement({}, reader.fragment().physical_rows);
  Ranges present;
  const auto& siblings = path[0]->children;
  const auto guide = std::ranges::find_if(siblings, [&](const file::Field& field) {
    return field.is_leaf() && reader.Has(field) && field.name != model::kEncodingAttribute;
  });
  if (guide != siblings.end()) {
    ARROW_ASSIGN_OR_RAISE(const table::LeafReader leaf, reader.OpenLeaf({path[0], &*guide}));
    ARROW_ASSIGN_OR_RAISE(const file::LeafData data, leaf.Read(all));
    present = file::RowsPresentAt(leaf.shape, data, 0);
  }
  file::LeafData nulls(shape);
  for (const Range& range : present) {
    nulls.AppendRows(shape, shape.absent_def(), range.begin - nulls.rows);
    nulls.AppendRows(shape, shape.layers.back().null_def, range.size());
  }
  nulls.AppendRows(shape, shape.absent_def(), Count(all) - nulls.rows);
  return nulls;
}

Result<file::LeafData> Updated(const SourceField& field, const SourceUpdates& updates,
                               table::FragmentReader& reader) {
  const int64_t rows = reader.fragment().physical_rows;
  ARROW_ASSIGN_OR_RAISE(const table::LeafReader leaf, reader.OpenLeaf(field.path));
  ARROW_ASSIGN_OR_RAISE(
      const file::LeafData before,
      leaf.file ? leaf.Read(Complement({}, rows)) : NullsFor(field.path, leaf.shape, reader));
  file::LeafData after(leaf.shape);
  int64_t value = 0;
  for (const file::Run& run : before.runs) {
    for (uint32_t step = 0; step < run.count; ++step, value += run.def == 0 ? 1 : 0) {
      const auto update = updates.find(after.rows);
      const bool changes = update != updates.end() && field.Changes(*update);
      if (changes) {
        after.values.Append(AsBytes(field.bytes_of(*update->second.second)));
      } else if (run.def == 0) {
        after.values.Append(before.values[value]);
      }
      after.AppendRows(leaf.shape, changes ? 0 : run.def, 1);
    }
  }
  return after;
}

Status UpdateFragment(std::span<const SourceField> fields, const SourceUpdates& updates,
                      int minor_version, table::NewFiles& files, table::Fragment& fragment) {
  constexpr size_t kBudget = 32 << 20;
  if (std::ranges::none_of(fields,
                           [&](const SourceField& field) { return field.ChangesAny(updates); }))
    return Status::OK();
  table::FragmentReader reader(files.store(), fragment);
  ARROW_ASSIGN_OR_RAISE(auto file, table::NewDataFile::Create(files, minor_version, kBudget));
  write::PartialSchema schema;
  for (const SourceField& field : fields) {
    if (!field.ChangesAny(updates)) continue;
    ARROW_ASSIGN_OR_RAISE(auto* const column, schema.Add(field.path, file.writer()));
    ARROW_ASSIGN_OR_RAISE(file::LeafData data, Updated(field, updates, reader));
    ARROW_RETURN_NOT_OK(file.writer().Append(*column, std::move(data)));
  }
  ARROW_ASSIGN_OR_RAISE(table::DataFile written, schema.Finish(file, fragment.physical_rows));
  fragment.Supersede(std::move(written));
  return Status::OK();
}

}  // namespace

Status UpdateSources(std::span<const SourceUpdates> updates, const std::string& file_attribute,
                     table::NewFiles& files, table::Manifest& next) {
  std::vector<SourceField> fields = SourceFields(file_attribute);
  std::erase_if(fields, [&](const SourceField& field) {
    return std::ranges::none_of(updates,
                                [&](const SourceUpdates& some) { return field.ChangesAny(some); });
  });
  if (fields.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(auto defaults, model::ColumnDefaults(*next.schema));
  write::Router router(next.schema, next.NextFieldId(), {Casting::kAuto, std::move(defaults)},
                       nullptr);
  // The paths hold only once the schema has stopped growing.
  for (int round = 0; round < 2; ++round) {
    router.StartRow();
    for (SourceField& field : fields) {
      if (!field.type) {
        field.path = {&router.HiddenColumn(model::NewStampColumn())};
        continue;
      }
      ARROW_ASSIGN_OR_RAISE(
          const write::Destination* destination,
          router.RouteAttribute(router.GlobalAttrs(), field.name, field.type, nullptr));
      field.path = router.PathOf(*destination);
    }
  }
  ARROW_RETURN_NOT_OK(table::OverlapCalls(files.store(), updates.size(), [&](size_t index) {
    return UpdateFragment(fields, updates[index], table::FileMinorVersion(next), files,
                          next.fragments[index]);
  }));
  next.schema = router.ShareSchema();
  return Status::OK();
}

}  // namespace lance_nd::archive
