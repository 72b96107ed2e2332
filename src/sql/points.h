#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include <arrow/compute/ordering.h>
#include <arrow/record_batch.h>

#include "sql/point_source.h"
#include "sql/program.h"
#include "sql/query/grouping.h"
#include "sql/query/labels.h"

namespace lance_nd::sql {

/// The points of each row's grid at which a condition holds, as a flat table. The grid spans the
/// selected variables and those in the condition; a row that has none of them gives no points.
/// Cheap to copy, and safe to share between threads.
class PointQuery {
 public:
  /// No batch of points is longer.
  static constexpr int64_t kMaxBatchRows = 65'536;

  using Texts = QueryTexts;

  /// The types that the columns have in some rows.
  class Types {
   public:
    void Add(const Types& other);

   private:
    friend class PointQuery;
    struct Seen {
      TypePtr type;
      int64_t rows = 0;
      bool rounds_to_micros = false;
    };
    void Add(size_t column, const Seen& seen);

    std::vector<std::vector<Seen>> of_column_;
  };

  static Result<PointQuery> Make(const Texts& texts, SchemaPtr schema);

  /// The fields that it is sure to read.
  const std::vector<ColumnPath>& columns(Depth depth) const;
  /// Null for a query without groups. With groups, the columns of the points are its inputs.
  const Grouping* grouping() const;
  /// The result has the selected columns, and behind them those that it is only sorted by.
  int num_selected() const;
  /// By the numbers of the result's columns.
  const std::vector<arrow::compute::SortKey>& order() const;
  const Labels& labels() const;

  /// As `Predicate::Screen`. It also adds the types of the rows.
  Result<Ranges> Screen(const model::StoredRows& rows, Notes* notes, const arrow::StopToken& stop,
                        Types& types) const;
  /// Goes through all points for the sake of the notes.
  Status TakeNotes(const model::StoredRows& rows, Notes& notes, const arrow::StopToken& stop) const;

  /// A column cannot hold a type that is rarer than the others, such as numbers among times.
  struct Misfit {
    size_t column;
    TypePtr type;
    Note note;
  };
  std::variant<std::shared_ptr<arrow::Schema>, Misfit> SchemaFor(Types types) const;
  /// Notes the rows that have it.
  Status Refuse(const Misfit& misfit, const model::StoredRows& rows, Notes& notes,
                const arrow::StopToken& stop) const;

  /// Streams the points in row order. `schema` is from `SchemaFor`.
  Result<std::unique_ptr<PointSource>> Points(std::shared_ptr<const model::StoredRows> rows,
                                              const arrow::Schema& schema,
                                              const arrow::StopToken& stop, Share share = {}) const;

 private:
  class Plan;
  std::shared_ptr<const Plan> plan_;
};

}  // namespace lance_nd::sql
