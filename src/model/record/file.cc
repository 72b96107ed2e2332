#include "model/record/file.h"

#include <arrow/type.h>

namespace lance_nd::netcdf {

std::string_view TypeName(TypeId type) {
  static constexpr std::string_view kNames[] = {"",   "i1", "char", "i2", "i4", "f4",    "f8",
                                                "u1", "u2", "u4",   "i8", "u8", "string"};
  return kNames[type];
}

const std::shared_ptr<arrow::DataType>& ArrowTypeOf(TypeId number_type) {
  static const arrow::DataTypeVector types = {nullptr,          arrow::int8(),  nullptr,
                                              arrow::int16(),   arrow::int32(), arrow::float32(),
                                              arrow::float64(), arrow::uint8(), arrow::uint16(),
                                              arrow::uint32(),  arrow::int64(), arrow::uint64()};
  return types[number_type];
}

std::optional<TypeId> NumberTypeOf(const arrow::DataType& type) {
  for (TypeId number = kByte; number <= kUInt64; ++number) {
    if (IsNumber(number) && ArrowTypeOf(number)->id() == type.id()) return number;
  }
  return std::nullopt;
}

int64_t SaturatingProduct(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? std::numeric_limits<int64_t>::max() : product;
}

int64_t SaturatingSum(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? std::numeric_limits<int64_t>::max() : sum;
}

int64_t UserType::Member::Count() const {
  int64_t count = 1;
  for (const int size : shape) count = SaturatingProduct(count, size);
  return count;
}

TypeId File::Underlying(TypeId type) const {
  const bool is_enum =
      type >= kFirstUserType && user_type(type).type_class == UserType::Class::kEnum;
  return is_enum ? user_type(type).base : type;
}

std::string File::GroupPath(int group) const {
  std::string path;
  for (; group != 0; group = groups[group].parent) path.insert(0, groups[group].name + '/');
  return path;
}

std::string File::NameInRow(const FileVariable& variable) const {
  return variable.row_name.empty() ? GroupPath(variable.group) + variable.name : variable.row_name;
}

int64_t File::CountOf(const FileVariable& variable) const {
  int64_t count = 1;
  for (const int dim : variable.dims) count = SaturatingProduct(count, dims[dim].size);
  return count;
}

}  // namespace lance_nd::netcdf
