#include "maintenance/edit/row/names.h"

#include <algorithm>

#include <arrow/scalar.h>

#include "base/text.h"
#include "base/user_text.h"
#include "maintenance/edit/row/attributes.h"
#include "maintenance/edit/row/xarray_section.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::edit {
namespace {

struct Reference {
  enum class To {
    /// Variables without which its owner makes no sense, or ones that only add to it.
    kNeeded,
    kOptional,
    kDimensions,
    /// Its keys, which end in a colon, are dimensions or coordinates.
    kAxesAsKeys,
  };
  std::string_view attribute;
  To to;
};

constexpr Reference kReferences[] = {
    {"coordinates", Reference::To::kNeeded},
    {"grid_mapping", Reference::To::kNeeded},
    {"formula_terms", Reference::To::kNeeded},
    {"geometry", Reference::To::kNeeded},
    {"node_coordinates", Reference::To::kNeeded},
    {"node_count", Reference::To::kNeeded},
    {"part_node_count", Reference::To::kNeeded},
    {"interior_ring", Reference::To::kNeeded},
    {"bounds", Reference::To::kOptional},
    {"climatology", Reference::To::kOptional},
    {"ancillary_variables", Reference::To::kOptional},
    {"cell_measures", Reference::To::kOptional},
    {"quantization", Reference::To::kOptional},
    {"compress", Reference::To::kDimensions},
    {"sample_dimension", Reference::To::kDimensions},
    {"instance_dimension", Reference::To::kDimensions},
    {"cell_methods", Reference::To::kAxesAsKeys},
};

const Reference* FindReference(std::string_view attribute) {
  const auto* const found = std::ranges::find(kReferences, attribute, &Reference::attribute);
  return found == std::end(kReferences) ? nullptr : found;
}

std::string_view PathOfGroup(std::string_view name) { return name.substr(0, name.rfind('/') + 1); }
std::string_view NameInGroup(std::string_view name) { return name.substr(name.rfind('/') + 1); }

/// A variable that gets another name, or with an empty one goes.
struct NameChange {
  std::string before, now;
  /// It is the coordinate of a dimension, which is renamed along with it.
  bool is_dimension = false;

  /// `owner` is the name of the variable that has the attribute.
  std::string Rewrite(std::string_view owner, std::string_view attribute, std::string text) const {
    constexpr std::string_view kGaps = " \t\r\n,";
    const Reference* reference = FindReference(attribute);
    if (reference == nullptr || (reference->to == Reference::To::kDimensions && !is_dimension) ||
        (reference->to == Reference::To::kAxesAsKeys && now.empty()))
      return text;
    size_t key = std::string::npos;
    for (size_t at = 0; (at = text.find_first_not_of(kGaps, at)) != std::string::npos;) {
      size_t end = std::min(text.find_first_of(kGaps, at), text.size());
      const bool is_key = text[end - 1] == ':';
      const std::string_view word = std::string_view(text).substr(at, end - at - (is_key ? 1 : 0));
      const bool may_name =
          attribute == "grid_mapping" || is_key == (reference->to == Reference::To::kAxesAsKeys);
      if (may_name && Names(word, owner)) {
        const size_t length = NameInGroup(word).size();
        if (now.empty()) {
          at = std::min(key, at);
          text.erase(at, std::min(text.find_first_not_of(kGaps, end), text.size()) - at);
          text.erase(text.find_last_not_of(kGaps) + 1);
          end = at;
        } else {
          text.replace(at + word.size() - length, length, NameInGroup(now));
          end += NameInGroup(now).size() - length;
        }
      }
      key = is_key ? at : std::string::npos;
      at = end;
    }
    return text;
  }

