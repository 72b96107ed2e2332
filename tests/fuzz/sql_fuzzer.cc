// Takes its input as a filter, a prune expression, a key, and the `where`, a column and the groups
// of a query, on a few fixed rows. Besides not failing, the answers must agree with each other.

#include <random>

#include <arrow/array/array_primitive.h>
#include <arrow/json/from_string.h>

#include "base/bytes.h"
#include "findings.h"
#include "sql/columns.h"
#include "sql/sort_key.h"
#include "sql/syntax/lexer.h"

namespace lance_nd::sql {
namespace {

using arrow::field;
using arrow::RecordBatch;
using fuzz::Accepted;
using fuzz::Require;

std::shared_ptr<RecordBatch> MakeRows() {
  const auto nanos = arrow::timestamp(arrow::TimeUnit::NANO);
  const auto attrs = arrow::struct_(
      {field("row", arrow::int64()), field("n", arrow::int32()), field("big", arrow::uint64()),
       field("x", arrow::float32()), field("s", arrow::utf8()), field("t", nanos),
       field("day", arrow::date32()), field("flag", arrow::boolean()),
       field("range", arrow::list(arrow::float64())), field("id", arrow::int64()),
       Named(field("id@double", arrow::float64()), "id")});
  const auto type = arrow::struct_(
      {field("__global_attrs__", attrs),
       field("n", arrow::int8()),
       field("s", arrow::large_utf8()),
       VariableField("T", arrow::float32(),
                     {field("limit", arrow::float32()), field("units", arrow::utf8())}),
       Named(VariableField("time@raw", arrow::float64(),
                           {field("units", arrow::utf8()), field("calendar", arrow::utf8())}),
             "time"),
       VariableField("size", arrow::int8(), {field("sample_dimension", arrow::utf8())}),
       StatsField("T", arrow::float32()),
       VariableField("P", arrow::int16()),
       StatsField("P", arrow::int16()),
       VariableField("QC", arrow::utf8()),
       StatsField("QC", arrow::utf8()),
       VariableField("time", nanos),
       StatsField("time", nanos),
       VariableField("U", arrow::uint64()),
       StatsField("U", arrow::uint64()),
       VariableField("H", arrow::float16()),
       VariableField("B", arrow::boolean()),
       VariableField("wait", arrow::duration(arrow::TimeUnit::SECOND)),
       VariableField("ragged", arrow::list(arrow::int32())),
       VariableField("V", arrow::float64()),
       StatsField("V", arrow::float64()),
       Named(VariableField("V@int64", arrow::int64()), "V"),
       StatsField("V@int64", arrow::int64())});
  constexpr std::string_view kRows = R"([
    {"__global_attrs__": [0, 0, 18446744073709551615, 25.1, "ab", "2020-02-29 12:00:00", 18321,
                          true, [0, -0.0, NaN], 1, null],
     "n": -128, "s": "é%_",
     "T": [[25.1, 3, NaN, -0.0, null, 4], ["t", "z"], [2, 3], [20, "degC"]], "__stats__:T": [-0.0, 25.1],
     "P": [[10, 500, -32768], ["z"], [3]], "__stats__:P": [-32768, 500],
     "QC": [["1", "", null], ["z"], [3]], "__stats__:QC": ["", "1"],
     "time": [[-1, 1582934400000000001], ["t"], [2]], "__stats__:time": [-1, 1582934400000000001],
     "H": [[1.5, 65504], ["t"], [2]], "B": [[true, false, null], ["z"], [3]],
     "V": [[0.5, Inf], ["y"], [2]], "__stats__:V": [0.5, Inf]},
    {"__global_attrs__": [1, -2147483648, 0, NaN, "", "1677-09-22", -2147483648, false, [], null,
                          2.5],
     "n": 2, "s": "2020-01-01",
     "T": [[1, 2], ["z"], [2], [null, "Celsius"]], "__stats__:T": [1, 2],
     "time@raw": [[59, 60.5], ["z"], [2], ["days since 2020-01-01", "360_day"]],
     "size": [[0, 2], ["station"], [2], ["z"]],
     "P": [[7], [], []], "__stats__:P": [7, 7],
     "U": [[9007199254740993, 18446744073709551615], ["z"], [2]],
     "__stats__:U": [9007199254740993, 18446744073709551615],
     "wait": [[86400, null], ["z"], [2]], "ragged": [[[1, 2], []], ["z"], [2]],
     "V@int64": [[9007199254740993], ["z"], [1]],
     "__stats__:V@int64": [9007199254740993, 9007199254740993]},
    {"__global_attrs__": {"row": 2},
     "T": [[NaN, null], ["z"], [2], [0, null]], "__stats__:T": [null, null],
     "P": [[], ["empty"], [0]], "__stats__:P": [null, null], "QC": [["ß"], [], []]},
    {"__global_attrs__": {"row": 3}}])";
  return *RecordBatch::FromStructArray(*arrow::json::ArrayFromJSONString(type, kRows));
}

