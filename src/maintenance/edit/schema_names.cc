#include "maintenance/edit/schema_names.h"

#include <algorithm>

#include "maintenance/compact/unused_names.h"
#include "model/columns.h"
#include "write/merge.h"

namespace lance_nd::edit {
namespace {

using file::Field;

/// Calls `visit` with each field that stores the name, and with the list that it is in.
template <typename Visit>
void ForEachFieldOf(const Target& target, file::Schema& schema, const Visit& visit) {
  for (Field& column : schema.fields) {
    if (!target.LiesIn(column)) continue;
    if (target.is_variable()) {
      visit(column, schema.fields);
      continue;
    }
    Field* attrs = target.variable.empty() ? &column : model::FindChild(column, model::kAttrs);
    if (attrs == nullptr) continue;
    for (Field& attribute : attrs->children) {
      if (model::LogicalName(attribute) == target.attribute) visit(attribute, attrs->children);
    }
  }
}

/// If other rows have the name already, the field becomes a sibling of theirs.
void RenameField(const Target& target, const std::string& name, Field& field,
                 std::vector<Field>& neighbours) {
  const auto stored = [&](const std::string& text) {
    return target.is_variable() ? model::EscapeColumnName(text) : text;
  };
  const auto is_taken = [&](const std::string& text) {
    return std::ranges::count(neighbours, text, &Field::name) > 0;
  };
  const std::string before = field.name, stem = stored(target.name());
  std::string wanted =
      stored(name) + (before.starts_with(stem + "@") ? before.substr(stem.size()) : "");
  if (is_taken(wanted)) wanted += "@" + stem;
  std::string free = wanted;
  for (int number = 2; is_taken(free); ++number) free = fmt::format("{}~{}", wanted, number);

  const auto stats = std::ranges::find(neighbours, model::StatsColumnName(before), &Field::name);
  if (target.is_variable() && stats != neighbours.end()) stats->name = model::StatsColumnName(free);
  field.name = std::move(free);
  std::erase_if(field.metadata, [](const auto& entry) { return entry.first == model::kNameKey; });
  model::MarkField(field, name, false);
  const auto earlier = std::ranges::count_if(field.metadata, [](const auto& entry) {
    return entry.first.starts_with(model::kRenamedFromPrefix);
  });
  proto::Set(field.metadata, fmt::format("{}{}", model::kRenamedFromPrefix, earlier), before);
}

}  // namespace

Status ChangeNamesInSchema(const Edit& edit, const table::Snapshot& latest, table::Manifest& next) {
  file::Schema schema = *next.schema;
  std::unordered_set<int32_t> dropped;
  for (const Target& target : edit.names) {
    ForEachFieldOf(target, schema, [&](Field& field, std::vector<Field>& neighbours) {
      if (edit.kind == Edit::Kind::kRename)
        return RenameField(target, edit.new_name, field, neighbours);
      dropped.insert(field.id);
    });
  }
  next.schema =
      std::make_shared<file::Schema>(maintenance::SchemaWithout(std::move(schema), dropped));
  write::KeepReadable(latest, next);
  const table::Snapshot after(latest.environment(), table::Manifest{.schema = next.schema});
  const auto is_bare = [&](const table::Fragment& one) { return after.ColumnsOf(one).empty(); };
  if (!next.schema->fields.empty() && std::ranges::none_of(next.fragments, is_bare))
    return Status::OK();
  return InvalidArgument("some rows would have no column left; delete those rows first");
}

}  // namespace lance_nd::edit
