#include "archive/sources/source_names.h"

#include <algorithm>
#include <span>

#include <fmt/ranges.h>

#include "base/text.h"

namespace lance_nd::archive {
namespace {

using Endings = std::span<const std::string_view>;

constexpr std::string_view kNetcdfEndings[] = {".nc",     ".nc3", ".nc4", ".cdf",
                                               ".netcdf", ".h5",  ".he5"};
constexpr std::string_view kPackedEndings[] = {".gz", ".bz2"};
constexpr std::string_view kZarrEndings[] = {".zarr"};
constexpr std::string_view kGribEndings[] = {".grib", ".grib1", ".grib2", ".grb", ".grb1", ".grb2"};

struct SourceFormat {
  std::string_view engine;
  std::string_view plural;
  Endings endings;
};

constexpr SourceFormat kNetcdfFormat = {"", "NetCDF files", kNetcdfEndings};
constexpr SourceFormat kOtherFormats[] = {{kZarrEngine, "Zarr stores", kZarrEndings},
                                          {"cfgrib", "GRIB files", kGribEndings}};

const SourceFormat& FormatFor(std::string_view engine) {
  const auto* found = std::ranges::find(kOtherFormats, engine, &SourceFormat::engine);
  return found == std::end(kOtherFormats) ? kNetcdfFormat : *found;
}

std::string_view WithoutEnding(std::string_view name, Endings endings) {
  const size_t dot = name.rfind('.');
  const bool has_ending = dot != std::string_view::npos &&
                          std::ranges::count(endings, AsciiToLower(name.substr(dot))) > 0;
  return has_ending ? name.substr(0, dot) : name;
}

}  // namespace

bool HasSourceName(std::string_view name, std::string_view engine) {
  if (engine.empty()) name = WithoutEnding(name, kPackedEndings);
  return WithoutEnding(name, FormatFor(engine).endings).size() < name.size();
}

std::string DescribeSourceNames(std::string_view engine) {
  const SourceFormat& format = FormatFor(engine);
  return fmt::format(
      "{} ({}{})", format.plural, fmt::join(format.endings, ", "),
      engine.empty() ? fmt::format(", or those with {}", fmt::join(kPackedEndings, " or ")) : "");
}

std::string NameAsNetcdf(std::string_view name) {
  const std::string_view plain = WithoutEnding(name, kPackedEndings);
  // Only dots would be left of such as "...gz".
  if (plain.find_first_not_of('.') == std::string_view::npos) return std::string(name);
  for (const SourceFormat& format : kOtherFormats) {
    const std::string_view stem = WithoutEnding(plain, format.endings);
    if (stem.size() < plain.size()) return fmt::format("{}.nc", stem);
  }
  return std::string(plain);
}

}  // namespace lance_nd::archive
