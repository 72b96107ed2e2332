#include "sql/predicate.h"

#include <random>
#include <thread>

#include <arrow/array/util.h>
#include <arrow/compute/api_scalar.h>
#include <arrow/compute/expression.h>
#include <gmock/gmock.h>

#include "rows.h"
#include "sql/limits.h"

namespace lance_nd::sql {
namespace {

namespace compute = arrow::compute;
using arrow::field;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

const Rows& Sample() {
  static const Rows rows(
      {field("n", arrow::int32()), field("x", arrow::float32()), field("s", arrow::large_utf8()),
       field("t", arrow::timestamp(arrow::TimeUnit::NANO)),
       field("__global_attrs__", arrow::struct_({{"id", arrow::utf8()}, {"a`b.c", arrow::int8()}})),
       VariableField("sst", arrow::float32(), {field("units", arrow::utf8())})},
      R"([[0, 25.1, "ab", "2020-01-01", ["a", 1], [[1, 5], ["x"], [2], ["K"]]],
          [2, NaN, "é%", "2020-01-02 12:00:00", ["b", 2], [[7], [], [], [null]]],
          [null, null, null, null, null, null]])");
  return rows;
}

TEST(Predicate, HasThreeValuedLogic) {
  EXPECT_EQ(Sample().Filter("n > 0"), "FT-");
  EXPECT_EQ(Sample().Filter("NOT n > 0"), "TF-");
  EXPECT_EQ(Sample().Filter("n > 0 OR true"), "TTT");
  EXPECT_EQ(Sample().Filter("n > 0 AND false"), "FFF");
  EXPECT_EQ(Sample().Filter("n NOT IN (0, NULL)"), "F--");
  EXPECT_EQ(Sample().Filter("n IS DISTINCT FROM 2"), "TFT");
  EXPECT_EQ(Sample().Filter("NULL"), "---");
}

TEST(Predicate, ReadsPathsCommentsAndQuotes) {
  EXPECT_EQ(Sample().Filter("__global_attrs__.`a``b.c` == 2 -- two"), "FT-");
  EXPECT_EQ(Sample().Filter("SST['attrs'] /* a /* b */ */ .units = \"K\";"), "T--");
  EXPECT_EQ(Sample().Filter(R"(s LIKE '_\%' ESCAPE '\')"), "FT-");
}

TEST(Predicate, AnswersWhatLanceRefusesIfTheMeaningIsPlain) {
  EXPECT_EQ(Sample().Filter("t > '2020-01-02'"), "FT-");
  EXPECT_EQ(Sample().Filter("t < '3000-01-01 00:00'"), "TT-");
  EXPECT_EQ(Sample().Filter("t - INTERVAL '1 day 12 hours' = date '2020-01-01'"), "FT-");
  EXPECT_EQ(Sample().Filter("t - timestamp '2020-01-01' > INTERVAL '1' DAY"), "FT-");
  EXPECT_EQ(Sample().Filter("t < now() AND EXTRACT(day FROM t) = 1"), "TF-");
  EXPECT_EQ(Sample().Filter("CASE WHEN n = 0 THEN trim(s) ELSE 'z' END = 'z'"), "FTT");
}

TEST(Predicate, FailsOnlyInRowsThatReachTheTerm) {
  EXPECT_EQ(Sample().Filter("n != 0 AND 4 / n = 2"), "FT-");
  EXPECT_EQ(Sample().Filter("n = 0 OR 4 / n = 3"), "TF-");
  EXPECT_EQ(Sample().Filter("CASE WHEN n != 0 THEN 4 / n END = 2"), "-T-");
  EXPECT_EQ(Sample().Filter("4 / n = 2"),
            "division by zero (1 row: row 0). Leave it out by --filter or an earlier AND\n"
            "  4 / n = 2\n    ^");
  EXPECT_THAT(Sample().Filter("CAST(s AS int) = 1"), StartsWith("cannot cast 'ab' to int32"));
}

TEST(Predicate, NamesTheNarrowestFields) {
  const auto columns = [](std::string_view text) {
    return Must(Predicate::Parse(text, Sample().schema())).columns();
  };
  EXPECT_THAT(columns("sst.attrs.units = 'K' OR sst.attrs.units IS NULL"),
              ElementsAre(ColumnPath{"sst", "attrs", "units"}));
  EXPECT_THAT(columns("sst IS NULL AND sst.values IS NULL"),
              ElementsAre(ColumnPath{"sst", "dim_sizes"}));
  EXPECT_THAT(columns("1 < 2"), ElementsAre());
}

TEST(Predicate, TakesEmptyBatches) {
  const auto predicate = Predicate::Parse("s LIKE 'a%' OR nd_any(sst > 0)", Sample().schema());
  EXPECT_EQ(Must(Matching(predicate, BatchRows(Sample().stored().batch().Slice(3)))), Ranges());
}

TEST(Predicate, TakesSlicedArraysFromSeveralThreads) {
  const auto predicate = Predicate::Parse(
      "nd_max(sst) = 7 AND n > 1 AND s LIKE 'é_' AND sst.values[1] = 7", Sample().schema());
  const BatchRows rows(Sample().stored().batch().Slice(1));
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (int i = 0; i < 200; ++i)
        EXPECT_THAT(Must(Matching(predicate, rows)), ElementsAre(Range{0, 1}));
    });
  }
}

