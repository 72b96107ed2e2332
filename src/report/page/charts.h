#pragma once

#include <span>
#include <string>

#include "lance_nd/describe.h"

/// The page's pictures, as SVG. They hold numbers and dates, and no text of the table.
namespace lance_nd::report {

std::string MapChart(const BoundingBox& area, std::span<const Footprint> footprints);
std::string CoverageChart(std::span<const CountedText> periods);

}  // namespace lance_nd::report
