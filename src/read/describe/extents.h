#pragma once

#include <span>

#include "read/describe/row_extent.h"

/// What the extents of all rows add up to. They are given in row order.
namespace lance_nd::read {

/// Fills in `time` and `coverage`.
void SumUpPeriods(std::span<const RowExtent> extents, Description& description);

/// Fills in `bbox` and `footprints`.
void SumUpPlaces(std::span<const RowExtent> extents, Description& description);

/// Finds gaps, overlaps and duplicates in time, among rows of the same place.
void CheckSeries(std::span<const RowExtent> extents, const table::Snapshot& snapshot,
                 std::vector<Finding>& warnings);

}  // namespace lance_nd::read
