#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/errors.h"
#include "model/layout.h"
#include "model/values/numbers.h"

/// From the names that users write to the fields that store them.
namespace lance_nd::model {

/// A stored field that a name leads to.
struct Field {
  ColumnPath path;
  /// Its working type.
  TypePtr type;
  /// The name under which users know it, and that of the variable which it is or lies below.
  std::string name;
  std::string variable;
  /// Its place among the children of its parent.
  int position = 0;
  /// Its column holds undecoded values, or their stats.
  bool is_raw = false;
  bool is_widened = false;
  /// The name asked for this one field, whatever its siblings.
  bool is_alone = false;

  bool is_variable() const { return !variable.empty() && path.size() == 1; }
  bool is_values() const { return !variable.empty() && path.size() == 2 && path[1] == kValues; }
  bool is_attribute() const {
    return variable.empty() ? path.size() == 2 && path[0] == kGlobalAttrs
                            : path.size() == 3 && path[1] == kAttrs;
  }
};

using Fields = std::vector<Field>;

/// All that one name leads to. A row takes the first of the fields that it has.
struct Reference {
  /// As a predicate writes it, and fit for a message.
  std::string spelling;
  /// Tells it from all other references.
  std::string key;
  Fields fields;
  /// The variables that the fields lie below, and the last name of the path.
  Fields owners;
  std::string last_name;
};

/// The fields of one column that holds a variable.
struct VariableFields {
  Field column;
  TypePtr item_type;
  ColumnPath values, dim_names, dim_sizes;
  /// Empty if it has no stats.
  ColumnPath min, max;
  /// Those that were asked for, with their siblings.
  Fields attributes;
};

/// Looks up logical and physical names. The schema must outlive it.
class Names {
 public:
  explicit Names(const arrow::Schema& schema) : schema_(schema) {}

  /// For the schema of a single row: a name that it lacks is then no error, but leads to no field.
  void AllowUnknown() { allows_unknown_ = true; }

  /// The variable, and for rows that lack it the global attribute. With `any_case`, a name that
  /// neither has may differ in case from exactly one.
  Result<Reference> Bare(std::string_view name, bool any_case = false);
  /// Whether `Bare` takes it as it is. Far quicker than its refusal, which looks for similar names.
  bool IsBare(std::string_view name);
  Result<Reference> Child(const Reference& parent, std::string_view name);

  /// Whether the text is a name, or a path with dots, in any case.
  bool Knows(std::string_view text);

  /// These give nothing if there is no such field.
  Fields FindColumn(std::string_view name);
  Fields FindChild(const Fields& parents, std::string_view name);
  Fields FindGlobalAttribute(std::string_view name);
  Fields FindAttribute(const Field& variable, std::string_view name);

  /// One for each column.
  Fields AllVariables();
  Result<VariableFields> Describe(const Field& variable,
                                  std::span<const std::string_view> attributes);

  /// Of the columns and the global attributes, for suggestions.
  std::vector<std::string_view> Known();

 private:
  /// The fields of the schema or of one struct.
  class Index;

  const Index& IndexOf(const arrow::FieldVector& fields);
  std::vector<std::string_view> KnownInAnyCase(std::string_view name);

  const arrow::Schema& schema_;
  bool allows_unknown_ = false;
  std::unordered_map<const arrow::FieldVector*, std::shared_ptr<const Index>> indexes_;
  std::unordered_multimap<std::string, std::string_view> by_lowercase_;
};

/// Whether decoding moves an attribute of this name from the row to its record.
bool IsMovedByDecoding(std::string_view attribute);

}  // namespace lance_nd::model
