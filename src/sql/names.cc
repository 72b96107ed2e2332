#include "sql/names.h"

#include <set>
#include <utility>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "sql/source.h"

namespace lance_nd::sql {
namespace {

std::string_view Metadata(const arrow::Field& field, std::string_view key) {
  const int index = field.metadata() ? field.metadata()->FindKey(key) : -1;
  return index < 0 ? std::string_view() : field.metadata()->value(index);
}

std::string_view LogicalName(const arrow::Field& field) {
  const std::string_view name = Metadata(field, "lance_nd:name");
  return name.empty() ? field.name() : name;
}

/// Whether the field is `<name>@<type>` or `<name>@raw`, and not just a name with an @ in it.
bool HasSuffix(const arrow::Field& field) {
  const size_t at = field.name().rfind('@');
  if (at == std::string::npos) return false;
  const std::string_view suffix = std::string_view(field.name()).substr(at);
  return suffix.find('%') == std::string_view::npos && !LogicalName(field).ends_with(suffix);
}

void AddNames(const arrow::FieldVector& fields, std::vector<std::string_view>& names) {
  for (const auto& field : fields) {
    if (!field->name().starts_with(kStatsPrefix)) names.push_back(LogicalName(*field));
  }
}

}  // namespace

const Names::Index& Names::IndexOf(const arrow::FieldVector& fields) {
  const auto [entry, is_new] = indexes_.try_emplace(&fields);
  Index& index = entry->second;
  for (int i = 0; is_new && i < std::ssize(fields); ++i) {
    index.by_physical_name.emplace(fields[i]->name(), i);
    index.by_logical_name[LogicalName(*fields[i])].push_back(i);
  }
  return index;
}

void Names::Find(const Field& parent, const arrow::FieldVector& fields, std::string_view name,
                 Fields& found) {
  const Index& index = IndexOf(fields);
  const auto siblings_of = [&](std::string_view text) -> std::vector<int> {
    if (const auto exact = index.by_physical_name.find(text);
        exact != index.by_physical_name.end()) {
      if (HasSuffix(*fields[exact->second])) return {exact->second};
      text = LogicalName(*fields[exact->second]);
    }
    const auto group = index.by_logical_name.find(text);
    return group == index.by_logical_name.end() ? std::vector<int>{} : group->second;
  };
  std::vector<int> matches = siblings_of(name);
  if (matches.empty() && name.ends_with('@')) {
    matches = siblings_of(name.substr(0, name.size() - 1));
    std::erase_if(matches, [&](int i) { return HasSuffix(*fields[i]); });
  }
  for (const int i : matches) {
    const arrow::Field& stored = *fields[i];
    const bool needs_at = !HasSuffix(stored) && siblings_of(stored.name()).size() > 1;
    Field& field = found.emplace_back(parent);
    field.path.push_back(stored.name());
    field.type = stored.type();
    field.position = i;
    field.suffix = HasSuffix(stored) ? stored.name().substr(stored.name().rfind('@')) : "";
    field.address +=
        (parent.path.empty() ? "" : ".") + SqlName(stored.name() + (needs_at ? "@" : ""));
    if (parent.path.empty()) {
      field.in_variable = Metadata(stored, "ARROW:extension:name") == "nd_arrow.array";
    }
    if (field.type->id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*stored.type());
      field.in_variable |= parent.path.empty() && extension.extension_name() == "nd_arrow.array";
      field.type = extension.storage_type();
    }
    field.undecoded = (parent.undecoded && field.is_values()) ||
                      (Metadata(stored, "lance_nd:raw") == "true" && name != stored.name());
  }
}

Fields Names::FindColumn(std::string_view name) {
  Fields found;
  Find({}, schema_.fields(), name, found);
  return found;
}

Fields Names::FindChild(const Fields& parents, std::string_view name) {
  Fields found;
  for (const Field& parent : parents) {
    if (parent.type->id() == arrow::Type::STRUCT) Find(parent, parent.type->fields(), name, found);
  }
  return found;
}

std::vector<std::string_view> Names::Known(const Fields& parents) const {
  std::vector<std::string_view> known;
  AddNames(schema_.fields(), known);
  for (const Field& parent : parents) AddNames(parent.type->fields(), known);
  return known;
}

Result<Fields> Names::Column(std::string_view name, bool any_case) {
  if (Fields found = FindColumn(name); !found.empty()) return found;
  if (const Fields attribute = FindChild(FindColumn(kGlobalAttributes), name); !attribute.empty()) {
    return InvalidArgument("unknown column {0}; the global attribute is {1}.{0}", SqlName(name),
                           kGlobalAttributes);
  }
  const std::vector<std::string_view> known = Known({});
  std::set<std::string_view> alike;
  const std::string lower = AsciiLower(name);
  for (const std::string_view candidate : known) {
    if (any_case && AsciiLower(candidate) == lower) alike.insert(candidate);
  }
  if (alike.size() == 1) return FindColumn(*alike.begin());
  return InvalidArgument("unknown column {}{}", SqlName(name), DidYouMean(name, known));
}

Result<Fields> Names::Child(const Fields& parents, std::string_view name) {
  if (Fields found = FindChild(parents, name); !found.empty()) return found;
  const std::string& parent = parents[0].address;
  if (parents[0].is_variable() && !FindChild(FindChild(parents, "attrs"), name).empty()) {
    return InvalidArgument("{0} has no field {1}; the attribute is {0}.attrs.{1}", parent,
                           SqlName(name));
  }
  std::vector<std::string_view> known;
  for (const Field& each : parents) {
    if (each.type->id() == arrow::Type::STRUCT) AddNames(each.type->fields(), known);
  }
  return InvalidArgument("{} has no field {}{}", parent, SqlName(name), DidYouMean(name, known));
}

}  // namespace lance_nd::sql
