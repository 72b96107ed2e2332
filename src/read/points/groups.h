#pragma once

#include <functional>
#include <memory>
#include <vector>

#include <arrow/table.h>

#include "sql/point_source.h"
#include "sql/query/grouping.h"

namespace lance_nd::read {

/// The keys and running aggregates of a query's groups. Acero sums up some points at a time, and
/// then those results in their order. So the groups can be counted on the way, and the last digits
/// of a sum do not depend on which thread was first.
class Groups {
 public:
  using OpenPoints = std::function<Result<std::unique_ptr<sql::PointSource>>(size_t)>;

  /// `points` has a field for each of the grouping's inputs.
  static Result<Groups> Make(const sql::Grouping& grouping,
                             const std::shared_ptr<arrow::Schema>& points);

  /// Reads `count` streams of points side by side.
  Status AddInOrder(size_t count, const OpenPoints& open, int threads);
  /// Whether that has failed since there are too many.
  bool is_over_limit() const;

  /// A column for each key, and then for each call. Without keys, there is always one line.
  Result<std::shared_ptr<arrow::Table>> Finish();

 private:
  class Recipe;
  using TablePtr = std::shared_ptr<arrow::Table>;

  Groups(std::shared_ptr<Recipe> recipe, int64_t max_bytes)
      : recipe_(std::move(recipe)), max_bytes_(max_bytes) {}

  Status AddPoints(sql::PointSource& source);
  Status Add(TablePtr partial);
  Status Merge();

  std::shared_ptr<Recipe> recipe_;
  int64_t max_bytes_;
  /// A key may be in several.
  std::vector<TablePtr> partials_;
  int64_t merged_bytes_ = 0;
  int64_t added_bytes_ = 0;
};

}  // namespace lance_nd::read
