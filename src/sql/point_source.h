#pragma once

#include <cstdint>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/errors.h"

namespace lance_nd::sql {

/// Some consecutive points of a query. One of nothing but `count(*)` has points without columns.
struct PointColumns {
  int64_t length = 0;
  arrow::ArrayVector columns;
  /// If there are any, the keys of a query with groups have just one cell for each stretch of
  /// points, and these are the ends of the stretches.
  std::vector<int32_t> key_ends;
};

class PointSource {
 public:
  virtual ~PointSource() = default;

  /// No points means that there are no more.
  virtual Result<PointColumns> Next() = 0;
};

}  // namespace lance_nd::sql
