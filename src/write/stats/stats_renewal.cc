#include "write/stats/stats_renewal.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "model/columns.h"
#include "read/plan/stats_link.h"
#include "table/features.h"
#include "write/fragments/convert.h"
#include "write/merge.h"
#include "write/stats/stats.h"

namespace lance_nd::write {
namespace {

using file::Field;

bool IsStatsColumn(const Field& column) { return column.name.starts_with(model::kStatsOfPrefix); }

std::string_view VariableNamedBy(const Field& stats) {
  return std::string_view(stats.name).substr(model::kStatsOfPrefix.size());
}

bool CanHaveStats(const Field& column) {
  const Field* values = read::FindValueField(column);
  if (values == nullptr || !values->is_leaf() || file::DictionaryKeyBits(values->type) > 0)
    return false;
  const auto type = file::LeafType(values->type);
  return type.ok() && TypeHasStats(**type);
}

// For each column of stats that stays, its variable: the one that it is linked to, or else the one
// that it is named after, if that has no other.
std::unordered_map<const Field*, const Field*> OwnersOfStats(const file::Schema& schema) {
  std::unordered_map<const Field*, const Field*> owners;
  std::unordered_map<std::string_view, const Field*> without_stats;
  for (const Field& column : schema.fields) {
    if (model::IsVariable(column)) without_stats.emplace(column.name, &column);
  }
  for (const auto& [variable, stats] : LinkedStats(schema)) {
    if (without_stats.erase(variable->name) > 0) owners.emplace(stats, variable);
  }
  for (const Field& stats : schema.fields) {
    if (!IsStatsColumn(stats) || owners.contains(&stats)) continue;
    const auto named = without_stats.find(VariableNamedBy(stats));
    if (named != without_stats.end() && CanHaveStats(*named->second) &&
        read::CanBeStatsOf(*named->second, stats)) {
      owners.emplace(&stats, named->second);
    }
  }
  return owners;
}

Field NumberedStatsColumn(const Field& variable, int32_t& next_id) {
  Field stats = model::NewStatsColumn(variable);
  stats.id = next_id++;
  for (Field& bound : stats.children) {
    bound.id = next_id++;
    bound.metadata = model::EncodingOf(model::ValueField(variable));
  }
  return stats;
}

// Gives each variable a column of stats that is linked to it. What an unlinked one held is dropped.
void LinkAll(table::Manifest& manifest) {
  const std::shared_ptr<const file::Schema> before = manifest.schema;
  std::unordered_set<const Field*> linked;
  for (const auto& [variable, stats] : LinkedStats(*before)) linked.insert(variable);
  std::unordered_map<std::string_view, size_t> stats_by_variable;
  std::vector<size_t> unlinked;
  for (size_t position = 0; position < before->fields.size(); ++position) {
    const Field& column = before->fields[position];
    if (IsStatsColumn(column)) stats_by_variable.emplace(VariableNamedBy(column), position);
    if (!linked.contains(&column) && CanHaveStats(column)) unlinked.push_back(position);
  }
  if (unlinked.empty()) return;
  auto schema = std::make_shared<file::Schema>(*before);
  int32_t next_id = manifest.NextFieldId();
  std::vector<int32_t> doubtful;
  for (const size_t position : unlinked) {
    const Field& variable = before->fields[position];
    const auto [place, is_new] = stats_by_variable.emplace(variable.name, schema->fields.size());
    if (is_new) schema->fields.push_back(NumberedStatsColumn(variable, next_id));
    Field& stats = schema->fields[place->second];
    proto::Set(stats.metadata, model::kStatsOfKey, std::to_string(model::ValueField(variable).id));
    read::NoteFormerName(variable.name, schema->fields[position]);
    for (const Field& bound : stats.children) doubtful.push_back(bound.id);
  }
  for (table::Fragment& fragment : manifest.fragments) fragment.Forget(doubtful);
  manifest.schema = std::move(schema);
}

}  // namespace

std::vector<VariableWithStats> LinkedStats(const file::Schema& schema) {
  std::vector<VariableWithStats> pairs;
  std::vector<const Field*> apart;
  for (const Field& column : schema.fields) {
    if (!IsStatsColumn(column)) continue;
    if (&column != schema.fields.data() && read::AreLinked(*(&column - 1), column)) {
      pairs.push_back({&column - 1, &column});
    } else if (!column.children.empty()) {
      apart.push_back(&column);
    }
  }
  if (apart.empty()) return pairs;
  std::unordered_map<std::string, const Field*> by_values;
  for (const Field& column : schema.fields) {
    if (const Field* values = read::FindValueField(column))
      by_values.emplace(std::to_string(values->id), &column);
  }
  for (const Field* stats : apart) {
    const std::string* named = proto::Get(stats->metadata, model::kStatsOfKey);
    auto found = by_values.find(std::to_string(stats->children[0].id - 1));
    if (found == by_values.end() && named != nullptr) found = by_values.find(*named);
    if (found != by_values.end() && read::AreLinked(*found->second, *stats))
      pairs.push_back({found->second, stats});
  }
  return pairs;
}

std::shared_ptr<const file::Schema> WithStatsInPlace(std::shared_ptr<const file::Schema> schema) {
  const auto is_named_right = [](const VariableWithStats& pair) {
    return VariableNamedBy(*pair.stats) == pair.variable->name;
  };
  const auto count = std::ranges::count_if(schema->fields, IsStatsColumn);
  if (std::ranges::count_if(LinkedStats(*schema), is_named_right) == count) return schema;
  const auto owners = OwnersOfStats(*schema);
  auto mended = std::make_shared<file::Schema>(*schema);
  const auto copy_of = [&](const Field* field) -> Field& {
    return mended->fields[field - schema->fields.data()];
  };
  std::unordered_set<int32_t> kept;
  for (const Field& column : schema->fields) {
    const auto owner = owners.find(&column);
    if (owner == owners.end()) continue;
    const auto [stats, variable] = *owner;
    kept.insert(stats->id);
    if (is_named_right({variable, stats})) continue;
    read::NoteFormerName(VariableNamedBy(*stats), copy_of(variable));
    copy_of(stats).name = model::StatsColumnName(variable->name);
  }
  std::erase_if(mended->fields, [&](const Field& column) {
    return IsStatsColumn(column) && !kept.contains(column.id);
  });
  return *mended == *schema ? schema : mended;
}

Result<bool> RenewStats(const table::Snapshot& snapshot, std::span<const VariableWithStats> pairs,
                        const StatsRenewal& renewal, table::Fragment& fragment) {
  const table::Fragment before = fragment;
  const table::FragmentReader reader(snapshot.store(), before);
  // A file of stats is named after the one file that it was computed from.
  std::map<const table::DataFile*, std::vector<Conversion>> by_file;
  std::vector<int32_t> stale;
  for (const auto& [variable, stats] : pairs) {
    const table::DataFile* file = reader.FileOf(model::ValueField(*variable));
    if (file == nullptr || read::HasTrueStats(reader, *variable, *stats)) continue;
    const table::FieldPath values = ToLeaf({variable, model::FindChild(*variable, model::kValues)});
    by_file[file].push_back({values, values, stats});
    for (const Field& bound : stats->children) stale.push_back(bound.id);
  }
  if (stale.empty()) return false;
  fragment.Forget(stale);
  if (renewal.files == nullptr) return true;
  const ConvertOptions options{table::FileMinorVersion(snapshot.manifest()), {}, renewal.stop};
  for (const auto& [file, conversions] : by_file) {
    auto written = WriteConverted(*renewal.files, before, conversions, options);
    // Damage is for `verify` to report.
    if (store::IsNotFound(written.status()) || KindOf(written.status()) == ErrorKind::kCorrupt)
      continue;
    ARROW_RETURN_NOT_OK(std::move(written).Value(&fragment.files.emplace_back()));
  }
  return fragment != before;
}

Result<table::SnapshotPointer> WithTrueStats(const table::SnapshotPointer& snapshot,
                                             const StatsRenewal& renewal) {
  table::Manifest next = snapshot->manifest();
  next.schema = WithStatsInPlace(next.schema);
  if (model::HasStats(*next.schema)) LinkAll(next);
  const std::vector<VariableWithStats> pairs = LinkedStats(*next.schema);
  std::atomic<bool> is_changed = next.schema != snapshot->manifest().schema;
  const auto renew = [&](size_t index) -> Status {
    ARROW_ASSIGN_OR_RAISE(const bool was_stale,
                          RenewStats(*snapshot, pairs, renewal, next.fragments[index]));
    if (was_stale) is_changed = true;
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(task::ForEachTask(renewal.files ? renewal.files->executor() : Executor(),
                                        next.fragments.size(), renew));
  if (!is_changed) return snapshot;
  KeepReadable(*snapshot, next);
  return std::make_shared<const table::Snapshot>(snapshot->environment(), std::move(next));
}

}  // namespace lance_nd::write
