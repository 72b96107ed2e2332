#include <arrow/compute/expression.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/type.h>

#include "lance_nd/query.h"
#include "lance_nd/stack.h"
#include "rows.h"

namespace lance_nd {
namespace {

namespace cp = arrow::compute;

class ReadingByExpression : public ::testing::Test {
 protected:
  static Dataset Holding(int64_t id, const std::string& values) {
    return Row(id, {Vector("v", Array(arrow::float32(), values))});
  }

  Ids Scan(const ScanOptions& options) const {
    Ids ids;
    for (const Dataset& row : ReadAll(table_, options)) ids.push_back(IdOf(row));
    return ids;
  }

  const cp::Expression id_ = cp::field_ref("id"), v_ = cp::field_ref("v");
  const cp::Expression values_ = cp::field_ref(arrow::FieldRef("v", "values"));
  TempDir dir_;
  Table table_ =
      Write(dir_ / "t.lance",
            {Holding(0, "[1, 9]"), Holding(1, "[5, 25.1]"), Holding(2, "[30, NaN]"), Row(3)},
            {.stats = true, .target_fragment_bytes = 1});
};

TEST_F(ReadingByExpression, AFilterSelectsWhatItsSqlDoes) {
  const auto any_is = [&](double value) {
    return cp::call("nd_any", {cp::equal(v_, cp::literal(value))});
  };
  const std::vector<std::tuple<cp::Expression, std::string, Ids>> cases = {
      {cp::greater(id_, cp::literal(1)), "id > 1", {2, 3}},
      {cp::is_null(v_), "v IS NULL", {3}},
      {cp::greater(cp::call("nd_max", {v_}), cp::literal(25)), "nd_max(v) > 25", {1, 2}},
      {any_is(25.1), "nd_any(v = 25.1)", {1}},
      {cp::not_(any_is(5)), "NOT nd_any(v = 5)", {0, 2}},
      {cp::or_(any_is(9), cp::equal(id_, cp::literal(3))), "nd_any(v = 9) OR id = 3", {0, 3}},
      {cp::literal(false), "false", {}},
  };
  for (const auto& [expression, sql, expected] : cases) {
    SCOPED_TRACE(sql);
    EXPECT_EQ(Scan({.filter = sql}), expected);
    EXPECT_EQ(Scan({.filter_expression = expression}), expected);
    EXPECT_EQ(Must(CountRows(table_, {.filter_expression = expression})), std::ssize(expected));
  }
}

TEST_F(ReadingByExpression, APruneAsksTheStats) {
  // Row 0 has no 5, but its range does.
  const cp::Expression prune = cp::equal(values_, cp::literal(5));
  EXPECT_EQ(Scan({.prune_expression = prune}), (Ids{0, 1}));
  EXPECT_EQ(Scan({.filter = "id > 0", .prune_expression = prune}), Ids{1});
  EXPECT_EQ(Scan({.prune_expression = cp::not_(prune)}), Scan({.prune = "NOT v.values = 5"}));
  EXPECT_EQ(Must(CountRows(table_, {.prune_expression = prune})), 2);
}

TEST_F(ReadingByExpression, QueriesStacksAndSortedScansTakeThemToo) {
  const cp::Expression filter = cp::less(id_, cp::literal(2));
  const cp::Expression prune = cp::greater(values_, cp::literal(20));
  EXPECT_EQ(Scan({.order_by = {"id DESC"}, .filter_expression = filter}), (Ids{1, 0}));
  EXPECT_EQ(Must(Stack::Open(table_, "v", {.filter_expression = filter})).rows(), 2);
  const auto points = Must(
      Query(table_, {.select = {"v"}, .filter_expression = filter, .prune_expression = prune}));
  EXPECT_EQ(Must(points->ToTable())->num_rows(), 2);
}

TEST_F(ReadingByExpression, MistakesAreRefused) {
  const auto refuses = [&](const ScanOptions& options, const std::string& words) {
    return Fails(Scanner::Open(table_, options), ErrorKind::kInvalidArgument, words);
  };
  const cp::Expression all = cp::literal(true);
  EXPECT_TRUE(refuses({.filter = "id = 1", .filter_expression = all}, "not both"));
  EXPECT_TRUE(refuses({.prune = "id = 1", .prune_expression = all}, "not both"));
  EXPECT_TRUE(refuses({.filter_expression = cp::Expression()}, "empty"));
  for (const auto field : {&ScanOptions::filter_expression, &ScanOptions::prune_expression}) {
    const auto as_option = [&](cp::Expression expression) {
      ScanOptions options;
      options.*field = std::move(expression);
      return options;
    };
    EXPECT_TRUE(refuses(as_option(cp::is_null(cp::field_ref("nope"))), "nope"));
    EXPECT_TRUE(refuses(as_option(cp::call("nd_most", {id_})), "nd_most"));
    EXPECT_TRUE(refuses(as_option(cp::call("nd_any", {})), "nd_any"));
  }
}

}  // namespace
}  // namespace lance_nd
