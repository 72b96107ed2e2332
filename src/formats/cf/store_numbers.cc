// Another writer can give a row values that the file's type and packing cannot hold.

#include <algorithm>
#include <limits>

#include <arrow/array/data.h>
#include <arrow/buffer.h>

#include "formats/cf/numbers.h"

namespace lance_nd::netcdf {
namespace {

std::string PackFloats(std::span<const double> numbers, TypeId type) {
  std::string packed;
  for (const double number : numbers) {
    const auto narrow = static_cast<float>(number);
    packed += type == kFloat ? BytesOf(narrow) : BytesOf(number);
  }
  return packed;
}

void UnpackLimit(const FileVariable& variable, TypeId read_as, TypeId type, FileAttribute& limit) {
  if (limit.type != variable.type || !IsNumber(limit.type)) return;
  const auto [scale, offset] = variable.coding.packing.value_or(Packing{1, 0});
  std::vector<double> numbers(limit.packed.size() / WidthOf(limit.type));
  Widen(read_as, limit.packed.data(), 0, std::ssize(numbers), numbers.data());
  for (double& number : numbers) number = number * scale + offset;
  if (scale < 0) {
    std::ranges::reverse(numbers);
    if (limit.name != "valid_range")
      limit.name = limit.name == "valid_min" ? "valid_max" : "valid_min";
  }
  limit.type = type;
  limit.packed = PackFloats(numbers, type);
}

// Times keep their units, which their bounds may share.
void GiveUpPacking(TypeId read_as, TypeId type, FileVariable& variable) {
  std::erase_if(variable.attrs, [](const FileAttribute& attr) {
    return attr.name == "scale_factor" || attr.name == "add_offset" || attr.name == "_Unsigned" ||
           attr.name == "_FillValue" || attr.name == "missing_value";
  });
  for (FileAttribute& attr : variable.attrs) {
    if (attr.name == "valid_min" || attr.name == "valid_max" || attr.name == "valid_range")
      UnpackLimit(variable, read_as, type, attr);
  }
  variable.type = type;
  variable.coding.packing.reset();
  variable.coding.missing = PackFloats(std::array{std::numeric_limits<double>::quiet_NaN()}, type);
  variable.attrs.push_back({"_FillValue", type, *variable.coding.missing});
}

}  // namespace

Status StoreNumbers(const arrow::ArrayData& values, TypeId stored, FileVariable& variable) {
  const TypeId read_as = WithSign(stored, CfAttributes(variable).is_unsigned);
  ARROW_ASSIGN_OR_RAISE(variable.packed, RestoreNumbers(values, stored, variable.coding, read_as));
  // Values that were not decoded still have the file's sign.
  if (!variable.packed && read_as != stored) {
    ARROW_ASSIGN_OR_RAISE(variable.packed, RestoreNumbers(values, stored, variable.coding, stored));
  }
  if (variable.packed) return Status::OK();
  GiveUpPacking(read_as, NumberTypeOf(*values.type) == kFloat ? kFloat : kDouble, variable);
  return RestoreNumbers(values, variable.type, variable.coding).Value(&variable.packed);
}

}  // namespace lance_nd::netcdf
