#pragma once

#include <string_view>

#include "sql/node.h"

namespace lance_nd::sql {

enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

Comparison ComparisonOf(std::string_view symbol);

/// The comparison with its two sides swapped.
Comparison Mirror(Comparison comparison);

/// The comparison that is true where this one is false.
Comparison Opposite(Comparison comparison);

/// How values of different types meet.
enum class Matching {
  /// Both are converted to their common type.
  kCommonType,
  /// As above, but an integer is not rounded to meet a float constant.
  kExactIntegers,
  /// For the values of variables, among which there is no NaN: neither integers nor times are
  /// rounded to meet a constant, and a wide integer meets a float32 as a float64.
  kPoints,
};

Result<NodePtr> Compare(Comparison comparison, NodePtr left, NodePtr right, Matching matching);
Result<NodePtr> Between(NodePtr subject, NodePtr low, NodePtr high, Matching matching);
Result<NodePtr> In(NodePtr subject, Nodes items, Matching matching);
Result<NodePtr> IsDistinct(NodePtr left, NodePtr right, Matching matching);

/// Equality as in `CASE a WHEN b`, which tells the two zeros apart. Both have the same type.
Result<NodePtr> Identical(NodePtr left, NodePtr right);

/// Widens a float to float64 if `other` is an integer that it cannot hold, as NumPy does.
Result<NodePtr> WidenToMeet(NodePtr node, const Node& other);

}  // namespace lance_nd::sql
