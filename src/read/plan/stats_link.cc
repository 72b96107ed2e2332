#include "read/plan/stats_link.h"

#include <algorithm>

#include "model/columns.h"
#include "table/commit/new_files.h"

namespace lance_nd::read {
namespace {

using file::Field;

// A new variable has seven fields, and its stats are numbered right after them.
constexpr int32_t kIdOfValues = 2;
constexpr int32_t kIdOfMin = 8;

std::vector<std::string> NotedNames(const Field& variable) {
  std::vector<std::string> names;
  while (const std::string* name = proto::Get(
             variable.metadata, fmt::format("{}{}", model::kFormerNamePrefix, names.size()))) {
    names.push_back(*name);
  }
  return names;
}

}  // namespace

const Field* FindValueField(const Field& variable) {
  const Field* values = model::FindChild(variable, model::kValues);
  const bool is_list = values != nullptr && values->children.size() == 1;
  return is_list && model::IsVariable(variable) ? values->children.data() : nullptr;
}

bool CanBeStatsOf(const Field& variable, const Field& stats) {
  const Field* values = FindValueField(variable);
  const auto is_bound = [&](const Field& bound, std::string_view name) {
    return bound.name == name && bound.is_leaf() && bound.type == values->type;
  };
  return values != nullptr && stats.name.starts_with(model::kStatsOfPrefix) &&
         stats.children.size() == 2 && is_bound(stats.children[0], "min") &&
         is_bound(stats.children[1], "max");
}

bool AreLinked(const Field& variable, const Field& stats) {
  if (!CanBeStatsOf(variable, stats)) return false;
  const int32_t values = FindValueField(variable)->id;
  const int32_t min = stats.children[0].id;
  const bool were_made_together =
      values == variable.id + kIdOfValues && min == variable.id + kIdOfMin;
  const bool were_widened_together = min == values + 1;
  if (were_made_together || were_widened_together) return true;
  const std::string* owner = proto::Get(stats.metadata, model::kStatsOfKey);
  return owner != nullptr && *owner == std::to_string(values);
}

bool HasTrueStats(const table::FragmentReader& fragment, const Field& variable,
                  const Field& stats) {
  const table::DataFile* values = fragment.FileOf(*FindValueField(variable));
  const table::DataFile* bounds = fragment.FileOf(stats.children[0]);
  if (values == nullptr || bounds == nullptr || bounds != fragment.FileOf(stats.children[1]) ||
      table::WriterOf(bounds->path).empty()) {
    return false;
  }
  return !table::WriterOf(values->path).empty() || table::IsDerivedFrom(bounds->path, values->path);
}

const Field* FindTrueStats(const table::Snapshot& snapshot, const table::FragmentReader& fragment,
                           const std::string& column) {
  const Field* variable = snapshot.FindColumn(column);
  const Field* stats = snapshot.FindColumn(model::StatsColumnName(column));
  const bool are_true = variable != nullptr && stats != nullptr && AreLinked(*variable, *stats) &&
                        HasTrueStats(fragment, *variable, *stats);
  return are_true ? stats : nullptr;
}

std::vector<std::string> FormerNames(const file::Schema& schema, size_t position) {
  const Field& column = schema.fields[position];
  // Readers go by this key, whatever the column is called.
  if (!model::IsVariable(column) || proto::Get(column.metadata, model::kNameKey) != nullptr)
    return {};
  std::vector<std::string> names = NotedNames(column);
  if (position + 1 < schema.fields.size() && AreLinked(column, schema.fields[position + 1]))
    names.push_back(schema.fields[position + 1].name.substr(model::kStatsOfPrefix.size()));
  std::erase(names, column.name);
  std::ranges::reverse(names);
  return names;
}

void NoteFormerName(std::string_view name, Field& variable) {
  const std::vector<std::string> names = NotedNames(variable);
  if (std::ranges::count(names, name) > 0) return;
  proto::Set(variable.metadata, fmt::format("{}{}", model::kFormerNamePrefix, names.size()), name);
}

model::Renames RenamesIn(const table::Snapshot& snapshot, const table::Fragment& fragment) {
  const file::Schema& schema = snapshot.schema();
  model::Renames renames;
  for (const size_t position : snapshot.ColumnsOf(fragment)) {
    const std::string& now = schema.fields[position].name;
    for (std::string& before : FormerNames(schema, position)) {
      const Field* heir = snapshot.FindColumn(before);
      const bool is_swap =
          heir != nullptr &&
          std::ranges::count(FormerNames(schema, heir - schema.fields.data()), now) > 0;
      renames.push_back({now, std::move(before), heir != nullptr, is_swap});
    }
  }
  return renames;
}

}  // namespace lance_nd::read
