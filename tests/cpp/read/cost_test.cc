#include <arrow/memory_pool.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/tasks.h"
#include "far_store.h"
#include "lance_nd/query.h"
#include "lance_nd/stack.h"
#include "read/table.h"
#include "rows.h"

namespace lance_nd {
namespace {

// Counts that stand for speed and size, and do not depend on the clock.
class Cost : public ::testing::Test {
 protected:
  static constexpr int64_t kSide = 512;

  Table OpenFar() {
    far_ = std::make_shared<FarStore>(uri_);
    return Must(read::OpenTable({far_}));
  }

  static Dataset Grid(int id) {
    return Row(id, {{"v", {"y", "x"}, {kSide, kSide}, Noise(kSide * kSide, id)}});
  }

  static std::vector<Dataset> Grids(int count) {
    std::vector<Dataset> rows;
    rows.reserve(count);
    for (int id = 0; id < count; ++id) rows.push_back(Grid(id));
    return rows;
  }

  // Writes so many grids and reads a point of each, which must all be asked for together.
  Table ExpectSeriesAtOnce(int count) {
    Write(uri_, Grids(count));
    Table table = OpenFar();
    std::vector<RowAddress> rows(count);
    for (int row = 0; row < count; ++row) rows[row].row = row;
    far_->ExpectTogether(1, count);
    EXPECT_EQ(Must(ReadSlices(table, rows, "v", std::vector<Slice>{{9, 1}, {9, 1}})).size(), count);
    return table;
  }

  // Like ocean profiles: many variables on one dimension, each with several attributes.
  static std::vector<Dataset> Profiles(int count, int levels) {
    std::vector<Dataset> rows;
    for (int id = 0; id < count; ++id) {
      Dataset& row = rows.emplace_back(Row(id));
      const auto values = Noise(levels + id % 7, id);
      for (int number = 0; number < 20; ++number) {
        Variable& variable = row.variables.emplace_back(
            Variable{fmt::format("v{}", number), {"level"}, {values->length()}, values});
        for (const char* name : {"source", "comment", "long_name"}) {
          variable.attrs.push_back({name, arrow::MakeScalar(fmt::format("{} {}", name, id % 9))});
        }
      }
    }
    return rows;
  }

  static int64_t DataBytes(const Table& table) {
    return read::SnapshotOf(table)->manifest().fragments[0].files[0].size;
  }

