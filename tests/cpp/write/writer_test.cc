#include <arrow/type.h>

#include "hooked_store.h"
#include "model/columns.h"
#include "read/table.h"
#include "rows.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

using arrow::float32;
using arrow::int32;
using arrow::MakeScalar;
using arrow::utf8;

class Writing : public ::testing::Test {
 protected:
  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
};

TEST_F(Writing, RawAndDecodedRowsNeverMix) {
  const Dataset raw{.encoding = R"({"v":1,"format":"cdf1","raw":true})"};
  const Dataset decoded{.encoding = R"({"v":1,"format":"cdf1","vars":[{"raw":true}]})"};
  for (const bool is_raw : {false, true}) {
    Writer writer = Must(Writer::Open(uri_, {.raw = is_raw}));
    Must(writer.Write(is_raw ? raw : decoded));
    EXPECT_TRUE(
        Fails(writer.Write(is_raw ? decoded : raw), ErrorKind::kSchemaMismatch, "never both"));
  }
}

TEST_F(Writing, RowsComeBackWithOnlyWhatTheyHad) {
  const auto flags = std::make_shared<arrow::ListScalar>(Array(arrow::int8(), "[1, null, 4]"));
  const auto pair =
      arrow::struct_({arrow::field("a", int32()), arrow::field("b", arrow::list(utf8()))});
  const std::vector<Dataset> rows = {
      Row(0, {{"grid",
               {"y", "x"},
               {2, 2},
               Array(float32(), "[1, null, 3, 4]"),
               {{"units", MakeScalar("K")}}},
              {"scalar", {}, {}, Array(utf8(), R"(["é"])")}}),
      {},
      Row(2, {{"grid", {"x"}, {0}, Array(float32(), "[]"), {{"flags", flags}}},
              Vector("compound", Array(pair, R"([[1, ["p", null]], [2, null], [null, []]])"))}),
      {.variables = {Vector("a.b`c", Array(arrow::boolean(), "[true, false]")),
                     Vector("a%2Eb%60c", Array(int32(), "[7]"), {{"dotted.key", MakeScalar(1.5)}})},
       .encoding = R"({"v":1})"},
  };
  const Table table = Write(uri_, rows, {.stats = true});
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
  EXPECT_EQ(Describe(ReadAll(table, {.batch_size = 1})), Describe(rows));
  EXPECT_EQ(table.variables(),
            (std::vector<std::string>{"grid", "scalar", "compound", "a.b`c", "a%2Eb%60c"}));
}

std::string CompressionOf(const Table& table, const std::string& variable) {
  const auto columns = Must(read::ColumnsOfVariables(*read::SnapshotOf(table), {&variable, 1}));
  const std::string* name =
      proto::Get(model::ValueField(*columns.at(0)).metadata, "lance-encoding:compression");
  return name == nullptr ? "" : *name;
}

TEST_F(Writing, NewColumnDefaultsReachOnlyNewColumns) {
  const auto row = [](const char* name) { return Row(0, {Vector(name, Array(int32(), "[1]"))}); };
  Table table = Write(uri_, {row("a")},
                      {.column_defaults = {.compression = "lz4", .byte_stream_split = "on"}});
  Writer earlier = Must(Writer::Open(uri_, {.mode = WriteMode::kAppend}));
  Must(earlier.Write(row("b")));

  const ColumnOptions zstd{.compression = "zstd", .compression_level = 7, .rle_threshold = 0.25};
  for (int round = 0; round < 2; ++round) Must(SetColumnDefaults(table, zstd));
  EXPECT_EQ(table.version(), 2);
  Must(earlier.Finish());
  table = Append(uri_, {row("a"), row("c")});
  EXPECT_EQ(CompressionOf(table, "a"), "lz4");
  EXPECT_EQ(CompressionOf(table, "c"), "zstd");
  const ColumnOptions stored = Must(ColumnDefaults(table));
  EXPECT_EQ(stored.compression_level, 7);
  EXPECT_EQ(stored.rle_threshold, 0.25);
  EXPECT_FALSE(stored.byte_stream_split);

  EXPECT_TRUE(Fails(SetColumnDefaults(table, {.compression = "gzip"}), ErrorKind::kInvalidArgument,
                    "gzip"));
  Table old = Must(Checkout(table, 1));
  EXPECT_TRUE(Fails(SetColumnDefaults(old, {}), ErrorKind::kInvalidArgument, "fixed to version"));
  Must(SetColumnDefaults(table, {}));
  EXPECT_EQ(CompressionOf(Append(uri_, {row("d")}), "d"), "");
}

