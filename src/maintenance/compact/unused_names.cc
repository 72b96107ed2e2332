#include "maintenance/compact/unused_names.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "model/columns.h"
#include "table/deletions.h"
#include "table/fragment_reader.h"
#include "table/indices.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

// Finds, for each variable and attribute, one row that has it.
class NameSearch {
 public:
  explicit NameSearch(const table::Snapshot& snapshot) : snapshot_(snapshot) {
    for (const Field& column : snapshot.schema().fields) {
      if (column.name == model::kGlobalAttrs) AddAttributes({&column});
      if (!model::IsVariable(column)) continue;
      AddName({&column, model::FindChild(column, model::kDimSizes)}, 0);
      if (const Field* attrs = model::FindChild(column, model::kAttrs))
        AddAttributes({&column, attrs});
    }
  }

  Status SearchIn(const table::Fragment& fragment, const std::optional<Ranges>& rows_to_keep) {
    std::vector<const Witness*> open;
    for (const table::DataFile& file : fragment.files) {
      for (const int32_t id : file.fields) {
        const auto found = witnesses_.find(id);
        if (found != witnesses_.end() && !found->second.name->is_used)
          open.push_back(&found->second);
      }
    }
    Status status = open.empty() ? Status::OK() : Ask(open, fragment, rows_to_keep);
    if (!store::IsDamage(status)) return status;
    // Damage is for `verify` to report.
    for (const Witness* witness : open) witness->name->is_used = true;
    return Status::OK();
  }

  std::unordered_set<int32_t> UnusedIds() const {
    std::unordered_set<int32_t> ids;
    for (const Name& name : names_) {
      if (!name.is_used) ids.insert(name.id);
    }
    return ids;
  }

 private:
  struct Name {
    int32_t id;
    size_t depth;
    std::atomic<bool> is_used;
  };

  // A leaf whose levels tell where a name is present.
  struct Witness {
    Name* name;
    table::FieldPath path;
  };

  void AddName(table::FieldPath path, size_t depth) {
    Name& name = names_.emplace_back(path[depth]->id, depth, false);
    ARROW_UNUSED(table::ForEachLeafPath(path, [&](const table::FieldPath& leaf) {
      witnesses_[leaf.back()->id] = {&name, leaf};
      return Status::OK();
    }));
  }

  void AddAttributes(const table::FieldPath& attrs) {
    for (const Field& attribute : attrs.back()->children) {
      table::FieldPath path = attrs;
      path.push_back(&attribute);
      AddName(std::move(path), attrs.size());
    }
  }

  // Most names are in the first row, so the batches start small.
  Status Ask(const std::vector<const Witness*>& open, const table::Fragment& fragment,
             const std::optional<Ranges>& rows_to_keep) const {
    constexpr int64_t kGrowth = 32;
    constexpr int64_t kMostRows = 8192;
    ARROW_ASSIGN_OR_RAISE(
        const Ranges rows,
        rows_to_keep ? *rows_to_keep : table::ReadLiveRows(snapshot_.store(), fragment));
    if (rows.empty()) return Status::OK();
    table::FragmentReader reader(snapshot_.store(), fragment);
    std::vector<std::pair<Name*, table::LeafReader>> leaves(open.size());
    for (size_t index = 0; index < open.size(); ++index) {
      leaves[index].first = open[index]->name;
      ARROW_ASSIGN_OR_RAISE(leaves[index].second, reader.OpenLeaf(open[index]->path));
    }
    for (Range window{0, 1}; window.begin < Count(rows) && !leaves.empty();) {
      const Ranges batch = Pick(rows, {&window, 1});
      table::Prefetch prefetch;
      for (const auto& [name, leaf] : leaves) prefetch.Add(leaf, batch);
      ARROW_RETURN_NOT_OK(prefetch.Fetch());
      for (const auto& [name, leaf] : leaves) {
        if (!leaf.file || name->is_used) continue;
        ARROW_ASSIGN_OR_RAISE(const file::LeafData data, leaf.Read(batch, &prefetch));
        if (!file::RowsPresentAt(leaf.shape, data, name->depth).empty()) name->is_used = true;
      }
      std::erase_if(leaves, [](const auto& leaf) { return leaf.first->is_used.load(); });
      window = {window.end, window.end + std::min(window.size() * kGrowth, kMostRows)};
    }
    return Status::OK();
  }

