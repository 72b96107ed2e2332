#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/compute/expression.h>
#include <arrow/util/cancel.h>

#include "lance_nd/dataset.h"
#include "lance_nd/table.h"

namespace lance_nd {

/// Which rows a read covers.
struct RowSelection {
  /// Exact SQL; empty for all rows.
  std::string filter;
  /// A condition on values that is tested against each row's stats. It may keep rows that do not
  /// match, and never drops one that does.
  std::string prune;
  arrow::StopToken stop;
  /// Empty for row order. A key is an attribute, a variable's least value, or an expression, and
  /// may end in `DESC`. Rows without it come last.
  std::vector<std::string> order_by;
  /// In place of `filter` and `prune`. Each means what the same SQL means.
  std::optional<arrow::compute::Expression> filter_expression;
  std::optional<arrow::compute::Expression> prune_expression;
};

struct ScanOptions {
  /// As in `RowSelection`.
  std::string filter;
  std::string prune;
  /// Whole variable names; all if not set. Global attributes always come along.
  std::optional<std::vector<std::string>> project;
  std::optional<int64_t> limit;
  /// If false, no array is read, and `Variable::values` is an empty array of the right type.
  bool values = true;
  /// These bound what is decoded at once on each core. They do not change the result.
  int64_t batch_size = 4096;
  int64_t batch_size_bytes = int64_t{16} << 20;
  arrow::StopToken stop;
  /// As in `RowSelection`. The limit counts in this order.
  std::vector<std::string> order_by;
  /// As in `RowSelection`.
  std::optional<arrow::compute::Expression> filter_expression;
  std::optional<arrow::compute::Expression> prune_expression;
  /// Only these fragments, each once, by their positions from 0 up to `Table::num_fragments`.
  /// Without `order_by` they are read in the order given.
  std::optional<std::vector<int64_t>> fragments;
};

/// Where a row lies in one version of a table.
struct RowAddress {
  /// The position of its fragment in that version.
  int64_t fragment = 0;
  int64_t row = 0;
};

/// Reads the rows of one version in order. Each has the variables that it was written with, in
/// column order and in the columns' types. Use it from one thread at a time.
class Scanner {
 public:
  static arrow::Result<Scanner> Open(const Table& table, const ScanOptions& options = {});

  Scanner(Scanner&&) noexcept;
  Scanner& operator=(Scanner&&) noexcept;
  ~Scanner();

  /// Empty at the end.
  arrow::Result<std::optional<Dataset>> Next();

  /// Of the row that `Next` returned last.
  RowAddress address() const;

 private:
  class Impl;
  explicit Scanner(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl_;
};

arrow::Result<int64_t> CountRows(const Table& table, const RowSelection& selection = {});

/// `count` positions along one dimension, `step` (at least 1) apart.
struct Slice {
  int64_t start = 0;
  int64_t count = 0;
  int64_t step = 1;
};

/// Reads part of a variable from each of the rows, and only the bytes that hold it. `slices` has
/// one entry a dimension. Each result is flat, with the last dimension varying fastest.
arrow::Result<arrow::ArrayVector> ReadSlices(const Table& table, std::span<const RowAddress> rows,
                                             std::string_view variable,
                                             std::span<const Slice> slices,
                                             const arrow::StopToken& stop = {});

}  // namespace lance_nd
