#include <cmath>
#include <span>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/string.h>

#include "base/text.h"
#include "formats/cf/numbers.h"
#include "model/values/missing.h"

namespace lance_nd::netcdf {
namespace {

using BufferPointer = std::shared_ptr<arrow::Buffer>;

struct Fill {
  double value = 0;
  /// Of an integer, which a double may round.
  std::optional<int64_t> exact;
};

struct Mask {
  std::vector<Fill> fills;
  /// There is a fill value, if only a text that matches nothing, so integers must make room.
  bool active = false;
  /// An attribute goes to `.encoding`, if only a NaN.
  bool encoded = false;
};

Fill FillAt(TypeId type, const void* values, int64_t index) {
  Fill fill;
  Widen(type, values, index, 1, &fill.value);
  if (IsInteger(type)) Widen(type, values, index, 1, &fill.exact.emplace());
  return fill;
}

/// The stored value for a fill, if the type has it.
std::optional<std::string> PackExactly(const Fill& fill, TypeId type) {
  return VisitNumber(type, [&]<typename T>(T) -> std::optional<std::string> {
    if constexpr (std::is_integral_v<T>) {
      const bool fits = fill.value >= static_cast<double>(std::numeric_limits<T>::min()) &&
                        fill.value < std::ldexp(1.0, std::numeric_limits<T>::digits);
      if (!fill.exact && !fits) return std::nullopt;
    }
    const T value = fill.exact && std::is_integral_v<T> ? static_cast<T>(*fill.exact)
                                                        : static_cast<T>(fill.value);
    if (static_cast<double>(value) != fill.value) return std::nullopt;
    return std::string(BytesOf(value));
  });
}

Mask ReadMask(const File& file, const CfAttributes& cf, TypeId stored, TypeId seen) {
  Mask mask;
  for (FileAttribute* attr : {cf.fill_value, cf.missing_value}) {
    if (attr == nullptr) continue;
    const TypeId type = file.Underlying(attr->type);
    bool any = !IsNumber(type);
    for (size_t i = 0; IsNumber(type) && i < attr->packed.size() / WidthOf(type); ++i) {
      Fill fill = FillAt(type, attr->packed.data(), i);
      if (std::isnan(fill.value)) continue;
      any = true;
      if (seen != stored && attr == cf.fill_value) {
        if (const auto bits = PackExactly(fill, stored)) fill = FillAt(seen, bits->data(), 0);
      }
      mask.fills.push_back(fill);
    }
    const bool discarded = !any && IsInteger(stored);
    Move(attr, discarded ? Place::kHidden : Place::kEncoding);
    mask.active = mask.active || any;
    mask.encoded = mask.encoded || !discarded;
  }
  return mask;
}

/// No date is meant by what libnetcdf gives for a step that was never written.
void MaskUnwrittenTimes(const arrow::Buffer& packed, TypeId stored, TypeId seen, Mask& mask) {
  const std::optional<model::Number> unwritten = model::DefaultFill(*ArrowTypeOf(stored));
  if (!unwritten) return;
  VisitNumber(stored, [&]<typename T>(T) {
    const auto fill = static_cast<T>(*unwritten);
    for (int64_t i = 0, count = packed.size() / WidthOf(stored); i < count; ++i) {
      if (LoadAt<T>(packed.data(), i) != fill) continue;
      mask.fills.push_back(FillAt(seen, &fill, 0));
      mask.active = true;
      return;
    }
  });
}

/// A first guess at what missing values were stored as.
std::string LikelyMissing(const Mask& mask, TypeId type) {
  for (const Fill& fill : mask.fills) {
    if (auto packed = PackExactly(fill, type)) return std::move(*packed);
  }
  if (type == kFloat) return std::string(BytesOf(std::numeric_limits<float>::quiet_NaN()));
  if (type == kDouble) return std::string(BytesOf(std::numeric_limits<double>::quiet_NaN()));
  return std::string(BytesOf(kNotATime).substr(0, WidthOf(type)));
}

/// False unless the attribute is absent or one finite number.
bool ReadFactor(const FileAttribute* attr, double& factor) {
  if (attr == nullptr) return true;
  if (!IsNumber(attr->type) || attr->packed.size() != WidthOf(attr->type)) return false;
  Widen(attr->type, attr->packed.data(), 0, 1, &factor);
  factor += 0.0;  // JSON has no negative zero to rely on.
  return std::isfinite(factor);
}

TypeId UnpackedType(TypeId seen, const CfAttributes& cf) {
  if (cf.scale_factor == nullptr || cf.scale_factor->type != kFloat) return kDouble;
  if (cf.add_offset == nullptr) return kFloat;
  const bool wide_integer = IsInteger(seen) && WidthOf(seen) == 4;
  return cf.add_offset->type == kFloat && !wide_integer ? kFloat : kDouble;
}

template <typename Float>
void ReplaceWithNan(Float fill, std::span<Float> values) {
  for (Float& value : values)
    value = value == fill ? std::numeric_limits<Float>::quiet_NaN() : value;
}

/// For stored numbers that `Float` rounds. It would miss a fill value, or take in its neighbours.
template <typename Float>
void MaskByStored(const uint8_t* stored, TypeId seen, const Fill& fill, std::span<Float> values) {
  const std::optional<std::string> bits = PackExactly(fill, seen);
  if (!bits) return;
  VisitNumber(seen, [&]<typename T>(T) {
    const T missing = LoadAt<T>(bits->data(), 0);
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      if (LoadAt<T>(stored, i) == missing) values[i] = std::numeric_limits<Float>::quiet_NaN();
    }
  });
}

/// Rounds to `Float` after each step, as NumPy's in-place operations do.
template <typename Float>
void MaskAndUnpackInto(const arrow::Buffer& packed, TypeId seen, const Mask& mask, Packing packing,
                       Float* out) {
  const int64_t count = packed.size() / WidthOf(seen);
  const bool is_rounded = WidthOf(seen) + (IsInteger(seen) ? 1 : 0) > sizeof(Float);
  for (int64_t begin = 0; begin < count; begin += kBlock) {
    Float* block = out + begin;
    const int64_t size = std::min(kBlock, count - begin);
    Widen(seen, packed.data(), begin, size, block);
    for (const Fill& fill : mask.fills) {
      const auto value = static_cast<Float>(fill.value);
      if (is_rounded && (fill.exact || value != fill.value)) {
        MaskByStored(packed.data() + begin * WidthOf(seen), seen, fill, std::span(block, size));
      } else if (value == fill.value) {
        ReplaceWithNan(value, std::span(block, size));
      }
    }
    if (packing.scale != 1) {
      for (int64_t i = 0; i < size; ++i) block[i] = static_cast<Float>(block[i] * packing.scale);
    }
    if (packing.offset != 0) {
      for (int64_t i = 0; i < size; ++i) block[i] = static_cast<Float>(block[i] + packing.offset);
    }
  }
}

LANCE_ND_VECTORISED Result<BufferPointer> MaskAndUnpack(const arrow::Buffer& packed, TypeId seen,
                                                        const Mask& mask, Packing packing,
                                                        TypeId type) {
  ARROW_ASSIGN_OR_RAISE(BufferPointer floats,
                        arrow::AllocateBuffer(packed.size() / WidthOf(seen) * WidthOf(type)));
  if (type == kFloat) {
    MaskAndUnpackInto(packed, seen, mask, packing, floats->mutable_data_as<float>());
  } else {
    MaskAndUnpackInto(packed, seen, mask, packing, floats->mutable_data_as<double>());
  }
  return floats;
}

/// Does nothing unless each NaN will stand for the same stored bits, which two zeros do not have.
template <typename Float>
bool MaskIfReversible(double fill, std::span<Float> values) {
  if (fill == 0 || static_cast<Float>(fill) != fill) return false;
  int has_nan = 0;
  for (const Float value : values) has_nan |= static_cast<int>(std::isnan(value));
  if (has_nan == 0) ReplaceWithNan(static_cast<Float>(fill), values);
  return has_nan == 0;
}

/// Floats with one fill value, as most grids are, need no second array. False for all others.
LANCE_ND_VECTORISED bool MaskInPlace(const BufferPointer& packed, TypeId type, const Mask& mask) {
  if (!IsFloat(type) || mask.fills.empty() || !packed->is_mutable() || packed.use_count() != 1) {
    return false;
  }
  const double fill = mask.fills.front().value;
  if (!std::ranges::all_of(mask.fills, [&](const Fill& other) { return other.value == fill; })) {
    return false;
  }
  return type == kFloat ? MaskIfReversible(fill, packed->mutable_span_as<float>())
                        : MaskIfReversible(fill, packed->mutable_span_as<double>());
}

Result<Values> MaskIntegers(const arrow::Buffer& packed, TypeId seen, const Mask& mask) {
  const int64_t count = packed.size() / WidthOf(seen);
  ARROW_ASSIGN_OR_RAISE(BufferPointer buffer, arrow::AllocateBuffer(count * sizeof(int64_t)));
  auto* numbers = buffer->mutable_data_as<int64_t>();
  Widen(seen, packed.data(), 0, count, numbers);
  for (const Fill& fill : mask.fills) {
    for (int64_t i = 0; i < count; ++i) {
      const bool missing =
          fill.exact ? numbers[i] == *fill.exact : static_cast<double>(numbers[i]) == fill.value;
      if (missing) numbers[i] = kNotATime;
    }
  }
  const bool wrapped = seen == kUInt64 && std::any_of(numbers, numbers + count, [](int64_t number) {
                         return number < 0 && number != kNotATime;
                       });
  return wrapped ? nullptr : WithNulls(arrow::int64(), std::move(buffer));
}

/// With a lone integer `scale_factor`, xarray's result has that type. Where it would wrap around,
/// the doubles stay.
Result<Values> NarrowIfExact(Values doubles, TypeId type) {
  ARROW_ASSIGN_OR_RAISE(BufferPointer narrow, RestoreNumbers(*doubles, type, Coding{}));
  for (int64_t i = 0; i < doubles->length; ++i) {
    if (FillAt(type, narrow->data(), i).value != doubles->GetValues<double>(1)[i]) return doubles;
  }
  return NumbersAsStored(type, std::move(narrow));
}

Result<Values> DecodeBooleans(const arrow::ArrayData& numbers, TypeId type) {
  ARROW_ASSIGN_OR_RAISE(BufferPointer bits, arrow::AllocateEmptyBitmap(numbers.length));
  VisitNumber(type, [&]<typename T>(T) {
    const T* values = numbers.GetValues<T>(1);
    uint8_t* out = bits->mutable_data();
    for (int64_t i = 0; i < numbers.length; ++i) arrow::bit_util::SetBitTo(out, i, values[i] != 0);
  });
  return arrow::ArrayData::Make(arrow::boolean(), numbers.length, {nullptr, std::move(bits)}, 0);
}

Result<Values> MaskAndScale(const BufferPointer& packed, TypeId seen, const Mask& mask,
                            const CfAttributes& cf, bool time_like, Coding& coding) {
  if (!cf.has_packing() && !mask.active) return NumbersAsStored(seen, packed);
  if (!cf.has_packing() && time_like && IsInteger(seen)) return MaskIntegers(*packed, seen, mask);

  TypeId type = IsFloat(seen) ? seen : WidthOf(seen) <= 2 ? kFloat : kDouble;
  Packing packing;
  if (cf.has_packing()) {
    if (!ReadFactor(cf.scale_factor, packing.scale) || !ReadFactor(cf.add_offset, packing.offset) ||
        packing.scale == 0) {
      return nullptr;
    }
    Move(cf.scale_factor);
    Move(cf.add_offset);
    coding.packing = packing;
    const bool only_nan_fill = mask.encoded && !mask.active && !time_like;
    if (!only_nan_fill) type = UnpackedType(seen, cf);
    // For times xarray chooses again after masking, when the integers are doubles.
    if (time_like && mask.active && type != UnpackedType(kDouble, cf)) {
      ARROW_ASSIGN_OR_RAISE(const auto masked, MaskAndUnpack(*packed, seen, mask, {}, kDouble));
      return MaskAndScale(masked, kDouble, Mask{}, cf, time_like, coding);
    }
  }
  ARROW_ASSIGN_OR_RAISE(BufferPointer floats, MaskAndUnpack(*packed, seen, mask, packing, type));
  Values numbers = NumbersAsStored(type, std::move(floats));
  const bool integer_product = cf.scale_factor != nullptr && cf.add_offset == nullptr &&
                               IsInteger(cf.scale_factor->type) && IsInteger(seen) && !mask.active;
  return integer_product ? NarrowIfExact(std::move(numbers), cf.scale_factor->type) : numbers;
}

}  // namespace

