#include "write/routing/router.h"

#include <algorithm>
#include <ranges>

#include <arrow/type.h>

#include "base/limits.h"
#include "file/encodings/encoding_options.h"
#include "model/columns.h"
#include "write/stats/stats.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd::write {
namespace {

using file::Field;

Field& OnlyLeaf(Field& field) { return field.is_leaf() ? field : OnlyLeaf(field.children[0]); }

// Short, and free of the characters that a column's name cannot have.
std::string SiblingSuffix(const Field& field) {
  if (field.is_list()) return "list_" + SiblingSuffix(field.children[0]);
  std::string suffix = field.type.substr(0, field.type.find(':', field.type.find(':') + 1));
  std::ranges::replace(suffix, ':', '_');
  return suffix;
}

}  // namespace

FieldsByName::Name& FieldsByName::Find(const std::string& name) {
  auto* entry = last == nullptr ? nullptr : last->next;
  if (entry == nullptr || entry->first != name) {
    entry = &*names.try_emplace(name).first;
    if (last != nullptr) last->next = entry;
  }
  last = &entry->second;
  return *last;
}

Router::Router(std::shared_ptr<const file::Schema> schema, int32_t next_id, Settings settings,
               StoredFits stored_fits)
    : schema_(WithStatsInPlace(std::move(schema))),
      next_id_(next_id),
      settings_(std::move(settings)),
      stored_fits_(std::move(stored_fits)) {
  column_by_name_.reserve(schema_->fields.size());
  for (size_t position = 0; position < schema_->fields.size(); ++position) {
    column_by_name_.emplace(schema_->fields[position].name, position);
  }
}

std::shared_ptr<const file::Schema> Router::ShareSchema() {
  own_schema_ = nullptr;
  return schema_;
}

file::Schema& Router::SchemaToChange() {
  if (own_schema_ == nullptr) {
    auto copy = std::make_shared<file::Schema>(*schema_);
    own_schema_ = copy.get();
    schema_ = std::move(copy);
  }
  return *own_schema_;
}

Result<Destination*> Router::RouteVariable(const std::string& name, bool raw,
                                           const TypePointer& type, const Fits& fits) {
  if (settings_.casting != Casting::kAuto && model::IsReservedName(name)) {
    return Error(ErrorKind::kSchemaMismatch, "the variable name '{}' is reserved; rename it", name);
  }
  return Route(nullptr, name, raw, type, fits);
}

Result<Destination*> Router::RouteAttribute(Destination& owner, const std::string& name,
                                            const TypePointer& type, const Fits& fits) {
  return Route(&owner, name, false, type, fits);
}

Result<Destination*> Router::Route(Destination* owner, const std::string& name, bool raw,
                                   const TypePointer& type, const Fits& fits) {
  const auto describe = [&] {
    if (owner == nullptr) return fmt::format("variable '{}'", name);
    if (owner == global_attrs_) return fmt::format("global attribute '{}'", name);
    return fmt::format("attribute '{}' of '{}'", name,
                       model::LogicalName(schema_->fields[owner->position]));
  };
  ARROW_ASSIGN_OR_RAISE(FieldsByName::Name * entry, Lookup(owner, name));
  // A data file may hold a name and its siblings, but it is routed in one go without rows.
  if (row_ > 0 && std::exchange(entry->last_row, row_) == row_) {
    return InvalidArgument("{} comes twice in one dataset", describe());
  }
  const Destination* first = nullptr;
  for (Destination* destination : entry->destinations) {
    if (destination->raw != raw) continue;
    if (destination->type == type || destination->type->Equals(*type)) return destination;
    if (first == nullptr) first = destination;
  }
  for (Destination* destination : entry->destinations) {
    if (destination->raw != raw) continue;
    ARROW_ASSIGN_OR_RAISE(const bool adapted, Adapt(*destination, type, fits));
    if (adapted) return destination;
  }
  if (first != nullptr && settings_.casting != Casting::kAuto) {
    return Error(ErrorKind::kSchemaMismatch,
                 "{} is {} in the table and {} in the new data, which this casting mode cannot "
                 "reconcile without loss; the mode 'auto' keeps both",
                 describe(), first->type->ToString(), type->ToString());
  }
  ARROW_ASSIGN_OR_RAISE(Destination * destination,
                        At(describe(), AddDestination(owner, name, raw, type, first != nullptr)));
  entry->destinations.push_back(destination);
  undo_.emplace_back([entry] { entry->destinations.pop_back(); });
  return destination;
}

