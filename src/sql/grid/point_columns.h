#pragma once

#include "sql/evaluation/node.h"

/// A name gives one column of points, whatever its types in the rows.
namespace lance_nd::sql {

/// The values as they leave the library. A date that a timestamp cannot hold is refused.
Result<NodePtr> AsOutput(NodePtr values, std::string_view spelling);

/// The values in a type that keeps their order, and that all calendars share.
Result<NodePtr> AsOrderKey(NodePtr values);

/// The type of a column that has values of both. Numbers and times become text beside text.
Result<TypePtr> ColumnType(const TypePtr& a, const TypePtr& b);

/// For a type from `ColumnType`.
Result<NodePtr> InColumnType(NodePtr values, const TypePtr& type);

}  // namespace lance_nd::sql
