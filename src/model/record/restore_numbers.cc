// Fixes in existing tables are relative to what this computes, so its results must never change;
// docs/encoding-record.md defines them.

#include "model/record/restore_numbers.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/float16.h>

#include "model/record/fixes.h"
#include "model/time/ticks.h"

namespace lance_nd::netcdf {
namespace {

using arrow::Type;

/// To the nearest, ties to even, modulo 2^64; zero if that is no 64-bit integer of either sign.
int64_t RoundToBits(double number) {
  if (std::abs(number) < 0x1p63 || number == -0x1p63) [[likely]] {
    return std::llrint(number);
  }
  return number > 0 && number < 0x1p64 ? static_cast<int64_t>(static_cast<uint64_t>(number)) : 0;
}

/// `RoundToBits` of each. Adding 1.5 * 2^52 rounds a smaller number, and leaves it in the low bits.
template <typename T>
void RoundAll(const double* numbers, int64_t count, T* out) {
  constexpr double kShift = 0x1.8p52;
  constexpr double kSmall = 0x1p51;
  int64_t large = 0;
  for (int64_t i = 0; i < count; ++i) {
    const double small = std::abs(numbers[i]) < kSmall ? numbers[i] : 0;
    out[i] =
        static_cast<T>(std::bit_cast<int64_t>(small + kShift) - std::bit_cast<int64_t>(kShift));
    large += std::abs(numbers[i]) >= kSmall ? 1 : 0;
  }
  for (int64_t i = 0; large != 0 && i < count; ++i)
    out[i] = static_cast<T>(RoundToBits(numbers[i]));
}

double StepsAsDouble(Int128 elapsed, int64_t step) {
  constexpr auto kExactInDouble = static_cast<int64_t>(0x1p53);
  if (elapsed > -kExactInDouble && elapsed < kExactInDouble) {
    return static_cast<double>(static_cast<int64_t>(elapsed)) / static_cast<double>(step);
  }
  const Int128 whole = elapsed / step;
  const auto rest = static_cast<int64_t>(elapsed - whole * step);
  return static_cast<double>(whole) + static_cast<double>(rest) / static_cast<double>(step);
}

class Restorer {
 public:
  Restorer(const arrow::ArrayData& values, TypeId stored, const Coding& coding)
      : values_(values),
        stored_(stored),
        coding_(coding),
        number_type_(NumberTypeOf(*values.type)),
        validity_(values.GetNullCount() == 0 ? nullptr : values.buffers[0]->data()) {}

  Status CheckType() const {
    const Type::type id = values_.type->id();
    const bool is_time = id == Type::TIMESTAMP || id == Type::DURATION;
    const bool is_number = number_type_ || id == Type::BOOL || id == Type::HALF_FLOAT;
    if (coding_.time ? !is_time : !is_number) {
      return InvalidArgument("values of type {} do not fit the encoding record",
                             values_.type->ToString());
    }
    if (validity_ != nullptr && !coding_.missing) {
      return InvalidArgument("it has nulls, but the source had no fill value");
    }
    return Status::OK();
  }

  /// At most `kBlock` values.
  Status Restore(int64_t begin, int64_t count, char* out) {
    const bool integral = IsIntegral();
    if (coding_.time) {
      ARROW_RETURN_NOT_OK(LoadTimes(begin, count, integral));
    } else if (integral) {
      Widen(*number_type_, values_.buffers[1]->data(), values_.offset + begin, count, integers_);
    } else {
      LoadDoubles(begin, count);
    }
    if (const auto& packing = coding_.packing) {
      const auto [scale, offset] = *packing;
      for (int64_t i = 0; i < count; ++i) doubles_[i] = (doubles_[i] - offset) / scale;
    }
    VisitNumber(stored_,
                [&]<typename T>(T) { Store(begin, count, integral, reinterpret_cast<T*>(out)); });
    return Status::OK();
  }

