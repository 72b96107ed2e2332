#include "maintenance/compact/sort_order.h"
#include "maintenance/fixture.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using Sorting = MaintenanceTest;

Dataset At(int64_t id, const std::string& values) {
  return Row(id, {Vector("t", Array(arrow::float64(), values), {{"k", arrow::MakeScalar(-id)}})});
}

TEST(HilbertCurve, VisitsEachCellOnceAndNeverJumps) {
  for (const int dimensions : {2, 3, 4}) {
    constexpr int kBits = 3;
    std::vector<std::vector<uint32_t>> path(size_t{1} << (kBits * dimensions));
    for (uint32_t cell = 0; cell < path.size(); ++cell) {
      std::vector<uint32_t> point(dimensions);
      for (int i = 0; i < dimensions; ++i) point[i] = (cell >> (kBits * i)) & 7;
      std::vector<uint32_t> scratch = point;
      path.at(maintenance::HilbertIndex(scratch, kBits)) = point;
    }
    for (size_t step = 1; step < path.size(); ++step) {
      int distance = 0;
      for (int i = 0; i < dimensions; ++i) {
        distance += std::abs(static_cast<int>(path[step].at(i) - path[step - 1].at(i)));
      }
      ASSERT_EQ(distance, 1) << dimensions << " " << step;
    }
  }
}

TEST_F(Sorting, TakesAttributesAndStatsAndPutsMissingValuesLast) {
  Table table =
      Write(uri_, {At(0, "[5, 6]"), Row(1), At(2, "[1, 9]"), At(3, "[NaN]"), At(4, "[2]")},
            {.stats = true});
  const auto sorted_by = [&](const std::string& key) {
    Must(Compact(table, {.sort_by = {"__global_attrs__.id"}}));
    Must(Compact(table, {.sort_by = {key}}));
    return IdsOf(table);
  };
  for (const char* key : {"t", "t.min", "nd_min(t)", "`__stats__:t`.min"}) {
    EXPECT_EQ(sorted_by(key), (Ids{2, 4, 0, 1, 3})) << key;
  }
  EXPECT_EQ(sorted_by("t.max"), (Ids{4, 0, 2, 1, 3}));
  EXPECT_EQ(sorted_by("t.attrs.k"), (Ids{4, 3, 2, 0, 1}));
  EXPECT_TRUE(Fails(Compact(table, {.sort_by = {"x"}}), ErrorKind::kInvalidArgument,
                    "no variable or global attribute x"));
}

TEST_F(Sorting, ReadsTheValuesWhereThereAreNoStats) {
  Table table = Write(uri_, {At(0, "[3, 2]"), At(1, "[1, 9]"), At(2, "[5]")});
  Must(Compact(table, {.sort_by = {"t"}}));
  EXPECT_EQ(IdsOf(table), (Ids{1, 0, 2}));
  Must(Compact(table, {.sort_by = {"t.max DESC"}}));
  EXPECT_EQ(IdsOf(table), (Ids{1, 2, 0}));
}

TEST_F(Sorting, TakesALeafThatIsListedWithoutAColumnAsAbsent) {
  const auto row = [](int64_t id) {
    return Row(id, {Vector("v", Noise(5000, id), {{"k", arrow::MakeScalar(id)}})});
  };
  Write(uri_, {row(2), row(1), row(0)});
  // These stay as they are, and keep the attribute in the schema.
  Append(uri_, {row(3), row(4), row(5)});
  const auto snapshot = read::SnapshotOf(Open());
  EditFirstFragment([&](table::Fragment& fragment) {
    table::DataFile& data = fragment.files[0];
    file::ForEachField(snapshot->schema().fields, [&](const file::Field& field) {
      if (field.name != "k") return;
      data.columns.at(std::ranges::find(data.fields, field.id) - data.fields.begin()) = -1;
    });
  });
  Table table = Open();
  std::vector<Dataset> rows = ReadAll(table);
  ASSERT_TRUE(rows[0].variables[0].attrs.empty());
  std::ranges::sort(rows, {}, IdOf);
  EXPECT_EQ(Must(Compact(table, {.target_fragment_bytes = 65'000, .sort_by = {"id"}})).replaced,
            (std::vector<uint64_t>{0}));
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
}

TEST_F(Sorting, LeavesAloneTheFragmentsThatAreInOrder) {
  const auto rows = [](std::initializer_list<int64_t> ids) {
    std::vector<Dataset> all;
    for (const int64_t id : ids) all.push_back(Row(id, {Vector("v", Noise(5000, id))}));
    return all;
  };
  Write(uri_, rows({0, 1, 2}));
  for (const auto& more :
       {rows({3, 4, 9}), rows({6, 7, 8}), rows({5, 10, 11}), rows({12, 13, 14})}) {
    Append(uri_, more);
  }
  Table table = Open();
  EXPECT_EQ(Must(Compact(table, {.target_fragment_bytes = 65'000, .sort_by = {"id"}})).replaced,
            (std::vector<uint64_t>{1, 2, 3}));
  EXPECT_EQ(IdsOf(table), Sequence(15));
}

TEST_F(Sorting, SeveralKeysKeepARegionInFewFragments) {
  std::mt19937 random(1);
  std::vector<Dataset> rows;
  for (int64_t id = 0; id < 2000; ++id) {
    rows.push_back(Row(id, {Vector("v", Noise(100, id))}));
    rows.back().attrs.push_back({"x", arrow::MakeScalar(static_cast<double>(random() % 1000))});
    rows.back().attrs.push_back({"y", arrow::MakeScalar(static_cast<int>(random() % 1000))});
  }
  Table table = Write(uri_, rows, {.target_fragment_bytes = 100'000});
  const CompactOptions options{
      .target_fragment_bytes = 30'000, .sort_by = {"x", "y"}, .memory_limit = 0};
  Must(Compact(table, options));
  ASSERT_GT(table.num_fragments(), 25);
  Scanner scanner = Must(Scanner::Open(
      table,
      {"__global_attrs__.x BETWEEN 300 AND 450 AND __global_attrs__.y BETWEEN 600 AND 750"}));
  std::set<int64_t> touched;
  while (Must(scanner.Next())) touched.insert(scanner.address().fragment);
  EXPECT_LE(touched.size(), 4);
  EXPECT_EQ(Must(Compact(table, options)).fragments_removed, 0);
  std::vector<Dataset> sorted = ReadAll(table);
  std::ranges::sort(sorted, {}, IdOf);
  EXPECT_EQ(Describe(sorted), Describe(rows));
  Must(CleanupOldVersions(table, std::chrono::seconds(0)));
  EXPECT_EQ(FilesIn(uri_).size(), 2 + table.num_fragments());
}

}  // namespace
}  // namespace lance_nd
