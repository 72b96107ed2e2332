#include "write/fragments/convert.h"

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

struct FitTask {
  static constexpr std::string_view kName = "fit";
  table::Fragment fragment;
  Field chain;
  /// As Lance spells it.
  std::string item_type;

  Result<bool> Run(const task::Context& context) const {
    ARROW_ASSIGN_OR_RAISE(const TypePointer to, file::LeafType(item_type));
    return StoredValuesFit(context.files, fragment, {&chain}, to);
  }
};

struct ConvertTask {
  /// A `Conversion` that owns its fields.
  struct Chains {
    Field from, to;
    std::optional<Field> stats;
  };

  static constexpr std::string_view kName = "convert";
  table::Fragment fragment;
  int minor_version = 0;
  Rounding rounding = Rounding::kRefuse;
  std::vector<Chains> chains;

  Result<table::DataFile> Run(const task::Context& context) const {
    std::vector<Conversion> conversions;
    conversions.reserve(chains.size());
    for (const auto& [from, to, stats] : chains)
      conversions.push_back({ToLeaf({&from}), ToLeaf({&to}), stats ? &*stats : nullptr});
    return WriteConverted(context.files, fragment, conversions,
                          {minor_version, rounding, context.stop});
  }
};

Result<table::DataFile> ConvertElsewhere(table::NewFiles& files, const table::Fragment& fragment,
                                         std::span<const Conversion> conversions,
                                         const ConvertOptions& options) {
  ConvertTask task{fragment, options.minor_version, options.rounding};
  for (const auto& [from, to, stats] : conversions) {
    task.chains.push_back({Chain(from), Chain(to)});
    if (stats != nullptr) task.chains.back().stats = *stats;
  }
  ARROW_ASSIGN_OR_RAISE(table::DataFile written, task::Delegate(files, task, options.stop));
  files.Adopt(written);
  return written;
}

}  // namespace

const task::Kind kFitTask = task::Kind::Of<FitTask>();
const task::Kind kConvertTask = task::Kind::Of<ConvertTask>();

table::FieldPath ToLeaf(table::FieldPath path) {
  while (!path.back()->children.empty()) path.push_back(&path.back()->children[0]);
  return path;
}

Result<bool> StoredValuesFit(const table::NewFiles& files, const table::Fragment& fragment,
                             const table::FieldPath& path, const TypePointer& to) {
  const table::FieldPath leaf_path = ToLeaf(path);
  if (files.executor()) {
    ARROW_ASSIGN_OR_RAISE(const Field item, file::FromArrow(*arrow::field("item", ItemType(to))));
    return task::Delegate(files.executor(), FitTask{fragment, Chain(leaf_path), item.type}, {});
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

}  // namespace lance_nd::write
