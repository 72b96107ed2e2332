#pragma once

#include <string_view>

#include "sql/evaluation/node.h"
#include "sql/functions/float_kernels.h"

// Fast paths that test every value of a large array against one constant.

namespace lance_nd::sql {

/// Turns each NaN into a null, also in lists. Values of other types stay as they are.
Result<NodePtr> NanAsNull(NodePtr node);

/// Likewise takes the padding off texts.
Result<NodePtr> WithoutPadding(NodePtr node);

/// For float32 or float64 `values`.
Result<NodePtr> CompareWithFloat(NodePtr values, double bound, Outcomes wanted);

Result<NodePtr> EqualsText(NodePtr texts, std::string_view text);

}  // namespace lance_nd::sql
