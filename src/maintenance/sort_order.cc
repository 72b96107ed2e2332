#include "maintenance/sort_order.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <variant>

#include "maintenance/row_sources.h"
#include "maintenance/values.h"
#include "nd/layout.h"
#include "table/deletions.h"

namespace lance_nd::maintenance {
namespace {

using table::FieldPath;
using Fields = std::vector<FieldPath>;

constexpr size_t kMostKeys = 8;

// Numbers sort before texts, and missing values last.
using Key = std::variant<Number, std::string, std::monostate>;

std::vector<const file::Field*> ColumnsNamed(const table::Snapshot& snapshot,
                                             std::string_view variable) {
  const std::string name(variable);
  return nd::ColumnsOfVariables(snapshot, {&name, 1}).ValueOr(std::vector<const file::Field*>());
}

Fields Bounds(const table::Snapshot& snapshot, std::string_view variable, std::string_view bound) {
  Fields fields;
  for (const file::Field* column : ColumnsNamed(snapshot, variable)) {
    const file::Field* stats = snapshot.FindColumn(nd::StatsColumnName(column->name));
    const file::Field* leaf = stats != nullptr ? nd::FindChild(*stats, bound) : nullptr;
    if (leaf != nullptr) fields.push_back({stats, leaf});
  }
  return fields;
}

Fields VariableAttribute(const table::Snapshot& snapshot, std::string_view key) {
  constexpr std::string_view kInfix = ".attrs.";
  Fields fields;
  const size_t infix = key.find(kInfix);
  if (infix == std::string_view::npos) return fields;
  for (const file::Field* column : ColumnsNamed(snapshot, key.substr(0, infix))) {
    for (FieldPath& path : AttributeFields({column, nd::FindChild(*column, nd::kAttrs)},
                                           key.substr(infix + kInfix.size()))) {
      fields.push_back(std::move(path));
    }
  }
  return fields;
}

// Also takes a key as a predicate would spell it.
Result<Fields> Resolve(const table::Snapshot& snapshot, const std::string& spelling) {
  std::string key = spelling;
  std::erase(key, '`');
  key = BareKey(key);
  Fields fields = GlobalAttributeFields(snapshot, key);
  if (fields.empty()) fields = VariableAttribute(snapshot, key);
  if (!fields.empty()) return fields;

  const std::string stats_prefix = nd::StatsColumnName("");
  if (key.starts_with(stats_prefix)) key.erase(0, stats_prefix.size());
  std::string bound = "min";
  if ((key.starts_with("nd_min(") || key.starts_with("nd_max(")) && key.ends_with(')')) {
    bound = key.substr(3, 3);
    key = key.substr(7, key.size() - 8);
  } else if ((key.ends_with(".min") || key.ends_with(".max")) &&
             ColumnsNamed(snapshot, key).empty()) {
    bound = key.substr(key.size() - 3);
    key.resize(key.size() - 4);
  }
  fields = Bounds(snapshot, key, bound);
  if (!fields.empty()) return fields;
  if (ColumnsNamed(snapshot, key).empty()) {
    return InvalidArgument("cannot sort by '{}': there is no such attribute or variable", spelling);
  }
  return InvalidArgument("cannot sort by '{}': {}", spelling,
                         nd::HasStats(snapshot.schema())
                             ? "its type has no stats"
                             : "the table has no stats; add them first");
}

Status ReadKeys(const table::Snapshot& snapshot, const table::Fragment& fragment,
                const Fields& fields, std::span<Key> keys) {
  ARROW_ASSIGN_OR_RAISE(const Ranges live, table::ReadLiveRows(snapshot.store(), fragment));
  table::FragmentReader reader(snapshot.store(), fragment);
  for (const FieldPath& path : fields) {
    if (live.empty() || !reader.Has(*path.back())) continue;
    ARROW_ASSIGN_OR_RAISE(const auto field, reader.OpenField(path));
    ARROW_ASSIGN_OR_RAISE(const auto values, field.Read(live));
    for (int64_t row = 0; row < std::ssize(keys); ++row) {
      if (const auto number = NumberAt(*values, row); number && !std::isnan(*number)) {
        keys[row] = *number;
      } else if (const auto text = TextAt(*values, row)) {
        keys[row] = std::string(*text);
      }
    }
  }
  return Status::OK();
}

template <typename T>
std::vector<int64_t> StableOrder(const std::vector<T>& values) {
  std::vector<int64_t> order(values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t row) -> const T& { return values[row]; });
  return order;
}

// For each row, how many have a smaller key. So a key's unit and its outliers do not matter.
std::vector<int64_t> Ranks(const std::vector<Key>& keys) {
  const std::vector<int64_t> order = StableOrder(keys);
  std::vector<int64_t> ranks(keys.size());
  for (int64_t i = 1; i < std::ssize(order); ++i) {
    ranks[order[i]] = keys[order[i]] == keys[order[i - 1]] ? ranks[order[i - 1]] : i;
  }
  return ranks;
}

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

Result<std::vector<int64_t>> SortedPositions(const table::Snapshot& snapshot,
                                             std::span<const table::Fragment> fragments,
                                             const std::vector<std::string>& keys,
                                             const arrow::StopToken& stop) {
  if (keys.size() > kMostKeys) return InvalidArgument("sort by at most {} keys", kMostKeys);
  std::vector<int64_t> starts = {0};
  starts.reserve(fragments.size() + 1);
  for (const table::Fragment& fragment : fragments) {
    starts.push_back(starts.back() + fragment.live_rows());
  }
  std::vector<std::vector<int64_t>> ranks;
  for (const std::string& key : keys) {
    ARROW_ASSIGN_OR_RAISE(const Fields fields, Resolve(snapshot, key));
    if (std::ranges::none_of(fields,
                             [](const FieldPath& path) { return path.back()->is_leaf(); })) {
      return InvalidArgument("cannot sort by '{}', which holds no single values", key);
    }
    std::vector<Key> values(starts.back(), std::monostate());
    ARROW_RETURN_NOT_OK(table::OverlapCalls(snapshot.store(), fragments.size(), [&](size_t index) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      return ReadKeys(snapshot, fragments[index], fields,
                      std::span(values).subspan(starts[index], fragments[index].live_rows()));
    }));
    ranks.push_back(Ranks(values));
  }
  const auto order = StableOrder(ranks.size() == 1 ? ranks[0] : AlongHilbertCurve(ranks));
  std::vector<int64_t> positions(order.size());
  for (int64_t position = 0; position < std::ssize(order); ++position) {
    positions[order[position]] = position;
  }
  return positions;
}

}  // namespace lance_nd::maintenance
