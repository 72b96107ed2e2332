#include "report/json.h"

#include <charconv>

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>
#include <arrow/util/float16.h>
#include <arrow/util/string.h>

#include "base/bytes.h"

namespace lance_nd::report {
namespace {

using arrow::Type;

// The double that prints as the float does: 0.1, not 0.10000000149011612.
double Shortest(float value) {
  std::array<char, 32> text{};
  double wide = value;
  std::from_chars(text.data(), std::to_chars(text.begin(), text.end(), value).ptr, wide);
  return wide;
}

Json ListToJson(const arrow::Array& values) {
  Json list = Json::array();
  for (int64_t i = 0; i < values.length(); ++i) list.push_back(ToJson(values, i));
  return list;
}

Json AttrsToJson(const std::vector<Attribute>& attrs) {
  Json object = Json::object();
  for (const Attribute& attribute : attrs) object[attribute.name] = ToJson(*attribute.value);
  return object;
}

Json PlainToJson(Type::type type, std::string_view bytes) {
  const uint8_t* data = AsBytes(bytes).data();
  if (type == Type::BOOL) return data[0] != 0;
  if (type == Type::DOUBLE) return Load<double>(data);
  if (type == Type::FLOAT) return Shortest(Load<float>(data));
  if (type == Type::HALF_FLOAT)
    return arrow::util::Float16::FromBits(Load<uint16_t>(data)).ToDouble();
  if (arrow::is_string(type)) return bytes;
  if (!arrow::is_integer(type)) return arrow::HexEncode(bytes);
  const uint64_t bits = LoadUnsigned(data, bytes.size());
  if (arrow::is_unsigned_integer(type)) return bits;
  const size_t unused = 64 - 8 * bytes.size();
  return static_cast<int64_t>(bits << unused) >> unused;
}

}  // namespace

std::string Dump(const Json& value) {
  return value.dump(-1, ' ', true, Json::error_handler_t::replace);
}

Json ToJson(const arrow::Array& values, int64_t index) {
  const auto value = values.GetScalar(index);
  return value.ok() ? ToJson(**value) : Json();
}

Json ToJson(const arrow::Scalar& value) {
  const Type::type type = value.type->id();
  if (!value.is_valid) return {};
  if (type == Type::BOOL || arrow::is_numeric(type) || arrow::is_base_binary_like(type) ||
      type == Type::FIXED_SIZE_BINARY) {
    return PlainToJson(type,
                       static_cast<const arrow::internal::PrimitiveScalarBase&>(value).view());
  }
  if (arrow::is_list(type))
    return ListToJson(*static_cast<const arrow::BaseListScalar&>(value).value);
  if (type == Type::STRUCT) {
    Json object = Json::object();
    const auto& members = static_cast<const arrow::StructScalar&>(value).value;
    for (int i = 0; i < value.type->num_fields(); ++i) {
      object[value.type->field(i)->name()] = ToJson(*members[i]);
    }
    return object;
  }
  std::string text = value.ToString();
  if (type == Type::TIMESTAMP) std::ranges::replace(text, ' ', 'T');
  return text;
}

Json ToJson(const Dataset& row, bool with_values) {
  Json variables = Json::object();
  for (const Variable& variable : row.variables) {
    Json entry = {{"dims", variable.dims},
                  {"shape", variable.shape},
                  {"dtype", variable.values->type()->ToString()},
                  {"attrs", AttrsToJson(variable.attrs)}};
    if (variable.raw) entry["raw"] = true;
    if (with_values) entry["values"] = ListToJson(*variable.values);
    variables[variable.name] = std::move(entry);
  }
  return {{"attrs", AttrsToJson(row.attrs)}, {"variables", std::move(variables)}};
}

}  // namespace lance_nd::report
