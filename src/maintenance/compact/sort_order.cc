#include "maintenance/compact/sort_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "read/plan/row_order.h"
#include "table/deletions.h"

namespace lance_nd::maintenance {
namespace {

constexpr size_t kMostKeys = 8;

std::vector<int64_t> StableOrder(const std::vector<std::vector<int64_t>>& keys) {
  std::vector<int64_t> order(keys[0].size());
  std::iota(order.begin(), order.end(), 0);
  for (const std::vector<int64_t>& key : keys | std::views::reverse) {
    std::ranges::stable_sort(order, {}, [&](int64_t row) { return key[row]; });
  }
  return order;
}

// Ranks stand in for the keys, so that their units and outliers do not matter.
std::vector<int64_t> AlongHilbertCurve(const std::vector<std::vector<int64_t>>& ranks) {
  const int bits = 63 / static_cast<int>(ranks.size());
  const size_t rows = ranks[0].size();
  const double scale = std::ldexp(1.0, bits) / static_cast<double>(rows);
  std::vector<int64_t> distances(rows);
  std::vector<uint32_t> point(ranks.size());
  for (size_t row = 0; row < rows; ++row) {
    for (size_t key = 0; key < ranks.size(); ++key) {
      point[key] = static_cast<uint32_t>(static_cast<double>(ranks[key][row]) * scale);
    }
    distances[row] = static_cast<int64_t>(HilbertIndex(point, bits));
  }
  return distances;
}

}  // namespace

// J. Skilling's method: from the coarsest level down, undo the curve's turns and mirrorings, which
// leaves the Gray code of the distance spread over the coordinates.
uint64_t HilbertIndex(std::span<uint32_t> point, int bits) {
  for (int level = bits - 1; level > 0; --level) {
    const uint32_t finer = (uint32_t{1} << level) - 1;
    for (uint32_t& coordinate : point) {
      const bool is_upper = ((coordinate >> level) & 1) != 0;
      const uint32_t flipped = is_upper ? finer : (point[0] ^ coordinate) & finer;
      point[0] ^= flipped;
      if (!is_upper) coordinate ^= flipped;
    }
  }
  uint64_t distance = 0;
  for (int level = bits - 1; level >= 0; --level) {
    for (const uint32_t coordinate : point) {
      distance = (distance << 1) | (((coordinate >> level) ^ distance) & 1);
    }
  }
  return distance;
}

Result<write::SortOrder> UsableOrder(const table::Snapshot& snapshot) {
  write::SortOrder order = write::OrderOf(snapshot.manifest());
  if (order.keys.empty()) return order;
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
  std::erase_if(order.keys, [&](const std::string& key) {
    return !sql::SortKey::Parse(key, schema, sql::SortKey::Manner::kLenient).ok();
  });
  return order;
}

Result<std::vector<int64_t>> SortedPositions(const table::Snapshot& snapshot,
                                             std::span<const table::Fragment> fragments,
                                             const write::SortOrder& order,
                                             const arrow::StopToken& stop) {
  const std::vector<std::string>& keys = order.keys;
  if (keys.size() > kMostKeys) return InvalidArgument("sort by at most {} keys", kMostKeys);
  std::vector<int64_t> starts = {0};
  starts.reserve(fragments.size() + 1);
  for (const table::Fragment& fragment : fragments) {
    starts.push_back(starts.back() + fragment.live_rows());
  }
  std::vector<std::vector<int64_t>> ranks;
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
  for (const std::string& text : keys) {
    ARROW_ASSIGN_OR_RAISE(const auto key,
                          At(fmt::format("cannot sort by '{}'", Printable(text)),
                             sql::SortKey::Parse(text, schema, sql::SortKey::Manner::kLenient)));
    std::vector<read::KeyValue> values(starts.back());
    ARROW_RETURN_NOT_OK(
        table::OverlapCalls(snapshot.store(), fragments.size(), [&](size_t index) -> Status {
          const table::Fragment& fragment = fragments[index];
          ARROW_ASSIGN_OR_RAISE(const Ranges live, table::ReadLiveRows(snapshot.store(), fragment));
          read::FragmentColumns columns(snapshot, fragment);
          // The order only makes reads faster, so a row that has no key goes last and refuses
          // nothing.
          sql::Notes ignored;
          return read::ReadKeys(columns, live, key, ignored, stop,
                                std::span(values).subspan(starts[index], Count(live)));
        }));
    ranks.push_back(read::Ranks(values, key.is_descending()));
  }
  if (ranks.size() > 1 && !order.is_lexical) ranks = {AlongHilbertCurve(ranks)};
  const std::vector<int64_t> rows = StableOrder(ranks);
  std::vector<int64_t> positions(rows.size());
  for (int64_t position = 0; position < std::ssize(rows); ++position) {
    positions[rows[position]] = position;
  }
  return positions;
}

}  // namespace lance_nd::maintenance
