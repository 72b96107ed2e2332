#include "maintenance/compact/fragment_output.h"

#include <algorithm>
#include <unordered_set>

#include "table/features.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

// The field with only these leaves, or nothing if none is left.
std::optional<Field> Project(const Field& field, const std::unordered_set<int32_t>& ids) {
  if (field.is_leaf()) return ids.contains(field.id) ? std::optional(field) : std::nullopt;
  Field projected = file::WithoutChildren(field);
  for (const Field& child : field.children) {
    if (auto kept = Project(child, ids)) projected.children.push_back(std::move(*kept));
  }
  return projected.children.empty() ? std::nullopt : std::optional(std::move(projected));
}

}  // namespace

size_t BufferBudget(size_t memory) {
  // Both measured. Rows are held while they are read, wait, and are encoded, each time with room to
  // grow; and the allocator takes a share of its own and keeps freed memory for a while.
  constexpr size_t kAllocatorBytes = 64 << 20;
  constexpr size_t kResidentPerBuffered = 32;
  // Less would make pages that read slowly, and more makes nothing faster.
  constexpr size_t kLeast = 256 << 10;
  constexpr size_t kMost = 32 << 20;
  return std::clamp((memory - std::min(memory, kAllocatorBytes)) / kResidentPerBuffered, kLeast,
                    kMost);
}

Result<std::unique_ptr<FragmentOutput>> FragmentOutput::Create(
    const table::Snapshot& snapshot, table::NewFiles& files,
    std::span<const table::Fragment* const> sources, size_t budget) {
  const int minor_version = table::FileMinorVersion(snapshot.manifest());
  ARROW_ASSIGN_OR_RAISE(auto file, table::NewDataFile::Create(files, minor_version, budget));
  auto output = std::make_unique<FragmentOutput>(std::move(file));
  std::unordered_set<int32_t> ids;
  for (const table::Fragment* source : sources) {
    const size_t known = ids.size();
    for (const table::DataFile& data : source->files) {
      ids.insert(data.fields.begin(), data.fields.end());
    }
    if (ids.size() == known) continue;
    for (const size_t position : snapshot.ColumnsOf(*source)) output->columns_[position];
  }
  std::vector<Field>& fields = output->schema_.fields;
  output->schema_.metadata = snapshot.schema().metadata;
  fields.reserve(output->columns_.size());  // The paths point into it.
  for (auto& column : output->columns_) {
    table::FieldPath root = {
        &fields.emplace_back(*Project(snapshot.schema().fields[column.first], ids))};
    ARROW_RETURN_NOT_OK(table::ForEachLeafPath(root, [&](const table::FieldPath& path) {
      return output->writer().AddColumn(path).Value(&column.second.emplace_back(Leaf{path}).column);
    }));
  }
  return output;
}

Result<table::Fragment> FragmentOutput::Finish(int64_t rows) {
  std::vector<file::FileWriter::Column*> all;
  for (const auto& [position, leaves] : columns_) {
    for (const Leaf& leaf : leaves) {
      leaf.column->FillAbsent(rows);
      all.push_back(leaf.column);
    }
  }
  table::Fragment fragment{.physical_rows = rows};
  ARROW_ASSIGN_OR_RAISE(fragment.files.emplace_back(), file_.Finish(schema_, all, rows));
  return fragment;
}

}  // namespace lance_nd::maintenance
