#include "base/limits.h"
#include "maintenance/compact/plan.h"
#include "maintenance/fixture.h"
#include "read/table.h"
#include "table/fragment_reader.h"

namespace lance_nd {
namespace {

using Compacting = MaintenanceTest;
using Counts = std::vector<int64_t>;

constexpr int64_t kTarget = 200'000;
constexpr int64_t kRowBytes = 10'000;
const CompactOptions kOptions{.target_fragment_bytes = kTarget};

TEST_F(Compacting, MergesSmallNeighboursAndSplitsLargeFragments) {
  for (const int64_t rows : {2, 3, 4, 20, 5, 20, 60}) AddFragment(rows, kRowBytes);
  Table table = Open();
  const auto before = Describe(ReadAll(table));
  const CompactResult result = Must(Compact(table, kOptions));
  EXPECT_EQ(RowsPerFragment(table), (Counts{9, 20, 5, 20, 20, 20, 20}));
  EXPECT_EQ(result.fragments_removed, 4);
  EXPECT_EQ(result.fragments_added, 4);
  EXPECT_EQ(result.files_removed, 4);
  EXPECT_EQ(result.files_added, 4);
  EXPECT_EQ(result.version, 8);
  EXPECT_EQ(Describe(ReadAll(table)), before);
  EXPECT_EQ(Must(Compact(table, kOptions)).version, 8);
}

TEST(CompactionPlan, TinyRowsFillAFragmentBeforeTheirLimit) {
  constexpr int64_t kFull = limits::kFragmentRows / 4;
  const CompactOptions options{kDefaultFragmentBytes};
  EXPECT_EQ(maintenance::PlanCuts(std::vector(2 * kFull, 0.01), options), (Counts{kFull, kFull}));
  const std::vector<maintenance::FragmentSize> sizes(2, {.bytes = 1000, .physical_rows = kFull});
  EXPECT_TRUE(maintenance::PlanGroups(sizes, options).empty());
}

TEST_F(Compacting, RewritesFromTheDeletedFractionOn) {
  AddFragment(30, 4000);
  Table table = AddFragment(30, 4000);
  Must(Delete(table, "__global_attrs__.id IN (0, 1, 2, 30, 31)"));
  const Ids before = IdsOf(table);
  EXPECT_EQ(Must(Compact(table, {.target_fragment_bytes = kTarget, .deleted_fraction = 1.1}))
                .fragments_removed,
            0);
  const std::string second_file = read::SnapshotOf(table)->manifest().fragments[1].files[0].path;

  const CompactResult result = Must(Compact(table, kOptions));
  EXPECT_EQ(result.fragments_removed, 1);
  EXPECT_EQ(result.files_removed, 2);
  const auto& fragments = read::SnapshotOf(table)->manifest().fragments;
  EXPECT_EQ(fragments[0].deleted_rows(), 0);
  EXPECT_EQ(fragments[1].deleted_rows(), 2);
  EXPECT_EQ(fragments[1].files[0].path, second_file);
  EXPECT_LT(fragments[0].id, fragments[1].id);
  Must(CleanupOldVersions(table, std::chrono::seconds(0)));
  EXPECT_EQ(IdsOf(table), before);
}

TEST_F(Compacting, ThresholdsAreOptions) {
  for (const int64_t rows : {6, 6, 50}) AddFragment(rows, kRowBytes);
  Table table = Open();
  EXPECT_EQ(Must(Compact(table, {kTarget, 0.25, 3})).fragments_removed, 0);
  Must(Compact(table, {kTarget, 0.5, 3}));
  EXPECT_EQ(RowsPerFragment(table), (Counts{12, 50}));
  EXPECT_TRUE(Fails(Compact(table, {kTarget, 0.9}), ErrorKind::kInvalidArgument, "small fraction"));
}

TEST_F(Compacting, IsRightTheFirstTimeWhateverTheRowSizes) {
  std::mt19937 random(3);
  for (int fragment = 0; fragment < 12; ++fragment) {
    std::vector<Dataset> rows;
    for (uint32_t i = 0, count = 1 + random() % 40; i < count; ++i, ++next_id_) {
      const int64_t values = std::array{10, 10, 100, 3000, 3000, 25000, 120000}[random() % 7];
      rows.push_back(Row(next_id_, {Vector("v", Noise(values, next_id_))}));
    }
    Write(uri_, rows, {.mode = fragment == 0 ? WriteMode::kCreate : WriteMode::kAppend});
  }
  Table table = Open();
  for (const int64_t target : {300'000, 2'000'000, 100'000, 1}) {
    EXPECT_GT(Must(Compact(table, {target})).fragments_removed, 0);
    EXPECT_EQ(Must(Compact(table, {target})).fragments_removed, 0) << target;
    EXPECT_EQ(IdsOf(table), Sequence(next_id_));
  }
}

TEST_F(Compacting, JoinsRowsThatLackVariablesAndAttributes) {
  const auto flags = std::make_shared<arrow::ListScalar>(Array(arrow::int8(), "[1, 2]"));
  const std::vector<Dataset> rows = {
      Row(0, {Vector("a", Noise(3, 0))}),
      {.variables = {Vector("b", Noise(70000, 1), {{"units", arrow::MakeScalar("m")}})}},
      Row(2, {Vector("a", Noise(2, 2), {{"flags", flags}}), Vector("b", Noise(0, 0))}),
      {{{"other", arrow::MakeScalar(true)}}, {Vector("b", Noise(1, 3), {{"flags", flags}})}},
      {}};
  Write(uri_, {rows[0]}, {.stats = true});
  Append(uri_, {rows[1]});
  Append(uri_, {rows[2], rows[3]});
  Table table = Append(uri_, {rows[4]});
  Must(Compact(table));
  EXPECT_EQ(table.num_fragments(), 1);
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
}

TEST_F(Compacting, CopiesLargePagesAsTheyAre) {
  for (int i = 0; i < 4; ++i) AddFragment(2, 400'000);
  Table table = Open();
  Must(Delete(table, "__global_attrs__.id = 3"));
  const auto first_page = [&](const Table& of) {
    const table::Snapshot& snapshot = *read::SnapshotOf(of);
    table::FragmentReader reader(*store_, snapshot.manifest().fragments[0]);
    const file::Field* column = snapshot.FindColumn("v");
    const auto field = Must(reader.OpenField({column, column->children.data()}));
    return std::pair(field.leaves[0].pages.size(), field.leaves[0].pages[0].checksums);
  };
  const auto checksums = first_page(table).second;
  const int64_t bytes = Must(Info(table)).bytes;
  store_->bytes_read = 0;
  Must(Compact(table));
  EXPECT_LT(store_->bytes_read, bytes);  // The deleted row's page is not even read.
  EXPECT_EQ(first_page(table), std::pair(size_t{7}, checksums));
}

TEST_F(Compacting, ASecondClusteringFindsNothingToDo) {
  for (int64_t id = 0; id < 12; ++id) {
    Dataset row = Row(id);
    for (int i = 0; i < 100; ++i) {
      row.variables.push_back(Vector(fmt::format("v{}_{}", id % 6, i), Noise(1, id)));
    }
    Write(uri_, {row}, {.mode = id == 0 ? WriteMode::kCreate : WriteMode::kAppend});
  }
  Table table = Open();
  const auto plan = Must(Compact(table, {.cluster = true, .dry_run = true}));
  EXPECT_EQ(Must(Compact(table, {.cluster = true})).replaced, plan.replaced);
  EXPECT_EQ(table.num_fragments(), 2);
  EXPECT_EQ(Must(Compact(table, {.cluster = true})).fragments_removed, 0);
}

TEST_F(Compacting, StopsWithoutATrace) {
  AddFragment(2);
  Table table = AddFragment(2);
  const auto before = FilesIn(uri_);
  arrow::StopSource source;
  const Control control{source.token(), [&](int64_t, int64_t) { source.RequestStop(); }};
  EXPECT_TRUE(Compact(table, {.control = control}).status().IsCancelled());
  EXPECT_EQ(FilesIn(uri_), before);
}

TEST_F(Compacting, AnExceptionOfTheCallersBecomesAnError) {
  AddFragment(2);
  Table table = AddFragment(2);
  CompactOptions options;
  options.control.progress = [](int64_t, int64_t) { throw std::runtime_error("no display"); };
  EXPECT_TRUE(Fails(Compact(table, options), ErrorKind::kOther, "no display"));
  EXPECT_EQ(Rival().version(), 2);
  EXPECT_EQ(Must(Compact(table)).fragments_removed, 2);
}

}  // namespace
}  // namespace lance_nd
