#include "read/describe/extents.h"

#include <array>

#include "read/describe/longitudes.h"

namespace lance_nd::read {
namespace {

using model::Calendar;

constexpr int64_t kMostPeriods = 200;
constexpr size_t kMostFootprints = 5'000;

/// Numbers the hours, days, months or years of a calendar, or several of them at a time.
struct PeriodScale {
  enum class Unit { kHour, kDay, kMonth, kYear };

  Calendar calendar;
  Unit unit;
  int64_t length;

  int64_t NumberOf(const CalendarTime& time) const {
    const auto [date, clock] = time.civil();
    int64_t units = unit == Unit::kYear ? date.year : date.year * 12 + date.month - 1;
    if (unit <= Unit::kDay) units = model::FirstDayFrom(calendar, date);
    if (unit == Unit::kHour) units = units * 24 + clock / model::kNanosPerHour;
    return model::FloorDivide(units, length);
  }

  /// Of the period's start.
  std::string Label(int64_t number) const {
    const int64_t units = number * length;
    if (unit == Unit::kYear) return fmt::format("{:04}", units);
    const int64_t larger = model::FloorDivide(units, unit == Unit::kMonth ? 12 : 24);
    if (unit == Unit::kMonth) return fmt::format("{:04}-{:02}", larger, units - larger * 12 + 1);
    if (unit == Unit::kDay) return model::FormatDate(model::DateOf(calendar, units));
    return fmt::format("{}T{:02}:00", model::FormatDate(model::DateOf(calendar, larger)),
                       units - larger * 24);
  }
};

PeriodScale ChooseScale(Calendar calendar, const CalendarTime& start, const CalendarTime& end) {
  using enum PeriodScale::Unit;
  const auto fits = [&](const PeriodScale& scale) {
    return scale.NumberOf(end) - scale.NumberOf(start) < kMostPeriods;
  };
  for (const auto& [unit, length] : {std::pair(kHour, 1),
                                     {kDay, 1},
                                     {kDay, 7},
                                     {kMonth, 1},
                                     {kMonth, 3},
                                     {kYear, 1},
                                     {kYear, 5}}) {
    if (fits({calendar, unit, length})) return {calendar, unit, length};
  }
  PeriodScale scale{calendar, kYear, 10};
  while (!fits(scale)) scale.length *= 10;
  return scale;
}

// Rows whose corners lie in the same cells share the box of the first. Empty if there are too many.
std::vector<Footprint> MergeFootprints(std::span<const RowExtent> extents, double cell) {
  std::map<std::array<int64_t, 4>, size_t> by_cells;
  std::vector<Footprint> footprints;
  for (const RowExtent& extent : extents) {
    if (!extent.box) continue;
    const auto [west, south, east, north] = *extent.box;
    const std::array<int64_t, 4> cells = {std::llround(west / cell), std::llround(south / cell),
                                          std::llround(east / cell), std::llround(north / cell)};
    const size_t index = by_cells.try_emplace(cells, footprints.size()).first->second;
    if (index == kMostFootprints) return {};
    if (index == footprints.size()) footprints.push_back({*extent.box});
    ++footprints[index].rows;
  }
  return footprints;
}

}  // namespace

void SumUpPeriods(std::span<const RowExtent> extents, Description& description) {
  std::optional<CalendarTime> start, end;
  bool has_one_calendar = true;
  for (const RowExtent& extent : extents) {
    if (!extent.period) continue;
    const RowExtent::Period& period = *extent.period;
    has_one_calendar &= !start || start->calendar == period.calendar;
    if (!start || period.At(period.start) < *start) start = period.At(period.start);
    if (!end || *end < period.At(period.end)) end = period.At(period.end);
  }
  if (!start || !end) return;
  description.time = {start->Text(), end->Text()};
  const PeriodScale scale =
      ChooseScale(has_one_calendar ? start->calendar : Calendar::kProleptic, *start, *end);
  const int64_t first = scale.NumberOf(*start);
  const int64_t last = std::max(first, scale.NumberOf(*end));
  for (int64_t number = first; number <= last; ++number)
    description.coverage.push_back({scale.Label(number)});
  for (const RowExtent& extent : extents) {
    if (!extent.period) continue;
    const int64_t from = std::max(first, scale.NumberOf(extent.period->At(extent.period->start)));
    const int64_t to = std::min(last, scale.NumberOf(extent.period->At(extent.period->end)));
    for (int64_t number = from; number <= to; ++number) ++description.coverage[number - first].rows;
  }
}

void SumUpPlaces(std::span<const RowExtent> extents, Description& description) {
  constexpr double kCellsAcross = 512;
  constexpr double kSmallestCell = 1e-6;
  LongitudeCover longitudes;
  ValueRange latitudes;
  for (const RowExtent& extent : extents) {
    if (!extent.box) continue;
    longitudes.AddStretch(extent.box->west, extent.box->east);
    latitudes.Add(ValueRange{extent.box->south, extent.box->north});
  }
  const auto bounds = longitudes.Bounds();
  if (!bounds) return;
  const BoundingBox box{bounds->first, static_cast<double>(latitudes.low), bounds->second,
                        static_cast<double>(latitudes.high)};
  description.bbox = box;
  const double width = box.east - box.west + (box.west > box.east ? 360 : 0);
  double cell = std::max(std::max(width, box.north - box.south) / kCellsAcross, kSmallestCell);
  for (; description.footprints.empty(); cell *= 1.5)
    description.footprints = MergeFootprints(extents, cell);
}

}  // namespace lance_nd::read