// Whether the destination can take values of this type, if need be after it is widened.
Result<bool> Router::Adapt(Destination& destination, const TypePointer& type, const Fits& fits) {
  const Casting casting = settings_.casting;
  if (casting == Casting::kNo) return false;
  // Each row keeps its own type.
  if (casting == Casting::kAuto) return IsSameText(*type, *destination.type);
  if (IsExactCast(*type, *destination.type)) return true;
  if (casting == Casting::kSameKind) return IsSameKindCast(*type, *destination.type);
  if (IsSafeCast(*type, *destination.type)) return fits(destination.type);

  const bool may_widen = casting == Casting::kPromote && destination.owner == nullptr;
  const TypePointer wider = may_widen ? PromotedType(destination.type, type) : nullptr;
  if (!wider) return false;
  if (!type->Equals(wider) && !IsExactCast(*type, *wider)) {
    ARROW_ASSIGN_OR_RAISE(const bool new_values_fit, fits(wider));
    if (!new_values_fit) return false;
  }
  if (!IsExactCast(*destination.type, *wider)) {
    if (destination.has_large_integers) return false;
    ARROW_ASSIGN_OR_RAISE(const bool old_values_fit, stored_fits_(destination, wider));
    if (!old_values_fit) return false;
  }
  ARROW_RETURN_NOT_OK(Retype(destination, wider));
  return true;
}

Result<FieldsByName::Name*> Router::Lookup(Destination* owner, const std::string& name) {
  FieldsByName& known = owner == nullptr ? variables_ : owner->attrs;
  if (!std::exchange(known.is_loaded, true)) {
    const Field* attrs = owner == nullptr ? nullptr : AttrsOf(*owner);
    const std::span<const Field> fields = owner == nullptr   ? schema_->fields
                                          : attrs != nullptr ? attrs->children
                                                             : std::span<const Field>();
    known.names.reserve(fields.size());
    for (size_t position = 0; position < fields.size(); ++position) {
      const Field& field = fields[position];
      if (owner == nullptr && !model::IsVariable(field)) continue;
      if (owner != nullptr && field.name != model::LogicalName(field))
        known.renamed.insert(field.name);
      known.names[model::LogicalName(field)].destinations.push_back(&destinations_.emplace_back(
          Destination{.owner = owner, .position = position, .raw = model::HoldsRawValues(field)}));
    }
  }
  FieldsByName::Name& entry = known.Find(name);
  for (Destination* destination : entry.destinations) {
    if (destination->type) continue;
    const Field& field = *PathOf(*destination).back();
    ARROW_ASSIGN_OR_RAISE(const auto converted, file::ToArrow(owner ? field : field.children[0]));
    destination->type = converted->type();
  }
  return &entry;
}

Result<std::vector<Destination*>> Router::FindVariable(const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const FieldsByName::Name* entry, Lookup(nullptr, name));
  return entry->destinations;
}