TEST(Predicate, WorksOutNumbersAsOnPaper) {
  EXPECT_EQ(Sample().Filter("n < 2000000000 + 2000000000"), "TT-");
  EXPECT_EQ(Sample().Filter("n * 2000000000 > 0"), "FT-");
  EXPECT_EQ(Sample().Filter("n / 4 = 0.5"), "FT-");
  EXPECT_EQ(Sample().Filter("x IN (25.1, 3) AND coalesce(x, 0) = 25.1"), "TFF");
  EXPECT_EQ(Sample().Filter("n = ' 2.0'"), "FT-");
  EXPECT_EQ(Sample().Filter("s = 5 OR n = 'two'"), "---");
}

TEST(Predicate, ReadsDatesAsTheyAreTyped) {
  for (const char* noon : {"2020-01-02T12:00", "2020/1/2 12:00:00", "2020-01-02 13:00+01:00",
                           " 2020-01-02t12:00z ", "20200102T120000"}) {
    EXPECT_EQ(Sample().Filter(fmt::format("t = '{}'", noon)), "FT-") << noon;
  }
  EXPECT_EQ(Sample().Filter("t = '2020' AND t <= '2020-01' AND t > '2019-12'"), "TT-");
  EXPECT_EQ(Sample().Filter("t > '2020-01' OR t != '2020-01' OR t < '2020'"), "FF-");
  EXPECT_EQ(Sample().Filter("t <= '2020-01-02'"), "TF-");
  EXPECT_EQ(Sample().Filter("t BETWEEN '2019' AND '2020-01'"), "TT-");
  EXPECT_EQ(Sample().Filter("t + INTERVAL '1 year 2 months' = '2021-03-01'"), "TF-");
  EXPECT_EQ(Sample().Filter("t < date '2020-03-31' - INTERVAL 1 MONTH - INTERVAL '58 days'"),
            "TF-");
}

TEST(Errors, PointAtThePlaceAndSuggestNames) {
  EXPECT_EQ(Sample().Filter("s = 'é' AND sst.attrs.unit = 'K'"),
            "sst.attrs has no field unit; did you mean units?\n"
            "  s = 'é' AND sst.attrs.unit = 'K'\n"
            "                        ^");
  EXPECT_EQ(Sample().Filter("n = 1 AND\nx >\n"),
            "expected a value, found the end (line 3)\n  \n  ^");
  EXPECT_TRUE(
      Sample().Refuses("sts IS NULL", "no variable or global attribute sts; did you mean sst"));
  EXPECT_TRUE(Sample().Refuses("sst.units = 'K'", "the attribute is sst.attrs.units"));
  EXPECT_TRUE(Sample().Refuses("lenght(s) = 1", "did you mean length"));
  EXPECT_TRUE(Sample().Refuses("sst.values > 5", "nd_any(sst > 5)"));
  EXPECT_TRUE(Sample().Refuses("sst BETWEEN 1 AND 2", "nd_any(sst > 5)"));
}

