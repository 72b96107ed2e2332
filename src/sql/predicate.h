#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/type_fwd.h>
#include <arrow/type_fwd.h>

#include "base/errors.h"

namespace lance_nd::sql {

/// Field names from a top-level column down through structs, such as {"sst", "attrs", "units"}.
using ColumnPath = std::vector<std::string>;

/// A condition on rows, checked against a schema. Immutable, and safe to share between threads.
class Predicate {
 public:
  virtual ~Predicate() = default;

  /// The fields that `Evaluate` needs, each once.
  virtual const std::vector<ColumnPath>& columns() const = 0;

  /// True, false or null for each row. `columns[i]` holds the field at `columns()[i]`, and is null
  /// wherever one of its parents is.
  virtual Result<std::shared_ptr<arrow::BooleanArray>> Evaluate(const arrow::ArrayVector& columns,
                                                                int64_t num_rows) const = 0;

  /// A predicate that reads no array values, and is true for every row for which this one could
  /// be, if the stats are right. Null if this one reads no values, or nothing can be ruled out.
  virtual std::shared_ptr<const Predicate> StatsTest() const { return nullptr; }
};

/// Errors are `InvalidArgument`, and point at the place in the text.
Result<std::shared_ptr<const Predicate>> Parse(std::string_view text, const arrow::Schema& schema);

/// A test that may keep too many rows, and in which `v.values > 5` asks the stats of `v` whether a
/// value could be above 5. Never null: if nothing can be ruled out, it is true for every row.
Result<std::shared_ptr<const Predicate>> ParsePrune(std::string_view text,
                                                    const arrow::Schema& schema);

/// Gives Arrow's answers, which differ from Lance's for NaN.
Result<std::shared_ptr<const Predicate>> Bind(const arrow::compute::Expression& expression,
                                              const arrow::Schema& schema);

}  // namespace lance_nd::sql