  TempDir dir_;
  std::string uri_ = dir_ / "t.lance";
  std::shared_ptr<FarStore> far_;
};

// Opening the table takes two more, and a deletion file one.
TEST_F(Cost, OneVariableOfOneRowTakesAtMostFourRequests) {
  const std::vector<Dataset> rows = Profiles(300, 500);
  ASSERT_GT(DataBytes(Write(uri_, rows, {.stats = true})), 10 << 20);
  const Table table = OpenFar();
  const auto found = ReadAll(table, {.filter = "__global_attrs__.id = 150", .project = {{"v3"}}});
  EXPECT_EQ(Describe(found), Describe(std::vector{Row(150, {rows[150].variables[3]})}));
  EXPECT_LE(far_->requests, 4);
  EXPECT_LT(far_->bytes_read, 2 << 20);

  const Table grids = Write(uri_, Grids(4), {.mode = WriteMode::kOverwrite});
  const auto stack = Must(Stack::Open(OpenFar(), "v", {.filter = "__global_attrs__.id = 2"}));
  std::vector<uint8_t> point(4);
  ASSERT_TRUE(Must(stack.ReadInto(std::vector<Slice>{{300, 1}, {0, 1}}, point, {})));
  EXPECT_EQ(Load<float>(point.data()),
            Grid(2).variables[0].values->data()->GetValues<float>(1)[300 * kSide]);
  EXPECT_LE(far_->requests, 4);
  EXPECT_LT(far_->bytes_read, DataBytes(grids) / 10);
}

TEST_F(Cost, SmallPagesLieWithTheMetadataEvenIfTheyEndEarly) {
  // With this target, the writer ends all pages after the first rows, to learn their size.
  std::vector<Dataset> rows = {Row(0, {Vector("small", Noise(9, 0))})};
  const auto zeros = Must(arrow::MakeArrayFromScalar(arrow::Int64Scalar(0), 1 << 19));
  rows.insert(rows.end(), {Row(1, {Vector("zeros", zeros)}), Grid(2), Grid(3)});
  const Table written = Write(uri_, rows, {.target_fragment_bytes = 3 << 20});
  ASSERT_EQ(written.num_fragments(), 1);
  EXPECT_EQ(ReadAll(OpenFar(), {.project = {{"small"}}})[0].variables.size(), 1);
  EXPECT_EQ(far_->requests, 1);
}

TEST_F(Cost, AllLeavesOfABatchComeInAFewRequests) {
  const std::vector<Dataset> rows = Profiles(100, 500);
  Write(uri_, rows);
  EXPECT_EQ(Describe(ReadAll(OpenFar())), Describe(rows));
  EXPECT_LE(far_->requests, 2);
}

TEST_F(Cost, SmallFragmentsAreOneRequestEachAndOverlap) {
  constexpr int kFragments = 40;
  Write(uri_, Profiles(kFragments, 10), {.target_fragment_bytes = 1});
  const Table table = OpenFar();
  ASSERT_EQ(table.num_fragments(), kFragments);
  far_->ExpectTogether(0, kFragments);
  EXPECT_EQ(ReadAll(table).size(), kFragments);
  far_->ExpectTogether(0, kFragments);
  EXPECT_EQ(Must(CountRows(table, {.filter = "__global_attrs__.id < 5"})), 5);
  far_->ExpectTogether(0, kFragments);
  EXPECT_EQ(Must(Must(Query(table, {.select = {"v1"}}))->ToRecordBatches()).size(), kFragments);
  EXPECT_EQ(far_->requests.exchange(0), 3 * kFragments);
  EXPECT_EQ(ReadAll(table, {.limit = 1}).size(), 1);
  EXPECT_EQ(far_->requests, 1);
}

TEST_F(Cost, TheRowsOfAPointSeriesAndTheBatchesOfAScanOverlap) {
  constexpr int kRows = 12;
  const Table table = ExpectSeriesAtOnce(kRows);
  EXPECT_LE(far_->requests, 1 + kRows);
  far_->ExpectTogether(1, 8);
  EXPECT_EQ(ReadAll(table, {.batch_size = 1}).size(), kRows);
}

TEST_F(Cost, AHundredRowsOfAPointSeriesAreAskedForAtOnce) { ExpectSeriesAtOnce(100); }

TEST_F(Cost, SlicesOfRowsThatShareAPageReadItOnce) {
  const Table written = Write(uri_, Profiles(200, 100));
  const auto store = std::make_shared<HookedStore>(uri_);
  std::vector<RowAddress> rows(200);
  for (int row = 0; row < 200; ++row) rows[row].row = row;
  Must(ReadSlices(Must(read::OpenTable({store})), rows, "v0", std::vector<Slice>{{5, 1}}));
  EXPECT_LT(store->bytes_read, DataBytes(written) / 8);
}

TEST_F(Cost, StatsOfRareVariablesGrowWithTheirValues) {
  std::vector<Dataset> rows;
  rows.reserve(5000);
  for (int id = 0; id < 5000; ++id) {
    rows.push_back(Row(id, {Vector(fmt::format("v{}", id % 250), Noise(2, id))}));
  }
  const int64_t without = DataBytes(Write(uri_, rows));
  const Table table = Write(uri_, rows, {.mode = WriteMode::kOverwrite, .stats = true});
  EXPECT_LT(DataBytes(table) - without, 80 * std::ssize(rows));
  EXPECT_EQ(Must(CountRows(table, {.prune = "v7 IS NOT NULL"})), 20);
}

TEST_F(Cost, WritingAndScanningHoldLittleOfATable) {
  constexpr int kRows = 100;
  const int64_t enough = int64_t{12 << 20} * CoreCount();
  const arrow::MemoryPool& pool = *arrow::default_memory_pool();
  const Dataset row = Grid(0);
  const int64_t before = pool.bytes_allocated();
  int64_t peak = 0;
  Writer writer = Must(Writer::Open(uri_, {}));
  for (int id = 0; id < kRows; ++id) {
    Must(writer.Write(row));
    peak = std::max(peak, pool.bytes_allocated() - before);
  }
  Scanner scanner = Must(Scanner::Open(Must(writer.Finish()), {.batch_size_bytes = 4 << 20}));
  while (Must(scanner.Next())) peak = std::max(peak, pool.bytes_allocated() - before);
  EXPECT_LT(peak, enough);
}

}  // namespace
}  // namespace lance_nd