TEST(Errors, RefuseWhatCouldBeMisread) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {" ", "empty"},
      {"n", "expected a condition"},
      {"n = 1 LIMIT 1", "expected an operator or the end"},
      {"n = 1; n = 2", "expected an operator or the end"},
      {"n = 1 && n = 2", "AND, OR and NOT"},
      {"n = 0x10", "not a number"},
      {"s = 'a", "not closed"},
      {"n = 1 /* a", "not closed"},
      {"n IN ()", "expected a value"},
      {"t = 5", "cannot combine timestamp"},
      {"t > '2021-02-29'", "no day 2021-02-29"},
      {"t > '2021-02-32'", "is not a date"},
      {"t > '01/03/2024'", "write a date as"},
      {"t > '24-03-01'", "write a date as"},
      {"\"id\" != 'a'", "double quotes make a text"},
      {"s = \"sst.attrs.units\"", "double quotes make a text"},
      {"\"di\" != 'a'", "texts alone"},
      {"'id' LIKE 'a%'", "texts alone"},
      {"CAST(n AS decimal(5, 2)) = 1", "not supported"},
      {"t > now() - INTERVAL '1.5 months'", "months are whole"},
      {"t - now() > INTERVAL '1 month'", "no fixed length"},
      {"regexp_like(s, '(')", "nvalid regular expression"},
      {"regexp_like(s, '[a-z&&b]')", "not supported"},
      {"substr(s) = 'a'", "takes 2 to 3 arguments"},
      {"(n = 1) IS DISTINCT FROM true AND n = 2", "parentheses"},
      {"s = '\xff'", "not valid UTF-8"}};
  for (const auto& [text, message] : cases) EXPECT_TRUE(Sample().Refuses(text, message)) << text;
}

TEST(Errors, ClipAndEscapeUserText) {
  const std::string padding = Repeated("n = 1 OR ", 1000);
  const std::string message =
      Sample().Filter(padding + "`\x1b[2J" + Repeated("y", 9000) + "` OR " + padding + "true");
  EXPECT_LT(message.size(), 500);
  EXPECT_THAT(message, HasSubstr("\\x1b[2J"));
  EXPECT_EQ(message.find('\x1b'), std::string::npos);
}

