#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "base/tasks.h"
#include "lance_nd/scanner.h"
#include "sql/predicate.h"
#include "table/fragment_reader.h"
#include "table/row_weights.h"
#include "table/snapshot.h"

namespace lance_nd::nd {

/// How many full batches a read holds at once: one a core, and more to hide round trips.
int BatchesAtOnce(const store::Store& store);

struct RowBatch {
  Ranges rows;
  /// How near it comes to the limits, from 0 to about 1.
  double share = 0;
};

std::vector<RowBatch> CutIntoBatches(const table::RowWeights& weights, RangeSpan rows,
                                     int64_t max_rows, int64_t max_bytes);

/// How many of the first `batches`, each with a `share` of a full one, to work on at once.
template <typename Batches>
size_t CountToStart(const store::Store& store, const Batches& batches) {
  const size_t most = std::min<size_t>(ThreadsFor(store.is_remote()), batches.size());
  size_t count = 0;
  for (double held = 0; count < most && held < BatchesAtOnce(store); ++count) {
    held += std::min(batches[count].share, 1.0);
  }
  return count;
}

/// Opens the fields that a predicate or query names.
Result<std::vector<table::FieldReader>> OpenColumns(const table::Snapshot& snapshot,
                                                    table::FragmentReader& fragment,
                                                    const std::vector<sql::ColumnPath>& paths);

Result<arrow::ArrayVector> ReadColumns(const std::vector<table::FieldReader>& fields,
                                       RangeSpan rows);

/// Those of `candidates` for which the predicate is true. It reads only the fields that it names.
Result<Ranges> MatchRows(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                         const sql::Predicate& predicate, RangeSpan candidates,
                         const arrow::StopToken& stop);

/// The rows that a read covers. Safe to share between threads.
class Selector {
 public:
  static Result<Selector> Make(table::SnapshotPointer snapshot, const RowSelection& selection);

  bool selects_all() const { return tests_.empty(); }
  Result<Ranges> Select(table::FragmentReader& fragment) const;

 private:
  table::SnapshotPointer snapshot_;
  /// Cheapest first; each sees only the rows that those before it kept.
  std::vector<std::shared_ptr<const sql::Predicate>> tests_;
  arrow::StopToken stop_;
};

}  // namespace lance_nd::nd
