#pragma once

#include <string>
#include <vector>

#include "read/plan/fragment_columns.h"

/// Sorts some rows of one fragment into kinds. See `RowKinds`.
namespace lance_nd::read {

/// A field that describes rows, as opposed to their values.
struct OutlineField {
  ColumnPath path;
  const file::Field* column;
  const file::Field* field;
};

struct OutlineFields {
  /// Rows that differ in one of these are of different kinds.
  std::vector<OutlineField> deciding;
  /// All other attributes.
  std::vector<OutlineField> describing;

  static OutlineFields Of(FragmentColumns& fragment);
};

/// Whether rows that differ in this attribute are of different kinds.
bool DecidesKind(std::string_view attribute, bool is_global);

struct SharedAttribute {
  const file::Field* column;
  const file::Field* field;
  std::string value;

  auto operator<=>(const SharedAttribute&) const = default;
};

struct Kind {
  /// Equal for the same kind in any fragment.
  std::string key;
  /// In the fragment.
  int64_t first_row = 0;
  /// The describing attributes that all its rows have with one value, sorted.
  std::vector<SharedAttribute> shared;
};

struct BatchKinds {
  /// In the order of their first rows.
  std::vector<Kind> kinds;
  std::vector<int64_t> kind_of_row;

  static Result<BatchKinds> Find(FragmentColumns& fragment, const OutlineFields& fields,
                                 RangeSpan rows);
};

}  // namespace lance_nd::read