  /// Whether what `Restore` has just made, read as this type, stands for the row's values.
  template <typename T>
  bool HasKeptValues(int64_t begin, int64_t count, const T* stored) const {
    int64_t lost = 0;
    if (IsIntegral()) {
      for (int64_t i = 0; i < count; ++i)
        lost += static_cast<int64_t>(stored[i]) != integers_[i] && !IsNull(begin + i) ? 1 : 0;
      return lost == 0 && !has_rounded_time_;
    }
    // Decoding may have calculated in float32.
    const double noise = coding_.packing || coding_.time ? 0x1p-20 : 0;
    const double shift =
        coding_.packing ? std::abs(coding_.packing->offset / coding_.packing->scale) : 0;
    // Near zero, the error is no share of the value. Floats and times have a smallest step.
    const double least = noise > 0 ? std::numeric_limits<T>::denorm_min() + PackedStepsInTick() : 0;
    const auto is_lost = [&](int64_t i) {
      const auto kept = static_cast<double>(stored[i]);
      return std::abs(doubles_[i] - kept) > noise * (std::abs(kept) + shift) + least;
    };
    for (int64_t i = 0; i < count; ++i) lost += is_lost(i) ? 1 : 0;
    for (int64_t i = 0; lost > 0 && validity_ != nullptr && i < count; ++i)
      lost -= is_lost(i) && IsNull(begin + i) ? 1 : 0;
    return lost == 0;
  }

  bool IsMissing(int64_t index) const {
    if (IsNull(index)) return true;
    if (number_type_ == kFloat) return std::isnan(values_.GetValues<float>(1)[index]);
    return number_type_ == kDouble && std::isnan(values_.GetValues<double>(1)[index]);
  }

 private:
  bool IsIntegral() const {
    return IsInteger(stored_) && !coding_.packing &&
           (coding_.time || (number_type_ && IsInteger(*number_type_)));
  }

  double PackedStepsInTick() const {
    if (!coding_.time || !coding_.packing) return 0;
    return static_cast<double>(model::NanosPerTick(*values_.type)) /
           static_cast<double>(coding_.time->step_ns) / std::abs(coding_.packing->scale);
  }

  bool IsNull(int64_t index) const {
    return validity_ != nullptr && !arrow::bit_util::GetBit(validity_, values_.offset + index);
  }

  void LoadDoubles(int64_t begin, int64_t count) {
    const uint8_t* data = values_.buffers[1]->data();
    begin += values_.offset;
    if (number_type_) return Widen(*number_type_, data, begin, count, doubles_);
    const bool is_bool = values_.type->id() == Type::BOOL;
    for (int64_t i = 0; i < count; ++i) {
      doubles_[i] =
          is_bool ? arrow::bit_util::GetBit(data, begin + i)
                  : arrow::util::Float16::FromBits(LoadAt<uint16_t>(data, begin + i)).ToDouble();
    }
  }

  Status LoadTimes(int64_t begin, int64_t count, bool integral) {
    const auto [step, epoch, calendar] = *coding_.time;
    const int64_t nanos_per_tick = model::NanosPerTick(*values_.type);
    const int64_t* ticks = values_.GetValues<int64_t>(1) + begin;
    for (int64_t i = 0; i < count; ++i) {
      const Int128 nanos = IsNull(begin + i) ? 0 : Int128{ticks[i]} * nanos_per_tick;
      const std::optional<Int128> own = SameFields(nanos, Calendar::kProleptic, calendar);
      if (!own) return InvalidArgument("a date is not in the {} calendar", CalendarName(calendar));
      if (integral) {
        integers_[i] = static_cast<int64_t>(FloorDivide(*own - epoch + step / 2, step));
        const Int128 error = *own - epoch - Int128{integers_[i]} * step;
        has_rounded_time_ |= std::max(error, -error) > nanos_per_tick && !IsNull(begin + i);
      } else {
        doubles_[i] = StepsAsDouble(*own - epoch, step);
      }
    }
    return Status::OK();
  }

  template <typename T>
  void Store(int64_t begin, int64_t count, bool integral, T* out) const {
    if constexpr (std::is_floating_point_v<T>) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(doubles_[i]);
    } else if (integral) {
      for (int64_t i = 0; i < count; ++i) out[i] = static_cast<T>(integers_[i]);
    } else {
      RoundAll(doubles_, count, out);
    }
    if (!coding_.missing) return;
    const T missing = LoadAt<T>(coding_.missing->data());
    if constexpr (std::is_floating_point_v<T>) {
      for (int64_t i = 0; i < count; ++i) out[i] = std::isnan(out[i]) ? missing : out[i];
    } else if (!integral) {
      for (int64_t i = 0; i < count; ++i) out[i] = std::isnan(doubles_[i]) ? missing : out[i];
    }
    for (int64_t i = 0; validity_ != nullptr && i < count; ++i) {
      if (IsNull(begin + i)) out[i] = missing;
    }
  }