std::optional<Ranges> IfAccepted(const Result<Ranges>& rows) {
  return Accepted(rows.status()) ? std::optional(*rows) : std::nullopt;
}

void RequireKeeps(const Result<Ranges>& kept, const Ranges& matching, std::string_view what) {
  Require(kept.ok() && Intersection(*kept, matching) == matching, what);
}

void TryFilter(std::string_view text, const BatchRows& rows) {
  const auto kept = IfAccepted(Matching(Predicate::ParsePrune(text, rows.schema()), rows));
  const auto filter = Predicate::Parse(text, rows.schema());
  const auto matching = IfAccepted(Matching(filter, rows));
  if (!matching) return;
  if (kept) RequireKeeps(*kept, *matching, "pruning keeps every row that matches");
  Notes notes;
  RequireKeeps(filter->Screen(rows, &notes, {}), *matching,
               "the stats keep every row that matches");
  for (int64_t row = 0; row < rows.size(); ++row) {
    const Result<Ranges> alone = filter->Match(BatchRows(rows.batch().Slice(row, 1)), nullptr, {});
    Require(alone.ok() && alone->empty() != Contains(*matching, row),
            "a row has the same answer alone");
  }
}

void TryQuery(std::string_view where, const BatchRows& rows) {
  const auto query = PointQuery::Make({{"row"}, std::string(where)}, rows.schema());
  const auto points = query.ok() ? PointsOf(*query, rows) : query.status();
  if (!Accepted(points.status())) return;
  std::vector<int64_t> counts(rows.size());
  for (const auto& batch : *points) {
    Require(batch->ValidateFull().ok(), "valid points");
    for (const auto row : static_cast<const arrow::Int64Array&>(*batch->column(0))) ++counts[*row];
  }
  std::string list;
  Ranges having;
  for (int64_t row = 0; row < rows.size(); ++row) {
    list += fmt::format("{}, ", counts[row]);
    if (counts[row] > 0) Extend(having, {row, row + 1});
  }
  PointQuery::Types types;
  Notes notes;
  RequireKeeps(query->Screen(rows, &notes, {}, types), having,
               "the stats keep every row that has points");
  const auto differing = IfAccepted(Matching(
      Predicate::Parse(fmt::format("nd_count({}\n) != [{}0][row + 1]", where, list), rows.schema()),
      rows));
  Require(!differing || differing->empty(), "nd_count counts the points of the query");
}

