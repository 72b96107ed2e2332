#include "maintenance/edit/row/stored_numbers.h"

#include <algorithm>
#include <cmath>

#include <arrow/scalar.h>

#include "lance_nd/dataset.h"
#include "model/record/text.h"
#include "model/values/missing.h"

namespace lance_nd::edit {
namespace {

using netcdf::TypeId;

std::vector<Number> UnpackNumbers(std::string_view packed, TypeId type) {
  std::vector<Number> numbers;
  netcdf::VisitNumber(type, [&]<typename T>(T) {
    for (size_t i = 0; netcdf::IsNumber(type) && i < packed.size() / sizeof(T); ++i)
      numbers.push_back(netcdf::LoadAt<T>(packed.data(), static_cast<int64_t>(i)));
  });
  return numbers;
}

}  // namespace

StoredNumbers::StoredNumbers(const netcdf::File& file, const netcdf::FileVariable& variable)
    : coding_(variable.coding) {
  const TypeId type = file.Underlying(variable.type);
  model::Attributes sign;
  if (const auto* attr = Find(variable.attrs, "_Unsigned"))
    sign["_Unsigned"] = arrow::MakeScalar(std::string(netcdf::WithoutTrailingNuls(attr->packed)));
  unpacking_ = model::Unpacking::Of(netcdf::ArrowTypeOf(type), sign);
  unpacking_.is_packed = coding_.packing.has_value();
  unpacking_.scale = coding_.packing.value_or(netcdf::Packing()).scale;
  unpacking_.offset = coding_.packing.value_or(netcdf::Packing()).offset;
  netcdf::VisitNumber(type, [&]<typename T>(T) {
    least_ = std::numeric_limits<T>::lowest();
    greatest_ = std::numeric_limits<T>::max();
  });
  if (unpacking_.flips_sign) {
    const Number shift = least_ < 0 ? -least_ : -(greatest_ + 1) / 2;
    least_ += shift;
    greatest_ += shift;
  }
  for (const char* name : {"_FillValue", "missing_value"}) {
    const auto* attr = Find(variable.attrs, name);
    if (attr == nullptr) continue;
    for (const Number fill : UnpackNumbers(attr->packed, file.Underlying(attr->type)))
      fills_.push_back(unpacking_.AsStored(fill));
  }
  if (Find(variable.attrs, "_FillValue") == nullptr)
    default_fill_ = model::DefaultFill(*this->type());
  const auto missing = UnpackNumbers(coding_.missing.value_or(""), type);
  has_missing_ =
      netcdf::IsFloat(type) || (!missing.empty() && std::ranges::count(fills_, missing[0]) > 0);
  if (variable.type < netcdf::kFirstUserType) return;
  for (const auto& member : file.user_type(variable.type).members)
    std::ranges::copy(UnpackNumbers(member.value, type), std::back_inserter(members_));
}

bool StoredNumbers::Holds(Number value, const arrow::DataType& type) const {
  // The error that the row's own type may have brought in, in the units of `value`.
  Number noise = 0;
  if (const auto& time = coding_.time) {
    const auto own = SameFields(static_cast<model::Int128>(value) * model::NanosPerTick(type),
                                model::Calendar::kProleptic, time->calendar);
    if (!own) return false;
    value = static_cast<Number>(*own - time->epoch_ns) / time->step_ns;
    constexpr int64_t kMicrosecond = 1'000;
    if (time->step_ns > kMicrosecond) noise = Number{kMicrosecond} / 2 / time->step_ns;
    // No type counts finer in these units.
    if (this->type()->id() == arrow::Type::DOUBLE) noise += std::abs(value) * 0x1p-52;
  } else if (unpacking_.is_packed) {
    const Number precision = type.id() == arrow::Type::FLOAT ? 0x1p-22 : 0x1p-50;
    noise = precision * (std::abs(value) + std::abs(unpacking_.offset));
  }
  Number stored = (value - unpacking_.offset) / unpacking_.scale;
  const bool is_integer = arrow::is_integer(this->type()->id());
  if (std::isinf(value)) return !is_integer;
  if (is_integer) stored = std::rint(stored);
  if (stored < least_ || stored > greatest_) return false;
  if (this->type()->id() == arrow::Type::FLOAT) stored = static_cast<float>(stored);
  if (this->type()->id() == arrow::Type::DOUBLE) stored = static_cast<double>(stored);
  if (std::abs(stored * unpacking_.scale + unpacking_.offset - value) > noise) return false;
  stored = unpacking_.AsStored(stored);
  return stored != default_fill_ && std::ranges::count(fills_, stored) == 0 &&
         (members_.empty() || std::ranges::count(members_, stored) > 0);
}

bool StoredNumbers::IsPackedLimit(const arrow::DataType& type) const {
  return (unpacking_.is_packed || unpacking_.flips_sign) &&
         (arrow::is_integer(type.id()) || type.Equals(*this->type()));
}

Number StoredNumbers::Unpack(Number stored) const {
  return unpacking_.Scale(unpacking_.WithSign(stored), *arrow::float64());
}

Number StoredNumbers::PackLimit(Number value) const {
  Number stored = (value - unpacking_.offset) / unpacking_.scale;
  if (arrow::is_integer(type()->id())) stored = std::rint(stored);
  return unpacking_.AsStored(std::clamp(stored, least_, greatest_));
}

std::string PackNumber(Number number, TypeId type) {
  return netcdf::VisitNumber(
      type, [&]<typename T>(T) { return std::string(netcdf::BytesOf(static_cast<T>(number))); });
}

std::string NumpyName(TypeId type) {
  return fmt::format("{}{}", netcdf::WidthOf(type) == 1 ? '|' : '<', netcdf::TypeName(type));
}

}  // namespace lance_nd::edit
