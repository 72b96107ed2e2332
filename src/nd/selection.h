#pragma once

#include <memory>
#include <vector>

#include "lance_nd/scanner.h"
#include "sql/predicate.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

namespace lance_nd::nd {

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