TEST(Limits, AllowLongListsChainsAndWideSchemas) {
  std::string numbers;
  std::string texts;
  std::string chain;
  for (int i = 1; i <= 100'000; ++i) {
    numbers += fmt::format("{}, ", i);
    texts += fmt::format("'{}', ", i);
    if (i <= 20'000) chain += fmt::format("n = {} OR ", i);
  }
  EXPECT_EQ(Sample().Filter("n IN (" + numbers + "-1)"), "FT-");
  EXPECT_EQ(Sample().Filter("x IN (" + numbers + "25.1)"), "T--");
  EXPECT_EQ(Sample().Filter("__global_attrs__.id NOT IN (" + texts + "'a')"), "FT-");
  EXPECT_EQ(Sample().Filter(chain + "false"), "FT-");

  arrow::FieldVector fields;
  std::string any_present;
  for (int i = 0; i < 10'000; ++i) {
    fields.push_back(VariableField(fmt::format("v{}", i), arrow::float32()));
    any_present += fmt::format("v{} IS NOT NULL OR ", i);
  }
  EXPECT_EQ(Must(Predicate::Parse(any_present + "false", arrow::schema(fields))).columns().size(),
            10'000);
}

TEST(Limits, RefuseDeepNestingAndHugeText) {
  constexpr int kAllowed = kMaxNesting - 6;
  EXPECT_EQ(
      Sample().Filter(Repeated("coalesce(", kAllowed) + "n = 0" + Repeated(", true)", kAllowed)),
      "TFT");
  EXPECT_EQ(Sample().Filter("n = 0" + Repeated(" BETWEEN true AND true", kAllowed)), "TF-");
  for (const std::string_view opening :
       {"(", "NOT ", "- ", "abs(", "[", "CASE ", "n + ", "n IN ("}) {
    EXPECT_TRUE(Sample().Refuses(Repeated(opening, 100'000), "levels deep")) << opening;
  }
  for (const std::string_view ending : {".a", "[1]", "::int", " IS NULL"}) {
    EXPECT_TRUE(Sample().Refuses("n" + Repeated(ending, 100'000), "levels deep")) << ending;
  }
  EXPECT_TRUE(Sample().Refuses(std::string(kMaxTextBytes + 1, ' '), "longer than 64 MiB"));
  EXPECT_TRUE(Sample().Refuses(std::string(kMaxTokens + 1, ','), "tokens"));
}

TEST(Limits, RefuseTextsThatGrowWithoutEnd) {
  const std::string many = "'" + std::string(5'000, 'a') + "'";
  const auto grown = [&](const std::string& text) {
    return fmt::format("replace(replace({0}, 'a', {1}), 'a', {1})", text, many);
  };
  constexpr const char* kTooLong = "a text of more than 16 MiB";
  EXPECT_TRUE(Sample().Refuses(grown("'a'") + " = s", kTooLong));
  EXPECT_THAT(Sample().Filter(grown("s") + " = s"), HasSubstr(kTooLong));
  const std::string megabyte = fmt::format("replace('{}', 'a', {})", std::string(200, 'a'), many);
  EXPECT_THAT(Sample().Filter("concat_ws(" + megabyte + Repeated(", s", 20) + ") = s"),
              HasSubstr(kTooLong));
  EXPECT_TRUE(Sample().Refuses(
      "array_to_string([1" + Repeated(", 1", 20) + "], " + megabyte + ") = s", kTooLong));
  EXPECT_TRUE(Sample().Refuses("s IN (''" + Repeated(", " + megabyte, 300) + ")",
                               "constants of the predicate take more than 256 MiB"));
}

TEST(Predicate, GivesAnAnswerOrAnErrorForAnyMixOfTypes) {
  const std::vector<std::string> leaves = {"n",
                                           "x",
                                           "s",
                                           "t",
                                           "sst",
                                           "sst.values",
                                           "NULL",
                                           "[]",
                                           "[1, 2]",
                                           "['a']",
                                           "sst.dim_names",
                                           "sst.attrs",
                                           "true",
                                           "0",
                                           "-1",
                                           "1e400",
                                           "'a'",
                                           "'day'",
                                           "x'00'",
                                           "2.5",
                                           "[NULL]",
                                           "now()",
                                           "date '2020-01-01'",
                                           "interval '1 day'",
                                           "18446744073709551615",
                                           "-9223372036854775808"};
  std::vector<std::string> forms = {"(? = ?)",
                                    "(? < ?)",
                                    "(? + ?)",
                                    "(? - ?)",
                                    "(? * ?)",
                                    "(? / ?)",
                                    "(? % ?)",
                                    "(? || ?)",
                                    "(-(?))",
                                    "(?)[?]",
                                    "(? AND ?)",
                                    "(NOT ?)",
                                    "[?, ?]",
                                    "(? LIKE ?)",
                                    "(? ILIKE ?)",
                                    "(? IS NULL)",
                                    "(? BETWEEN ? AND ?)",
                                    "(? IN (?, ?))",
                                    "(? IN (?, 1, 2, 3, 4, 5, 6, 7, ?))",
                                    "(? IS DISTINCT FROM ?)",
                                    "CASE ? WHEN ? THEN ? ELSE ? END"};
  for (const char* type : {"int", "float", "string", "boolean", "date", "timestamp", "binary"}) {
    forms.push_back(fmt::format("TRY_CAST(? AS {})", type));
  }
  for (const char* name : {"nd_any", "nd_all", "nd_count", "nd_max", "abs", "upper", "array_max",
                           "array_length", "empty", "to_timestamp", "isnan", "trunc"}) {
    forms.push_back(fmt::format("{}(?)", name));
  }
  for (const char* name :
       {"coalesce", "nullif", "greatest", "array_has", "array_has_all", "array_position", "round",
        "array_to_string", "concat", "left", "substr", "btrim", "date_trunc", "regexp_like"}) {
    forms.push_back(fmt::format("{}(?, ?)", name));
  }
  std::mt19937 random(1);
  const std::function<std::string(int)> generate = [&](int depth) {
    if (depth == 0) return leaves[random() % leaves.size()];
    std::string text;
    for (const char c : forms[random() % forms.size()]) {
      text += c == '?' ? generate(random() % depth) : std::string(1, c);
    }
    return text;
  };
  int answered = 0;
  for (int i = 0; i < 20'000; ++i) {
    const std::string inner = generate(1 + i % 3) + (i % 4 == 0 ? "" : " IS NULL");
    const std::string text = i % 5 == 0 ? "nd_any(sst > 0 AND " + inner + ")" : inner;
    for (const std::string& answer : {Sample().Filter(text), Sample().Prune(text)}) {
      ASSERT_TRUE(answer.size() == 3 || answer.ends_with('^')) << text << ": " << answer;
      answered += answer.size() == 3 ? 1 : 0;
    }
  }
  EXPECT_GT(answered, 4'000);
}

std::string Answer(const compute::Expression& expression) { return Sample().Filter(expression); }

TEST(ArrowExpression, FollowsTheRulesOfSql) {
  using compute::field_ref;
  using compute::literal;
  const auto units = field_ref(arrow::FieldRef("sst", "attrs", "units"));
  EXPECT_EQ(Answer(compute::greater(field_ref("x"), literal(1))), "T--");
  EXPECT_EQ(Answer(compute::equal(field_ref("x"), literal(25.1))), "T--");
  EXPECT_EQ(Answer(compute::equal(field_ref("id"), literal("b  "))), "FT-");
  EXPECT_EQ(Answer(compute::equal(field_ref("t"), literal("2020-01"))), "TT-");
  EXPECT_EQ(Answer(compute::equal(compute::call("day", {field_ref("t")}), literal(2))), "FT-");
  const compute::SetLookupOptions set(
      Must(arrow::json::ArrayFromJSONString(arrow::float64(), "[25.1]")));
  EXPECT_EQ(Answer(compute::call("is_in", {field_ref("x")}, set)), "T--");
  EXPECT_EQ(
      Answer(compute::call("starts_with", {field_ref("s")}, compute::MatchSubstringOptions("a"))),
      "TF-");
  EXPECT_EQ(Answer(compute::is_null(field_ref("x"), /*nan_is_null=*/true)), "FTT");
  EXPECT_EQ(
      Answer(compute::or_(compute::equal(units, literal("K")), compute::is_null(field_ref(5)))),
      "T-T");
  EXPECT_EQ(Answer(compute::not_(compute::equal(
                compute::call("struct_field", {field_ref(4)}, compute::StructFieldOptions({0})),
                literal("a")))),
            "FT-");
  EXPECT_EQ(Answer(literal(true)), "TTT");
  EXPECT_THAT(
      Must(Predicate::Bind(compute::is_valid(field_ref("sst")), Sample().schema())).columns(),
      ElementsAre(ColumnPath{"sst", "dim_sizes"}));
}

TEST(ArrowExpression, RefusesBadOnes) {
  using compute::field_ref;
  EXPECT_THAT(Answer(field_ref("n")), HasSubstr("expected a condition"));
  EXPECT_THAT(Answer(compute::is_null(field_ref("sts"))), HasSubstr("did you mean sst"));
  EXPECT_THAT(Answer(compute::is_null(field_ref(9))), HasSubstr("no field number 9"));
  EXPECT_THAT(Answer(compute::call("utf8_is_upper", {field_ref("n")})), HasSubstr("no kernel"));
  EXPECT_THAT(Answer(compute::Expression()), HasSubstr("empty"));
}

TEST(ArrowExpression, AllowsLongChainsButNotDeepNesting) {
  std::vector<compute::Expression> terms(2'000);
  compute::Expression nested = compute::literal(true);
  for (int i = 0; i < terms.size(); ++i) {
    terms[i] = compute::equal(compute::field_ref("n"), compute::literal(i + 1));
    nested = compute::not_(nested);
  }
  EXPECT_EQ(Answer(compute::or_(terms)), "FT-");
  EXPECT_THAT(Answer(nested), HasSubstr("levels deep"));
}

}  // namespace
}  // namespace lance_nd::sql
