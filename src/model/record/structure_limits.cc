#include "model/record/structure_limits.h"

#include <algorithm>

#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

Status InVariableNamed(std::string_view name, const Status& status) {
  return At(fmt::format("variable '{}'", ShownName(name)), status);
}

}  // namespace

std::string ShownName(std::string_view name) {
  constexpr size_t kShownBytes = 80;
  return ToUtf8(Clipped(name, kShownBytes)) + (name.size() > kShownBytes ? "..." : "");
}

Status PastLimit(int64_t limit, std::string_view things) {
  return InvalidArgument("it has more than the limit of {} {}", limit, things);
}

Status HeaderTooLarge() {
  return InvalidArgument("its names and attributes take more than the limit of {} MiB",
                         kMaxHeaderBytes >> 20U);
}

Status GroupsTooDeep() { return PastLimit(kMaxGroupDepth, "levels of groups"); }

Status TooManyDimensions(std::string_view variable) {
  return InVariableNamed(variable, PastLimit(limits::kRank, "dimensions"));
}

Status TypeTooDeep(std::string_view name) {
  return At(fmt::format("type '{}'", ShownName(name)), PastLimit(kMaxTypeLevels, "levels"));
}

Status NameTooLong(std::string_view name, size_t limit) {
  return InvalidArgument("the name '{}' is longer than the limit of {} bytes", ShownName(name),
                         limit);
}

Status StructureCheck::AddDefinitions() {
  if (file_.groups.size() > kMaxDefinitions) return PastLimit(kMaxDefinitions, "groups");
  if (file_.dims.size() > kMaxDefinitions) return PastLimit(kMaxDefinitions, "dimensions");
  if (file_.types.size() > kMaxDefinitions) return PastLimit(kMaxDefinitions, "types");
  path_bytes_.assign(file_.groups.size(), 0);
  std::vector<int> depths(file_.groups.size());
  for (size_t i = 1; i < file_.groups.size(); ++i) {
    const Group& group = file_.groups[i];
    ARROW_RETURN_NOT_OK(AddName(group.name, group.parent));
    path_bytes_[i] = path_bytes_[group.parent] + group.name.size() + 1;
    depths[i] = depths[group.parent] + 1;
    if (depths[i] > kMaxGroupDepth) return GroupsTooDeep();
  }
  for (const Dimension& dim : file_.dims) ARROW_RETURN_NOT_OK(AddName(dim.name, dim.group));
  for (const UserType& type : file_.types) ARROW_RETURN_NOT_OK(AddType(type));
  return Status::OK();
}

Status StructureCheck::AddGroupAttributes(int group) {
  group_attributes_ += std::ssize(file_.groups[group].attrs);
  if (group_attributes_ > kMaxAttributesOfOne) {
    return PastLimit(kMaxAttributesOfOne, "global and group attributes");
  }
  return AddAttributes(file_.groups[group].attrs, group);
}

Status StructureCheck::AddAttributes(const std::vector<FileAttribute>& attrs, int group) {
  attributes_ += std::ssize(attrs);
  for (const FileAttribute& attr : attrs) {
    ARROW_RETURN_NOT_OK(AddName(attr.name, group));
    ARROW_RETURN_NOT_OK(
        AddUse(attr.type, attr.row_name.size() + attr.packed.size() + attr.padding));
  }
  return Status::OK();
}

Status StructureCheck::AddVariable(const FileVariable& variable) {
  if (++variables_ > kMaxDefinitions) return PastLimit(kMaxDefinitions, "variables");
  ARROW_RETURN_NOT_OK(AddName(variable.name, variable.group));
  if (variable.dims.size() > limits::kRank) return TooManyDimensions(variable.name);
  if (variable.attrs.size() > kMaxAttributesOfOne) {
    return InVariableNamed(variable.name, PastLimit(kMaxAttributesOfOne, "attributes"));
  }
  // A record has these once for many variables.
  int64_t bytes =
      variable.row_name.size() + (variable.coding.missing ? variable.coding.missing->size() : 0);
  for (const Storage::Filter& filter : variable.storage.filters) {
    bytes += sizeof filter + filter.parameters.size() * sizeof(unsigned);
  }
  for (const int dim : variable.dims) {
    bytes += path_bytes_[file_.dims[dim].group] + file_.dims[dim].name.size();
  }
  ARROW_RETURN_NOT_OK(AddUse(variable.type, bytes));
  return AddAttributes(variable.attrs, 0);
}

StructureCheck::Nesting StructureCheck::NestingOf(TypeId type) const {
  return type < kFirstUserType ? Nesting{} : types_[type - kFirstUserType];
}

/// Types share their parts, so a few lines can define one with billions of members.
Status StructureCheck::AddType(const UserType& type) {
  ARROW_RETURN_NOT_OK(AddName(type.name, 0));
  Nesting nesting;
  if (type.type_class == UserType::Class::kVlen) {
    nesting = NestingOf(type.base);
    ++nesting.levels;
  }
  for (const UserType::Member& member : type.members) {
    ARROW_RETURN_NOT_OK(AddName(member.name, 0));
    if (type.type_class != UserType::Class::kCompound) continue;
    const Nesting inner = NestingOf(member.type);
    nesting.levels = std::max(nesting.levels, inner.levels + (member.shape.empty() ? 1 : 2));
    nesting.members += 1 + inner.members;
    nesting.name_bytes += std::ssize(member.name) + inner.name_bytes;
  }
  if (nesting.levels > kMaxTypeLevels) return TypeTooDeep(type.name);
  types_.push_back(nesting);
  return AddUse(kFirstUserType + static_cast<int>(types_.size()) - 1, 0);
}

Status StructureCheck::AddName(std::string_view name, int group) {
  const size_t bytes = path_bytes_[group] + name.size();
  if (bytes > limits::kNameBytes) {
    return NameTooLong(file_.GroupPath(group).append(name), limits::kNameBytes);
  }
  header_bytes_ += bytes;
  return header_bytes_ > kMaxHeaderBytes ? HeaderTooLarge() : Status::OK();
}

Status StructureCheck::AddUse(TypeId type, int64_t bytes) {
  const Nesting nesting = NestingOf(type);
  attributes_ += nesting.members;
  header_bytes_ += nesting.name_bytes + bytes;
  if (attributes_ > kMaxAttributes) {
    return PastLimit(kMaxAttributes,
                     types_.empty() ? "attributes" : "attributes and members of compounds");
  }
  return header_bytes_ > kMaxHeaderBytes ? HeaderTooLarge() : Status::OK();
}

Status CheckStructure(const File& file) {
  StructureCheck structure(file);
  ARROW_RETURN_NOT_OK(structure.AddDefinitions());
  for (int group = 0; group < std::ssize(file.groups); ++group) {
    ARROW_RETURN_NOT_OK(structure.AddGroupAttributes(group));
  }
  for (const FileVariable& variable : file.variables) {
    ARROW_RETURN_NOT_OK(structure.AddVariable(variable));
  }
  return Status::OK();
}

}  // namespace lance_nd::netcdf
