#include "model/units.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <udunits2.h>

#include "base/own_location.h"
#include "base/user_text.h"

namespace lance_nd::model {
namespace {

using ParsedUnit = std::shared_ptr<ut_unit>;
using Converter = std::shared_ptr<cv_converter>;

/// In lowercase, and without what only separates words.
std::string Squeezed(std::string_view spelling) {
  std::string plain = AsciiToLower(spelling);
  std::erase_if(plain, [](char c) { return c == ' ' || c == '_'; });
  return plain;
}

/// What people mean by a spelling that UDUNITS reads otherwise, as "degrees C" for an angle times a
/// coulomb, or not at all.
std::string_view HabitualReading(std::string_view spelling) {
  using Habit = std::pair<std::string_view, std::string_view>;
  constexpr Habit kAfterDegrees[] = {{"c", "degC"},
                                     {"celsius", "degC"},
                                     {"celcius", "degC"},
                                     {"centigrade", "degC"},
                                     {"k", "K"},
                                     {"kelvin", "K"},
                                     {"f", "degF"},
                                     {"fahrenheit", "degF"},
                                     {"", "degree"},
                                     {"n", "degree"},
                                     {"north", "degree"},
                                     {"e", "degree"},
                                     {"t", "degree"},
                                     {"east", "degree"},
                                     {"true", "degree"},
                                     {"w", "degree_west"},
                                     {"west", "degree_west"}};
  constexpr Habit kWhole[] = {{"c", "degC"},    {"oc", "degC"},   {"centigrade", "degC"},
                              {"f", "degF"},    {"k", "K"},       {"mb", "mbar"},
                              {"mbar", "mbar"}, {"db", "dbar"},   {"dbar", "dbar"},
                              {"pa", "Pa"},     {"hpa", "hPa"},   {"kpa", "kPa"},
                              {"m", "m"},       {"km", "km"},     {"ms-1", "m/s"},
                              {"m/s", "m/s"},   {"cm/s", "cm/s"}, {"kn", "knot"}};
  const std::string squeezed = Squeezed(spelling);
  std::string_view rest = squeezed;
  std::span<const Habit> habits = kWhole;
  for (const std::string_view degrees : {"degrees", "degree", "degs", "deg.", "deg", "°", "º"}) {
    if (!rest.starts_with(degrees)) continue;
    rest.remove_prefix(degrees.size());
    habits = kAfterDegrees;
    break;
  }
  const auto found = std::ranges::find(habits, rest, &Habit::first);
  return found == habits.end() ? "" : found->second;
}

bool IsPracticalSalinity(std::string_view spelling) {
  const std::string plain = Squeezed(spelling);
  return plain == "psu" || plain == "pss" || plain == "pss78" || plain == "pss-78";
}

/// UDUNITS is not thread-safe, and takes some milliseconds to load, which most runs never need.
class UnitSystem {
 public:
  static Result<UnitSystem*> Get() {
    static const std::string path =
        FindOwnLocation().folder.parent_path() / "share/lance_nd/udunits2.xml";
    static UnitSystem* const loaded = [] {
      ut_set_error_message_handler(ut_ignore);
      return new UnitSystem(ut_read_xml(path.c_str()));
    }();
    if (loaded->system_ != nullptr) return loaded;
    return Status::IOError("cannot read the database of units, ", path, "; install lance-nd again");
  }

  bool Knows(const Units& units) {
    const std::scoped_lock lock(mutex_);
    return !Readings(units, false).empty();
  }

  /// Null if there is none. The first reading of each that makes sense beside the other is taken.
  Converter Find(const Units& from, const Units& to) {
    const bool of_salinity = from.of_salinity || to.of_salinity ||
                             IsPracticalSalinity(from.spelling) || IsPracticalSalinity(to.spelling);
    const std::scoped_lock lock(mutex_);
    for (const ParsedUnit& source : Readings(from, of_salinity)) {
      for (const ParsedUnit& target : Readings(to, of_salinity)) {
        // UDUNITS would also turn a quantity into its reciprocal.
        const ParsedUnit ratio(ut_divide(source.get(), target.get()), ut_free);
        if (ratio && ut_is_dimensionless(ratio.get()) == 0) continue;
        if (cv_converter* found = ut_get_converter(source.get(), target.get())) {
          return {found, cv_free};
        }
      }
    }
    return nullptr;
  }

