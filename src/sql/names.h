#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "sql/predicate.h"
#include "sql/types.h"

namespace lance_nd::sql {

inline constexpr std::string_view kGlobalAttributes = "__global_attrs__";
inline constexpr std::string_view kStatsOfPrefix = "__stats__:";

/// A stored field that a name leads to.
struct Field {
  ColumnPath path;
  TypePtr type;
  /// How a predicate names this field and none of its siblings.
  std::string address;
  /// Its place among the children of its parent.
  int position = 0;
  /// Such as "@raw", for a sibling other than the first.
  std::string suffix;
  /// It is a variable, or lies below one.
  bool in_variable = false;
  /// It holds undecoded values, and the name did not ask for those.
  bool undecoded = false;

  bool is_variable() const { return in_variable && path.size() == 1; }
  bool is_values() const { return in_variable && path.size() == 2 && path[1] == "values"; }
};

/// All that one name leads to: one field, or siblings of which a row has at most one.
using Fields = std::vector<Field>;

/// Looks up logical and physical names. The schema must outlive it.
class Names {
 public:
  explicit Names(const arrow::Schema& schema) : schema_(schema) {}

  /// With `any_case`, a name that no column has may differ in case from exactly one.
  Result<Fields> Column(std::string_view name, bool any_case = false);
  Result<Fields> Child(const Fields& parents, std::string_view name);

  /// These give nothing if there is no such field.
  Fields FindColumn(std::string_view name);
  Fields FindChild(const Fields& parents, std::string_view name);
  /// The one column with this physical name.
  Fields FindStored(std::string_view name);

  /// The names of the columns and of the children of `parents`, for suggestions.
  std::vector<std::string_view> Known(const Fields& parents) const;

 private:
  /// The fields of the schema or of one struct.
  class Index;

  const Index& IndexOf(const arrow::FieldVector& fields);

  const arrow::Schema& schema_;
  std::unordered_map<const arrow::FieldVector*, std::shared_ptr<const Index>> indexes_;
};

}  // namespace lance_nd::sql
