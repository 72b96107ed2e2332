#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "lance_nd/scanner.h"

namespace lance_nd {

/// One variable in each of the matching rows, to be read as one array. It makes no object for a
/// row, so the same point of many rows costs little more than its bytes.
class Stack {
 public:
  /// Refuses rows that hold the variable in different units.
  static arrow::Result<Stack> Open(const Table& table, std::string_view variable,
                                   const RowSelection& selection = {});

  int64_t rows() const;
  /// Whether each row has the variable, and all in the same column.
  bool is_uniform() const;
  /// For each encoding record, a row that has it, with only that variable and without values.
  const std::vector<Dataset>& samples() const;
  /// Each shape once.
  std::vector<std::vector<int64_t>> shapes() const;

  /// Decodes the slice of each row straight into `out`, one after the other. The stack must be
  /// uniform, and of numbers. A null float becomes NaN; a null integer makes this return false.
  arrow::Result<bool> ReadInto(std::span<const Slice> slices, std::span<uint8_t> out,
                               const arrow::StopToken& stop = {}) const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

/// Whether the attributes of two variables give the same units, however they are spelled. Empty if
/// that is not known.
arrow::Result<std::optional<bool>> HaveSameUnits(const Variable& first, const Variable& second);

}  // namespace lance_nd
