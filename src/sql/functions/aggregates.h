#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "sql/syntax/syntax.h"

namespace lance_nd::sql {

/// The functions that reduce the points of a group, from any number of rows, to one value.
enum class Aggregate { kCount, kSum, kAvg, kMin, kMax, kStddev };

inline constexpr std::pair<std::string_view, Aggregate> kAggregateNames[] = {
    {"count", Aggregate::kCount},   {"sum", Aggregate::kSum},           {"avg", Aggregate::kAvg},
    {"mean", Aggregate::kAvg},      {"min", Aggregate::kMin},           {"max", Aggregate::kMax},
    {"stddev", Aggregate::kStddev}, {"stddev_samp", Aggregate::kStddev}};

inline std::optional<Aggregate> AggregateNamed(std::string_view name) {
  for (const auto& [spelling, aggregate] : kAggregateNames) {
    if (spelling == name) return aggregate;
  }
  return std::nullopt;
}

/// The aggregate that `syntax` calls, if any.
inline std::optional<Aggregate> AggregateOf(const Syntax& syntax) {
  return syntax.kind == Syntax::Kind::kCall ? AggregateNamed(syntax.text) : std::nullopt;
}

inline bool HasAggregate(const Syntax& syntax) {
  return AggregateOf(syntax) || std::ranges::any_of(syntax.children, HasAggregate);
}

}  // namespace lance_nd::sql
