#include "model/time/ticks.h"

#include <algorithm>
#include <utility>

#include <arrow/buffer.h>

namespace lance_nd::model {
namespace {

/// cftime works in extended precision, and takes a microsecond beside a whole second for noise.
Ticks MicrosLikeCftime(long double number, int64_t step_ns) {
  const int64_t step_us = step_ns / 1'000;
  const long double exact = number * step_us;
  const Ticks rounded = Truncate(std::rint(exact));
  if (!rounded || step_ns < kNanosPerSecond) return rounded;
  const int64_t past_second = (*rounded % 1'000'000 + 1'000'000) % 1'000'000;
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

}  // namespace

std::optional<arrow::TimeUnit::type> DecodeTicks(const arrow::Array& numbers,
                                                 const TimeUnits& units, int64_t* out) {
  const auto like_pandas = [&](auto number) {
    const Ticks elapsed = Multiply(number, units.step_ns);
    return elapsed ? Narrow(units.epoch_ns + *elapsed) : std::nullopt;
  };
  if (units.counts_nanos && ConvertEach(numbers, out, like_pandas)) return arrow::TimeUnit::NANO;
  const auto like_cftime = [&](long double number) {
    const Ticks elapsed = MicrosLikeCftime(number, units.step_ns);
    return elapsed ? Narrow(units.epoch_ns / 1'000 + *elapsed) : std::nullopt;
  };
  if (units.step_ns % 1'000 != 0 || !ConvertEach(numbers, out, like_cftime)) return std::nullopt;
  const bool is_gregorian = units.calendar <= Calendar::kProleptic;
  return is_gregorian && MicrosToNanosIfAllFit(out, numbers.length()) ? arrow::TimeUnit::NANO
                                                                      : arrow::TimeUnit::MICRO;
}

int64_t NanosToMicros(int64_t nanos) {
  const int64_t seconds = FloorDivide(nanos, kNanosPerSecond);
  const int64_t rest = (nanos % kNanosPerSecond + kNanosPerSecond) % kNanosPerSecond;
  const int64_t micros = rest < 1'000                     ? 0
                         : rest > kNanosPerSecond - 1'000 ? 1'000'000
                                                          : (rest + 500) / 1'000;
  return seconds * 1'000'000 + micros;
}

Result<std::shared_ptr<arrow::ArrayData>> WithNulls(TypePtr type,
                                                    std::shared_ptr<arrow::Buffer> ticks) {
  const int64_t count = ticks->size() / sizeof(int64_t);
  auto* values = ticks->mutable_data_as<int64_t>();
  const int64_t nulls = std::count(values, values + count, kNotATime);
  std::shared_ptr<arrow::Buffer> validity;
  if (nulls != 0) {
    ARROW_ASSIGN_OR_RAISE(validity, arrow::AllocateEmptyBitmap(count));
    for (int64_t i = 0; i < count; ++i) {
      if (values[i] == kNotATime) {
        values[i] = 0;
      } else {
        arrow::bit_util::SetBit(validity->mutable_data(), i);
      }
    }
  }
  return arrow::ArrayData::Make(std::move(type), count, {std::move(validity), std::move(ticks)},
                                nulls);
}

}  // namespace lance_nd::model