Result<Destination*> Router::AddDestination(Destination* owner, const std::string& name, bool raw,
                                            const TypePointer& type, bool is_sibling) {
  Field field;
  if (owner == nullptr) {
    ARROW_ASSIGN_OR_RAISE(field, model::NewVariableColumn(model::EscapeColumnName(name), type));
  } else {
    ARROW_ASSIGN_OR_RAISE(field, file::FromArrow(arrow::Field(name, type)));
  }
  if (raw) field.name += "@raw";
  if (is_sibling)
    field.name += "@" + SiblingSuffix(owner == nullptr ? model::ValueField(field) : field);
  field.name = FreeName(owner, field.name);
  model::MarkField(field, name, raw);
  Destination& destination =
      destinations_.emplace_back(Destination{.owner = owner, .type = type, .raw = raw});
  if (owner != nullptr) {
    if (field.name != name) {
      owner->attrs.renamed.insert(field.name);
      undo_.emplace_back([owner, taken = field.name] { owner->attrs.renamed.erase(taken); });
    }
    destination.position = AddAttribute(*owner, std::move(field));
  } else {
    destination.position = AddColumn(std::move(field), EncodingFor(name));
    UpdateStats(destination);
  }
  return &destination;
}

bool Router::IsTaken(Destination* owner, const std::string& field_name) const {
  if (owner == nullptr) return column_by_name_.contains(field_name);
  const FieldsByName& fields = owner->attrs;
  const auto entry = fields.names.find(field_name);
  return fields.renamed.contains(field_name) ||
         (entry != fields.names.end() &&
          std::ranges::any_of(entry->second.destinations, [&](const Destination* destination) {
            return PathOf(*destination).back()->name == field_name;
          }));
}

// Someone may really have called a variable "a%2Eb" or "x@raw".
std::string Router::FreeName(Destination* owner, const std::string& wanted) {
  std::string name = wanted;
  for (int number = 2; IsTaken(owner, name); ++number) {
    name = fmt::format("{}~{}", wanted, number);
  }
  return name;
}

size_t Router::AddColumn(Field column, const proto::StringMap& encoding) {
  if (const std::string* layout = proto::Get(encoding, file::kStructuralEncodingKey)) {
    proto::Set(column.metadata, file::kStructuralEncodingKey, *layout);
  }
  Number(column, encoding);
  column_by_name_.emplace(column.name, schema_->fields.size());
  SchemaToChange().fields.push_back(std::move(column));
  undo_.emplace_back([this] {
    column_by_name_.erase(schema_->fields.back().name);
    SchemaToChange().fields.pop_back();
  });
  return schema_->fields.size() - 1;
}

size_t Router::AddAttribute(Destination& owner, Field attribute) {
  Field& column = SchemaToChange().fields[owner.position];
  if (AttrsOf(owner) == nullptr) {
    column.children.push_back({.name = std::string(model::kAttrs),
                               .id = next_id_++,
                               .type = "struct",
                               .nullable = false});
    undo_.emplace_back(
        [this, &owner] { SchemaToChange().fields[owner.position].children.pop_back(); });
  }
  Number(attribute, &owner == global_attrs_ ? settings_.column_defaults
                                            : model::EncodingOf(model::ValueField(column)));
  std::vector<Field>& attrs = AttrsToChange(owner).children;
  attrs.push_back(std::move(attribute));
  undo_.emplace_back([this, &owner] { AttrsToChange(owner).children.pop_back(); });
  return attrs.size() - 1;
}

void Router::Number(Field& field, const proto::StringMap& encoding) {
  field.id = next_id_++;
  for (const auto& [key, value] : encoding) {
    if (field.is_leaf() && key != file::kStructuralEncodingKey)
      proto::Set(field.metadata, key, value);
  }
  for (Field& child : field.children) Number(child, encoding);
}

Destination& Router::GlobalAttrs() {
  if (global_attrs_ != nullptr) return *global_attrs_;
  const auto found = column_by_name_.find(std::string(model::kGlobalAttrs));
  const size_t position = found != column_by_name_.end()
                              ? found->second
                              : AddColumn(model::NewGlobalAttrsColumn(), settings_.column_defaults);
  global_attrs_ = &destinations_.emplace_back(Destination{.position = position});
  undo_.emplace_back([this] { global_attrs_ = nullptr; });
  return *global_attrs_;
}

