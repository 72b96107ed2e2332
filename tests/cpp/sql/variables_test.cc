#include <cmath>
#include <random>

#include <arrow/compute/expression.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include "rows.h"
#include "sql/functions/float_kernels.h"

namespace lance_nd::sql {
namespace {

using arrow::field;
using ::testing::HasSubstr;

const Rows& Profiles() {
  static const Rows rows(
      {VariableField("T", arrow::float32(), {field("limit", arrow::float32())}),
       VariableField("P", arrow::int16()), StatsField("T", arrow::float32()),
       field("__global_attrs__", arrow::struct_({{"id", arrow::utf8()}}))},
      R"([[[[25.1, 3, NaN, 4], ["t", "z"], [2, 2], [20]], [[10, 500], ["z"], [2]], [3, 25.1], ["a"]],
          [[[1, 2], ["z"], [2], [20]], null, [1, 2], ["b"]],
          [[[NaN, null], ["z"], [2], [null]], [[7], [], []], [null, null], ["c"]],
          [null, [[1], ["z"], [1]], null, ["d"]],
          [[[30], [], [], [40]], [[], ["z"], [0]], null, ["e"]]])");
  return rows;
}

/// The points as "column=[values]" pairs.
std::string Points(const Rows& rows, const std::vector<std::string>& select,
                   std::string_view where) {
  const auto query = PointQuery::Make({select, std::string(where)}, rows.schema());
  const auto points = query.ok() ? PointsOf(*query, rows.stored()) : query.status();
  if (!points.ok()) return points.status().message();
  std::string text;
  if (points->empty()) return text;
  const auto batch = Must(arrow::ConcatenateRecordBatches(*points));
  for (int i = 0; i < batch->num_columns(); ++i) {
    text += batch->column_name(i) + "=" + batch->column(i)->ToString();
  }
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '"'; });
  return text;
}

TEST(ArrayFunctions, TreatNanAndNullAsMissing) {
  EXPECT_EQ(Profiles().Filter("nd_any(T > 25)"), "TFF-T");
  EXPECT_EQ(Profiles().Filter("nd_any(T != 30)"), "TTF-F");
  EXPECT_EQ(Profiles().Filter("NOT nd_all(T > 2)"), "FT--F");
  EXPECT_EQ(Profiles().Filter("nd_count(T IS NULL) = 1"), "TFF-F");
  EXPECT_EQ(Profiles().Filter("nd_any(isnan(T))"), "TFT-F");
  EXPECT_EQ(Profiles().Filter("nd_max(T) = 25.1"), "TF--F");
  EXPECT_EQ(Profiles().Filter("25.1 BETWEEN nd_max(T) AND nd_max(T)"), "TF--F");
  EXPECT_EQ(Profiles().Filter("nd_any(T = CAST(25.1 AS double))"), "FFF-F");
}

TEST(ArrayFunctions, BroadcastVariablesAndValuesOfTheRow) {
  EXPECT_EQ(Profiles().Filter("nd_any(T > 25 AND P < 100)"), "T-F-F");
  EXPECT_EQ(Profiles().Filter("nd_any(T = 2 OR P = 1)"), "FTFTF");
  EXPECT_EQ(Profiles().Filter("nd_any(T > 99 OR P > 999)"), "F-F-F");
  EXPECT_EQ(Profiles().Filter("nd_count(T = 2 OR P = 1) = 0"), "T-T-T");
  EXPECT_EQ(Profiles().Filter("nd_any(T > 25 AND P > 100)"), "F-F-F");
  EXPECT_EQ(Profiles().Filter("nd_any(T > T.attrs.limit)"), "TFF-F");
  EXPECT_EQ(Profiles().Filter("nd_any(T = nd_min(T) AND P = 500)"), "T-F-F");
}

TEST(ArrayFunctions, RefuseMisuse) {
  EXPECT_TRUE(Profiles().Refuses("nd_any(T)", "expected a condition"));
  EXPECT_TRUE(Profiles().Refuses("nd_any(t > 1)", "did you mean T"));
  EXPECT_TRUE(Profiles().Refuses("nd_any(T.values > 1)", "bare name"));
  EXPECT_TRUE(Profiles().Refuses("nd_any(P > 1 AND T.values > 1)", "whole array"));
  EXPECT_TRUE(Profiles().Refuses("nd_max(T, P) > 1", "takes 1 argument"));
}

