#pragma once

#include <filesystem>

namespace lance_nd {

/// Of the program or shared library that holds this code.
struct OwnLocation {
  /// With links resolved.
  std::filesystem::path folder;
  bool is_library = false;
};

const OwnLocation& FindOwnLocation();

}  // namespace lance_nd
