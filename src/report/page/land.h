#pragma once

#include <vector>

namespace lance_nd::report {

/// A freehand sketch of the continents and large islands, good to a degree or two. It is only there
/// to help the eye. Each outline has a longitude and then a latitude for each of its corners.
const std::vector<std::vector<int>>& LandOutlines();

}  // namespace lance_nd::report
