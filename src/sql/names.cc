#include "sql/names.h"

#include <algorithm>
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

/// What makes a field a sibling, such as "@raw". A name may have an @ of its own.
std::string_view Suffix(const arrow::Field& field) {
  size_t at = field.name().find('@');
  for (auto own = std::ranges::count(LogicalName(field), '@'); own > 0 && at != std::string::npos;
       --own) {
    at = field.name().find('@', at + 1);
  }
  return at == std::string::npos ? std::string_view() : std::string_view(field.name()).substr(at);
}

void AddNames(const arrow::FieldVector& fields, std::vector<std::string_view>& names) {
  for (const auto& field : fields) {
    if (!field->name().starts_with(kStatsOfPrefix)) names.push_back(LogicalName(*field));
  }
}

}  // namespace

class Names::Index {
 public:
  explicit Index(const arrow::FieldVector& fields) : fields_(fields) {
    for (int i = 0; i < std::ssize(fields); ++i) by_physical_name_.emplace(fields[i]->name(), i);
    for (int i = 0; i < std::ssize(fields); ++i) by_logical_name_[LogicalNameAt(i)].push_back(i);
  }

  void Find(const Field& parent, std::string_view name, Fields& found) const {
    const Matches matches = Match(name);
    for (const int i : matches.positions) {
      Field& field = found.emplace_back(Describe(parent, i));
      field.undecoded |= !matches.alone && Metadata(Owner(i), "lance_nd:raw") == "true";
    }
  }

  Fields FindStored(std::string_view name) const {
    const auto found = by_physical_name_.find(name);
    return found == by_physical_name_.end() ? Fields{} : Fields{Describe({}, found->second)};
  }

 private:
  struct Matches {
    std::vector<int> positions;
    /// The name asked for this one field, whatever its siblings.
    bool alone = false;
  };

  /// The variable that a column of stats belongs to, whose siblings it shares. Else the field.
  const arrow::Field& Owner(int i) const {
    const std::string_view name = fields_[i]->name();
    if (!name.starts_with(kStatsOfPrefix)) return *fields_[i];
    const auto owner = by_physical_name_.find(name.substr(kStatsOfPrefix.size()));
    return *fields_[owner == by_physical_name_.end() ? i : owner->second];
  }

  std::string LogicalNameAt(int i) const {
    const arrow::Field& owner = Owner(i);
    return fmt::format("{}{}", &owner == fields_[i].get() ? "" : kStatsOfPrefix,
                       LogicalName(owner));
  }

  std::vector<int> Siblings(std::string_view logical_name) const {
    const auto found = by_logical_name_.find(std::string(logical_name));
    return found == by_logical_name_.end() ? std::vector<int>{} : found->second;
  }

  /// Logical names come first, since they are the ones that users see.
  Matches Match(std::string_view name) const {
    if (std::vector<int> siblings = Siblings(name); !siblings.empty()) return {std::move(siblings)};
    const bool alone = name.ends_with('@');
    if (alone) name.remove_suffix(1);
    if (const auto stored = by_physical_name_.find(name); stored != by_physical_name_.end()) {
      const int i = stored->second;
      return alone || !Suffix(Owner(i)).empty() ? Matches{{i}, true}
                                                : Matches{Siblings(LogicalNameAt(i))};
    }
    for (int i = 0; (alone || name.find('@') != std::string_view::npos) && i < std::ssize(fields_);
         ++i) {
      if (LogicalNameAt(i).append(Suffix(Owner(i))) == name) return {{i}, true};
    }
    return {};
  }

  Field Describe(const Field& parent, int i) const {
    const arrow::Field& stored = *fields_[i];
    const bool is_column = parent.path.empty();
    const bool needs_at = Match(stored.name()).positions != std::vector<int>{i};
    Field field = parent;
    field.path.push_back(stored.name());
    field.type = stored.type();
    field.position = i;
    field.suffix = Suffix(stored);
    field.address += (is_column ? "" : ".") + SqlName(stored.name() + (needs_at ? "@" : ""));
    std::string extension_name(Metadata(stored, "ARROW:extension:name"));
    if (field.type->id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*stored.type());
      extension_name = extension.extension_name();
      field.type = extension.storage_type();
    }
    if (is_column) field.in_variable = extension_name == "nd_arrow.array";
    // The attributes and dimensions of a raw variable mean what they say.
    field.undecoded &= !field.in_variable || field.is_values();
    return field;
  }

  const arrow::FieldVector& fields_;
  std::unordered_map<std::string_view, int> by_physical_name_;
  std::unordered_map<std::string, std::vector<int>> by_logical_name_;
};

const Names::Index& Names::IndexOf(const arrow::FieldVector& fields) {
  std::shared_ptr<const Index>& index = indexes_[&fields];
  if (!index) index = std::make_shared<Index>(fields);
  return *index;
}

Fields Names::FindColumn(std::string_view name) {
  Fields found;
  IndexOf(schema_.fields()).Find({}, name, found);
  return found;
}

Fields Names::FindChild(const Fields& parents, std::string_view name) {
  Fields found;
  for (const Field& parent : parents) {
    if (parent.type->id() != arrow::Type::STRUCT) continue;
    IndexOf(parent.type->fields()).Find(parent, name, found);
  }
  return found;
}

Fields Names::FindStored(std::string_view name) {
  return IndexOf(schema_.fields()).FindStored(name);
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
  const std::string lower = AsciiToLower(name);
  for (const std::string_view candidate : known) {
    if (any_case && AsciiToLower(candidate) == lower) alike.insert(candidate);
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
