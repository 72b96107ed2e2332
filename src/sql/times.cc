#include "sql/times.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "sql/source.h"

namespace lance_nd::sql {
namespace {

namespace chrono = std::chrono;

// The calendar repeats every 400 years, which carries std::chrono past its year 32767.
constexpr int64_t kYearsPerEra = 400;
constexpr int64_t kDaysPerEra = 146'097;
constexpr int64_t kNanosPerMinute = 60 * kNanosPerSecond;
constexpr int64_t kNanosPerHour = 60 * kNanosPerMinute;

class Reader {
 public:
  explicit Reader(std::string_view text) : rest_(text) {}

  bool ok() const { return ok_; }
  bool at_end() const { return rest_.empty(); }
  size_t left() const { return rest_.size(); }

  bool Accept(std::string_view choices) {
    const bool found = !at_end() && choices.find(rest_[0]) != std::string_view::npos;
    if (found) rest_.remove_prefix(1);
    return found;
  }

  void Expect(std::string_view choices) { ok_ &= Accept(choices); }

  int64_t Number(size_t min_digits, size_t max_digits, int64_t max = INT64_MAX) {
    int64_t value = 0;
    size_t digits = 0;
    for (; digits < std::min(max_digits, left()) && IsDigit(rest_[digits]); ++digits) {
      value = value * 10 + (rest_[digits] - '0');
    }
    rest_.remove_prefix(digits);
    ok_ &= digits >= min_digits && value <= max;
    return value;
  }

  /// The digits after a decimal point, in billionths.
  int64_t Fraction() {
    const size_t before = left();
    int64_t value = Number(1, 9);
    for (size_t digits = before - left(); digits < 9; ++digits) value *= 10;
    while (Accept("0123456789")) continue;
    return value;
  }

  std::string_view Word() {
    const std::string_view word = rest_.substr(0, rest_.find(' '));
    rest_.remove_prefix(word.size());
    return word;
  }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

int64_t ReadTimeOfDay(Reader& reader) {
  int64_t time = reader.Number(2, 2, 23) * kNanosPerHour;
  reader.Expect(":");
  time += reader.Number(2, 2, 59) * kNanosPerMinute;
  if (reader.Accept(":")) {
    time += reader.Number(2, 2, 59) * kNanosPerSecond;
    if (reader.Accept(".")) time += reader.Fraction();
  }
  return time;
}

int64_t ReadZoneOffset(Reader& reader) {
  if (reader.at_end() || reader.Accept("Zz")) return 0;
  reader.Accept(" ");
  const bool west = reader.Accept("-");
  if (!west) reader.Expect("+");
  int64_t offset = reader.Number(2, 2, 23) * kNanosPerHour;
  if (reader.Accept(":") || !reader.at_end()) offset += reader.Number(2, 2, 59) * kNanosPerMinute;
  return west ? -offset : offset;
}

}  // namespace

CivilTime ToCivil(Int128 instant) {
  const Int128 days = FloorDivide(instant, kNanosPerDay);
  const Int128 era = FloorDivide(days, kDaysPerEra);
  const chrono::year_month_day date{
      chrono::sys_days{chrono::days{static_cast<int>(days - era * kDaysPerEra)}}};
  return {.year = static_cast<int64_t>(static_cast<int>(date.year()) + era * kYearsPerEra),
          .month = static_cast<int>(static_cast<unsigned>(date.month())),
          .day = static_cast<int>(static_cast<unsigned>(date.day())),
          .time = static_cast<int64_t>(instant - days * kNanosPerDay)};
}

Int128 FromCivil(const CivilTime& civil) {
  const Int128 era = FloorDivide(civil.year, kYearsPerEra);
  const chrono::sys_days date =
      chrono::year{static_cast<int>(civil.year - era * kYearsPerEra)} / civil.month / civil.day;
  return (date.time_since_epoch().count() + era * kDaysPerEra) * kNanosPerDay + civil.time;
}

std::optional<Int128> ParseInstant(std::string_view text) {
  Reader reader(text);
  CivilTime civil;
  civil.year = reader.Number(4, 4);
  reader.Expect("-");
  civil.month = static_cast<int>(reader.Number(1, 2));
  reader.Expect("-");
  civil.day = static_cast<int>(reader.Number(1, 2));
  if (reader.Accept("Tt ")) {
    civil.time = ReadTimeOfDay(reader);
    civil.time -= ReadZoneOffset(reader);
  }
  const bool exists = (chrono::year{static_cast<int>(civil.year)} / civil.month / civil.day).ok();
  if (!reader.ok() || !reader.at_end() || !exists) return std::nullopt;
  return FromCivil(civil);
}

std::optional<Int128> ParseInterval(std::string_view text) {
  constexpr std::pair<std::string_view, int64_t> kUnits[] = {{"week", 7 * kNanosPerDay},
                                                             {"day", kNanosPerDay},
                                                             {"hour", kNanosPerHour},
                                                             {"minute", kNanosPerMinute},
                                                             {"second", kNanosPerSecond}};
  Reader reader(text);
  Int128 total = 0;
  do {
    const int sign = reader.Accept("-") ? -1 : 1;
    const Int128 count = reader.Number(1, 12);
    reader.Expect(" ");
    std::string name = AsciiToLower(reader.Word());
    if (name.ends_with('s')) name.pop_back();
    const auto* unit = std::ranges::find_if(kUnits, [&](const auto& u) { return u.first == name; });
    if (!reader.ok() || unit == std::end(kUnits)) return std::nullopt;
    total += sign * count * unit->second;
  } while (reader.Accept(" "));
  return total;
}

std::string FormatDate(Int128 instant) {
  const CivilTime civil = ToCivil(instant);
  const std::string_view sign = civil.year < 0 ? "-" : civil.year > 9999 ? "+" : "";
  return fmt::format("{}{:04}-{:02}-{:02}", sign, std::abs(civil.year), civil.month, civil.day);
}

std::string FormatInstant(Int128 instant) {
  const int64_t time = ToCivil(instant).time;
  std::string fraction = fmt::format("{:09}", time % kNanosPerSecond);
  while (fraction.ends_with("000")) fraction.resize(fraction.size() - 3);
  return fmt::format("{}T{:02}:{:02}:{:02}{}{}", FormatDate(instant), time / kNanosPerHour,
                     time / kNanosPerMinute % 60, time / kNanosPerSecond % 60,
                     fraction.empty() ? "" : ".", fraction);
}

}  // namespace lance_nd::sql
