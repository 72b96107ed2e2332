// Work must not grow faster than its table. These tests count what it reads and opens.

#include "lance_nd/verify.h"
#include "maintenance/fixture.h"
#include "maintenance/withheld.h"
#include "table/occupied_rows.h"
#include "table/versions/history.h"

namespace lance_nd {
namespace {

class Growth : public MaintenanceTest {
 protected:
  // How often `job` makes such a call on the files of a folder.
  int64_t Calls(std::string_view call, std::string_view folder, const std::function<void()>& job) {
    int64_t count = 0;
    store_->hook = [&](std::string_view made, const std::string& name) {
      count += made == call && name.starts_with(folder) ? 1 : 0;
      return Status::OK();
    };
    job();
    store_->hook = nullptr;
    return count;
  }

  void AppendOneByOne(int64_t count) {
    for (int64_t i = 0; i < count; ++i) AddFragment(1);
  }
};

// Each has a variable, a global attribute and an attribute of a shared variable to itself.
std::vector<Dataset> RowsWithOwnNames(int64_t count) {
  std::vector<Dataset> rows;
  for (int64_t id = 0; id < count; ++id) {
    const Attribute own{fmt::format("a{}", id), arrow::MakeScalar(id)};
    rows.push_back(Row(
        id, {Vector(fmt::format("v{}", id), Noise(8, id)), Vector("shared", Noise(2, id), {own})}));
    rows.back().attrs.push_back(own);
  }
  return rows;
}

TEST_F(Growth, DiffReadsOwnNamesOnlyWithTheirRows) {
  const auto reads_for = [&](int64_t count) {
    std::vector<Dataset> rows = RowsWithOwnNames(count);
    const Table before = Write(uri_, rows, {.mode = WriteMode::kOverwrite});
    rows[count - 3].variables[0].values = Noise(8, 0);
    rows[count - 2].variables[1].attrs[0].value = arrow::MakeScalar(int64_t{-1});
    rows[count - 1].attrs[1].value = arrow::MakeScalar(int64_t{-1});
    Write(uri_, rows, {.mode = WriteMode::kOverwrite});
    return Calls("Read", "data/", [&] {
      const DiffResult diff =
          Must(Diff(Must(Checkout(Open(), before.version())), Open(), {.key = "id"}));
      ASSERT_EQ(diff.changed.size(), 3);
      EXPECT_EQ(diff.changed[0].variables, std::vector{fmt::format("v{}", count - 3)});
      EXPECT_EQ(diff.changed[1].variables, std::vector<std::string>{"shared"});
      EXPECT_EQ(diff.changed[2].attributes, std::vector{fmt::format("a{}", count - 1)});
    });
  };
  const int64_t few = reads_for(500);
  EXPECT_LE(reads_for(2000), 5 * few);
}

TEST_F(Growth, VerifyFindsDamageAmongOwnNames) {
  std::vector<Dataset> rows = RowsWithOwnNames(600);
  const Table table = Write(uri_, rows, {.stats = true});
  const table::Snapshot& snapshot = *read::SnapshotOf(table);
  const table::Fragment& fragment = snapshot.manifest().fragments.at(0);
  ASSERT_TRUE(table::MayBeSparse(fragment));
  EXPECT_TRUE(Must(Verify(uri_)).ok());

  table::FragmentReader reader(snapshot.store(), fragment);
  const table::FieldReader field = Must(reader.OpenField({snapshot.FindColumn("v431")}));
  const std::array<table::NestedField, 1> asked = {{{&field, 0}}};
  EXPECT_EQ(Must(table::FindOccupiedRows(asked)), (Ranges{{431, 432}}));

  std::fstream file(uri_ + "/" + fragment.files[0].name(),
                    std::ios::in | std::ios::out | std::ios::binary);
  const int64_t position = field.leaves[0].pages.at(0).buffers.back().begin;
  const auto flipped = static_cast<char>(file.seekg(position).get() ^ 1);
  file.seekp(position).put(flipped).flush();
  EXPECT_EQ(Must(Verify(uri_)).problems.size(), 1);
}

TEST_F(Growth, InfoReadsOnlyTheEndsOfOutgrownManifests) {
  AppendOneByOne(150);
  Table table = Open();
  Must(Compact(table));
  table = AddFragment(1);
  const auto would_free = [&] {
    return Must(CleanupOldVersions(table, CleanupOptions{.older_than = {}, .dry_run = true}))
        .bytes_removed;
  };
  store_->bytes_read = 0;
  const int64_t reclaimable = Must(Info(table)).reclaimable_bytes;
  EXPECT_LT(store_->bytes_read, BytesIn(uri_ + "/_versions") / 4);
  EXPECT_EQ(reclaimable, would_free());

  // A running writer may still need it.
  std::ofstream(uri_ + "/_transactions/7-leftover.txn") << "young";
  EXPECT_EQ(Must(Info(table)).reclaimable_bytes, reclaimable);
  EXPECT_EQ(would_free(), reclaimable);
}

TEST_F(Growth, PurgeReadsAnOutgrownManifestOncePerSearch) {
  constexpr int64_t kVersions = 60;
  AppendOneByOne(kVersions);
  Table table = Open();
  PurgeResult result;
  const int64_t opened =
      Calls("Open", "_versions/", [&] { result = Must(Purge(table, "id = 56")); });
  // Three searches, the plan of the removal, and the list of messages.
  EXPECT_LE(opened, 6 * kVersions);
  EXPECT_EQ(result.removed_versions, (std::vector<uint64_t>{57, 58, 59, 60}));
  EXPECT_EQ(IdsOf(Must(Checkout(table, 56))), Sequence(56));
}

TEST_F(Growth, PurgeSearchesAnOutgrownVersionWhoseSuccessorGoesMeanwhile) {
  AppendOneByOne(3);
  Write(uri_, {Row(7)}, {.mode = WriteMode::kOverwrite});
  Table table = Open();
  // The survey goes from the newest to the oldest, so it has seen version 3 by now.
  const table::History history = Must(table::History::List(*store_));
  store_->Once("Open", history.ManifestName(1), [&] {
    std::filesystem::remove(uri_ + "/" + history.ManifestName(3));
    return Status::OK();
  });
  EXPECT_EQ(Must(Purge(table, "id = 1", {.dry_run = true})).removed_versions,
            (std::vector<uint64_t>{2}));
}

TEST_F(Growth, ALargeDeleteNamesAndWithholdsEachSourceOnce) {
  std::vector<Dataset> rows;
  std::vector<std::string> names;
  for (int64_t id = 0; id < 25'000; ++id) {
    rows.push_back(FileRow(id));
    if (id % 3 > 0 && (id < 8'000 || id > 17'000)) names.push_back(fmt::format("/in/{}.nc", id));
  }
  const TempDir dir;
  Table table = Write(dir / "large.lance", rows);
  const std::string_view predicate = "id % 3 > 0 AND (id < 8000 OR id > 17000)";
  EXPECT_EQ(Must(Delete(table, predicate, {.list_source_files = true})).source_files, names);
  const table::Snapshot& after = *read::SnapshotOf(table);
  EXPECT_EQ(Must(maintenance::withheld::Read(after.store(), after.manifest())).size(),
            names.size());
}

TEST_F(Growth, ASortOpensEachSourceAFewTimesAndIsStable) {
  constexpr int64_t kFragments = 40, kRows = 40;
  Ids expected;
  for (int64_t fragment = 0; fragment < kFragments; ++fragment) {
    std::vector<Dataset> rows;
    for (int64_t row = 0; row < kRows; ++row) {
      rows.push_back(Row(fragment * kRows + row, {Vector("v", Noise(200, next_id_++))}));
      rows.back().attrs.push_back({"key", arrow::MakeScalar(row)});
      expected.push_back(row * kRows + fragment);
    }
    Write(uri_, rows, {.mode = fragment == 0 ? WriteMode::kCreate : WriteMode::kAppend});
  }
  Table table = Open();
  const CompactOptions options{
      .target_fragment_bytes = 32'000, .large_factor = 100, .sort_by = {"key"}};
  EXPECT_LE(Calls("Open", "data/", [&] { Must(Compact(table, options)); }), 8 * kFragments);
  EXPECT_EQ(IdsOf(table), expected);
  EXPECT_GT(table.num_fragments(), kFragments / 2);
  EXPECT_EQ(Must(Compact(table, options)).fragments_removed, 0);
}

TEST_F(Growth, ACompactionKeepsTheDeletionFilesBeforeItsFirstSource) {
  for (int i = 0; i < 3; ++i) AddFragment(50, 2000);
  AddFragment(1);
  Table table = AddFragment(1);
  Must(Delete(table, "id IN (1, 51, 101)"));
  const auto compact = [&] {
    EXPECT_EQ(Must(Compact(table, {.target_fragment_bytes = 100'000})).fragments_removed, 2);
  };
  EXPECT_EQ(Calls("Create", "_deletions/", compact), 0);
}

}  // namespace
}  // namespace lance_nd
