#include "maintenance/fixture.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using std::chrono::days;
using std::chrono::seconds;
using Numbers = std::vector<uint64_t>;
using History = MaintenanceTest;

TEST_F(History, ListsWhatEachVersionDid) {
  AddFragment(3);
  Table table = AddFragment(2);
  Must(Delete(table, "__global_attrs__.id = 0"));
  Must(Compact(table));
  EXPECT_EQ(Must(Restore(table, 1)).version, 5);
  EXPECT_EQ(IdsOf(table), Sequence(3));
  std::vector<std::string> found;
  for (const VersionInfo& info : Must(Versions(table))) {
    found.push_back(fmt::format("{} {} +{} -{} {}", info.operation, info.rows, info.rows_added,
                                info.rows_removed, info.restored_version));
  }
  EXPECT_EQ(found, (decltype(found){"create 3 +3 -0 0", "append 5 +2 -0 0", "delete 4 +0 -1 0",
                                    "compact 4 +0 -0 0", "restore 3 +0 -1 1"}));
  EXPECT_EQ(IdsOf(Must(Checkout(table, 4U))), (Ids{1, 2, 3, 4}));
  // The restore took fragments 1 and 2 away, but their ids stay used.
  EXPECT_EQ(read::SnapshotOf(AddFragment(1))->manifest().fragments.back().id, 3);
}

TEST_F(History, FindsAVersionByTime) {
  const TimePoint first = AddFragment(1).timestamp();
  clock_ahead_ = days(2);
  const Table table = AddFragment(1);
  EXPECT_EQ(Must(Checkout(table, first + days(1))).version(), 1);
  EXPECT_EQ(Must(Checkout(table, FormatTime(table.timestamp()))).version(), 2);
  EXPECT_TRUE(Fails(Checkout(table, first - seconds(1)), ErrorKind::kVersionNotFound,
                    "oldest version left is 1"));
  EXPECT_TRUE(Fails(Checkout(table, "v1"), ErrorKind::kVersionNotFound, "no tag 'v1'"));
}

TEST_F(History, AgeCountsFromWhenAVersionWasReplaced) {
  Table table = AddFragment(3);
  clock_ahead_ = days(100);
  Must(Delete(table, "__global_attrs__.id = 0"));
  EXPECT_EQ(Must(CleanupOldVersions(table, days(7))).old_versions, 0);
  clock_ahead_ = days(108);
  AddFragment(1);
  EXPECT_EQ(Must(CleanupOldVersions(table, {.older_than = days(7), .keep = 3})).old_versions, 0);
  EXPECT_EQ(Must(CleanupOldVersions(table, days(7))).old_versions, 1);
  EXPECT_EQ(VersionNumbers(), (Numbers{2, 3}));
}

TEST_F(History, CleanupFreesWhatInfoPromised) {
  AddFragment(20, 4000);
  Table table = AddFragment(20, 4000);
  Must(Delete(table, "__global_attrs__.id % 2 = 0"));
  Must(Compact(table));
  const int64_t before = BytesIn(uri_);
  const int64_t promised = Must(Info(table)).reclaimable_bytes;
  const CleanupResult result = Must(CleanupOldVersions(table, seconds(0)));
  EXPECT_EQ(result.old_versions, 3);
  EXPECT_EQ(result.bytes_removed, promised);
  EXPECT_EQ(result.bytes_removed, before - BytesIn(uri_));
  EXPECT_EQ(FilesIn(uri_).size(), 3);
  EXPECT_EQ(IdsOf(table).size(), 20);
}

TEST_F(History, AReaderOfARemovedVersionIsToldSo) {
  AddFragment(2);
  const Table reader = AddFragment(2);
  Table table = Open();
  Must(Compact(table));
  Must(CleanupOldVersions(table, seconds(0)));
  const std::string message = "was removed by a cleanup; the oldest version left is 3";
  EXPECT_TRUE(Fails(Must(Scanner::Open(reader)).Next(), ErrorKind::kVersionNotFound, message));
  EXPECT_TRUE(
      Fails(CountRows(reader, {.filter = "v IS NULL"}), ErrorKind::kVersionNotFound, message));
  EXPECT_TRUE(Fails(Checkout(table, 1U), ErrorKind::kVersionNotFound, message));
  EXPECT_TRUE(Fails(Restore(table, 2U), ErrorKind::kVersionNotFound, message));
  EXPECT_TRUE(Fails(Checkout(table, 9U), ErrorKind::kVersionNotFound, "no version 9"));
}

TEST_F(History, CleanupSparesRunningWritersAndForeignFiles) {
  const Table table = AddFragment(1);
  std::ofstream(uri_ + "/data/notes.txt") << "mine";
  std::ofstream(uri_ + "/data/crashed.lance") << "left over";
  Writer running =
      Must(Writer::Open(uri_, {.mode = WriteMode::kAppend, .target_fragment_bytes = 1}));
  Must(running.Write(Row(1)));
  EXPECT_EQ(Must(CleanupOldVersions(table, seconds(0))).bytes_removed, 0);
  // A clock that is far ahead makes nothing old.
  clock_ahead_ = days(8);
  EXPECT_EQ(Must(CleanupOldVersions(table, seconds(0))).bytes_removed, 0);
  clock_ahead_ = {};
  for (const std::string& name : FilesIn(uri_)) {
    if (name.starts_with("data/")) Age(name, days(8));
  }
  EXPECT_EQ(Must(CleanupOldVersions(table, seconds(0))).bytes_removed, std::strlen("left over"));
  Must(running.Finish());
  EXPECT_TRUE(FilesIn(uri_).contains("data/notes.txt"));
  EXPECT_FALSE(FilesIn(uri_).contains("data/crashed.lance"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(History, OpensAnyOfManyVersionsFromTheFirstNamesListed) {
  Table table = AddFragment(1);
  for (int i = 0; i < 70; ++i) Must(Restore(table, table.version()));
  const Table stale = Must(Checkout(table, 2U));
  Must(CreateTag(stale, "early"));
  Must(CleanupOldVersions(table, {.older_than = {}, .keep = 68}));
  EXPECT_EQ(Open().version(), 71);
  EXPECT_EQ(Must(Checkout(table, "early")).version(), 2);
  EXPECT_TRUE(Fails(Checkout(table, 3U), ErrorKind::kVersionNotFound, "oldest version left is 2"));
  Table behind = read::HandleOn(read::SnapshotOf(stale));
  EXPECT_TRUE(Fails(Delete(behind, "true"), ErrorKind::kCommitConflict, "version 4 replaced"));
}

TEST_F(History, AnInterruptedCleanupLeavesEveryListedVersionWhole) {
  for (int removals = 0;; ++removals) {
    Table table = Write(uri_, {Row(0), Row(1), Row(2)},
                        {.mode = WriteMode::kOverwrite, .target_fragment_bytes = 1});
    Must(Compact(table));
    store_->hook = [left = removals](std::string_view call, const std::string&) mutable {
      return call == "Remove" && left-- <= 0 ? Status::IOError("power cut") : Status::OK();
    };
    const bool finished = CleanupOldVersions(Open(), seconds(0)).ok();
    for (const uint64_t version : VersionNumbers())
      EXPECT_EQ(IdsOf(Must(Checkout(table, version))), Sequence(3));
    if (finished) break;
    Must(CleanupOldVersions(table, seconds(0)));
  }
}

}  // namespace
}  // namespace lance_nd
