#include "formats/netcdf/file_limits.h"

#include <algorithm>

#include "base/limits.h"
#include "base/memory.h"
#include "base/wording.h"
#include "lance_nd/dataset.h"
#include "model/record/packed.h"

namespace lance_nd::netcdf {
namespace {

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
      "variable '{}' ({}) has more than the {} values that one array can hold, and cannot be "
      "stored in parts; split the file "
      "along a dimension, for example with `ncks -d {},FIRST,LAST`",
      ShownName(file.GroupPath(variable.group) + variable.name), shape, limits::kValues,
      ShownName(file.dims[variable.dims.front()].name));
}

int64_t BytesOnceDecoded(const File& file, const FileVariable& variable) {
  int64_t bytes = BytesForOneValue(file, variable);
  for (size_t axis = 0; axis < variable.dims.size(); ++axis) {
    const bool is_length = variable.type == kChar && axis + 1 == variable.dims.size();
    bytes = SaturatingProduct(
        bytes, std::max<int64_t>(file.dims[variable.dims[axis]].size, is_length ? 1 : 0));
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

Status CheckPlausible(int64_t file_bytes, int64_t bytes_at_once, int64_t all_bytes) {
  // Tiles take only time, and about a minute at this size.
  constexpr int64_t kAlwaysPlausibleInTiles = int64_t{32} << 30U;
  const int64_t limit = PlausibleValueBytes(file_bytes);
  const int64_t limit_for_all = std::max(limit, kAlwaysPlausibleInTiles);
  if (bytes_at_once <= limit && all_bytes <= limit_for_all) return Status::OK();
  return InvalidArgument(
      "the file has only {} bytes but declares {} of values, and the limit for that size is "
      "{}; it is damaged, or its values were never written",
      file_bytes, FormatSize(all_bytes), FormatSize(bytes_at_once > limit ? limit : limit_for_all));
}

}  // namespace lance_nd::netcdf
