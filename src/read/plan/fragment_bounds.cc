#include "read/plan/fragment_bounds.h"

#include <algorithm>
#include <mutex>

#include <arrow/type.h>

#include "read/plan/row_order.h"

namespace lance_nd::read {
namespace {

/// The leaves that have a say in the values of one name. Bounds are known by those of them that
/// their fragment has, so they follow a rename, and no longer count once the fragment gains one.
class LeavesOfName {
 public:
  LeavesOfName(const table::Snapshot& snapshot, std::span<const ColumnPath> columns) {
    for (const ColumnPath& column : columns) {
      const table::FieldPath path = FindField(snapshot, column);
      if (path.empty()) continue;
      file::ForEachLeaf(*path.back(), [&](const file::Field& leaf) { ids_.push_back(leaf.id); });
    }
    std::ranges::sort(ids_);
  }

  std::vector<int32_t> In(const table::Fragment& fragment) const {
    std::vector<int32_t> held;
    for (const table::DataFile& file : fragment.files) {
      std::ranges::copy_if(file.fields, std::back_inserter(held),
                           [&](int32_t id) { return std::ranges::binary_search(ids_, id); });
    }
    std::ranges::sort(held);
    return held;
  }

  /// Null if the fragment has none.
  const table::KeyBounds* BoundsIn(const table::Fragment& fragment) const {
    if (fragment.bounds.empty()) return nullptr;
    const auto found = std::ranges::find(fragment.bounds, In(fragment), &table::KeyBounds::leaves);
    return found == fragment.bounds.end() ? nullptr : &*found;
  }

 private:
  std::vector<int32_t> ids_;
};

/// Deleted rows count too, so that the bounds are true of the fragment in any version.
Result<std::optional<sql::ValueBounds>> MeasureBounds(const table::Snapshot& snapshot,
                                                      const table::Fragment& fragment,
                                                      const sql::BoundsRecipe& recipe,
                                                      const arrow::StopToken& stop) {
  // The values of a split file lie in other fragments as well.
  ARROW_ASSIGN_OR_RAISE(const table::PartLabels parts,
                        table::ReadPartLabels(snapshot.store(), snapshot.schema(), fragment));
  if (!parts.empty()) return std::nullopt;
  FragmentColumns columns(snapshot, fragment);
  sql::BoundsTally tally;
  sql::Notes notes;
  std::mutex mutex;
  const auto add = [&](int64_t, const sql::DatumView& values, int64_t index) {
    const std::scoped_lock lock(mutex);
    tally.Add(values, index);
    return Status::OK();
  };
  for (const sql::SortKey& key : recipe.keys) {
    ARROW_RETURN_NOT_OK(
        VisitKeys(columns, Complement({}, fragment.physical_rows), key, notes, stop, add));
  }
  return tally.Finish(notes);
}

/// Adds to `bounds`, which has a list for each fragment.
Status AddBoundsOfKey(const table::Snapshot& snapshot, const sql::BoundsRecipe& recipe,
                      const arrow::StopToken& stop,
                      std::span<std::vector<table::KeyBounds>> bounds) {
  const LeavesOfName leaves(snapshot, recipe.columns);
  return table::OverlapCalls(snapshot.store(), bounds.size(), [&](size_t index) -> Status {
    const table::Fragment& fragment = snapshot.manifest().fragments[index];
    if (const table::KeyBounds* known = leaves.BoundsIn(fragment)) {
      bounds[index].push_back(*known);
      return Status::OK();
    }
    ARROW_ASSIGN_OR_RAISE(const auto found, MeasureBounds(snapshot, fragment, recipe, stop));
    if (!found) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(file::Field field, file::FromArrow(arrow::Field("", found->type)));
    bounds[index].push_back(
        {leaves.In(fragment), std::move(field.type), found->least, found->greatest, found->units});
    return Status::OK();
  });
}

}  // namespace

Status RecordBounds(const table::Environment& environment, std::span<const std::string> keys,
                    const arrow::StopToken& stop, table::Manifest& manifest) {
  std::vector<std::vector<table::KeyBounds>> bounds(manifest.fragments.size());
  if (!keys.empty()) {
    const table::Snapshot snapshot(environment, manifest);
    ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
    for (const std::string& key : keys) {
      // A name that the table remembers may have gone.
      const auto recipe = sql::BoundsRecipe::OfKey(key, schema).ValueOr(std::nullopt);
      if (recipe) ARROW_RETURN_NOT_OK(AddBoundsOfKey(snapshot, *recipe, stop, bounds));
    }
  }
  for (size_t index = 0; index < bounds.size(); ++index)
    manifest.fragments[index].bounds = std::move(bounds[index]);
  return Status::OK();
}

Result<Ranges> RuleOutFragments(const table::Snapshot& snapshot, const sql::Predicate& filter) {
  const std::vector<table::Fragment>& fragments = snapshot.manifest().fragments;
  const auto has_bounds = [](const table::Fragment& one) { return !one.bounds.empty(); };
  if (std::ranges::none_of(fragments, has_bounds)) return Ranges();
  return filter.RuleOut(std::ssize(fragments), [&](std::span<const ColumnPath> columns) {
    const LeavesOfName leaves(snapshot, columns);
    std::vector<std::optional<sql::ValueBounds>> all(fragments.size());
    for (size_t index = 0; index < all.size(); ++index) {
      const table::KeyBounds* stored = leaves.BoundsIn(fragments[index]);
      const auto type = stored != nullptr ? file::LeafType(stored->type).ValueOr(nullptr) : nullptr;
      if (type) all[index] = {type, stored->least, stored->greatest, stored->units};
    }
    return all;
  });
}

}  // namespace lance_nd::read
