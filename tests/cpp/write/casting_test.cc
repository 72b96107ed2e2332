#include <arrow/type.h>

#include "read/table.h"
#include "rows.h"
#include "write/routing/casts.h"

namespace lance_nd {
namespace {

using arrow::float32;
using arrow::float64;
using arrow::int16;
using arrow::int32;
using arrow::int64;
using arrow::int8;
using arrow::MakeScalar;
using arrow::utf8;
using write::TypePointer;

Dataset With(int64_t id, const TypePointer& type, const std::string& json) {
  return Row(id, {Vector("v", Array(type, json))});
}

class Casts : public ::testing::Test {
 protected:
  Status TryAppend(const Dataset& row, Casting casting) {
    Writer writer = Must(Writer::Open(uri_, {.mode = WriteMode::kAppend, .casting = casting}));
    ARROW_RETURN_NOT_OK(writer.Write(row));
    return writer.Finish().status();
  }

  void ExpectRows(const std::vector<Dataset>& rows) {
    EXPECT_EQ(Describe(ReadAll(Must(Table::Open(uri_)))), Describe(rows));
  }

  Ids Pruned(const std::string& prune) {
    Ids ids;
    for (const Dataset& row : ReadAll(Must(Table::Open(uri_)), {.prune = prune}))
      ids.push_back(IdOf(row));
    return ids;
  }

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
};

TEST(PromotedType, IsNumPys) {
  const std::vector<std::array<TypePointer, 3>> cases = {
      {int32(), float32(), float64()},
      {arrow::uint64(), int64(), float64()},
      {arrow::uint8(), int8(), int16()},
      {int16(), arrow::float16(), float32()},
      {arrow::boolean(), int8(), int8()},
      {int8(), arrow::float16(), arrow::float16()},
      {arrow::uint32(), int32(), int64()},
      {arrow::list(int8()), arrow::list(float32()), arrow::list(float32())}};
  for (const auto& [first, second, expected] : cases) {
    EXPECT_EQ(write::PromotedType(first, second)->ToString(), expected->ToString());
    EXPECT_EQ(write::PromotedType(second, first)->ToString(), expected->ToString());
  }
  EXPECT_EQ(write::PromotedType(int8(), utf8()), nullptr);
  EXPECT_EQ(write::PromotedType(int8(), arrow::list(int8())), nullptr);
}

TEST_F(Casts, EachModeAllowsNoMoreThanItSays) {
  Write(uri_, {With(0, int32(), "[1]")});
  const auto refused = [&](const Dataset& row, Casting casting) {
    return Fails(TryAppend(row, casting), ErrorKind::kSchemaMismatch, "variable 'v'");
  };
  EXPECT_TRUE(refused(With(1, int16(), "[2]"), Casting::kNo));
  Must(TryAppend(With(1, int16(), "[2, null]"), Casting::kSafe));
  EXPECT_TRUE(refused(With(2, int64(), "[3]"), Casting::kSafe));
  Must(TryAppend(With(2, int64(), "[3]"), Casting::kSameKind));
  EXPECT_TRUE(refused(With(3, int64(), "[3000000000]"), Casting::kSameKind));
  EXPECT_TRUE(refused(With(3, float32(), "[4]"), Casting::kSameKind));
  EXPECT_TRUE(refused(With(3, utf8(), R"(["4"])"), Casting::kPromote));
  ExpectRows({With(0, int32(), "[1]"), With(1, int32(), "[2, null]"), With(2, int32(), "[3]")});
}

TEST_F(Casts, OnlySameKindRounds) {
  Write(uri_, {With(0, float64(), "[0.5]")});
  const Dataset large = With(1, int64(), "[9007199254740993]");
  EXPECT_TRUE(Fails(TryAppend(large, Casting::kSafe), ErrorKind::kSchemaMismatch, "without loss"));
  EXPECT_TRUE(
      Fails(TryAppend(large, Casting::kPromote), ErrorKind::kSchemaMismatch, "without loss"));
  Must(TryAppend(large, Casting::kSameKind));
  Must(TryAppend(With(2, int64(), "[1152921504606846976]"), Casting::kSafe));
  ExpectRows({With(0, float64(), "[0.5]"), With(1, float64(), "[9007199254740992]"),
              With(2, float64(), "[1152921504606846976]")});
}

TEST_F(Casts, PromotionWidensOldAndNewRowsInOneVersion) {
  Write(uri_,
        {With(0, arrow::boolean(), "[true, null]"), Row(1), With(2, arrow::boolean(), "[false]")},
        {.stats = true});
  Writer writer = Must(Writer::Open(
      uri_,
      {.mode = WriteMode::kAppend, .casting = Casting::kPromote, .target_fragment_bytes = 1}));
  Must(writer.Write(With(3, int8(), "[-3, 9]")));
  const std::vector<Dataset> group = {With(4, int32(), "[70000]"), With(5, float32(), "[0.25]")};
  Must(writer.Write(group));
  EXPECT_EQ(Must(Table::Open(uri_)).version(), 1);
  EXPECT_EQ(Must(writer.Finish()).version(), 2);
  ExpectRows({With(0, float64(), "[1, null]"), Row(1), With(2, float64(), "[0]"),
              With(3, float64(), "[-3, 9]"), With(4, float64(), "[70000]"),
              With(5, float64(), "[0.25]")});
  EXPECT_EQ(Pruned("v.values = 1"), (Ids{0, 3}));
  EXPECT_EQ(Pruned("v.values < 0.5"), (Ids{2, 3, 5}));
}

TEST_F(Casts, RowsAlreadyInPagesAreWidenedToo) {
  const auto grid = Noise(100000, 1);
  Write(uri_, {Row(0, {Vector("v", grid)}), With(1, float64(), "[0.1]")},
        {.casting = Casting::kPromote});
  const auto rows = ReadAll(Must(Table::Open(uri_)));
  EXPECT_TRUE(rows[0].variables[0].values->Equals(
      Must(write::Cast(*grid, float64(), write::Rounding::kRefuse))));
  EXPECT_EQ(Describe(rows[1]), Describe(With(1, float64(), "[0.1]")));
}

TEST_F(Casts, AutoKeepsOtherTypesInSiblings) {
  const auto noted = [](int64_t id, std::shared_ptr<arrow::Scalar> value) {
    Dataset row = Row(id, {Vector("w", Array(int8(), "[1]"), {{"note", value}})});
    row.attrs.push_back({"note", std::move(value)});
    return row;
  };
  const auto list = std::make_shared<arrow::ListScalar>(Array(int8(), "[1, 2]"));
  Dataset raw = With(3, int64(), "[5]");
  raw.variables[0].raw = true;
  std::vector<Dataset> rows = {With(0, int64(), "[9007199254740993]"),
                               With(1, float64(), "[0.5]"),
                               With(2, utf8(), R"(["x"])"),
                               raw,
                               noted(4, MakeScalar(int64_t{3})),
                               noted(5, MakeScalar("three")),
                               noted(6, list),
                               noted(7, MakeScalar(0.5F))};
  // Whether the clash is met in one write or between several makes no difference.
  for (const bool at_once : {true, false}) {
    Write(uri_, at_once ? rows : std::vector{rows[0]},
          {.mode = WriteMode::kOverwrite, .casting = Casting::kAuto, .stats = true});
    for (size_t i = 1; !at_once && i < rows.size(); ++i) Append(uri_, {rows[i]}, Casting::kAuto);
    ExpectRows(rows);
    const Table table = Must(Table::Open(uri_));
    EXPECT_EQ(table.variables(), (std::vector<std::string>{"v", "w"}));
    for (const char* name : {"v@double", "v@string", "v@raw"}) {
      EXPECT_NE(Must(table.schema())->GetFieldByName(name), nullptr) << name;
    }
    EXPECT_EQ(IdsOf(table, "v IS NOT NULL"), (Ids{0, 1, 2, 3}));
    EXPECT_EQ(ReadAll(table, {.project = {{"v"}}})[2].variables.size(), 1);
  }
}

TEST_F(Casts, AutoLeavesOldRowsAsTheyAre) {
  const std::vector<Dataset> rows = {With(0, float32(), "[25.1]"), With(1, float64(), "[25.1]")};
  const Table before = Write(uri_, {rows[0]}, {.stats = true});
  Append(uri_, {rows[1]}, Casting::kAuto);
  ExpectRows(rows);
  Table table = Must(Table::Open(uri_));
  EXPECT_EQ(read::SnapshotOf(table)->manifest().fragments[0],
            read::SnapshotOf(before)->manifest().fragments[0]);
  EXPECT_EQ(IdsOf(table, "nd_any(v = 25.1)"), (Ids{0, 1}));
  Must(Widen(table, "v", float64()));
  EXPECT_EQ(IdsOf(table, "nd_any(v = 25.1)"), (Ids{1}));
}

TEST_F(Casts, RivalsThatBringOneNameInDifferentTypesAllSucceed) {
  Write(uri_, {Row(0)}, {.stats = true});
  std::vector<Writer> writers;
  for (const Dataset& row : {With(1, int16(), "[1]"), With(2, float32(), "[2.5]"),
                             With(3, int8(), "[3]"), With(4, utf8(), R"(["4"])")}) {
    writers.push_back(
        Must(Writer::Open(uri_, {.mode = WriteMode::kAppend, .casting = Casting::kAuto})));
    Must(writers.back().Write(row));
  }
  Writer strict = Must(Writer::Open(uri_, {.mode = WriteMode::kAppend}));
  Must(strict.Write(With(5, int64(), "[5]")));
  for (Writer& writer : writers) Must(writer.Finish());
  EXPECT_TRUE(Fails(strict.Finish(), ErrorKind::kSchemaMismatch, "variable 'v'"));
  ExpectRows({Row(0), With(1, int16(), "[1]"), With(2, float32(), "[2.5]"), With(3, int8(), "[3]"),
              With(4, utf8(), R"(["4"])")});
}

TEST_F(Casts, WidenTakesOnlySafeTypes) {
  Table table = Write(uri_, {With(0, int8(), "[-1, 2]")}, {.stats = true});
  EXPECT_TRUE(
      Fails(Widen(table, "v", arrow::uint64()), ErrorKind::kInvalidArgument, "cannot widen"));
  EXPECT_TRUE(
      Fails(Widen(table, "nope", int64()), ErrorKind::kInvalidArgument, "no variable 'nope'"));
  Must(Widen(table, "v", int8()));
  EXPECT_EQ(table.version(), 1);
  for (const TypePointer& type : {arrow::float16(), float32(), float64()})
    Must(Widen(table, "v", type));
  EXPECT_EQ(table.version(), 4);
  EXPECT_EQ(read::SnapshotOf(table)->manifest().fragments[0].files.size(), 2);
  ExpectRows({With(0, float64(), "[-1, 2]")});
  EXPECT_EQ(Pruned("v.values > 2"), Ids{});
}

}  // namespace
}  // namespace lance_nd
