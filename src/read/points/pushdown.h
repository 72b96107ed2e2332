#pragma once

#include <map>
#include <string>

#include <arrow/compute/expression.h>

namespace lance_nd::read {

struct PushableColumn {
  /// The SQL that gives its values.
  std::string sql;
  std::shared_ptr<arrow::DataType> type;
};

/// A condition in our SQL that holds at least wherever Arrow finds `filter` true of these columns,
/// or empty if none is known. It may hold elsewhere too, since Arrow compares in the type of the
/// column, and we in that of each row and without padding.
std::string WiderCondition(const arrow::compute::Expression& filter,
                           const std::map<std::string, PushableColumn>& columns);

}  // namespace lance_nd::read