TEST_F(Writing, AScanTakesChosenFragments) {
  const Table table = Write(uri_, {Row(0), Row(1), Row(2), Row(3)}, {.target_fragment_bytes = 1});
  const auto ids = [&](const ScanOptions& options) {
    Ids found;
    for (const Dataset& row : ReadAll(table, options)) found.push_back(IdOf(row));
    return found;
  };
  const std::vector<int64_t> chosen = {3, 0, 2};
  EXPECT_EQ(ids({.fragments = chosen}), (Ids{3, 0, 2}));
  EXPECT_EQ(ids({.filter = "id < 3", .limit = 1, .fragments = chosen}), Ids{0});
  EXPECT_EQ(ids({.limit = 2, .order_by = {"id"}, .fragments = chosen}), (Ids{0, 2}));
  EXPECT_EQ(ids({.fragments = Ids{}}), Ids{});
  for (const Ids& bad : {Ids{4}, Ids{-1}, Ids{1, 1}}) {
    EXPECT_TRUE(
        Fails(Scanner::Open(table, {.fragments = bad}), ErrorKind::kInvalidArgument, "fragment"));
  }
}

TEST_F(Writing, AnAppendWithNewColumnsIsOneVersion) {
  const std::vector<Dataset> rows = {
      Row(0, {Vector("a", Array(int32(), "[1]"))}),
      Row(1, {Vector("a", Array(int32(), "[2]"), {{"units", MakeScalar("m")}})}),
      Row(2, {Vector("b", Array(utf8(), R"(["x"])"))})};
  Write(uri_, {rows[0]});
  const Table table =
      Write(uri_, {rows[1], rows[2]}, {.mode = WriteMode::kAppend, .target_fragment_bytes = 1});
  EXPECT_EQ(table.version(), 2);
  EXPECT_EQ(table.num_fragments(), 3);
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
  EXPECT_EQ(Must(Checkout(table, 1U)).variables(), std::vector<std::string>{"a"});
}

TEST_F(Writing, AnAbortedWriteLeavesNothing) {
  const WriteOptions tiny{.mode = WriteMode::kOverwrite, .target_fragment_bytes = 1};
  Writer writer = Must(Writer::Open(uri_, tiny));
  Must(writer.Write(Row(0)));
  ASSERT_TRUE(std::filesystem::exists(uri_));
  writer.Abort();
  EXPECT_FALSE(std::filesystem::exists(uri_));
  EXPECT_TRUE(Fails(writer.Write(Row(0)), ErrorKind::kInvalidArgument, "writer is closed"));

  Write(uri_, {Row(0)});
  const auto before = FilesIn(uri_);
  {
    Writer dropped =
        Must(Writer::Open(uri_, {.mode = WriteMode::kAppend, .target_fragment_bytes = 1}));
    Must(dropped.Write(Row(1, {Vector("new", Noise(10, 1))})));
  }
  EXPECT_EQ(FilesIn(uri_), before);
}

TEST_F(Writing, ModesSayWhatTheyExpected) {
  EXPECT_TRUE(
      Fails(Writer::Open(uri_, {.mode = WriteMode::kAppend}), ErrorKind::kTableNotFound, uri_));
  EXPECT_TRUE(
      Fails(Must(Writer::Open(uri_)).Finish(), ErrorKind::kInvalidArgument, "at least one row"));
  Writer rival = Must(Writer::Open(uri_));
  Must(rival.Write(Row(9)));
  Write(uri_, {Row(0, {Vector("old", Noise(1, 1))})});
  EXPECT_TRUE(Fails(rival.Finish(), ErrorKind::kTableExists, uri_));
  EXPECT_TRUE(Fails(Writer::Open(uri_), ErrorKind::kTableExists, uri_));
  EXPECT_EQ(Append(uri_, {}).version(), 1);

  const Table replaced = Write(uri_, {Row(1)}, {.mode = WriteMode::kOverwrite, .stats = true});
  EXPECT_EQ(IdsOf(replaced), Ids{1});
  EXPECT_TRUE(replaced.variables().empty());
  EXPECT_TRUE(replaced.has_stats());
  EXPECT_EQ(IdsOf(Must(Checkout(replaced, 1U))), Ids{0});
}