void TryColumnAndKey(const std::string& text, const BatchRows& rows) {
  const auto query = PointQuery::Make({{text}, "", {text}}, rows.schema());
  const auto points = query.ok() ? PointsOf(*query, rows) : query.status();
  for (const auto& batch : Accepted(points.status()) ? *points : arrow::RecordBatchVector()) {
    Require(batch->ValidateFull().ok(), "valid points");
  }
  const auto key = SortKey::Parse(text, rows.schema(), SortKey::Manner::kStrict);
  if (!Accepted(key.status())) return;
  for (const Depth depth : {Depth::kOutline, Depth::kValues}) {
    Accepted(key->Read(rows, depth, nullptr, {},
                       [](RangeSpan, const DatumView&) { return Status::OK(); })
                 .status());
  }
}

std::optional<int64_t> CountPoints(const PointQuery::Texts& texts, const BatchRows& rows) {
  const auto query = PointQuery::Make(texts, rows.schema());
  const auto points = query.ok() ? PointsOf(*query, rows) : query.status();
  if (!Accepted(points.status())) return std::nullopt;
  int64_t count = 0;
  for (const auto& batch : *points) {
    for (const auto& column : batch->columns()) Require(column->ValidateFull().ok(), "valid keys");
    count += batch->num_rows();
  }
  return count;
}

void TryGroups(const std::string& text, const BatchRows& rows) {
  const auto grouped = CountPoints({.select = {text, "count(*)"}, .group_by = {text}}, rows);
  const auto plain = grouped ? CountPoints({.select = {text}}, rows) : std::nullopt;
  Require(!plain || plain == grouped, "groups have all the points of their keys");
}

/// The literals, the paths, and what is in parentheses along with its function.
std::vector<std::string_view> OperandsIn(std::string_view text) {
  const std::vector<Token> tokens = Tokenize(text).ValueOr(std::vector<Token>());
  std::vector<std::string_view> operands;
  std::vector<size_t> open;
  size_t path_start = 0;
  for (size_t i = 0; i + 1 < tokens.size(); ++i) {
    const Token& token = tokens[i];
    const size_t end = token.offset + token.spelling.size();
    const Token& before = tokens[i == 0 ? 0 : i - 1];
    if (token.Is("(")) {
      open.push_back(before.offset + before.spelling.size() == token.offset &&
                             before.kind == Token::Kind::kWord
                         ? before.offset
                         : token.offset);
    } else if (token.Is(")") && !open.empty()) {
      operands.push_back(text.substr(open.back(), end - open.back()));
      open.pop_back();
    } else if (token.kind != Token::Kind::kSymbol) {
      if (!before.Is(".")) path_start = token.offset;
      const bool goes_on = tokens[i + 1].Is(".") || tokens[i + 1].Is("(");
      if (!goes_on) operands.push_back(text.substr(path_start, end - path_start));
    }
  }
  return operands;
}

/// Puts an operand of `donor` in the place of one in `text`. Changed bytes seldom parse.
std::string Grafted(std::string_view text, std::string_view donor, unsigned seed) {
  std::minstd_rand random(seed);
  const std::vector<std::string_view> places = OperandsIn(text);
  const std::vector<std::string_view> grafts = OperandsIn(donor);
  if (places.empty() || grafts.empty()) return "";
  const std::string_view place = places[random() % places.size()];
  return std::string(text).replace(place.data() - text.data(), place.size(),
                                   grafts[random() % grafts.size()]);
}

}  // namespace
}  // namespace lance_nd::sql

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t room,
                                            unsigned seed) {
  using lance_nd::AsText;
  const auto text = lance_nd::sql::Grafted(AsText({data, size}), AsText({other, other_size}), seed);
  return text.size() > room ? 0 : text.copy(reinterpret_cast<char*>(out), room);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lance_nd::sql;
  static const BatchRows rows(MakeRows());
  const std::string_view text = lance_nd::AsText({data, size});
  // Each binding of now() gives another answer.
  if (lance_nd::AsciiToLower(text).find("now") != std::string::npos) return -1;
  TryFilter(text, rows);
  TryQuery(text, rows);
  TryColumnAndKey(std::string(text), rows);
  TryGroups(std::string(text), rows);
  return 0;
}