Values NumbersAsStored(TypeId type, std::shared_ptr<arrow::Buffer> packed) {
  const int64_t count = packed->size() / WidthOf(type);
  return arrow::ArrayData::Make(ArrowTypeOf(type), count, {nullptr, std::move(packed)}, 0);
}

TypeId WithSign(TypeId type, const FileAttribute* attr) {
  const std::string is_unsigned = arrow::internal::AsciiToLower(Trimmed(TextOf(attr).value_or("")));
  constexpr std::pair<TypeId, TypeId> kTwins[] = {
      {kByte, kUByte}, {kShort, kUShort}, {kInt, kUInt}, {kInt64, kUInt64}};
  for (const auto& [with_sign, without] : kTwins) {
    if (type == with_sign && is_unsigned == "true") return without;
    if (type == without && is_unsigned == "false") return with_sign;
  }
  return type;
}

Result<Values> DecodeNumbers(const File& file, const FileVariable& variable, const CfAttributes& cf,
                             Coding& coding) {
  const TypeId stored = file.Underlying(variable.type);
  const TypeId seen = WithSign(stored, cf.is_unsigned);
  Move(cf.is_unsigned);
  Mask mask = ReadMask(file, cf, stored, seen);
  if (cf.has_time_units() && cf.fill_value == nullptr) {
    MaskUnwrittenTimes(*variable.packed, stored, seen, mask);
  }
  if (mask.fills.size() > kMaxFillValues) return nullptr;
  const std::optional<int64_t> duration_step = model::ParseDurationUnit(cf.units_text);
  const bool time_like = cf.has_time_units() || duration_step;
  const std::string dtype = TextOf(cf.dtype).value_or("");

  // Only where no later step can give up, and ask for the stored values again.
  if (!cf.has_packing() && !time_like && dtype != "bool" &&
      MaskInPlace(variable.packed, stored, mask)) {
    coding.needs_no_fixes = true;
    coding.missing = LikelyMissing(mask, stored);
    return NumbersAsStored(stored, variable.packed);
  }
  ARROW_ASSIGN_OR_RAISE(Values values,
                        MaskAndScale(variable.packed, seen, mask, cf, time_like, coding));
  if (!values) return values;
  const TypeId type = *NumberTypeOf(*values->type);
  if (type != stored) coding.dtype = TypeName(type);

  if (dtype == "bool") {
    if (mask.active || cf.has_packing() || cf.has_time_units()) return nullptr;
    Move(cf.dtype);
    coding.dtype = "bool";
    return DecodeBooleans(*values, type);
  }
  if (cf.has_time_units()) {
    ARROW_ASSIGN_OR_RAISE(values, DecodeTimes(values, cf, coding));
    Move(cf.units);
    Move(cf.calendar);
  } else if (duration_step && dtype.starts_with("timedelta64")) {
    ARROW_ASSIGN_OR_RAISE(values, DecodeDurations(values, *duration_step, dtype, coding));
    Move(cf.units);
    Move(cf.dtype, Place::kHidden);
  }
  if (mask.active || coding.packing || coding.time) coding.missing = LikelyMissing(mask, seen);
  return values;
}

}  // namespace lance_nd::netcdf
