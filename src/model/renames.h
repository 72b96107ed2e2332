#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/values/record_summary.h"

/// Lance can rename a column, and leaves the old name in the encoding records of its rows.
namespace lance_nd::model {

struct Rename {
  std::string now;
  std::string before;
  /// Another column is called `before` today.
  bool is_reused = false;
  /// That column was once called `now`, so no record tells which of the two it means.
  bool is_swap = false;
};

using Renames = std::vector<Rename>;

Record WithRenames(const Record& record, const Renames& renames);

/// `renames` must be of variables that the row has. A damaged record comes back as it is.
std::string WithRenames(std::string_view record, const Renames& renames);

}  // namespace lance_nd::model
