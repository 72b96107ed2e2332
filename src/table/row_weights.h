#pragma once

#include <map>
#include <vector>

#include "table/fragment_reader.h"

namespace lance_nd::table {

/// Estimates what each row of a fragment weighs, by spreading each page evenly over its rows.
/// A long row has pages of its own, so its weight is exact. Its cost follows the pages, not the
/// rows.
class RowWeights {
 public:
  explicit RowWeights(int64_t rows) : steps_{{rows, 0}} {}

  void Add(Range rows, double bytes);
  void AddDecoded(const LeafReader& leaf);
  void AddDecoded(const FieldReader& field);

  std::vector<double> PerRow() const;

  struct Batch {
    Ranges rows;
    double bytes = 0;
  };

  /// Cuts `rows` into batches. A batch ends with the row that takes it to either limit, and a row
  /// that reaches `max_bytes` by itself is a batch by itself.
  std::vector<Batch> WeighedBatches(RangeSpan rows, int64_t max_rows, int64_t max_bytes) const;
  std::vector<Ranges> Batches(RangeSpan rows, int64_t max_rows, int64_t max_bytes) const;

 private:
  /// Calls `visit(rows, weight of each)` for stretches that together cover the fragment.
  template <typename Visit>
  void ForEachStretch(const Visit& visit) const;

  /// The rows whose weight differs from that of the row before, and by how much.
  std::map<int64_t, double> steps_;
};

}  // namespace lance_nd::table