const Field& Router::HiddenColumn(Field wanted) {
  const auto found = column_by_name_.find(wanted.name);
  const size_t position =
      found != column_by_name_.end() ? found->second : AddColumn(std::move(wanted), {});
  return schema_->fields[position];
}

void Router::MarkWidened(const Destination& variable) {
  if (model::IsWidened(schema_->fields[variable.position])) return;
  RememberColumn(variable.position);
  proto::Set(SchemaToChange().fields[variable.position].metadata, model::kWidenedKey, "true");
}

Status Router::Retype(Destination& destination, const TypePointer& type) {
  ARROW_ASSIGN_OR_RAISE(const Field typed, file::FromArrow(arrow::Field("item", ItemType(type))));
  SchemaToChange();
  RememberColumn(destination.position);
  MarkWidened(destination);
  undo_.emplace_back([this, &destination, before = destination.type, count = changed_.size()] {
    destination.type = before;
    changed_.resize(count);
  });
  Field& leaf = OnlyLeaf(const_cast<Field&>(*PathOf(destination).back()));
  leaf.type = typed.type;
  leaf.id = next_id_++;
  destination.type = type;
  if (std::ranges::count(changed_, &destination) == 0) changed_.push_back(&destination);
  UpdateStats(destination);
  return Status::OK();
}

void Router::RememberColumn(size_t position) {
  undo_.emplace_back([this, position, before = schema_->fields[position]] {
    SchemaToChange().fields[position] = before;
  });
}

void Router::UpdateStats(const Destination& variable) {
  const Field& column = SchemaToChange().fields[variable.position];
  const auto found = column_by_name_.find(model::StatsColumnName(column.name));
  if (found != column_by_name_.end()) {
    RememberColumn(found->second);
    for (Field& bound : SchemaToChange().fields[found->second].children) {
      bound.type = model::ValueField(column).type;
      bound.id = next_id_++;
    }
  } else if (model::HasStats(*schema_) && TypeHasStats(*variable.type)) {
    AddColumn(model::NewStatsColumn(column), model::EncodingOf(model::ValueField(column)));
  }
}

Status Router::CheckFieldCount() const {
  // Each field has an id of its own, so few schemas need counting.
  if (undo_.empty() || next_id_ <= limits::kFields) return Status::OK();
  const size_t count = file::CountFields(schema_->fields);
  if (count <= limits::kFields) return Status::OK();
  return InvalidArgument("the table would have {} fields, and the limit is {}; use a second table",
                         count, limits::kFields);
}

void Router::Rollback() {
  for (const auto& undo : undo_ | std::views::reverse) undo();
  undo_.clear();
}

Field& Router::AttrsToChange(const Destination& owner) {
  SchemaToChange();
  return const_cast<Field&>(*AttrsOf(owner));
}

const Field* Router::AttrsOf(const Destination& owner) const {
  const Field& column = schema_->fields[owner.position];
  return model::IsVariable(column) ? model::FindChild(column, model::kAttrs) : &column;
}

table::FieldPath Router::PathOf(const Destination& destination) const {
  const Field& column = schema_->fields[destination.owner != nullptr ? destination.owner->position
                                                                     : destination.position];
  table::FieldPath path = {&column};
  if (model::IsVariable(column))
    path.push_back(
        model::FindChild(column, destination.owner != nullptr ? model::kAttrs : model::kValues));
  if (destination.owner != nullptr) path.push_back(&path.back()->children[destination.position]);
  return path;
}

const Field* Router::StatsColumn(const Destination& variable) const {
  const auto found =
      column_by_name_.find(model::StatsColumnName(schema_->fields[variable.position].name));
  return found == column_by_name_.end() ? nullptr : &schema_->fields[found->second];
}

proto::StringMap Router::EncodingFor(const std::string& variable) const {
  proto::StringMap keys = settings_.column_defaults;
  if (const auto own = settings_.column_options.find(variable);
      own != settings_.column_options.end()) {
    for (const auto& [key, value] : own->second) proto::Set(keys, key, value);
  }
  return keys;
}

}  // namespace lance_nd::write
