#include "write/fragments/convert.h"

#include <algorithm>
#include <deque>

#include <arrow/type.h>

#include "write/fragments/partial_schema.h"
#include "write/stats/stats.h"

namespace lance_nd::write {
namespace {

using file::Field;
using Column = file::FileWriter::Column;

constexpr size_t kConversionBudget = 32 << 20;

// Calls `visit` with each page of a leaf, converted.
template <typename Visit>
Status ForEachConvertedPage(const table::LeafReader& leaf, const Field& from, const TypePointer& to,
                            Rounding rounding, const Visit& visit) {
  ARROW_ASSIGN_OR_RAISE(const TypePointer source, file::LeafType(from.type));
  for (const file::StoredPage& page : leaf.pages) {
    ARROW_ASSIGN_OR_RAISE(file::LeafData data, leaf.Read({&page.rows, 1}));
    if (!source->Equals(to)) {
      ARROW_ASSIGN_OR_RAISE(data.values, Cast(data.values, source, to, rounding));
    }
    ARROW_RETURN_NOT_OK(visit(data));
  }
  return Status::OK();
}

// The path as a field of its own, which `ToLeaf` turns into the path again.
Field Chain(std::span<const Field* const> path) {
  Field field = WithoutChildren(*path[0]);
  if (path.size() > 1) field.children.push_back(Chain(path.subspan(1)));
  return field;
}

Result<table::DataFile> ConvertElsewhere(table::NewFiles& files, const table::Fragment& fragment,
                                         std::span<const Conversion> conversions,
                                         const ConvertOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const std::string lease, files.Lend());
  task::Message task(task::TaskKind::kConvert, lease);
  task.Add(fragment).Add(options.minor_version).Add(static_cast<int64_t>(options.rounding));
  task.Add(std::ssize(conversions));
  for (const auto& [from, to, stats] : conversions) {
    task.Add(Chain(from)).Add(Chain(to)).Add(stats != nullptr ? 1 : 0);
    if (stats != nullptr) task.Add(*stats);
  }
  const auto read = [](task::MessageReader& result) { return result.OneFragment(); };
  ARROW_ASSIGN_OR_RAISE(const table::Fragment holder,
                        task::Delegate(files.executor(), task, options.stop, read));
  files.Adopt(holder.files[0]);
  return holder.files[0];
}

}  // namespace

table::FieldPath ToLeaf(table::FieldPath path) {
  while (!path.back()->children.empty()) path.push_back(&path.back()->children[0]);
  return path;
}

Result<bool> StoredValuesFit(const table::NewFiles& files, const table::Fragment& fragment,
                             const table::FieldPath& path, const TypePointer& to) {
  const table::FieldPath leaf_path = ToLeaf(path);
  if (files.executor()) {
    ARROW_ASSIGN_OR_RAISE(const Field item, file::FromArrow(*arrow::field("item", ItemType(to))));
    task::Message task(task::TaskKind::kFit);
    task.Add(fragment).Add(Chain(leaf_path)).Add(item.type);
    return task::Delegate(files.executor(), task, {}, [](task::MessageReader& result) {
      return Result<bool>(result.Number() != 0);
    });
  }
  ARROW_ASSIGN_OR_RAISE(const auto leaf,
                        table::FragmentReader(files.store(), fragment).OpenLeaf(leaf_path));
  const Status status =
      ForEachConvertedPage(leaf, *leaf_path.back(), ItemType(to), Rounding::kRefuse,
                           [](const file::LeafData&) { return Status::OK(); });
  if (KindOf(status) == ErrorKind::kSchemaMismatch) return false;
  ARROW_RETURN_NOT_OK(status);
  return true;
}

Result<table::DataFile> WriteConverted(table::NewFiles& files, const table::Fragment& fragment,
                                       std::span<const Conversion> conversions,
                                       const ConvertOptions& options) {
  if (files.executor()) return ConvertElsewhere(files, fragment, conversions, options);
  table::FragmentReader reader(files.store(), fragment);
  const table::DataFile* source = reader.FileOf(*conversions.front().from.back());
  ARROW_ASSIGN_OR_RAISE(auto file,
                        table::NewDataFile::Create(files, options.minor_version, kConversionBudget,
                                                   source != nullptr ? source->path : ""));
  file::FileWriter& writer = file.writer();
  PartialSchema schema;
  for (const Conversion& conversion : conversions) {
    ARROW_ASSIGN_OR_RAISE(const auto leaf, reader.OpenLeaf(conversion.from));
    ARROW_ASSIGN_OR_RAISE(const auto type, file::LeafType(conversion.to.back()->type));
    Column* column = nullptr;
    if (conversion.from.back()->type != conversion.to.back()->type) {
      ARROW_ASSIGN_OR_RAISE(column, schema.Add(conversion.to, writer));
    }
    StatsColumns stats;
    if (const Field* field = conversion.stats) {
      ARROW_ASSIGN_OR_RAISE(stats.min, schema.Add({field, &field->children.front()}, writer));
      ARROW_ASSIGN_OR_RAISE(stats.max, schema.Add({field, &field->children.back()}, writer));
    }
    const auto write = [&](file::LeafData& page) -> Status {
      ARROW_RETURN_NOT_OK(options.stop.Poll());
      if (stats.min != nullptr) stats.AppendRows(*type, leaf.shape, page);
      return column == nullptr ? Status::OK() : writer.Append(*column, std::move(page));
    };
    ARROW_RETURN_NOT_OK(
        At(conversion.from.front()->name,
           ForEachConvertedPage(leaf, *conversion.from.back(), type, options.rounding, write)));
  }
  return schema.Finish(file, fragment.physical_rows);
}

Status RunFitTask(const task::TaskCall& call) {
  ARROW_ASSIGN_OR_RAISE(const table::Fragment fragment, call.task.OneFragment());
  ARROW_ASSIGN_OR_RAISE(const Field chain, call.task.OneField());
  ARROW_ASSIGN_OR_RAISE(const TypePointer to, file::LeafType(call.task.Text()));
  ARROW_ASSIGN_OR_RAISE(const bool fits, StoredValuesFit(call.files, fragment, {&chain}, to));
  call.result.Add(fits ? 1 : 0);
  return Status::OK();
}

Status RunConvertTask(const task::TaskCall& call) {
  ARROW_ASSIGN_OR_RAISE(table::Fragment fragment, call.task.OneFragment());
  const ConvertOptions options{static_cast<int>(call.task.Number()),
                               static_cast<Rounding>(call.task.Number()), call.stop};
  std::vector<Conversion> conversions(call.task.Number());
  std::deque<Field> fields;
  for (Conversion& conversion : conversions) {
    for (table::FieldPath* path : {&conversion.from, &conversion.to}) {
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), call.task.OneField());
      *path = ToLeaf({&fields.back()});
    }
    if (call.task.Number() == 0) continue;
    ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), call.task.OneField());
    conversion.stats = &fields.back();
  }
  ARROW_ASSIGN_OR_RAISE(auto file, WriteConverted(call.files, fragment, conversions, options));
  fragment.files = {std::move(file)};
  call.result.Add(fragment);
  return Status::OK();
}

}  // namespace lance_nd::write
