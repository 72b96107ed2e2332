#include "maintenance/delete/field_names.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "model/columns.h"
#include "read/plan/stats_link.h"

namespace lance_nd::maintenance {
namespace {

using file::Field;

// Adds those of `from` that `fields` lacks by name. No data file holds them, so they read as null.
void AddMissing(const std::vector<Field>& from, std::vector<Field>& fields) {
  std::unordered_map<std::string, size_t> positions;
  for (size_t i = 0; i < fields.size(); ++i) positions.emplace(fields[i].name, i);
  for (const Field& field : from) {
    const auto found = positions.find(field.name);
    if (found == positions.end()) {
      file::ForEachLeaf(fields.emplace_back(field), [](Field& leaf) { leaf.id = -1; });
    } else if (field.is_struct() && fields[found->second].is_struct()) {
      AddMissing(field.children, fields[found->second].children);
    }
  }
}

// Ids are used again after an overwrite or a drop. Stored values in common prove that it is one.
bool ShareValues(const table::Manifest& first, const table::Manifest& second, const Field& field) {
  std::set<int32_t> leaves;
  file::ForEachLeaf(field, [&](const Field& leaf) { leaves.insert(leaf.id); });
  std::set<std::string_view> paths;
  for (const table::Manifest* manifest : {&first, &second}) {
    for (const table::Fragment& fragment : manifest->fragments) {
      for (const table::DataFile& file : fragment.files) {
        const auto is_its = [&](int32_t id) { return leaves.contains(id); };
        if (std::ranges::none_of(file.fields, is_its)) continue;
        if (manifest == &first) paths.insert(file.path);
        if (manifest == &second && paths.contains(file.path)) return true;
      }
    }
  }
  return false;
}

bool WasCalled(const file::Schema& schema, const Field& field, const std::string& name) {
  if (WasRenamedFrom(field, name)) return true;
  const auto column = std::ranges::find(schema.fields, field.id, &Field::id);
  return column != schema.fields.end() &&
         std::ranges::count(read::FormerNames(schema, column - schema.fields.begin()), name) > 0;
}

}  // namespace

bool WasRenamedFrom(const Field& field, const std::string& name) {
  return std::ranges::any_of(field.metadata, [&](const auto& entry) {
    return entry.first.starts_with(model::kRenamedFromPrefix) && entry.second == name;
  });
}

void FieldNames::Add(table::Manifest manifest) {
  if (!newer_.schema || *newer_.schema != *manifest.schema) {
    AddMissing(manifest.schema->fields, all_fields_);
    if (newer_.schema) FindRenames(manifest);
  }
  newer_ = std::move(manifest);
}

void FieldNames::FindRenames(const table::Manifest& older) {
  std::unordered_map<int32_t, const Field*> by_id;
  file::ForEachField(newer_.schema->fields, [&](const Field& field) { by_id[field.id] = &field; });
  file::ForEachField(older.schema->fields, [&](const Field& before) {
    const auto found = by_id.find(before.id);
    if (found == by_id.end() || found->second->name == before.name) return;
    const Field& after = *found->second;
    if (!WasCalled(*newer_.schema, after, before.name) && !ShareValues(older, newer_, before))
      return;
    std::vector<std::string>& names = renamed_[before.id];
    for (const Field* field : {&after, &before}) {
      if (std::ranges::count(names, field->name) == 0) names.push_back(field->name);
      logical_names_[{before.id, field->name}] = model::LogicalName(*field);
    }
  });
}

Field FieldNames::Renamed(Field field, const std::string& name) const {
  read::NoteFormerName(field.name, field);
  field.name = name;
  std::erase_if(field.metadata, [](const auto& entry) { return entry.first == model::kNameKey; });
  model::MarkField(field, logical_names_.at({field.id, name}), false);
  return field;
}

const std::vector<std::string>* FieldNames::NamesOf(const Field& field) const {
  const auto found = renamed_.find(field.id);
  const bool is_it = found != renamed_.end() && std::ranges::count(found->second, field.name) > 0;
  return is_it ? &found->second : nullptr;
}

void FieldNames::AddOtherNames(std::vector<Field>& fields) const {
  for (size_t index = 0, count = fields.size(); index < count; ++index) {
    if (fields[index].is_struct()) AddOtherNames(fields[index].children);
    const std::vector<std::string>* names = NamesOf(fields[index]);
    if (names == nullptr) continue;
    for (const std::string& name : *names) {
      if (std::ranges::count(fields, name, &Field::name) == 0)
        fields.push_back(Renamed(fields[index], name));
    }
  }
}

// Returns whether a name has come to mean another field.
bool FieldNames::TakeNamesOfToday(std::vector<Field>& fields) const {
  bool differs = false;
  std::unordered_map<std::string, int32_t> owners;
  for (Field& field : fields) {
    differs |= TakeNamesOfToday(field.children);
    const std::vector<std::string>* names = NamesOf(field);
    if (names != nullptr && names->front() != field.name) owners.emplace(names->front(), field.id);
  }
  for (const Field& field : fields) differs |= owners.contains(field.name);
  for (Field& field : fields) {
    const std::vector<std::string>* names = NamesOf(field);
    if (names != nullptr && names->front() != field.name) field = Renamed(field, names->front());
  }
  std::erase_if(fields, [&](const Field& field) {
    return owners.contains(field.name) && owners[field.name] != field.id;
  });
  return differs;
}

std::vector<file::Schema> FieldNames::ReadingsOf(const file::Schema& schema) const {
  std::vector<file::Schema> readings = {schema};
  if (!renamed_.empty() && !TakeNamesOfToday(readings.emplace_back(schema).fields))
    readings.pop_back();
  for (file::Schema& reading : readings) {
    if (!renamed_.empty()) AddOtherNames(reading.fields);
    AddMissing(all_fields_, reading.fields);
  }
  return readings;
}

}  // namespace lance_nd::maintenance