TEST_F(Writing, ARefusedGroupLeavesNoTrace) {
  const auto one = Array(int32(), "[1]");
  const auto two = Array(int32(), "[1, 2]");
  const auto broken = Must(Array(arrow::binary(), R"(["ab"])")->View(utf8()));
  const_cast<uint8_t*>(broken->data()->buffers[2]->data())[0] = 0xFF;
  const std::vector<std::pair<Dataset, std::string>> bad = {
      {Row(1, {{"v", {"x"}, {3}, two}}), "variable 'v': its shape calls for 3 values"},
      {Row(1, {{"v", {"x", "x"}, {1, 1}, one}}), "dimension 'x' twice"},
      {Row(1, {{"v", {"x"}, {2}, two}, {"w", {"x"}, {0}, two->Slice(2)}}), "size 0 here and 2"},
      {Row(1, {{"v", {"x", "y"}, {1 << 16, 1 << 15}, one}}), "split the dataset"},
      {Row(1, {Vector("v", one), Vector("v", one)}), "variable 'v' comes twice"},
      {Row(1, {Vector("v", broken)}), "UTF8"},
      {Row(1, {Vector("v", one, {{"k", arrow::MakeNullScalar(int32())}})}), "'k' is null"},
      {Row(1, {Vector("v", Array(arrow::month_interval(), "[1]"))}), "cannot be stored"},
      {{{{"lance_nd_encoding", MakeScalar("x")}}}, "reserved"},
  };
  Writer writer = Must(Writer::Open(uri_));
  for (const auto& [row, message] : bad) {
    const std::vector<Dataset> group = {Row(7, {Vector("fresh", Array(utf8(), R"(["x"])"))}), row};
    EXPECT_TRUE(Fails(writer.Write(group), ErrorKind::kInvalidArgument, message));
  }
  EXPECT_TRUE(Fails(writer.Write(Row(1, {Vector("__stats__x", one)})), ErrorKind::kSchemaMismatch,
                    "reserved"));
  const Dataset good = Row(0, {Vector("fresh", one)});
  Must(writer.Write(good));
  const Table table = Must(writer.Finish());
  EXPECT_EQ(Describe(ReadAll(table)), Describe(std::vector{good}));
  EXPECT_EQ(table.variables(), std::vector<std::string>{"fresh"});
}

TEST_F(Writing, FragmentsEndNearTheTargetOnDisk) {
  std::vector<Dataset> rows;
  rows.reserve(100);
  for (int id = 0; id < 100; ++id) {
    rows.push_back(
        Row(id, {Vector("noise", Noise(5000, id)),
                 Vector("flat", Must(arrow::MakeArrayFromScalar(arrow::FloatScalar(1), 50000)))}));
  }
  constexpr int64_t kTarget = 500'000;
  const Table table = Write(uri_, rows, {.target_fragment_bytes = kTarget});
  const auto& fragments = read::SnapshotOf(table)->manifest().fragments;
  ASSERT_GE(fragments.size(), 4);
  for (size_t i = 0; i + 1 < fragments.size(); ++i) {
    EXPECT_NEAR(fragments[i].files[0].size, kTarget, 0.2 * kTarget);
  }
}

TEST_F(Writing, AFailedWriteIsFinal) {
  const auto store = std::make_shared<HookedStore>(uri_);
  store->Once("Append", "data/", [] { return Status::IOError("No space left on device"); });
  Writer writer = Must(write::OpenWriter({store}, {.target_fragment_bytes = 1}));
  EXPECT_TRUE(Fails(writer.Write(Row(0)), ErrorKind::kOther, "No space"));
  EXPECT_TRUE(writer.failed());
  EXPECT_TRUE(Fails(writer.Write(Row(1)), ErrorKind::kOther, "No space"));
  EXPECT_TRUE(Fails(writer.Finish(), ErrorKind::kOther, "No space"));
  EXPECT_FALSE(std::filesystem::exists(uri_));
}

TEST_F(Writing, DataIsFlushedBeforeTheManifestAppears) {
  const auto store = std::make_shared<HookedStore>(uri_);
  std::vector<std::string> steps;
  store->hook = [&](std::string_view call, const std::string& name) {
    if (call == "Finish" || call == "PutIfAbsent") steps.push_back(name.substr(0, name.find('/')));
    return Status::OK();
  };
  Writer writer = Must(write::OpenWriter({store}, {}));
  Must(writer.Write(Row(0)));
  Must(writer.Finish());
  EXPECT_EQ(steps, (std::vector<std::string>{"data", "_transactions", "_versions"}));
}

}  // namespace
}  // namespace lance_nd
