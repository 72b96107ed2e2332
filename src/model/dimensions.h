#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "model/values/rows.h"

/// Which dimensions of a row combine, and how. Ragged arrays are in chapter 9 of CF.
namespace lance_nd::model {

/// A dimension whose position follows from that of another, as a station's from an observation's.
struct Link {
  std::string_view dimension;
  std::string_view along;
  /// For each position along the other. Negative, or left out at the end, where there is none.
  std::vector<int64_t> positions;
};

/// The dimensions of every variable in a table.
Result<std::vector<VariableFields>> DescribeDimensions(Names& names);

/// Looks at all variables of a batch of rows, so ask only about dimensions that none of the
/// variables at hand spans.
class Dimensions {
 public:
  /// The arguments must outlive this object.
  static Result<Dimensions> Load(Rows& rows, std::span<const VariableFields> variables);

  /// Those that are not linked combine freely. `InvalidArgument` if the row does not say how.
  Result<std::vector<Link>> Join(int64_t row,
                                 const std::vector<std::string_view>& dimensions) const;

 private:
  struct Column {
    const VariableFields* fields;
    ArrayPtr names, sizes;
    bool may_be_ragged;
  };
  class OfRow;

  Rows* rows_ = nullptr;
  std::vector<Column> columns_;
};

}  // namespace lance_nd::model
