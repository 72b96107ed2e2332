#include "model/names.h"

#include <algorithm>
#include <utility>

#include <arrow/extension_type.h>
#include <arrow/type.h>
#include <arrow/util/key_value_metadata.h>

#include "base/user_text.h"
#include "model/values/types.h"

namespace lance_nd::model {
namespace {

std::string_view Metadata(const arrow::Field& field, std::string_view key) {
  const int index = field.metadata() ? field.metadata()->FindKey(key) : -1;
  return index < 0 ? std::string_view() : field.metadata()->value(index);
}

std::string_view LogicalName(const arrow::Field& field) {
  const std::string_view name = Metadata(field, kNameKey);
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
    if (!field->name().starts_with(kStatsPrefix)) names.push_back(LogicalName(*field));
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
      found.emplace_back(Describe(parent, i)).is_alone |= matches.alone;
    }
  }

  Fields FindStored(std::string_view name) const {
    const auto found = by_physical_name_.find(name);
    return found == by_physical_name_.end() ? Fields{} : Fields{Describe({}, found->second)};
  }

  Field Describe(const Field& parent, int i) const {
    const arrow::Field& stored = *fields_[i];
    Field field = parent;
    field.path.push_back(stored.name());
    field.type = stored.type();
    field.name = LogicalName(stored);
    field.position = i;
    std::string extension_name(Metadata(stored, kExtensionNameKey));
    if (field.type->id() == arrow::Type::EXTENSION) {
      const auto& extension = static_cast<const arrow::ExtensionType&>(*stored.type());
      extension_name = extension.extension_name();
      field.type = extension.storage_type();
    }
    field.type = WorkingType(field.type);
    if (!parent.path.empty()) return field;
    if (extension_name == kVariableExtension) field.variable = field.name;
    field.is_raw = Metadata(Owner(i), kRawKey) == "true";
    field.is_widened = Metadata(stored, kWidenedKey) == "true";
    return field;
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

Fields Names::FindGlobalAttribute(std::string_view name) {
  return FindChild(FindColumn(kGlobalAttrs), name);
}

Fields Names::FindAttribute(const Field& variable, std::string_view name) {
  return FindChild(FindChild({variable}, kAttrs), name);
}

Fields Names::AllVariables() {
  Fields variables;
  const Index& index = IndexOf(schema_.fields());
  for (int position = 0; position < schema_.num_fields(); ++position) {
    Field column = index.Describe({}, position);
    if (column.is_variable()) variables.push_back(std::move(column));
  }
  return variables;
}

Result<VariableFields> Names::Describe(const Field& variable,
                                       std::span<const std::string_view> attributes) {
  const auto list_of = [&](std::string_view name) {
    const Fields found = FindChild({variable}, name);
    const bool is_list = found.size() == 1 && found[0].type->id() == arrow::Type::LIST;
    return is_list ? ItemType(found[0].type) : arrow::null();
  };
  const std::string& column = variable.path[0];
  VariableFields fields{variable,
                        list_of(kValues),
                        {column, std::string(kValues)},
                        {column, std::string(kDimNames)},
                        {column, std::string(kDimSizes)}};
  if (fields.item_type->id() == arrow::Type::NA ||
      list_of(kDimNames)->id() != arrow::Type::STRING ||
      list_of(kDimSizes)->id() != arrow::Type::UINT32) {
    return Error(ErrorKind::kInvalidTable, "{} is not laid out as a variable", SqlName(column));
  }
  const Fields stats = IndexOf(schema_.fields()).FindStored(StatsColumnName(column));
  const Fields min = FindChild(stats, "min");
  const Fields max = FindChild(stats, "max");
  if (min.size() == 1 && max.size() == 1 && min[0].type->Equals(fields.item_type) &&
      max[0].type->Equals(fields.item_type)) {
    fields.min = min[0].path;
    fields.max = max[0].path;
  }
  const Fields attrs = attributes.empty() ? Fields() : FindChild({variable}, kAttrs);
  for (const std::string_view name : attributes) {
    std::ranges::move(FindChild(attrs, name), std::back_inserter(fields.attributes));
  }
  return fields;
}

std::vector<std::string_view> Names::Known() {
  std::vector<std::string_view> known;
  AddNames(schema_.fields(), known);
  for (const Field& attributes : FindColumn(kGlobalAttrs))
    AddNames(attributes.type->fields(), known);
  return known;
}

std::vector<std::string_view> Names::KnownInAnyCase(std::string_view name) {
  if (by_lowercase_.empty()) {
    for (const std::string_view known : Known()) by_lowercase_.emplace(AsciiToLower(known), known);
  }
  std::vector<std::string_view> alike;
  for (auto [entry, end] = by_lowercase_.equal_range(AsciiToLower(name)); entry != end; ++entry) {
    if (std::ranges::count(alike, entry->second) == 0) alike.push_back(entry->second);
  }
  return alike;
}

bool Names::Knows(std::string_view text) {
  if (!KnownInAnyCase(text).empty()) return true;
  const size_t dot = text.find('.');
  if (dot == std::string_view::npos || FindColumn(text.substr(0, dot)).empty()) return false;
  const std::string_view rest = text.substr(dot + 1);
  return text.starts_with(kGlobalAttrs) || rest.starts_with("attrs.") ||
         !FindChild(FindColumn(text.substr(0, dot)), rest).empty();
}

Result<Reference> Names::Bare(std::string_view name, bool any_case) {
  Reference reference{SqlName(name), SqlText(name), FindColumn(name)};
  if (reference.fields.empty() || reference.fields[0].is_variable()) {
    std::ranges::move(FindGlobalAttribute(name), std::back_inserter(reference.fields));
  }
  if (!reference.fields.empty()) return reference;
  if (const auto alike = KnownInAnyCase(name); any_case && alike.size() == 1) return Bare(alike[0]);
  if (allows_unknown_) return reference;
  return InvalidArgument("there is no variable or global attribute {}{}", SqlName(name),
                         DidYouMean(name, Known()));
}

bool Names::IsBare(std::string_view name) {
  return allows_unknown_ || !FindColumn(name).empty() || !FindGlobalAttribute(name).empty();
}

Result<Reference> Names::Child(const Reference& parent, std::string_view name) {
  Reference child{parent.spelling + "." + SqlName(name), parent.key + "." + SqlText(name),
                  FindChild(parent.fields, name), parent.owners, std::string(name)};
  std::ranges::copy_if(parent.fields, std::back_inserter(child.owners), &Field::is_variable);
  const bool is_variable = parent.owners.empty() && !child.owners.empty();
  const bool is_attrs = parent.last_name == kAttrs && !parent.owners.empty();
  if (!child.fields.empty() || (is_variable && name == kAttrs) ||
      (is_attrs && IsMovedByDecoding(name))) {
    return child;
  }
  if (is_variable &&
      (IsMovedByDecoding(name) || !FindChild(FindChild(parent.fields, kAttrs), name).empty())) {
    return InvalidArgument("{0} has no field {1}; the attribute is {0}.attrs.{1}", parent.spelling,
                           SqlName(name));
  }
  if (allows_unknown_) return child;
  std::vector<std::string_view> known;
  for (const Field& each : parent.fields) {
    if (each.type->id() == arrow::Type::STRUCT) AddNames(each.type->fields(), known);
  }
  return InvalidArgument("{} has no field {}{}", parent.spelling, SqlName(name),
                         DidYouMean(name, known));
}

bool IsMovedByDecoding(std::string_view attribute) {
  constexpr std::string_view kMoved[] = {"units",         "calendar",     "_FillValue",
                                         "missing_value", "scale_factor", "add_offset",
                                         "_Unsigned",     "_Encoding"};
  return std::ranges::count(kMoved, attribute) > 0;
}

}  // namespace lance_nd::model