  const table::Snapshot& snapshot_;
  std::deque<Name> names_;
  std::unordered_map<int32_t, Witness> witnesses_;
};

// A name stays while one of Lance's indices is on it, on its stats, or on a field above or below.
Status SpareIndexed(const table::Snapshot& snapshot, std::unordered_set<int32_t>& unused) {
  ARROW_ASSIGN_OR_RAISE(const auto indices, table::ReadIndices(snapshot.manifest()));
  for (const table::Index& index : indices) {
    const auto spare = [&](const auto& self, const Field& field, bool is_below) -> bool {
      is_below |= std::ranges::count(index.fields, field.id) > 0;
      bool is_needed = is_below;
      for (const Field& child : field.children) is_needed |= self(self, child, is_below);
      if (is_needed) unused.erase(field.id);
      return is_needed;
    };
    for (const Field& column : snapshot.schema().fields) {
      spare(spare, column, false);
      const Field* stats = snapshot.FindColumn(model::StatsColumnName(column.name));
      if (stats != nullptr && spare(spare, *stats, false)) unused.erase(column.id);
    }
  }
  return Status::OK();
}

}  // namespace

file::Schema SchemaWithout(file::Schema schema, const std::unordered_set<int32_t>& ids) {
  const auto is_unused = [&](const Field& field) { return ids.contains(field.id); };
  std::unordered_set<std::string> stats;
  for (Field& column : schema.fields) {
    if (is_unused(column)) stats.insert(model::StatsColumnName(column.name));
    if (column.name == model::kGlobalAttrs) std::erase_if(column.children, is_unused);
    Field* attrs = model::IsVariable(column) ? model::FindChild(column, model::kAttrs) : nullptr;
    if (attrs == nullptr || std::erase_if(attrs->children, is_unused) == 0) continue;
    if (attrs->children.empty())
      column.children.erase(column.children.begin() + (attrs - column.children.data()));
  }
  std::erase_if(schema.fields, [&](const Field& column) {
    return is_unused(column) || stats.contains(column.name) ||
           (column.name == model::kGlobalAttrs && column.children.empty());
  });
  return schema;
}

Result<table::SnapshotPointer> WithoutUnusedNames(
    const table::SnapshotPointer& snapshot, const arrow::StopToken& stop,
    std::span<const std::optional<Ranges>> rows_to_keep) {
  const std::vector<table::Fragment>& fragments = snapshot->manifest().fragments;
  NameSearch search(*snapshot);
  ARROW_RETURN_NOT_OK(table::OverlapCalls(snapshot->store(), fragments.size(), [&](size_t index) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    return search.SearchIn(fragments[index],
                           rows_to_keep.empty() ? std::nullopt : rows_to_keep[index]);
  }));
  std::unordered_set<int32_t> unused = search.UnusedIds();
  ARROW_RETURN_NOT_OK(SpareIndexed(*snapshot, unused));
  if (unused.empty()) return snapshot;
  table::Manifest manifest = snapshot->manifest();
  manifest.schema = std::make_shared<file::Schema>(SchemaWithout(snapshot->schema(), unused));
  auto lean = std::make_shared<const table::Snapshot>(snapshot->environment(), std::move(manifest));
  // Lance needs some column in a table and in each fragment. Ours always have a hidden one.
  const auto is_bare = [&](const table::Fragment& one) { return lean->ColumnsOf(one).empty(); };
  return lean->schema().fields.empty() || std::ranges::any_of(fragments, is_bare) ? snapshot : lean;
}

}  // namespace lance_nd::maintenance
