#include "sql/predicate.h"

#include <utility>

#include <arrow/array/array_primitive.h>

#include "sql/binder.h"
#include "sql/compiled.h"
#include "sql/stats.h"

namespace lance_nd::sql {
namespace {

class CompiledPredicate final : public Predicate {
 public:
  CompiledPredicate(NodePtr condition, std::shared_ptr<const Predicate> stats_test)
      : condition_(std::move(condition)),
        inputs_({condition_}),
        stats_test_(std::move(stats_test)) {}

  const std::vector<ColumnPath>& columns() const override { return inputs_.columns(); }

  Result<std::shared_ptr<arrow::BooleanArray>> Evaluate(const arrow::ArrayVector& columns,
                                                        int64_t num_rows) const override {
    ARROW_ASSIGN_OR_RAISE(NodeValues known, inputs_.Load(columns, num_rows));
    ARROW_ASSIGN_OR_RAISE(const Datum result, condition_->Evaluate({num_rows, &known}));
    ARROW_ASSIGN_OR_RAISE(const auto mask, ToArray(result, num_rows));
    return std::static_pointer_cast<arrow::BooleanArray>(mask);
  }

  std::shared_ptr<const Predicate> StatsTest() const override { return stats_test_; }

 private:
  NodePtr condition_;
  Inputs inputs_;
  std::shared_ptr<const Predicate> stats_test_;
};

}  // namespace

std::shared_ptr<const Predicate> MakePredicate(NodePtr condition, const NodePtr& stats_test) {
  return std::make_shared<CompiledPredicate>(std::move(condition),
                                             stats_test ? MakePredicate(stats_test) : nullptr);
}

Result<std::shared_ptr<const Predicate>> Parse(std::string_view text, const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const Syntax syntax, ParseSyntax(text));
  Binder binder(text, schema);
  ARROW_ASSIGN_OR_RAISE(NodePtr condition, binder.Condition(syntax));
  ARROW_ASSIGN_OR_RAISE(const NodePtr stats_test, StatsTestOfRows(syntax, binder));
  return MakePredicate(std::move(condition), stats_test);
}

Result<std::shared_ptr<const Predicate>> ParsePrune(std::string_view text,
                                                    const arrow::Schema& schema) {
  ARROW_ASSIGN_OR_RAISE(const Syntax syntax, ParseSyntax(text));
  Binder binder(text, schema);
  ARROW_ASSIGN_OR_RAISE(NodePtr test, PruneTest(syntax, binder));
  return MakePredicate(std::move(test));
}

}  // namespace lance_nd::sql