  const arrow::ArrayData& values_;
  TypeId stored_;
  const Coding& coding_;
  std::optional<TypeId> number_type_;
  const uint8_t* validity_;
  double doubles_[kBlock];
  int64_t integers_[kBlock];
  bool has_rounded_time_ = false;
};

LANCE_ND_VECTORISED Status RestoreBlock(Restorer& restorer, int64_t begin, int64_t count,
                                        char* out) {
  return restorer.Restore(begin, count, out);
}

LANCE_ND_VECTORISED bool HasKeptValues(const Restorer& restorer, TypeId type, int64_t begin,
                                       int64_t count, const char* stored) {
  return VisitNumber(type, [&]<typename T>(T) {
    return restorer.HasKeptValues(begin, count, reinterpret_cast<const T*>(stored));
  });
}

LANCE_ND_VECTORISED bool HasSignallingNan(std::string_view floats) {
  constexpr uint32_t kInfinity = 0x7F80'0000, kFirstQuiet = 0x7FC0'0000, kSign = 0x8000'0000;
  uint32_t found = 0;
  for (int64_t i = 0, count = floats.size() / sizeof(float); i < count; ++i) {
    const uint32_t bits = LoadAt<uint32_t>(floats.data(), i) & ~kSign;
    found |= static_cast<uint32_t>(bits > kInfinity && bits < kFirstQuiet);
  }
  return found != 0;
}

/// The row has the stored values themselves, and the way back would change none.
bool IsUntouched(const arrow::ArrayData& values, TypeId stored, std::string_view packed,
                 const Coding& coding) {
  return NumberTypeOf(*values.type) == stored && !coding.missing && !coding.packing &&
         values.buffers[1]->data_as<char>() == packed.data() &&
         (stored != kFloat || !HasSignallingNan(packed));
}

Result<FixWriter> Compare(Restorer& restorer, int width, std::string_view packed) {
  FixWriter fixes;
  alignas(double) char restored[kBlock * sizeof(double)];
  for (size_t at = 0; at < packed.size(); at += kBlock * width) {
    const std::string_view stored = packed.substr(at, kBlock * width);
    ARROW_RETURN_NOT_OK(RestoreBlock(restorer, at / width, stored.size() / width, restored));
    fixes.CompareNumbers(stored, restored, width, at / width);
  }
  return fixes;
}

/// The stored value behind most of the missing ones if there is such a value, by majority vote.
std::string_view CommonMissing(const Restorer& restorer, int width, std::string_view packed) {
  std::string_view leader;
  int64_t lead = 0;
  for (size_t index = 0; index < packed.size() / width; ++index) {
    if (!restorer.IsMissing(index)) continue;
    const std::string_view value = packed.substr(index * width, width);
    if (lead == 0) leader = value;
    lead += value == leader ? 1 : -1;
  }
  return leader;
}

}  // namespace

Result<std::shared_ptr<arrow::Buffer>> RestoreNumbers(const arrow::ArrayData& values, TypeId stored,
                                                      const Coding& coding,
                                                      std::optional<TypeId> read_as) {
  Restorer restorer(values, stored, coding);
  ARROW_RETURN_NOT_OK(restorer.CheckType());
  const bool is_converted = NumberTypeOf(*values.type) != read_as || coding.packing;
  const bool must_check = read_as && is_converted && coding.fixes.empty();
  const int width = WidthOf(stored);
  ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> packed,
                        arrow::AllocateBuffer(values.length * width));
  const std::span<char> out = packed->mutable_span_as<char>();
  for (int64_t begin = 0; begin < values.length; begin += kBlock) {
    const int64_t count = std::min(kBlock, values.length - begin);
    ARROW_RETURN_NOT_OK(RestoreBlock(restorer, begin, count, &out[begin * width]));
    if (must_check && !HasKeptValues(restorer, *read_as, begin, count, &out[begin * width]))
      return nullptr;
  }
  ARROW_RETURN_NOT_OK(ApplyNumberFixes(coding.fixes, width, out));
  return packed;
}

Status FindNumberFixes(const arrow::ArrayData& values, TypeId stored, std::string_view packed,
                       Coding& coding) {
  if (coding.needs_no_fixes || IsUntouched(values, stored, packed, coding)) return Status::OK();
  Restorer restorer(values, stored, coding);
  ARROW_RETURN_NOT_OK(restorer.CheckType());
  const int width = WidthOf(stored);
  ARROW_ASSIGN_OR_RAISE(FixWriter fixes, Compare(restorer, width, packed));
  if (!fixes.empty() && coding.missing) {
    const std::string_view common = CommonMissing(restorer, width, packed);
    if (!common.empty() && common != *coding.missing) {
      coding.missing = common;
      ARROW_ASSIGN_OR_RAISE(fixes, Compare(restorer, width, packed));
    }
  }
  coding.fixes = fixes.Finish();
  return Status::OK();
}

}  // namespace lance_nd::netcdf
