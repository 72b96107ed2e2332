#pragma once

#include <memory>

#include "sql/node.h"

namespace lance_nd::sql {

/// The predicate that evaluates `condition`. `stats_test` may be null.
std::shared_ptr<const Predicate> MakePredicate(NodePtr condition, const NodePtr& stats_test = {});

}  // namespace lance_nd::sql
