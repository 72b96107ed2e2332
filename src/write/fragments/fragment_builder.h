#pragma once

#include <unordered_map>
#include <vector>

#include "file/arrow_bridge.h"
#include "lance_nd/dataset.h"
#include "table/commit/new_files.h"
#include "write/routing/router.h"
#include "write/stats/stats.h"

namespace lance_nd::write {

struct RoutedAttribute {
  Destination* destination;
  std::shared_ptr<arrow::Scalar> value;
};

struct RoutedVariable {
  Destination* destination;
  const Variable* source;
  std::shared_ptr<arrow::Array> values;
  std::vector<RoutedAttribute> attrs;
};

/// A dataset whose parts have their destinations, and the types of those.
struct RoutedRow {
  std::vector<RoutedAttribute> attrs;
  std::vector<RoutedVariable> variables;
  /// See `model::IsPlain`.
  bool is_plain = false;
  /// See `model::Source`.
  uint64_t stamp = 0;
};

/// Written but not committed. Its field ids count only within `schema`, which has just the fields
/// that its data file holds.
struct NewFragment {
  file::Schema schema;
  table::Fragment fragment;
};

/// Each of these appends one row. The first returns the bytes that the value takes in Arrow.
Result<size_t> AppendScalar(const arrow::Scalar& scalar, size_t depth,
                            std::span<const file::LeafSlot> leaves);
void AppendDimensionNames(const Variable& variable, const file::LeafSlot& leaf);
void AppendDimensionSizes(const Variable& variable, const file::LeafSlot& leaf);

/// Writes rows into one data file. A column costs nothing for the rows that lack it: those are
/// filled in as one run when the next row has it.
class FragmentBuilder {
 public:
  FragmentBuilder(Router& router, table::NewDataFile file);

  /// False if a type has widened since this file stored pages of it.
  bool CanTake(const RoutedRow& row) const;
  Status Append(const RoutedRow& row);

  size_t column_count() const { return owners_.size(); }
  /// The most variables that one row has had.
  size_t widest_row() const { return widest_row_; }
  size_t CountNewVariables(const RoutedRow& row) const;

  Result<bool> HasReached(int64_t bytes);
  Result<NewFragment> Finish();

 private:
  using Column = file::FileWriter::Column;

  /// A field as it was when the file began to hold it, with a column for each leaf.
  struct Part {
    file::Field field;
    TypePointer type;
    std::vector<Column*> columns;
    std::vector<file::LeafSlot> slots;
  };

  /// A variable, or the global attributes.
  struct Owner {
    /// Without children.
    file::Field column, attrs_field;
    Part values, dim_names, dim_sizes, stats;
    Ranges present;
    std::unordered_map<const Destination*, Part> attrs;
  };

  Result<Part> OpenPart(table::FieldPath path, TypePointer type = nullptr);
  Result<Owner*> OpenOwner(const Destination& destination);
  Status OpenStats(const Destination& destination, Owner& owner);
  Status Retype(const Destination& destination, Part& part);

  Result<size_t> AppendVariable(const RoutedVariable& variable);
  Status AppendValues(const arrow::ArrayData& values, Owner& owner);
  Result<size_t> AppendAttrs(const std::vector<RoutedAttribute>& attrs, Owner& owner, size_t depth);
  Status AppendHidden(const arrow::Scalar& value, file::Field (*new_column)(), Part& part);
  Status Appended(const Part& part);
  void FillAbsent(const Part& part, int64_t rows);
  void FillAttribute(const Part& part, const Owner& owner, size_t depth, int64_t rows);
  Status AddToSchema(const Destination& destination, Owner& owner, file::Schema& schema,
                     std::vector<Column*>& columns);

  Router& router_;
  table::NewDataFile file_;
  std::unordered_map<const Destination*, Owner> owners_;
  Part plain_, stamp_, memory_;
  int64_t rows_ = 0;
  size_t widest_row_ = 0;
};

}  // namespace lance_nd::write
