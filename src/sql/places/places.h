#pragma once

#include <memory>

#include "sql/evaluation/node.h"
#include "sql/places/area.h"

/// `within` and `distance_km`. All arguments are numbers in degrees, and the result is null where
/// they are no position.
namespace lance_nd::sql {

/// The positions of a row lie between these. Any other position has both bounds the same.
struct PlaceBounds {
  NodePtr west, south, east, north;
};

/// For bounds: whether some position within them may be in the area.
Result<NodePtr> Within(const PlaceBounds& bounds, std::shared_ptr<const Area> area);

/// Takes two longitudes, each followed by its latitude.
Result<NodePtr> Distance(Nodes degrees);
/// No position within the bounds is nearer.
Result<NodePtr> LeastDistance(const PlaceBounds& bounds, NodePtr lon, NodePtr lat);

}  // namespace lance_nd::sql