 private:
  explicit UnitSystem(ut_system* system) : system_(system) {}

  std::vector<ParsedUnit> Readings(const Units& units, bool of_salinity) {
    constexpr size_t kLongest = 256;
    std::vector<std::string> spellings = {std::string(HabitualReading(units.spelling)),
                                          units.spelling};
    if (IsPracticalSalinity(units.spelling) ||
        (of_salinity && MayBeSalinityUnits(units.spelling))) {
      spellings = {"1e-3"};
    }
    std::vector<ParsedUnit> readings;
    for (const std::string& spelling : spellings) {
      if (spelling.empty() || spelling.size() > kLongest) continue;
      if (ut_unit* unit = ut_parse(system_, spelling.c_str(), UT_UTF8)) {
        readings.emplace_back(unit, ut_free);
      }
    }
    return readings;
  }

  ut_system* const system_;
  std::mutex mutex_;
};

/// Factors that were multiplied in another order differ in their last digits.
bool ChangesNothing(const cv_converter& converter) {
  constexpr double kRoundingError = 1e-12;
  return std::ranges::all_of(std::initializer_list<double>{1, 2}, [&](double value) {
    return std::abs(cv_convert_double(&converter, value) - value) < kRoundingError;
  });
}

}  // namespace

bool MayBeSalinityUnits(std::string_view spelling) {
  constexpr std::string_view kSpellings[] = {"1",     "1.0",  "1e-3", "1e-03", "1.0e-3",
                                             "0.001", ".001", "ppt",  "‰"};
  return std::ranges::count(kSpellings, AsciiToLower(spelling)) > 0;
}

bool NamesSalinity(std::string_view name) {
  constexpr std::string_view kWords[] = {"psal", "sal", "salt", "sss", "so", "sos", "sosaline"};
  const std::string lower = AsciiToLower(name);
  const std::string_view last = std::string_view(lower).substr(lower.rfind('/') + 1);
  return lower.find("salin") != std::string::npos ||
         std::ranges::count(kWords, last.substr(0, last.find_first_of("_ 0123456789"))) > 0;
}

Result<std::optional<UnitsConverter>> FindConverter(const Units& from, const Units& to) {
  if (from.spelling == to.spelling) return std::optional(UnitsConverter());
  ARROW_ASSIGN_OR_RAISE(UnitSystem* const system, UnitSystem::Get());
  const Converter converter = system->Find(from, to);
  if (!converter) return std::nullopt;
  if (ChangesNothing(*converter)) return std::optional(UnitsConverter());
  return std::optional<UnitsConverter>([converter](std::span<double> values) {
    cv_convert_doubles(converter.get(), values.data(), values.size(), values.data());
  });
}

Result<bool> AreKnownUnits(const Units& units) {
  ARROW_ASSIGN_OR_RAISE(UnitSystem* const system, UnitSystem::Get());
  return system->Knows(units);
}

Result<UnitsRelation> CompareUnits(const Units& first, const Units& second) {
  ARROW_ASSIGN_OR_RAISE(const auto converter, FindConverter(first, second));
  if (converter) return *converter ? UnitsRelation::kDifferent : UnitsRelation::kSame;
  ARROW_ASSIGN_OR_RAISE(const bool knows_first, AreKnownUnits(first));
  ARROW_ASSIGN_OR_RAISE(const bool knows_second, AreKnownUnits(second));
  return knows_first && knows_second ? UnitsRelation::kDifferent : UnitsRelation::kUnknown;
}

}  // namespace lance_nd::model
