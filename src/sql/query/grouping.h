#pragma once

#include <memory>
#include <optional>
#include <vector>

#include <arrow/compute/ordering.h>
#include <arrow/table.h>

#include "sql/evaluation/node.h"
#include "sql/functions/aggregates.h"
#include "sql/query/request.h"

namespace lance_nd::sql {

/// What a column of points is for.
enum class Role {
  kSelected,
  /// It sorts the points, and leaves the grid as it is.
  kOrderKey,
  kGroupKey,
  /// It is the argument of `sum`, `avg` or `stddev`; of `min` or `max`; of `count` alone.
  kSummed,
  kCompared,
  kCounted,
};

/// A query with groups, cut in three: expressions on points, the aggregates of those, and
/// expressions on the keys and aggregates. Immutable, and safe to share between threads.
class Grouping {
 public:
  /// A column of points. Several may have one of the `expressions`.
  struct Input {
    size_t expression;
    Role role;
  };
  struct Call {
    Aggregate aggregate;
    /// Among the inputs. None for `count(*)`.
    std::optional<size_t> input;

    bool operator==(const Call&) const = default;
  };

  static Result<Grouping> Make(const QueryRequest& request, model::Names& names);

  const std::vector<QueryItem>& expressions() const { return expressions_; }
  /// The keys come first.
  const std::vector<Input>& inputs() const { return inputs_; }
  size_t num_keys() const { return num_keys_; }
  const std::vector<Call>& calls() const { return calls_; }

  /// From a column for each key and then each call, to the selected columns and then the keys of
  /// `order`.
  Result<std::shared_ptr<arrow::Table>> Finish(const arrow::Table& groups) const;
  /// The order that was asked for, and then that of the keys.
  const std::vector<arrow::compute::SortKey>& order() const { return order_; }

 private:
  class Builder;

  Result<Nodes> BindOutputs(const Nodes& columns) const;

  std::vector<QueryItem> expressions_;
  std::vector<Input> inputs_;
  size_t num_keys_ = 0;
  std::vector<Call> calls_;
  /// In these, syntax of the kind `kOfGroup` stands for the keys and calls.
  std::vector<QueryItem> outputs_;
  size_t num_selected_ = 0;
  std::vector<arrow::compute::SortKey> order_;
};

/// The values as Acero takes them for that role. Times keep their calendars.
Result<NodePtr> AsGroupInput(NodePtr values, Role role);

/// The type of such a column that has values of both.
Result<TypePtr> GroupInputType(const TypePtr& a, const TypePtr& b, Role role);

}  // namespace lance_nd::sql
