#pragma once

#include <string_view>

#include "sql/evaluation/node.h"

namespace lance_nd::sql {

enum class OnFailure { kFail, kNull };

/// SQL's CAST and TRY_CAST.
Result<NodePtr> Cast(NodePtr node, const TypePtr& type, OnFailure on_failure = OnFailure::kFail);

/// As a cast, but a whole float has no ".0": decoding makes floats of integers with a fill value.
Result<NodePtr> NumberAsText(NodePtr number);

/// The type that a CAST names. Inside a function call, Lance's plain `timestamp` is in nanoseconds.
Result<TypePtr> TypeFromSql(std::string_view name, bool in_call);

/// Converts all nodes to their common type.
Result<Nodes> Unify(Nodes nodes);

/// Changes the layout of values, such as from large to plain strings, or widens them.
Result<Datum> Convert(const Datum& values, const TypePtr& type);

}  // namespace lance_nd::sql
