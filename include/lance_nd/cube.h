#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "lance_nd/scanner.h"

/// The steps by which many rows become one cube. None of them makes an object for each row.
namespace lance_nd {

/// The matching rows, sorted into kinds. Rows of one kind have the same variables in the
/// same shapes, like encoding records, and the same attributes that say how to decode those.
class RowKinds {
 public:
  /// What the encoding records of one kind have in common.
  enum class Records {
    /// All that matters to decoded values. Packings and reference dates may differ, but then they
    /// differ between two of the samples too. So may fixes, and the positions of chunks.
    kDecoded,
    kAll,
  };

  /// The rows are in row order, whatever `selection.order_by` says.
  static arrow::Result<RowKinds> Open(const Table& table, const RowSelection& selection = {},
                                      Records records = Records::kDecoded);

  const std::vector<RowAddress>& addresses() const;
  /// For each row, its place in `samples`.
  const std::vector<int64_t>& kinds() const;
  /// For each kind, a row without values, and with only attributes that all its rows share. It
  /// has at least those that no two of the matching rows differ in.
  const std::vector<Dataset>& samples() const;
  /// The rows in the order of their source paths. Those without one come last, in row order.
  const std::vector<int64_t>& by_source() const;

  /// A global attribute in all rows: an array for each field that stores it, null where it does
  /// not.
  arrow::Result<arrow::ArrayVector> ReadAttribute(std::string_view name,
                                                  const arrow::StopToken& stop = {}) const;
  /// A number for each row. Rows with the same one store the same values of the variable, and
  /// such rows have the same one unless their files are stored in parts. It is -1 for a row without
  /// the variable.
  arrow::Result<std::vector<int64_t>> NumberCells(std::string_view variable,
                                                  const arrow::StopToken& stop = {}) const;

 private:
  class Impl;
  std::shared_ptr<const Impl> impl_;
};

/// As `ReadSlices`, for rows in ascending order that all hold the variable in one type and in this
/// shape. The slices follow each other, and each result holds one or more of them.
arrow::Result<arrow::ArrayVector> ReadJoinedSlices(const Table& table,
                                                   std::span<const RowAddress> rows,
                                                   std::string_view variable,
                                                   std::span<const int64_t> shape,
                                                   std::span<const Slice> slices,
                                                   const arrow::StopToken& stop = {});

/// As `ReadJoinedSlices`, but the numbers that the files store. All rows must have this encoding
/// record.
arrow::Result<arrow::ArrayVector> ReadStoredSlices(
    const Table& table, std::span<const RowAddress> rows, std::string_view variable,
    std::span<const int64_t> shape, std::span<const Slice> slices, std::string_view record,
    const arrow::StopToken& stop = {});

/// The values of a coordinate in several rows, one list after the other. NaN and the least integer
/// are missing.
struct LabelLists {
  std::variant<std::span<const int64_t>, std::span<const double>> labels;
  std::span<const int64_t> lengths;
};

/// How near two labels must be to count as one: the largest of these, but always less than half of
/// the least step within a list.
struct LabelTolerance {
  double absolute = 0;
  double share_of_step = 0;
  double share_of_magnitude = 0;
};

/// One dimension of a cube. It ascends, unless the lists only descend.
struct AxisPlan {
  /// For each label, its position on the axis.
  std::vector<int64_t> positions;
  /// For each position, the first label that lies there.
  std::vector<int64_t> labels;
  /// What the `LabelTolerance` came to.
  double tolerance = 0;
  /// The greatest distance between two labels that count as one, and those two. A chain of near
  /// labels can make it greater than the tolerance.
  double spread = 0;
  std::pair<int64_t, int64_t> farthest;
};

/// Equal labels of different lists share a position. If all lists are equal, they keep their order.
arrow::Result<AxisPlan> MergeLabels(const LabelLists& lists, const LabelTolerance& tolerance = {});

/// Each label has a position of its own. Lists that overlap are interleaved, unless some are not in
/// order themselves.
arrow::Result<AxisPlan> ConcatenateLabels(const LabelLists& lists);

/// Where rows lie along one dimension: `rows[i]` has the positions from `begins[i]` up to
/// `ends[i]`. A row may have several runs, which must not overlap, and the rows must ascend.
struct AxisRuns {
  int64_t size = 0;
  std::span<const int64_t> rows;
  std::span<const int64_t> begins;
  std::span<const int64_t> ends;
};

struct Coverage {
  /// Whether every point lies in some row.
  bool is_complete = true;
  /// Two rows that share a point.
  std::optional<std::pair<int64_t, int64_t>> overlap;
};

/// How the rows from 0 up to `rows` fill the space of these dimensions.
arrow::Result<Coverage> FindCoverage(int64_t rows, std::span<const AxisRuns> axes);

}  // namespace lance_nd
