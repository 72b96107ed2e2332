#include <cmath>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/buffer.h>

#include "netcdf/codec/numbers.h"
#include "netcdf/codec/time_units.h"

namespace lance_nd::netcdf {
namespace {

using arrow::TimeUnit;
using BufferPointer = std::shared_ptr<arrow::Buffer>;

/// None if the result is out of range.
using Ticks = std::optional<int64_t>;

Ticks Narrow(Int128 ticks) {
  if (ticks <= kNotATime || ticks > std::numeric_limits<int64_t>::max()) return std::nullopt;
  return static_cast<int64_t>(ticks);
}

template <typename Number>
Ticks Truncate(Number number) {
  if constexpr (std::is_integral_v<Number>) {
    return Narrow(number);
  } else {
    return std::abs(number) < 0x1p63 ? Ticks(static_cast<int64_t>(number)) : std::nullopt;
  }
}

/// Integers multiply exactly and floats in double precision, as in NumPy.
template <typename Number>
Ticks Multiply(Number number, int64_t factor) {
  if constexpr (std::is_integral_v<Number>) {
    return Narrow(Int128{number} * factor);
  } else {
    return Truncate(static_cast<double>(number) * static_cast<double>(factor));
  }
}

/// Fills `out` with `convert(number)`, or `kNotATime` for what is missing. False as soon as one is
/// out of range.
template <typename Convert>
bool ConvertEach(const arrow::ArrayData& numbers, int64_t* out, Convert convert) {
  return VisitNumber(*NumberTypeOf(*numbers.type), [&]<typename T>(T) {
    const T* values = numbers.GetValues<T>(1);
    const uint8_t* validity = numbers.GetValues<uint8_t>(0);
    for (int64_t i = 0; i < numbers.length; ++i) {
      bool missing = validity != nullptr && !arrow::bit_util::GetBit(validity, i);
      if constexpr (std::is_floating_point_v<T>) missing = missing || std::isnan(values[i]);
      if constexpr (std::is_same_v<T, int64_t>) missing = missing || values[i] == kNotATime;
      const Ticks ticks = missing ? kNotATime : convert(values[i]);
      if (!ticks) return false;
      out[i] = *ticks;
    }
    return true;
  });
}

/// cftime works in extended precision, and takes a microsecond beside a whole second for noise.
Ticks MicrosLikeCftime(double number, int64_t step_ns) {
  const int64_t step_us = step_ns / 1'000;
  const long double exact = static_cast<long double>(number) * step_us;
  const Ticks rounded = Truncate(std::rint(exact));
  if (!rounded || step_ns < kNanosPerSecond) return rounded;
  const int64_t past_second = *rounded - FloorDivide(*rounded, 1'000'000) * 1'000'000;
  if (past_second == 1) return Truncate(std::floor(exact));
  if (past_second == 999'999) return Truncate(std::ceil(exact));
  return rounded;
}

bool MicrosToNanosIfAllFit(int64_t* ticks, int64_t count) {
  const auto fits = [](int64_t micros) { return micros == kNotATime || Multiply(micros, 1'000); };
  if (!std::all_of(ticks, ticks + count, fits)) return false;
  for (int64_t i = 0; i < count; ++i) ticks[i] *= ticks[i] == kNotATime ? 1 : 1'000;
  return true;
}

struct DurationUnit {
  std::string_view dtype;
  TimeUnit::type unit;
  int64_t nanos;
};
constexpr DurationUnit kDurationUnits[] = {{"timedelta64[s]", TimeUnit::SECOND, kNanosPerSecond},
                                           {"timedelta64[ms]", TimeUnit::MILLI, 1'000'000},
                                           {"timedelta64[us]", TimeUnit::MICRO, 1'000},
                                           {"timedelta64[ns]", TimeUnit::NANO, 1}};

const DurationUnit* DeclaredUnit(std::string_view dtype) {
  for (const DurationUnit& unit : kDurationUnits) {
    if (unit.dtype == dtype) return &unit;
  }
  const bool coarser = dtype.ends_with("[m]") || dtype.ends_with("[h]") || dtype.ends_with("[D]") ||
                       dtype.ends_with("[W]");
  return coarser ? kDurationUnits : nullptr;
}

/// Takes floats that count `unit` to the first unit from there in which all are whole.
const DurationUnit* RefineUntilWhole(std::vector<double>& floats, const DurationUnit* unit,
                                     bool single_precision) {
  const auto fractional = [](double number) { return std::abs(number - std::trunc(number)) > 0; };
  for (; unit->nanos > 1 && std::any_of(floats.begin(), floats.end(), fractional); ++unit) {
    for (double& number : floats) {
      number = single_precision ? static_cast<float>(number * 1'000) : number * 1'000;
    }
  }
  return unit;
}

}  // namespace

Result<Values> DecodeTimes(const arrow::ArrayData& numbers, const CfAttributes& cf,
                           Coding& coding) {
  const auto calendar = cf.calendar_text ? ParseCalendar(*cf.calendar_text) : Calendar::kStandard;
  const auto units = calendar ? ParseTimeUnits(cf.units_text, *calendar) : std::nullopt;
  if (!units) return nullptr;
  const Calendar counted_in = IsModelCalendar(*calendar) ? *calendar : Calendar::kProleptic;
  coding.time = TimeScale{units->step_ns, units->epoch_ns, counted_in};
  coding.dtype = "datetime64[ns]";
  static const auto nanos_type = arrow::timestamp(TimeUnit::NANO);

  ARROW_ASSIGN_OR_RAISE(BufferPointer buffer,
                        arrow::AllocateBuffer(numbers.length * sizeof(int64_t)));
  auto* ticks = buffer->mutable_data_as<int64_t>();
  const auto like_pandas = [&](auto number) {
    const Ticks elapsed = Multiply(number, units->step_ns);
    return elapsed ? Narrow(units->epoch_ns + *elapsed) : std::nullopt;
  };
  if (units->pandas_reads && ConvertEach(numbers, ticks, like_pandas)) {
    return WithNulls(nanos_type, std::move(buffer));
  }

  const auto like_cftime = [&](double number) -> Ticks {
    const Ticks elapsed = MicrosLikeCftime(number, units->step_ns);
    if (!elapsed) return std::nullopt;
    const auto nanos =
        SameFields(units->epoch_ns + Int128{*elapsed} * 1'000, counted_in, Calendar::kProleptic);
    return nanos ? Narrow(*nanos / 1'000) : std::nullopt;
  };
  if (!units->cftime_reads || !ConvertEach(numbers, ticks, like_cftime)) return nullptr;
  if (*calendar <= Calendar::kProleptic && MicrosToNanosIfAllFit(ticks, numbers.length)) {
    return WithNulls(nanos_type, std::move(buffer));
  }
  coding.dtype = "cftime";
  return WithNulls(arrow::timestamp(TimeUnit::MICRO), std::move(buffer));
}

Result<Values> DecodeDurations(const arrow::ArrayData& numbers, int64_t step_ns,
                               std::string_view dtype, Coding& coding) {
  const DurationUnit* declared = DeclaredUnit(dtype);
  if (declared == nullptr) return nullptr;
  const DurationUnit* counted = kDurationUnits;
  while (counted->nanos > step_ns) ++counted;
  int64_t factor = step_ns / counted->nanos;

  const TypeId type = *NumberTypeOf(*numbers.type);
  Values refined;
  if (IsFloat(type)) {
    std::vector<double> floats(numbers.length);
    Widen(type, numbers.buffers[1]->data(), 0, numbers.length, floats.data());
    for (double& number : floats) number *= static_cast<double>(factor);
    // NumPy widens singles only when it multiplies them by a factor.
    counted = RefineUntilWhole(floats, counted, type == kFloat && factor == 1);
    factor = 1;
    refined = NumbersAsStored(kDouble, arrow::Buffer::FromVector(std::move(floats)));
  }
  const DurationUnit* unit = std::max(counted, declared);
  ARROW_ASSIGN_OR_RAISE(BufferPointer buffer,
                        arrow::AllocateBuffer(numbers.length * sizeof(int64_t)));
  const auto convert = [&](auto number) {
    const Ticks whole = Truncate(number);
    return whole ? Multiply(*whole, factor * (counted->nanos / unit->nanos)) : std::nullopt;
  };
  if (!ConvertEach(refined ? *refined : numbers, buffer->mutable_data_as<int64_t>(), convert)) {
    return nullptr;
  }
  coding.time = TimeScale{.step_ns = step_ns};
  coding.dtype = unit->dtype;
  return WithNulls(arrow::duration(unit->unit), std::move(buffer));
}

}  // namespace lance_nd::netcdf
