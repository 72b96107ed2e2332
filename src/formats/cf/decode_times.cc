#include <cmath>
#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "formats/cf/numbers.h"

namespace lance_nd::netcdf {
namespace {

using arrow::TimeUnit;
using model::Ticks;
using BufferPointer = std::shared_ptr<arrow::Buffer>;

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

Result<Values> DecodeTimes(const Values& numbers, const CfAttributes& cf, Coding& coding) {
  const auto units = model::ParseTimeUnits(cf.units_text, cf.calendar_text.value_or(""));
  if (!units.ok()) return nullptr;
  const bool is_model = IsModelCalendar(units->calendar);
  coding.time =
      TimeScale{units->step_ns, units->epoch_ns, is_model ? units->calendar : Calendar::kProleptic};
  ARROW_ASSIGN_OR_RAISE(BufferPointer buffer,
                        arrow::AllocateBuffer(numbers->length * sizeof(int64_t)));
  const std::span ticks = buffer->mutable_span_as<int64_t>();
  const auto unit = model::DecodeTicks(*arrow::MakeArray(numbers), *units, ticks.data());
  if (!unit) return nullptr;
  for (int64_t& micros : is_model ? ticks : ticks.first(0)) {
    if (micros == kNotATime) continue;
    const auto twin = SameFields(Int128{micros} * 1'000, units->calendar, Calendar::kProleptic);
    const Ticks narrow = twin ? model::Narrow(*twin / 1'000) : std::nullopt;
    if (!narrow) return nullptr;
    micros = *narrow;
  }
  static const auto nanos_type = arrow::timestamp(TimeUnit::NANO);
  coding.dtype = unit == TimeUnit::NANO ? "datetime64[ns]" : "cftime";
  return WithNulls(unit == TimeUnit::NANO ? nanos_type : arrow::timestamp(*unit),
                   std::move(buffer));
}

Result<Values> DecodeDurations(const Values& numbers, int64_t step_ns, std::string_view dtype,
                               Coding& coding) {
  const DurationUnit* declared = DeclaredUnit(dtype);
  if (declared == nullptr) return nullptr;
  const DurationUnit* counted = kDurationUnits;
  while (counted->nanos > step_ns) ++counted;
  int64_t factor = step_ns / counted->nanos;

  const TypeId type = *NumberTypeOf(*numbers->type);
  Values refined;
  if (IsFloat(type)) {
    std::vector<double> floats(numbers->length);
    Widen(type, numbers->buffers[1]->data(), 0, numbers->length, floats.data());
    for (double& number : floats) number *= static_cast<double>(factor);
    // NumPy widens singles only when it multiplies them by a factor.
    counted = RefineUntilWhole(floats, counted, type == kFloat && factor == 1);
    factor = 1;
    refined = NumbersAsStored(kDouble, arrow::Buffer::FromVector(std::move(floats)));
  }
  const DurationUnit* unit = std::max(counted, declared);
  ARROW_ASSIGN_OR_RAISE(BufferPointer buffer,
                        arrow::AllocateBuffer(numbers->length * sizeof(int64_t)));
  const auto convert = [&](auto number) {
    const Ticks whole = model::Truncate(number);
    return whole ? model::Multiply(*whole, factor * (counted->nanos / unit->nanos)) : std::nullopt;
  };
  if (!model::ConvertEach(*arrow::MakeArray(refined ? refined : numbers),
                          buffer->mutable_data_as<int64_t>(), convert)) {
    return nullptr;
  }
  coding.time = TimeScale{.step_ns = step_ns};
  coding.dtype = unit->dtype;
  return WithNulls(arrow::duration(unit->unit), std::move(buffer));
}

}  // namespace lance_nd::netcdf