TEST(ArrayFunctions, RefuseRowsThatAreNotValid) {
  const arrow::FieldVector fields = {VariableField("a", arrow::int8()),
                                     VariableField("b", arrow::int8())};
  EXPECT_THAT(
      Rows(fields, R"([[[[1, 2], ["z"], [2]], [[1, 2, 3], ["z"], [3]]]])").Filter("nd_any(a = b)"),
      HasSubstr("dimension z has size 3 in b but 2 elsewhere"));
  EXPECT_THAT(Rows(fields, R"([[[[1, 2], ["z"], [9]], null]])").Filter("nd_any(a = 1)"),
              HasSubstr("the dimensions of a do not describe its 2 values"));
}

/// One row with the variables a, b and c, each of `length` ones along a dimension of its own, and
/// an empty one that spans them.
Rows Axes(int length) {
  const auto axis = [&](char dimension) {
    return fmt::format(R"([[1{}], ["{}"], [{}]])", Repeated(",1", length - 1), dimension, length);
  };
  return {{VariableField("a", arrow::float32()), VariableField("b", arrow::float32()),
           VariableField("c", arrow::float32()), VariableField("all", arrow::int8())},
          fmt::format(R"([[{}, {}, {}, [[], ["x", "y", "z", "none"], [1, 1, 1, 0]]]])", axis('x'),
                      axis('y'), axis('z'))};
}

