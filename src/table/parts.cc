#include "table/parts.h"

#include <algorithm>

#include <arrow/array/array_nested.h>
#include <arrow/array/array_primitive.h>

#include "table/deletions.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

namespace lance_nd::table {
namespace {

// Empty if the schema has no field for labels.
FieldPath PathOfLabels(const file::Schema& schema) {
  const auto owner = std::ranges::find(schema.fields, kPartOwner, &file::Field::name);
  if (owner == schema.fields.end()) return {};
  const auto field = std::ranges::find(owner->children, kPartAttribute, &file::Field::name);
  const bool fits = field != owner->children.end() && field->children.size() == 1 &&
                    field->children[0].type == "int64";
  return fits ? FieldPath{&*owner, &*field} : FieldPath();
}

Result<PartLabels> ReadLabelsAt(store::Store& store, const FieldPath& path,
                                const Fragment& fragment) {
  PartLabels labels;
  if (path.empty()) return labels;
  FragmentReader reader(store, fragment);
  if (!reader.Has(*path.back())) return labels;
  ARROW_ASSIGN_OR_RAISE(const FieldReader field, reader.OpenField(path));
  ARROW_ASSIGN_OR_RAISE(const auto read, field.Read(Complement({}, fragment.physical_rows)));
  if (read->type_id() != arrow::Type::LIST) return labels;
  const auto& lists = static_cast<const arrow::ListArray&>(*read);
  const auto& numbers = static_cast<const arrow::Int64Array&>(*lists.values());
  for (int64_t row = 0; row < lists.length(); ++row) {
    if (lists.IsNull(row) || lists.value_length(row) != 3) continue;
    const int64_t* first = numbers.raw_values() + lists.value_offset(row);
    const PartLabel label{first[0], first[1], first[2]};
    if (label.number >= 0 && label.number < label.count)
      labels.emplace_hint(labels.end(), row, label);
  }
  return labels;
}

Result<PartLabels> ReadLiveLabels(store::Store& store, const FieldPath& path,
                                  const Fragment& fragment) {
  ARROW_ASSIGN_OR_RAISE(PartLabels labels, ReadLabelsAt(store, path, fragment));
  if (labels.empty()) return labels;
  ARROW_ASSIGN_OR_RAISE(const Ranges deleted, ReadDeletedRows(store, fragment));
  std::erase_if(labels, [&](const auto& entry) { return Contains(deleted, entry.first); });
  return labels;
}

// The first part of a group stands for it. Returns whether each such part is a head.
Result<bool> CountAmong(store::Store& store, const FieldPath& path,
                        std::span<Fragment* const> fragments) {
  std::vector<Result<PartLabels>> labels(fragments.size());
  ARROW_RETURN_NOT_OK(OverlapCalls(store, fragments.size(), [&](size_t index) {
    labels[index] = ReadLiveLabels(store, path, *fragments[index]);
    // Damage must not keep a table from being opened and mended.
    return store::IsDamage(labels[index].status()) ? Status::OK() : labels[index].status();
  }));
  std::unordered_map<int64_t, int64_t> first_parts;
  for (const Result<PartLabels>& some : labels) {
    if (!some.ok()) continue;
    for (const auto& [row, label] : *some) {
      int64_t& first = first_parts.try_emplace(label.group, label.number).first->second;
      first = std::min(first, label.number);
    }
  }
  for (size_t index = 0; index < fragments.size(); ++index) {
    if (!labels[index].ok()) continue;
    fragments[index]->further_parts = std::ranges::count_if(*labels[index], [&](const auto& entry) {
      return entry.second.number > first_parts.at(entry.second.group);
    });
  }
  return std::ranges::all_of(first_parts, [](const auto& entry) { return entry.second == 0; });
}

}  // namespace

bool CanHaveParts(const file::Schema& schema) { return !PathOfLabels(schema).empty(); }

Result<PartLabels> ReadPartLabels(store::Store& store, const file::Schema& schema,
                                  const Fragment& fragment) {
  return ReadLabelsAt(store, PathOfLabels(schema), fragment);
}

Status CountFurtherParts(store::Store& store, const Manifest* known, Manifest& manifest) {
  const FieldPath path = PathOfLabels(*manifest.schema);
  if (path.empty()) {
    for (Fragment& fragment : manifest.fragments) fragment.further_parts = 0;
    return Status::OK();
  }
  std::unordered_map<std::string_view, const Fragment*> earlier;
  for (const Fragment& fragment : known ? known->fragments : std::span<const Fragment>())
    earlier.emplace(fragment.files[0].path, &fragment);
  std::vector<Fragment*> changed, all;
  for (Fragment& fragment : manifest.fragments) {
    all.push_back(&fragment);
    const auto same = earlier.find(fragment.files[0].path);
    if (same != earlier.end() && same->second->deletions == fragment.deletions) {
      fragment.further_parts = same->second->further_parts;
    } else {
      changed.push_back(&fragment);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const bool have_heads, CountAmong(store, path, changed));
  return have_heads || changed == all ? Status::OK() : CountAmong(store, path, all).status();
}

Status PartIndex::Build(const Snapshot& snapshot) {
  snapshot_ = &snapshot;
  const FieldPath path = PathOfLabels(snapshot.schema());
  if (path.empty()) return Status::OK();
  const std::vector<Fragment>& fragments = snapshot.manifest().fragments;
  std::vector<Result<PartLabels>> labels(fragments.size());
  ARROW_RETURN_NOT_OK(OverlapCalls(snapshot.store(), fragments.size(), [&](size_t index) {
    labels[index] = ReadLiveLabels(snapshot.store(), path, fragments[index]);
    const Status status = snapshot.Explain(labels[index].status());
    return store::IsDamage(status) ? Status::OK() : status;
  }));
  for (size_t index = 0; index < fragments.size(); ++index) {
    if (!labels[index].ok()) continue;
    for (const auto& [row, label] : *labels[index]) {
      PartGroup& group =
          groups_.try_emplace(label.group, PartGroup{label.count, {}, label.count}).first->second;
      if (label.number < group.count && !group.places.contains(label.number)) --group.missing;
      group.places.emplace(label.number, PartPlace{index, row});
    }
  }
  for (size_t index = 0; index < fragments.size(); ++index) {
    const Fragment& fragment = fragments[index];
    if (labels[index].ok()) {
      fragments_[fragment.files[0].path] = Classify(*labels[index]);
    } else if (fragment.further_parts == fragment.live_rows()) {
      fragments_[fragment.files[0].path].followers = Complement({}, fragment.physical_rows);
    }
  }
  return Status::OK();
}

FragmentParts PartIndex::Classify(const PartLabels& labels) const {
  FragmentParts parts;
  for (const auto& [row, label] : labels) {
    const auto group = groups_.find(label.group);
    if (group != groups_.end() && group->second.leader() == label.number) {
      parts.leaders.emplace(row, &group->second);
    } else {
      Extend(parts.followers, {row, row + 1});
    }
  }
  return parts;
}

Result<const FragmentParts*> PartIndex::In(const Fragment& fragment) const {
  static const FragmentParts none;
  if (groups_.empty() && fragment.further_parts == 0) return &none;
  std::unique_lock lock(mutex_);
  const std::string& key = fragment.files[0].path;
  if (const auto known = fragments_.find(key); known != fragments_.end()) return &known->second;
  lock.unlock();
  ARROW_ASSIGN_OR_RAISE(const PartLabels labels,
                        ReadPartLabels(snapshot_->store(), snapshot_->schema(), fragment));
  lock.lock();
  return &fragments_.emplace(key, Classify(labels)).first->second;
}

void PartIndex::AddOtherParts(std::span<Ranges> rows, Given given) const {
  std::map<size_t, std::vector<int64_t>> more;
  for (const auto& [id, group] : groups_) {
    const auto [first, end] = group.places.equal_range(group.leader());
    const auto is_given = [&](const auto& part) {
      return Contains(rows[part.second.fragment], part.second.row);
    };
    if (given == Given::kLeader ? !std::all_of(first, end, is_given)
                                : std::ranges::none_of(group.places, is_given))
      continue;
    for (const auto& [number, place] : group.places) more[place.fragment].push_back(place.row);
  }
  for (auto& [fragment, numbers] : more) {
    std::ranges::sort(numbers);
    Ranges added;
    for (const int64_t row : numbers) Extend(added, {row, row + 1});
    rows[fragment] = Union(rows[fragment], added);
  }
}

Result<const FragmentParts*> PartsIn(const Snapshot& snapshot, const Fragment& fragment) {
  ARROW_ASSIGN_OR_RAISE(const PartIndex* index, snapshot.Parts());
  return index->In(fragment);
}

Result<Ranges> ReadLeadingRows(const Snapshot& snapshot, const Fragment& fragment) {
  ARROW_ASSIGN_OR_RAISE(Ranges live, ReadLiveRows(snapshot.store(), fragment));
  ARROW_ASSIGN_OR_RAISE(const FragmentParts* parts, PartsIn(snapshot, fragment));
  if (parts->followers.empty()) return live;
  return Intersection(live, Complement(parts->followers, fragment.physical_rows));
}

}  // namespace lance_nd::table
