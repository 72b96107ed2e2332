#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "lance_nd/dataset.h"
#include "model/renames.h"
#include "table/fragment_reader.h"
#include "table/row_weights.h"
#include "table/snapshot.h"

namespace lance_nd::read {

/// The dimensions of one variable in one fragment. They also tell which rows have the variable.
class ShapeReader {
 public:
  static Result<ShapeReader> Open(table::FragmentReader& fragment, const file::Field& column);

  struct Shapes {
    /// The positions, among the rows asked for, of those that have the variable.
    Ranges present;
    /// One for each of those.
    std::vector<std::vector<int64_t>> shapes;
  };

  Result<Shapes> Read(RangeSpan rows, const table::Prefetch* prefetch = nullptr) const;
  const table::FieldReader& field() const { return sizes_; }

 private:
  table::FieldReader sizes_;
};

/// Columns of variables in schema order, or nothing for all.
using Projection = std::optional<std::vector<const file::Field*>>;

Result<Projection> Project(const table::Snapshot& snapshot,
                           const std::optional<std::vector<std::string>>& names);

/// How much of each column is read.
struct RowDetail {
  std::function<bool(const file::Field& column)> with_values;
  std::function<bool(const file::Field& column, const std::string& attribute)> with_attribute;

  static RowDetail Whole(bool with_values) {
    return {[with_values](const file::Field&) { return with_values; },
            [](const file::Field&, const std::string&) { return true; }};
  }
};

/// Turns rows of one fragment into datasets. Safe to share between threads.
class RowReader {
 public:
  /// `columns` are the variables and global attributes to read; they must outlive the reader.
  static Result<RowReader> Open(table::FragmentReader& fragment,
                                std::span<const file::Field* const> columns,
                                const RowDetail& detail);

  /// The global attributes and these variables, or all. The rows' records then speak of variables
  /// by the names that they have today. A large variable of a split row has its true shape, but no
  /// values: see `FindSplitVariables`.
  static Result<RowReader> Open(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                                const Projection& projection, bool with_values);

  /// Whole rows as they lie in the fragment: the parts of a split file keep their labels.
  static Result<RowReader> OpenAsStored(const table::Snapshot& snapshot,
                                        table::FragmentReader& fragment);

  /// Finds out where each variable and attribute lies, so that `Read` passes over those that its
  /// rows lack. Returns the stretch of rows that have any. See `table/occupied_rows.h`.
  Result<Range> SkipAbsentFields();

  table::RowWeights Weigh() const;
  Result<std::vector<Dataset>> Read(RangeSpan rows) const;

  /// For a caller that has more to fetch in the same round trip.
  void AddTo(table::Prefetch& prefetch, RangeSpan rows) const;
  Result<std::vector<Dataset>> Read(RangeSpan rows, const table::Prefetch& prefetch) const;

 private:
  struct AttributeReader {
    const std::string* name;
    table::FieldReader field;
    /// No other row has it.
    Range occupied{0, INT64_MAX};
  };

  struct VariableReader {
    const file::Field* column;
    bool with_values;
    ShapeReader shapes;
    table::FieldReader dim_names;
    table::FieldReader values;
    std::vector<AttributeReader> attrs;
    Range occupied{0, INT64_MAX};
  };

  /// A variable's cells, and their positions among the rows asked for.
  struct PlacedVariables {
    Ranges positions;
    std::vector<Variable> variables;
  };

  static Result<std::vector<AttributeReader>> OpenAttrs(table::FragmentReader& fragment,
                                                        table::FieldPath parent,
                                                        const RowDetail& detail);
  Result<PlacedVariables> ReadCells(const VariableReader& variable, RangeSpan rows,
                                    const table::Prefetch& prefetch) const;
  Status ResolveStandIns(RangeSpan rows, std::span<Dataset> datasets) const;
  template <typename Visit>
  void ForEachField(RangeSpan rows, const Visit& visit) const;

  const table::Snapshot* snapshot_ = nullptr;
  const table::Fragment* fragment_ = nullptr;
  model::Renames renames_;
  std::vector<VariableReader> variables_;
  std::vector<AttributeReader> global_attrs_;
};

}  // namespace lance_nd::read