  // CF looks for a bare name in the owner's group, and then in those above.
  bool Names(std::string_view word, std::string_view owner) const {
    if (word.starts_with('/')) return word.substr(1) == before;
    return word == before ||
           (word == NameInGroup(before) && owner.starts_with(PathOfGroup(before)));
  }
};

bool IsIndexCoordinate(const Variable& variable) {
  return variable.dims.size() == 1 && variable.dims[0] == variable.name;
}

Status RewriteInRow(const NameChange& change, RowDraft& draft) {
  std::vector<std::pair<Target, std::string>> changed;
  const auto find = [&](const std::string& owner, const std::vector<Attribute>& attrs) {
    for (const Attribute& attribute : attrs) {
      if (!IsReference(attribute.name)) continue;
      const std::string text = model::TextOf(attribute.value);
      std::string now = change.Rewrite(owner, attribute.name, text);
      if (now != text) changed.emplace_back(Target{owner, attribute.name}, std::move(now));
    }
  };
  find("", draft.row().attrs);
  for (const Variable& variable : draft.row().variables) find(variable.name, variable.attrs);
  for (auto& [target, text] : changed) {
    const ScalarPtr value = text.empty() ? nullptr : arrow::MakeScalar(std::move(text));
    if (target.attribute != "coordinates" || !value) {
      ARROW_RETURN_NOT_OK(PutAttribute(draft, target, value));
      continue;
    }
    // The row's list was worked out from all those of the file, which the record keeps apart.
    auto& attrs =
        target.variable.empty() ? draft.row().attrs : draft.FindVariable(target.variable)->attrs;
    std::ranges::find(attrs, target.attribute, &Attribute::name)->value = value;
  }
  return Status::OK();
}

void RewriteLiterals(const NameChange& change, const std::string& owner,
                     std::vector<netcdf::FileAttribute>& attrs) {
  std::erase_if(attrs, [&](netcdf::FileAttribute& attr) {
    if (!attr.literal || !netcdf::IsText(attr.type) || !IsReference(attr.name)) return false;
    const std::string text(attr.type == netcdf::kChar
                               ? netcdf::WithoutTrailingNuls(attr.packed)
                               : netcdf::PackedReader(attr.packed).String().value_or(""));
    const std::string now = change.Rewrite(owner, attr.name, text);
    if (now == text) return false;
    attr.packed = attr.type == netcdf::kChar ? now : "";
    if (attr.type == netcdf::kString) netcdf::AppendPackedString(now, attr.packed);
    return now.empty();
  });
}

/// Also drops the dimensions whose sizes only this variable gave.
Status EraseFromFile(size_t place, netcdf::File& file) {
  file.variables.erase(file.variables.begin() + static_cast<int64_t>(place));
  std::vector<bool> is_used(file.dims.size());
  for (netcdf::FileVariable& variable : file.variables) {
    for (const int dim : variable.dims) is_used[dim] = true;
    std::optional<int>& axis = variable.coding.bounds_of;
    if (axis == place) {
      return InvalidArgument("{} takes its units of time from it; drop that too",
                             SqlName(file.NameInRow(variable)));
    }
    if (axis > place) --*axis;
  }
  for (int dim = static_cast<int>(file.dims.size()); dim-- > 0;) {
    if (is_used[dim] || file.dims[dim].size != netcdf::Dimension::kUnknownSize) continue;
    file.dims.erase(file.dims.begin() + dim);
    for (netcdf::FileVariable& variable : file.variables) {
      for (int& other : variable.dims) other -= other > dim ? 1 : 0;
    }
  }
  return Status::OK();
}

Status ChangeInRecord(const NameChange& change, RecordDraft& record) {
  netcdf::File& file = record.file;
  for (int group = 0; group < std::ssize(file.groups); ++group)
    RewriteLiterals(change, file.GroupPath(group), file.groups[group].attrs);
  for (netcdf::FileVariable& variable : file.variables)
    RewriteLiterals(change, file.NameInRow(variable), variable.attrs);
  const auto rewrite = [&](std::string_view key, const std::string& text) {
    return change.Rewrite("", key, text);
  };
  ARROW_RETURN_NOT_OK(xarray_section::RewriteEncodings(rewrite, record.xarray));
  ARROW_RETURN_NOT_OK(xarray_section::Rename({change.before}, change.now, record.xarray));
  if (change.is_dimension)
    ARROW_RETURN_NOT_OK(xarray_section::RenameDimension(change.before, change.now, record.xarray));
  netcdf::FileVariable* variable = record.Find(change.before);
  if (variable == nullptr) return Status::OK();
  if (change.now.empty()) return EraseFromFile(variable - file.variables.data(), file);
  const std::string path = file.GroupPath(variable->group);
  variable->name = NameInGroup(change.now);
  variable->row_name = path + variable->name == change.now ? "" : change.now;
  if (!change.is_dimension) return Status::OK();
  netcdf::Dimension& own = file.dims[variable->dims[0]];
  for (const netcdf::Dimension& dim : file.dims) {
    if (dim.group == own.group && dim.name == variable->name)
      return InvalidArgument("its file has a dimension {} already", SqlName(dim.name));
  }
  own.name = variable->name;
  return Status::OK();
}

Status Apply(const NameChange& change, RowDraft& draft) {
  ARROW_RETURN_NOT_OK(RewriteInRow(change, draft));
  return draft.ChangeRecord(fmt::format("name {} {} {}", SqlText(change.before),
                                        SqlText(change.now), change.is_dimension),
                            [&](RecordDraft& record) { return ChangeInRecord(change, record); });
}

Status Clash(const Target& before, const std::string& name) {
  return InvalidArgument("it has both {} and {}; drop one of them, or delete the row",
                         Escape(before.Spelling()), Escape(before.Renamed(name).Spelling()));
}

Result<bool> RenameVariable(const std::string& name, const std::string& now, RowDraft& draft) {
  const Variable* variable = draft.FindVariable(name);
  if (variable == nullptr) return false;
  if (draft.FindVariable(now) != nullptr) return Clash({name}, now);
  const NameChange change{name, now, IsIndexCoordinate(*variable)};
  for (Variable& other : draft.row().variables) {
    if (!change.is_dimension) break;
    if (std::ranges::count(other.dims, now) > 0)
      return InvalidArgument("it has a dimension {} already; choose another name", SqlName(now));
    std::ranges::replace(other.dims, name, now);
  }
  ARROW_RETURN_NOT_OK(Apply(change, draft));
  return true;
}

Result<bool> RenameAttribute(const Target& target, const std::string& now, RowDraft& draft) {
  if (!target.variable.empty() && draft.FindVariable(target.variable) == nullptr) return false;
  const ScalarPtr value = ValueOf(draft.row(), target);
  ARROW_RETURN_NOT_OK(CheckIsNotForDecoding(draft, target, nullptr));
  if (!value) return false;
  if (!now.empty()) {
    if (ValueOf(draft.row(), target.Renamed(now))) return Clash(target, now);
    ARROW_RETURN_NOT_OK(CheckIsNotForDecoding(draft, target.Renamed(now), value));
  }
  ARROW_RETURN_NOT_OK(RenameInRecord(draft, target, now));
  return true;
}

Status CheckIsNotNeeded(const Variable& variable, const Edit& drop, const Dataset& row) {
  const auto goes = [&](const Target& target) {
    return std::ranges::count(drop.names, target) > 0;
  };
  const NameChange change{variable.name};
  // The dimension that it labels, or that it joins to another.
  std::string dimension = IsIndexCoordinate(variable) ? variable.name : "";
  if (const Attribute* ragged = Find(variable.attrs, "sample_dimension"))
    dimension = Trimmed(model::TextOf(ragged->value));
  if (Find(variable.attrs, "instance_dimension") != nullptr && !variable.dims.empty())
    dimension = variable.dims[0];
  for (const Variable& other : row.variables) {
    if (goes({other.name})) continue;
    if (std::ranges::count(other.dims, dimension) > 0) {
      return InvalidArgument(
          "{0} is the coordinate of a dimension of {1}; drop {1} too, or keep {0}",
          SqlName(variable.name), SqlName(other.name));
    }
    for (const auto& [name, value] : other.attrs) {
      const Reference* reference = FindReference(name);
      const std::string text = model::TextOf(value);
      if (reference == nullptr || reference->to != Reference::To::kNeeded ||
          goes({other.name, name}) || change.Rewrite(other.name, name, text) == text)
        continue;
      return InvalidArgument(
          "{1} needs {0}, as {2} says; drop {1} too, or first take {0} out of "
          "that attribute with an update",
          SqlName(variable.name), SqlName(other.name), Escape(Target{other.name, name}.Spelling()));
    }
  }
  return Status::OK();
}

Result<bool> DropNames(const Edit& drop, RowDraft& draft) {
  std::vector<std::string> variables;
  bool has_some = false;
  for (const Target& target : drop.names) {
    if (!target.is_variable()) {
      ARROW_ASSIGN_OR_RAISE(const bool has_it, RenameAttribute(target, "", draft));
      has_some |= has_it;
    } else if (const Variable* variable = draft.FindVariable(target.variable)) {
      ARROW_RETURN_NOT_OK(CheckIsNotNeeded(*variable, drop, draft.row()));
      // Bounds must leave the record before the axis whose units they share.
      const bool has_bounds = Find(variable->attrs, "bounds") != nullptr;
      variables.insert(has_bounds ? variables.end() : variables.begin(), target.variable);
    }
  }
  for (const std::string& name : variables) ARROW_RETURN_NOT_OK(Apply({name}, draft));
  return has_some || !variables.empty();
}

}  // namespace

bool IsReference(std::string_view attribute) { return FindReference(attribute) != nullptr; }

Result<bool> PrepareNames(const Edit& edit, RowDraft& draft) {
  if (edit.kind == Edit::Kind::kDrop) return DropNames(edit, draft);
  const Target& target = edit.names.at(0);
  return target.is_variable() ? RenameVariable(target.variable, edit.new_name, draft)
                              : RenameAttribute(target, edit.new_name, draft);
}

void ChangeNames(const Edit& edit, Dataset& row) {
  const auto change = [&](auto& items, const std::string& name) {
    const auto found =
        std::ranges::find_if(items, [&](const auto& one) { return one.name == name; });
    if (found == items.end()) return;
    found->name = edit.new_name;
    if (edit.kind == Edit::Kind::kDrop) items.erase(found);
  };
  for (const Target& target : edit.names) {
    const auto owner = std::ranges::find(row.variables, target.variable, &Variable::name);
    if (target.is_variable()) {
      change(row.variables, target.variable);
    } else if (target.variable.empty()) {
      change(row.attrs, target.attribute);
    } else if (owner != row.variables.end()) {
      change(owner->attrs, target.attribute);
    }
  }
}

}  // namespace lance_nd::edit
