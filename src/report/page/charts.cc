#include "report/page/charts.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "base/wording.h"
#include "report/page/land.h"

namespace lance_nd::report {
namespace {

// Both charts have a plot of this size, with margins for labels to its left and below.
constexpr double kPlotWidth = 480;
constexpr double kPlotHeight = 240;
constexpr std::string_view kInk = "#c2410c";

std::string Chart(std::string_view label, std::string_view plot, std::string_view margins) {
  return fmt::format(
      R"(<svg role="img" aria-label="{0}" viewBox="-52 -8 {1} {2}">)"
      R"(<svg width="{3}" height="{4}" style="width:{3}px;height:{4}px">{5}</svg>{6}</svg>)",
      label, kPlotWidth + 72, kPlotHeight + 28, kPlotWidth, kPlotHeight, plot, margins);
}

std::string LabelBelow(double x, std::string_view text, std::string_view anchor = "middle") {
  return fmt::format(R"(<text x="{:.1f}" y="{}" text-anchor="{}">{}</text>)", x, kPlotHeight + 15,
                     anchor, text);
}

std::string LabelAtLeft(double y, std::string_view text) {
  return fmt::format(R"(<text x="-5" y="{:.1f}" text-anchor="end">{}</text>)", y + 4, text);
}

std::string GridLines(std::string_view path) {
  return fmt::format(R"(<path d="{}" stroke="#556575" stroke-opacity=".2" fill="none"/>)", path);
}

double EastOf(const BoundingBox& box) { return box.east + (box.west > box.east ? 360 : 0); }

/// The part of the globe that is shown, at one scale for both directions.
struct MapView {
  double west, north, width;

  static MapView Around(const BoundingBox& area) {
    constexpr double kMargin = 1.2;
    constexpr double kNarrowest = 0.5;
    // A single place says nothing without the land around it.
    constexpr double kAroundOnePlace = 90;
    const double needed = std::max(EastOf(area) - area.west, 2 * (area.north - area.south));
    const double width =
        needed == 0 ? kAroundOnePlace : std::clamp(kMargin * needed, kNarrowest, 360.0);
    const double middle =
        width == 360 && area.west <= area.east ? 0 : (area.west + EastOf(area)) / 2;
    return {middle - width / 2,
            std::clamp((area.south + area.north) / 2 + width / 4, width / 2 - 90, 90.0), width};
  }

  double X(double longitude) const { return (longitude - west) * kPlotWidth / width; }
  double Y(double latitude) const { return (north - latitude) * kPlotWidth / width; }
};

// A view may reach past the date line, so all is tried a turn to either side too.
constexpr double kTurns[] = {-360, 0, 360};

std::string DrawLand(const MapView& view) {
  std::string path;
  for (const std::vector<int>& outline : LandOutlines()) {
    for (const double turn : kTurns) {
      std::string points;
      double left = INFINITY, right = -INFINITY;
      for (size_t i = 0; i + 1 < outline.size(); i += 2) {
        const double x = view.X(outline[i] + turn);
        left = std::min(left, x);
        right = std::max(right, x);
        points += fmt::format(" {:.0f},{:.0f}", x, view.Y(outline[i + 1]));
      }
      if (right > 0 && left < kPlotWidth) path += "M" + points + "Z";
    }
  }
  return fmt::format(R"(<path d="{}" fill="#d5dbd2"/>)", path);
}

std::string DegreeLabel(double degrees, std::string_view positive, std::string_view negative) {
  const bool is_plain = std::abs(degrees) < 1e-9 || std::abs(degrees) == 180;
  return fmt::format("{:.6g}°{}", std::abs(degrees),
                     is_plain      ? ""
                     : degrees > 0 ? positive
                                   : negative);
}

std::string DrawGraticule(const MapView& view, std::string& labels) {
  constexpr double kSteps[] = {0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60};
  const double step =
      *std::ranges::find_if(kSteps, [&](double one) { return view.width <= 7 * one; });
  std::string path;
  for (int line = static_cast<int>(std::ceil(view.west / step));
       line * step <= view.west + view.width; ++line) {
    path += fmt::format("M{:.1f},0v{}", view.X(line * step), kPlotHeight);
    labels +=
        LabelBelow(view.X(line * step), DegreeLabel(std::remainder(line * step, 360), "E", "W"));
  }
  for (int line = static_cast<int>(std::floor(view.north / step));
       view.Y(line * step) <= kPlotHeight; --line) {
    path += fmt::format("M0,{:.1f}h{}", view.Y(line * step), kPlotWidth);
    labels += LabelAtLeft(view.Y(line * step), DegreeLabel(line * step, "N", "S"));
  }
  return GridLines(path);
}

std::string DrawFootprints(const MapView& view, std::span<const Footprint> footprints) {
  constexpr double kSmallestBox = 3;
  std::string dots, boxes;
  for (const auto& [box, rows] : footprints) {
    for (const double turn : kTurns) {
      const double x = view.X(box.west + turn);
      const double y = view.Y(box.north);
      const double width = view.X(EastOf(box) + turn) - x;
      const double height = view.Y(box.south) - y;
      if (x + width < 0 || x > kPlotWidth) continue;
      if (std::max(width, height) < kSmallestBox) {
        dots += fmt::format("M{:.1f},{:.1f}h0", x + width / 2, y + height / 2);
      } else {
        boxes += fmt::format("M{:.1f},{:.1f}h{:.1f}v{:.1f}h{:.1f}Z", x, y, width, height, -width);
      }
    }
  }
  return fmt::format(
      R"(<path d="{0}" stroke="{2}" stroke-opacity=".8" fill="{2}" fill-opacity=".12"/>)"
      R"(<path d="{1}" stroke="{2}" stroke-width="{3}" stroke-linecap="round"/>)",
      boxes, dots, kInk, footprints.size() < 50 ? 6 : 3);
}

}  // namespace

std::string MapChart(const BoundingBox& area, std::span<const Footprint> footprints) {
  // In a narrower view, the sketch would put positions on the wrong side of a coast.
  constexpr double kNarrowestWithLand = 40;
  const MapView view = MapView::Around(area);
  const bool has_land = view.width >= kNarrowestWithLand;
  std::string labels;
  std::string plot =
      fmt::format(R"(<rect width="{}" height="{}" fill="#eef4f8"/>)", kPlotWidth, kPlotHeight);
  if (has_land) plot += DrawLand(view);
  plot += DrawGraticule(view, labels);
  plot += DrawFootprints(view, footprints);
  return Chart("Map of the rows' positions and extents", plot, labels) +
         (has_land ? "<p><small>The coasts are a rough sketch.</small></p>" : "");
}

std::string CoverageChart(std::span<const CountedText> periods) {
  const int64_t most = std::max<int64_t>(std::ranges::max(periods, {}, &CountedText::rows).rows, 1);
  const auto y_of = [&](int64_t rows) {
    return kPlotHeight * (1 - static_cast<double>(rows) / static_cast<double>(most));
  };
  const double width = kPlotWidth / static_cast<double>(periods.size());
  std::string plot, labels;
  for (const int64_t rows : {int64_t{0}, most / 2, most}) {
    plot += GridLines(fmt::format("M0,{:.1f}h{}", y_of(rows), kPlotWidth));
    labels += LabelAtLeft(y_of(rows), std::to_string(rows));
  }
  for (size_t index = 0; index < periods.size(); ++index) {
    const auto& [label, rows] = periods[index];
    if (rows == 0) continue;
    const double top = std::min(y_of(rows), kPlotHeight - 1);
    plot += fmt::format(
        R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="#2b6a9b"><title>From {}: {}</title></rect>)",
        static_cast<double>(index) * width, top, 0.85 * width, kPlotHeight - top, label,
        Counted(rows, "row"));
  }
  labels += LabelBelow(0, periods.front().text, "start");
  if (periods.size() > 1) labels += LabelBelow(kPlotWidth, periods.back().text, "end");
  if (const size_t middle = periods.size() / 2; periods.size() > 2)
    labels += LabelBelow((static_cast<double>(middle) + 0.5) * width, periods[middle].text);
  return Chart("Rows in each period", plot, labels);
}

}  // namespace lance_nd::report