TEST(ArrayFunctions, RefuseABroadcastPastTheLimit) {
  EXPECT_EQ(Axes(2'048).Filter("nd_any(a * b * c = 1)"), "T");
  EXPECT_THAT(Axes(2'049).Filter("nd_count(a * b * c = 1) > 0"),
              HasSubstr("(z=2049, x=2049, y=2049), which is more than 8589934592 points"));
}

TEST(ArrayFunctions, CountOnlyWhatIsComputedAgainstTheirMemory) {
  const Rows rows = Axes(256);
  EXPECT_THAT(rows.Filter("nd_any(b = greatest(" + Repeated("a + 1, ", 4'200) + "0))"),
              HasSubstr("more than 1 GiB of computed values"));
  EXPECT_EQ(rows.Filter("nd_any(" + Repeated("a BETWEEN 2 AND 3 OR ", 4'200) + "b = 1)"), "T");
  EXPECT_EQ(rows.Filter("nd_count(" + Repeated("a = a.dim_sizes[1] OR ", 100) + "b = 1) = 65536"),
            "T");
}

TEST(FloatKernels, AgreeWithPlainLoopsInEveryInstructionSet) {
  std::mt19937 random(1);
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int size = 1; size < 200; ++size) {
      std::vector<float> values(size);
      for (float& value : values) value = random() % 5 == 0 ? NAN : random() % 1000 - 500.0F;
      const std::vector<double> wide(values.begin(), values.end());
      std::vector<uint8_t> numbers(32);
      std::vector<uint8_t> low(32);
      CompareFloats(wide, 0, {true, true, true}, numbers.data());
      CompareFloats(values, values[0], {true, true, false}, low.data());
      const int skipped = size / 3;
      std::optional<double> least;
      std::optional<double> greatest;
      for (int i = 0; i < size; ++i) {
        ASSERT_EQ(arrow::bit_util::GetBit(numbers.data(), i), !std::isnan(values[i]));
        ASSERT_EQ(arrow::bit_util::GetBit(low.data(), i), values[i] <= values[0]);
        if (i < skipped || std::isnan(values[i])) continue;
        least = std::min(least.value_or(wide[i]), wide[i]);
        greatest = std::max(greatest.value_or(wide[i]), wide[i]);
      }
      ASSERT_EQ(ExtremeOf(std::span(values).subspan(skipped), numbers.data(), skipped, false),
                least);
      ASSERT_EQ(ExtremeOf(std::span(wide).subspan(skipped), numbers.data(), skipped, true),
                greatest);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(StatsTest, KeepsEveryRowThatCouldMatchOrHasNoBounds) {
  EXPECT_EQ(Profiles().Stats("nd_any(T > 25 AND P < 100)"), "TFTFT");
  EXPECT_EQ(Profiles().Stats("NOT nd_all(T < 3)"), "TFTFT");
  EXPECT_EQ(Profiles().Stats("nd_count(T = 2) > 0"), "FTTFT");
  EXPECT_EQ(Profiles().Stats("nd_max(T) < 5"), "FTTFT");
  EXPECT_EQ(Profiles().Stats("array_has(T.values, 2)"), "FTTFT");
  EXPECT_EQ(Profiles().Stats("nd_any(P > 1) AND __global_attrs__.id = 'a'"), "TFFFF");
  for (const char* text : {"nd_any(T + 1 > 25)", "NOT nd_any(T > 25)", "nd_count(T = 2) < 1"}) {
    EXPECT_EQ(Profiles().Stats(text), "TTTTT") << text;
  }
  EXPECT_EQ(Profiles().Stats("nd_any(T > 25 OR P < 100)"), "TFTTT");
  EXPECT_THAT(Must(Predicate::Parse("nd_any(T > 25)", Profiles().schema())).outline_columns(),
              ::testing::Not(::testing::Contains(ColumnPath{"T", "values"})));
}

TEST(Prune, FollowsTheBoundsAndForgetsWhatItCannotJudge) {
  EXPECT_EQ(Profiles().Prune("10 < T.values"), "TFTFT");
  EXPECT_EQ(Profiles().Prune("T.values BETWEEN 0 AND 1.5"), "FTTFT");
  EXPECT_EQ(Profiles().Prune("T.values IN (0, 2, 99)"), "FTTFT");
  EXPECT_EQ(Profiles().Prune("T.values != 1 AND NOT P IS NULL"), "TFTTT");
  EXPECT_EQ(Profiles().Prune("T.values > 10 OR T IS NULL"), "TFTTT");
  EXPECT_EQ(Profiles().Prune("nd_any(T > 10)"), "TFTFT");
  for (const char* text :
       {"T.values != 1", "NOT T.values > 10", "T.values NOT IN (1)", "T.values + 1 > 99",
        "T.values > P.values", "P.values > 999", "T.values > 99 OR P.values > 1"}) {
    EXPECT_EQ(Profiles().Prune(text), "TTTTT") << text;
  }
  EXPECT_THAT(Profiles().Prune("T.values != Q.values"),
              HasSubstr("no variable or global attribute Q"));
}

TEST(PointQuery, FlattensTheGrids) {
  EXPECT_EQ(Points(Profiles(), {"id", "P", "T"}, "T BETWEEN 2 AND 4"),
            "id=[a,a,b]P=[500,500,null]T=[3,4,2]");
  EXPECT_EQ(Points(Profiles(), {"P", "id"}, ""), "P=[10,500,7,1]id=[a,a,c,d]");
  EXPECT_EQ(Points(Profiles(), {"P"}, "__global_attrs__.id = 'a'"), "P=[10,500]");
  EXPECT_EQ(Points(Profiles(), {"T"}, "T > 99"), "");
  EXPECT_EQ(Points(Profiles(), {"T * 2 AS twice", "nd_max(P)"}, "T = 4"),
            "twice=[8]nd_max(P)=[500]");
  PointQuery::Types types;
  const auto query = Must(PointQuery::Make({{"P"}, "T > 9"}, Profiles().schema()));
  EXPECT_EQ(Profiles().Letters(query.Screen(Profiles().stored(), nullptr, {}, types)), "TFTFT");
  EXPECT_THAT(Points(Profiles(), {"ID"}, ""), HasSubstr("did you mean id"));
  EXPECT_THAT(Points(Profiles(), {"T", "T"}, ""), HasSubstr("twice"));
  EXPECT_THAT(Points(Profiles(), {}, ""), HasSubstr("at least one"));
}

const Rows& Clashing() {
  const FieldPtr units = field("units", arrow::utf8());
  static const Rows rows(
      {field("g", arrow::struct_(
                      {field("n", arrow::float64()), Named(field("n@int64", arrow::int64()), "n"),
                       field("v", arrow::int64()), Named(field("v@string", arrow::utf8()), "v")})),
       VariableField("time", arrow::timestamp(arrow::TimeUnit::SECOND), {units}),
       Named(VariableField("time@raw", arrow::int32(), {units}), "time"),
       Named(VariableField("a%2Eb", arrow::float64()), "a.b"),
       Named(VariableField("a%2Eb@int64", arrow::int64()), "a.b"),
       StatsField("a%2Eb", arrow::float64()), StatsField("a%2Eb@int64", arrow::int64())},
      R"([{"g": {"n": 1.5, "v": 1}, "time": [[0], [], [], ["s"]],
           "a%2Eb": [[0.5], [], []], "__stats__:a%2Eb": [0.5, 0.5]},
          {"g": {"n@int64": 9007199254740993, "v@string": "1"},
           "time@raw": [[3, 4], ["t"], [2], ["months since 2000-01-01"]],
           "a%2Eb@int64": [[9007199254740993], [], []],
           "__stats__:a%2Eb@int64": [9007199254740993, 9007199254740993]},
          {}])");
  return rows;
}

TEST(Siblings, AreOneName) {
  EXPECT_EQ(Clashing().Filter("g.n > 1"), "TT-");
  EXPECT_EQ(Clashing().Filter("g.n = 9007199254740992"), "FF-");
  EXPECT_EQ(Clashing().Filter("coalesce(g.n, 0) < 2"), "TFT");
  EXPECT_EQ(Clashing().Filter("g.v IS NULL"), "FFT");
  EXPECT_EQ(Clashing().Filter("CAST(g.v AS string) = '1'"), "TT-");
  EXPECT_EQ(Clashing().Filter("time IS NULL"), "FFT");
  EXPECT_EQ(Clashing().Filter("time.attrs.units LIKE 'months%'"), "FT-");
  EXPECT_EQ(Clashing().Filter("time.dim_sizes = [2]"), "FT-");
  EXPECT_EQ(Clashing().Filter("nd_all(`a.b` <= g.n)"), "TT-");
  EXPECT_EQ(Clashing().Filter("nd_max(`a%2Eb`) = 9007199254740993"), "FT-");
  EXPECT_EQ(Clashing().Stats("nd_any(`a.b` > 1)"), "FTF");
  EXPECT_EQ(Clashing().Prune("`a.b`.values > 1"), "FTF");
  EXPECT_EQ(Points(Clashing(), {"a.b"}, "`a.b` > 0"), "a.b=[0.5,9.007199254740992e+15]");
  EXPECT_EQ(Points(Clashing(), {"g.v"}, "g.n > 0"), "g.v=[1,1]");
}

TEST(Siblings, RefuseOnlyTheRowsThatReachATerm) {
  EXPECT_EQ(Clashing().Filter("g.v = 1 AND g.v = '1'"), "TT-");
  EXPECT_TRUE(Clashing().Refuses("nd_any(time IS NULL)", "no fixed length (1 row: row 1)"));
  EXPECT_TRUE(Clashing().Refuses("array_length(time.values) = 2", "with: is_decoded(time)"));
  EXPECT_EQ(Clashing().Filter("is_decoded(time) AND nd_any(time = '1970')"), "TF-");
}

TEST(Siblings, CanBeAddressedAlone) {
  EXPECT_EQ(Clashing().Filter("g.`v@` = 1"), "T--");
  EXPECT_EQ(Clashing().Filter("g.v@string = '1'"), "-T-");
  EXPECT_EQ(Clashing().Filter("nd_any(`time@raw` = 3)"), "-T-");
  EXPECT_EQ(Clashing().Filter("`a.b@` IS NULL"), "FTT");
  EXPECT_EQ(Clashing().Filter("nd_any(`a.b@int64` > 0)"), "-T-");
}

TEST(Siblings, AreCoveredInTheirStats) {
  EXPECT_EQ(Clashing().Filter("`__stats__:a.b`.max > 0"), "TT-");
  EXPECT_EQ(Clashing().Filter("`__stats__:a%2Eb@`.max > 0"), "T--");
}

TEST(Siblings, YieldToAVariableOfTheSameName) {
  const Rows rows({Named(VariableField("x@raw", arrow::int8()), "x"),
                   Named(VariableField("x@raw~2", arrow::int8()), "x@raw")},
                  "[[[[1], [], []], null], [null, [[1], [], []]]]");
  EXPECT_EQ(rows.Filter("nd_any(`x@raw` = 1)"), "-T");
  EXPECT_EQ(rows.Filter("nd_any(`x@raw@` = 1)"), "T-");
  EXPECT_EQ(rows.Filter("nd_any(x = 1)"), "T-");
}

TEST(Siblings, AreCoveredInArrowExpressions) {
  const auto above_one = [](const std::string& name) {
    const auto reference = arrow::compute::field_ref(arrow::FieldRef("g", name));
    return Clashing().Filter(arrow::compute::greater(reference, arrow::compute::literal(1)));
  };
  EXPECT_EQ(above_one("n"), "TT-");
  EXPECT_EQ(above_one("v"), "FF-");
  EXPECT_EQ(above_one("v@"), "F--");
}

}  // namespace
}  // namespace lance_nd::sql
