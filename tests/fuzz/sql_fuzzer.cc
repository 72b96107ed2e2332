// Takes its input as a filter, a prune expression and the `where` of a query, on a few fixed rows.
// Besides not failing, the answers must agree with each other.

#include <random>

#include <arrow/array/array_primitive.h>
#include <arrow/json/from_string.h>

#include "base/bytes.h"
#include "findings.h"
#include "sql/columns.h"
#include "sql/lexer.h"
#include "sql/points.h"
#include "sql/source.h"

namespace lance_nd::sql {
namespace {

using arrow::field;
using arrow::RecordBatch;
using fuzz::Accepted;
using fuzz::Require;
using Mask = std::vector<std::optional<bool>>;

std::shared_ptr<RecordBatch> MakeRows() {
  const auto nanos = arrow::timestamp(arrow::TimeUnit::NANO);
  const auto attrs = arrow::struct_(
      {field("row", arrow::int64()), field("n", arrow::int32()), field("big", arrow::uint64()),
       field("x", arrow::float32()), field("s", arrow::utf8()), field("t", nanos),
       field("day", arrow::date32()), field("flag", arrow::boolean()),
       field("range", arrow::list(arrow::float64())), field("id", arrow::int64()),
       Named(field("id@double", arrow::float64()), "id")});
  const auto type =
      arrow::struct_({field("__global_attrs__", attrs),
                      field("n", arrow::int8()),
                      field("s", arrow::large_utf8()),
                      VariableField("T", arrow::float32(), {field("limit", arrow::float32())}),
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
     "T": [[25.1, 3, NaN, -0.0, null, 4], ["t", "z"], [2, 3], [20]], "__stats__:T": [-0.0, 25.1],
     "P": [[10, 500, -32768], ["z"], [3]], "__stats__:P": [-32768, 500],
     "QC": [["1", "", null], ["z"], [3]], "__stats__:QC": ["", "1"],
     "time": [[-1, 1582934400000000001], ["t"], [2]], "__stats__:time": [-1, 1582934400000000001],
     "H": [[1.5, 65504], ["t"], [2]], "B": [[true, false, null], ["z"], [3]],
     "V": [[0.5, Inf], ["y"], [2]], "__stats__:V": [0.5, Inf]},
    {"__global_attrs__": [1, -2147483648, 0, NaN, "", "1677-09-22", -2147483648, false, [], null,
                          2.5],
     "n": 2, "s": "2020-01-01",
     "T": [[1, 2], ["z"], [2], [null]], "__stats__:T": [1, 2],
     "P": [[7], [], []], "__stats__:P": [7, 7],
     "U": [[9007199254740993, 18446744073709551615], ["z"], [2]],
     "__stats__:U": [9007199254740993, 18446744073709551615],
     "wait": [[86400, null], ["z"], [2]], "ragged": [[[1, 2], []], ["z"], [2]],
     "V@int64": [[9007199254740993], ["z"], [1]],
     "__stats__:V@int64": [9007199254740993, 9007199254740993]},
    {"__global_attrs__": {"row": 2},
     "T": [[NaN, null], ["z"], [2], [0]], "__stats__:T": [null, null],
     "P": [[], ["empty"], [0]], "__stats__:P": [null, null], "QC": [["ß"], [], []]},
    {"__global_attrs__": {"row": 3}}])";
  return *RecordBatch::FromStructArray(*arrow::json::ArrayFromJSONString(type, kRows));
}

std::optional<Mask> Evaluate(const Predicate& predicate, const RecordBatch& rows) {
  const auto mask = predicate.Evaluate(*ColumnsAt(predicate.columns(), rows), rows.num_rows());
  if (!Accepted(mask.status())) return std::nullopt;
  Require((*mask)->ValidateFull().ok() && (*mask)->length() == rows.num_rows(), "a valid mask");
  return Mask((*mask)->begin(), (*mask)->end());
}

void RequireKeeps(const std::optional<Mask>& kept, const Mask& matching, std::string_view what) {
  Require(kept.has_value(), what);
  for (size_t row = 0; row < matching.size(); ++row) {
    Require(matching[row] != true || (*kept)[row] == true, what);
  }
}

void TryFilter(std::string_view text, const RecordBatch& rows) {
  const auto prune = ParsePrune(text, *rows.schema());
  const auto kept = Accepted(prune.status()) ? Evaluate(**prune, rows) : std::nullopt;
  const auto filter = Parse(text, *rows.schema());
  const auto matching = Accepted(filter.status()) ? Evaluate(**filter, rows) : std::nullopt;
  if (!matching) return;
  if (kept) RequireKeeps(kept, *matching, "pruning keeps every row that matches");
  if (const auto test = (*filter)->StatsTest()) {
    RequireKeeps(Evaluate(*test, rows), *matching, "the stats keep every row that matches");
  }
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    Require(Evaluate(**filter, *rows.Slice(row, 1)) == Mask{(*matching)[row]},
            "a row has the same answer alone");
  }
}

/// The number of points in each row.
std::optional<std::vector<int64_t>> CountPoints(const PointQuery& query, const RecordBatch& rows) {
  const auto reader = query.Points(*ColumnsAt(query.columns(), rows), rows.num_rows());
  const auto batches = reader.ok() ? (*reader)->ToRecordBatches() : reader.status();
  if (!Accepted(batches.status())) return std::nullopt;
  std::vector<int64_t> counts(rows.num_rows());
  for (const auto& batch : *batches) {
    Require(batch->ValidateFull().ok(), "valid points");
    for (const auto row : static_cast<const arrow::Int64Array&>(*batch->column(0))) ++counts[*row];
  }
  return counts;
}

void TryQuery(std::string_view where, const RecordBatch& rows) {
  const auto query = PointQuery::Make({"row", "s"}, where, *rows.schema());
  const auto counts = Accepted(query.status()) ? CountPoints(**query, rows) : std::nullopt;
  if (!counts) return;
  std::string list;
  Mask has_points;
  for (const int64_t count : *counts) {
    list += fmt::format("{}, ", count);
    has_points.emplace_back(count > 0);
  }
  if (const auto test = (*query)->StatsTest()) {
    RequireKeeps(Evaluate(*test, rows), has_points, "the stats keep every row that has points");
  }
  const auto same_counts = Parse(
      fmt::format("coalesce(nd_count({}\n), 0) = [{}0][__global_attrs__.row + 1]", where, list),
      *rows.schema());
  if (!Accepted(same_counts.status())) return;
  RequireKeeps(Evaluate(**same_counts, rows), Mask(counts->size(), true),
               "nd_count counts the points of the query");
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
  static const auto rows = MakeRows();
  const std::string_view text = lance_nd::AsText({data, size});
  // Each binding of now() gives another answer.
  if (AsciiToLower(text).find("now") != std::string::npos) return -1;
  TryFilter(text, *rows);
  TryQuery(text, *rows);
  return 0;
}
