#pragma once

#include <algorithm>
#include <compare>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/values/rows.h"
#include "table/snapshot.h"

/// Counting the rows that have something in common.
namespace lance_nd::read {

struct RowLocation {
  uint32_t fragment = UINT32_MAX;
  uint32_t row = 0;

  auto operator<=>(const RowLocation&) const = default;
};

/// By its source file, if it has one.
std::string LabelOfRow(const table::Snapshot& snapshot, RowLocation row);

/// How many rows have something, and the first of them.
struct Sightings {
  int64_t rows = 0;
  RowLocation first;

  void Add(const Sightings& more) {
    rows += more.rows;
    first = std::min(first, more.first);
  }
};

template <typename Key>
using SightingsBy = std::map<Key, Sightings>;

template <typename Key>
std::vector<std::pair<Key, Sightings>> MostCommonFirst(const SightingsBy<Key>& all) {
  std::vector<std::pair<Key, Sightings>> sorted(all.begin(), all.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& one) { return one.second.rows; });
  return sorted;
}

/// Some rows of one fragment. Their positions count from 0.
struct SurveyedBatch {
  model::Rows& rows;
  std::vector<RowLocation> locations;

  Sightings Of(RangeSpan positions) const {
    return {Count(positions), locations[positions.front().begin]};
  }
};

/// Appends bytes that are equal for equal values. The padding of text makes no difference.
void AppendValueKey(const arrow::Array& values, int64_t row, std::string& key);

/// Splits the rows into the groups that agree in all of the arrays.
std::vector<Ranges> GroupEqualRows(std::span<const model::ArrayPtr> arrays, const Ranges& rows);

}  // namespace lance_nd::read
