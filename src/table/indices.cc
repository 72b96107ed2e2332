#include "table/indices.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "base/limits.h"
#include "table/bitmap.h"

namespace lance_nd::table {
namespace {

constexpr uint32_t kCoverageField = 5;

// It stands for a compaction by Lance that the other indices do not know of yet. Their lists then
// have the ids from before, and its own has the new ones.
constexpr std::string_view kPendingCompaction = "__lance_frag_reuse";

using LeafIds = std::set<int32_t>;

Result<Index> ParseIndex(std::string_view message) {
  const ByteSpan uuid = AsBytes(proto::TextField(proto::TextField(message, 1), 1));
  if (uuid.size() != 16) return Corrupt("an index has no id");
  Index index{.name = std::string(proto::TextField(message, 3)),
              .folder = fmt::format("{}/", kIndexFolder),
              .message = std::string(message)};
  for (size_t i = 0; i < uuid.size(); ++i) {
    index.folder += fmt::format("{}{:02x}", i >= 4 && i <= 10 && i % 2 == 0 ? "-" : "", uuid[i]);
  }
  for (proto::Reader reader(message); reader.Next(2);) reader.Integers(index.fields);
  return index;
}

// The message has been parsed, so this cannot throw.
void SetFragments(std::span<const uint32_t> ids, Index& index) {
  std::string message;
  for (proto::Reader reader(index.message); reader.Next();) {
    if (!reader.Is(kCoverageField)) reader.Keep(message);
  }
  proto::Writer writer(message);
  proto::WriteText(writer, kCoverageField, SerializeBitmap(ids));
  index.message = std::move(message);
}

LeafIds LeavesOf(const Index& index, const file::Schema& schema) {
  LeafIds leaves;
  file::ForEachField(schema.fields, [&](const file::Field& field) {
    if (std::ranges::count(index.fields, field.id) == 0) return;
    file::ForEachLeaf(field, [&](const file::Field& leaf) { leaves.insert(leaf.id); });
  });
  return leaves;
}

std::map<int32_t, std::string_view> FilesOfLeaves(const Fragment& fragment, const LeafIds& leaves) {
  std::map<int32_t, std::string_view> paths;
  for (const DataFile& file : fragment.files) {
    for (const int32_t id : file.fields) {
      if (leaves.contains(id)) paths[id] = file.path;
    }
  }
  return paths;
}

// The ids of the fragments that have these leaves in other files than before.
std::set<uint64_t> ChangedInPlace(const Manifest& before, const Manifest& next,
                                  const LeafIds& leaves) {
  std::unordered_map<uint64_t, const Fragment*> earlier;
  for (const Fragment& fragment : before.fragments) earlier.emplace(fragment.id, &fragment);
  std::set<uint64_t> changed;
  for (const Fragment& fragment : next.fragments) {
    const auto found = earlier.find(fragment.id);
    if (found == earlier.end() || found->second->files == fragment.files) continue;
    if (FilesOfLeaves(fragment, leaves) != FilesOfLeaves(*found->second, leaves))
      changed.insert(fragment.id);
  }
  return changed;
}

Status IsInTheWay(const Index& index) {
  return Error(ErrorKind::kInvalidTable,
               "this would replace a column of the Lance index '{}'; drop that index with Lance, "
               "and build it again afterwards",
               index.name);
}

}  // namespace

Result<std::vector<uint32_t>> Index::Fragments() const {
  return proto::Parse("the list of indices", [&]() -> Result<std::vector<uint32_t>> {
    const std::string_view bitmap = proto::TextField(message, kCoverageField);
    if (bitmap.empty()) return std::vector<uint32_t>();
    auto ids = ParseBitmap(AsBytes(bitmap), limits::kIndexedFragments);
    if (!ids.ok()) return Corrupt("the fragments of index '{}': {}", name, ids.status().message());
    std::ranges::sort(*ids);
    return ids;
  });
}

Result<std::vector<Index>> ReadIndices(const Manifest& manifest) {
  return proto::Parse("the list of indices", [&]() -> Result<std::vector<Index>> {
    std::vector<Index> indices;
    for (proto::Reader reader(manifest.index_section); reader.Next(1);) {
      ARROW_ASSIGN_OR_RAISE(indices.emplace_back(), ParseIndex(reader.Text()));
    }
    return indices;
  });
}

void WriteIndices(const std::vector<Index>& indices, Manifest& manifest) {
  manifest.index_section.clear();
  proto::Writer writer(manifest.index_section);
  for (const Index& index : indices) proto::WriteText(writer, 1, index.message);
}

Result<int64_t> CountUnindexedRows(const Manifest& manifest) {
  ARROW_ASSIGN_OR_RAISE(const auto indices, ReadIndices(manifest));
  // An index may come in several parts of one name.
  std::map<std::string_view, std::set<uint64_t>> covered;
  std::set<uint64_t> compacted;
  for (const Index& index : indices) {
    if (index.is_internal() && index.name != kPendingCompaction) continue;
    ARROW_ASSIGN_OR_RAISE(const auto ids, index.Fragments());
    (index.is_internal() ? compacted : covered[index.name]).insert(ids.begin(), ids.end());
  }
  int64_t most = 0;
  for (const auto& [name, ids] : covered) {
    int64_t rows = 0;
    for (const Fragment& fragment : manifest.fragments) {
      if (!ids.contains(fragment.id) && !compacted.contains(fragment.id))
        rows += fragment.live_rows();
    }
    most = std::max(most, rows);
  }
  return most;
}

Status KeepIndicesTrue(const Manifest& before, Manifest& next) {
  ARROW_ASSIGN_OR_RAISE(std::vector<Index> indices, ReadIndices(next));
  const bool has_old_ids = std::ranges::count(indices, kPendingCompaction, &Index::name) > 0;
  for (Index& index : indices) {
    const LeafIds leaves = LeavesOf(index, *before.schema);
    if (!std::ranges::includes(LeavesOf(index, *next.schema), leaves)) return IsInTheWay(index);
    const std::set<uint64_t> changed = ChangedInPlace(before, next, leaves);
    if (changed.empty()) continue;
    if (has_old_ids) return IsInTheWay(index);
    ARROW_ASSIGN_OR_RAISE(std::vector<uint32_t> ids, index.Fragments());
    if (std::erase_if(ids, [&](uint32_t id) { return changed.contains(id); }) == 0) continue;
    SetFragments(ids, index);
    WriteIndices(indices, next);
  }
  return Status::OK();
}

}  // namespace lance_nd::table
