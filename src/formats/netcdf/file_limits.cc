#include "formats/netcdf/file_limits.h"

#include <algorithm>

#include "base/limits.h"
#include "base/memory.h"
#include "base/wording.h"
#include "formats/netcdf/packed.h"
#include "formats/netcdf/text.h"
#include "lance_nd/dataset.h"

namespace lance_nd::netcdf {
namespace {

std::string ShownName(std::string_view name) {
  constexpr size_t kShownBytes = 80;
  return ToUtf8(Clipped(name, kShownBytes)) + (name.size() > kShownBytes ? "..." : "");
}

Status InVariableNamed(std::string_view name, const Status& status) {
  return At(fmt::format("variable '{}'", ShownName(name)), status);
}

bool MayBecomeDoubles(const FileVariable& variable) {
  return std::ranges::any_of(variable.attrs, [](const FileAttribute& attr) {
    const std::string_view name = attr.name;
    return name == "_FillValue" || name == "missing_value" || name == "scale_factor" ||
           name == "add_offset" ||
           (name == "units" && attr.packed.find("since") != std::string::npos);
  });
}

int64_t BytesForOneValue(const File& file, const FileVariable& variable) {
  constexpr int64_t kSmallestAllocation = 32;
  const TypeId type = file.Underlying(variable.type);
  if (type == kChar) return sizeof(char) + sizeof(int32_t);  // It may become a string.
  if (type == kString) {
    // Each string that was never written is a copy of the fill value.
    const FileAttribute* fill = Find(variable.attrs, "_FillValue");
    return sizeof(char*) + std::max(kSmallestAllocation, fill ? std::ssize(fill->packed) : 0);
  }
  if (IsInteger(type) && MayBecomeDoubles(variable)) return sizeof(double);
  return MemorySize(file, type);
}

}  // namespace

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

Status CheckFitsInCell(const File& file, const FileVariable& variable) {
  // Sizes of zero are passed over: chars of length zero still make a string each.
  int64_t count = 1;
  for (const int dim : variable.dims) {
    if (file.dims[dim].size != 0) count = SaturatingProduct(count, file.dims[dim].size);
  }
  if (count <= limits::kValues) return Status::OK();
  std::string shape;
  for (const int dim : variable.dims) {
    shape += fmt::format("{}{}={}", shape.empty() ? "" : ", ", ShownName(file.dims[dim].name),
                         file.dims[dim].size);
  }
  return InvalidArgument(
      "variable '{}' ({}) has more than the {} values that one array can hold; split the file "
      "along a dimension, for example with `ncks -d {},FIRST,LAST`",
      ShownName(file.GroupPath(variable.group) + variable.name), shape, limits::kValues,
      ShownName(file.dims[variable.dims.front()].name));
}

Result<int64_t> BytesOnceDecoded(const File& file) {
  int64_t bytes = 0;
  for (const FileVariable& variable : file.variables) {
    ARROW_RETURN_NOT_OK(CheckFitsInCell(file, variable));
    int64_t count = 1;
    for (size_t axis = 0; axis < variable.dims.size(); ++axis) {
      const bool is_length = variable.type == kChar && axis + 1 == variable.dims.size();
      count *= std::max<int64_t>(file.dims[variable.dims[axis]].size, is_length ? 1 : 0);
    }
    bytes = SaturatingSum(bytes, SaturatingProduct(count, BytesForOneValue(file, variable)));
  }
  return bytes;
}

int64_t MemoryForValues() { return MemoryCeiling() / 2; }

Status CheckFitsInMemory(int64_t value_bytes, int64_t memory) {
  if (value_bytes <= memory) return Status::OK();
  return InvalidArgument(
      "its {} of values are more than the {} of memory that one file may take here",
      FormatSize(value_bytes), FormatSize(memory));
}

/// Values that were never written take no space, so a file can declare any amount. Deflate reaches
/// about 1000 to 1, and decoding 8 to 1.
int64_t PlausibleValueBytes(int64_t file_bytes) {
  constexpr int64_t kAlwaysPlausible = int64_t{1} << 30U;
  constexpr int64_t kBestRatio = 10'000;
  return std::max(kAlwaysPlausible, SaturatingProduct(file_bytes, kBestRatio));
}

}  // namespace lance_nd::netcdf
