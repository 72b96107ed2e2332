#pragma once

#include <string_view>

#include "sql/evaluation/node.h"

namespace lance_nd::sql {

enum class Comparison { kEqual, kNotEqual, kLess, kLessEqual, kGreater, kGreaterEqual };

Comparison ComparisonOf(std::string_view symbol);

/// The comparison with its two sides swapped.
Comparison Mirror(Comparison comparison);

/// The comparison that is true where this one is false.
Comparison Opposite(Comparison comparison);

/// A constant meets a value in that value's type, and exactly where that is an integer or a time.
/// Text meets a number or a time as what it spells, and other text without its padding.
Result<NodePtr> Compare(Comparison comparison, NodePtr left, NodePtr right);
Result<NodePtr> Between(NodePtr subject, NodePtr low, NodePtr high);
Result<NodePtr> In(NodePtr subject, Nodes items);
Result<NodePtr> IsDistinct(NodePtr left, NodePtr right);

}  // namespace lance_nd::sql
