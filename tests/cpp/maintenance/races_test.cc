// Each test runs a rival's whole operation at one chosen step of ours.

#include <future>

#include "maintenance/fixture.h"
#include "read/table.h"
#include "table/versions/history.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

using std::chrono::seconds;

class Races : public MaintenanceTest {
 protected:
  void Before(const std::string& call, const std::string& prefix, std::function<void()> rival) {
    store_->Once(call, prefix, [this, rival = std::move(rival)] {
      rival();
      ++rivals_run_;
      return Status::OK();
    });
    ++rivals_set_;
  }

  void BeforeCommit(std::function<void()> rival) {
    Before("PutIfAbsent", "_versions", std::move(rival));
  }

  void TearDown() override { EXPECT_EQ(rivals_run_, rivals_set_); }

  Result<Table> AppendOurs(const Dataset& row) {
    Writer writer = Must(write::OpenWriter(Environment(), {.mode = WriteMode::kAppend}));
    Must(writer.Write(row));
    return writer.Finish();
  }

  void RivalDelete(const std::string& predicate) {
    Table table = Rival();
    Must(Delete(table, predicate));
  }

  void RivalCompact() {
    Table table = Rival();
    Must(Compact(table));
  }

  void RivalCleanup() { Must(CleanupOldVersions(Rival(), seconds(0))); }

  // Each file is named by the one version that a cleanup leaves.
  void ExpectNoStrayFiles() {
    RivalCleanup();
    size_t expected = 2;
    const Table table = Rival();
    for (const auto& fragment : read::SnapshotOf(table)->manifest().fragments)
      expected += fragment.FileNames().size();
    EXPECT_EQ(FilesIn(uri_).size(), expected);
  }

 private:
  int rivals_set_ = 0;
  int rivals_run_ = 0;
};

TEST_F(Races, AVersionNumberFreedByCleanupIsNeverAcknowledged) {
  AddFragment(1);
  BeforeCommit([&] {
    Append(uri_, {Row(2)});
    Append(uri_, {Row(3)});
    RivalCleanup();
  });
  EXPECT_TRUE(
      Fails(AppendOurs(Row(1)), ErrorKind::kCommitConflict, "version 2 came and was cleaned up"));
  EXPECT_EQ(VersionNumbers(), std::vector<uint64_t>{3});
  EXPECT_EQ(IdsOf(Rival()), (Ids{0, 2, 3}));
  ExpectNoStrayFiles();
}

TEST_F(Races, AWriterThatFellBehindACleanupRebases) {
  AddFragment(1);
  Before("Create", "_transactions", [&] {
    Append(uri_, {Row(1)});
    Append(uri_, {Row(2)});
    RivalCleanup();
  });
  EXPECT_EQ(IdsOf(Must(AppendOurs(Row(3)))), Sequence(4));
  EXPECT_EQ(Rival().version(), 4);
}

TEST_F(Races, ACommitThatOthersBuiltOnIsAcknowledged) {
  AddFragment(1);
  Before("PutIfAbsentDone", "_versions", [&] {
    Append(uri_, {Row(2)});
    Append(uri_, {Row(3)});
    RivalCleanup();
  });
  EXPECT_EQ(Must(AppendOurs(Row(1))).version(), 2);
  EXPECT_EQ(IdsOf(Rival()), Sequence(4));
}

TEST_F(Races, ACommitKeepsItsFilesIfARivalWipedTheListOfCommits) {
  AddFragment(1);
  Before("PutIfAbsentDone", "_versions", [&] {
    const auto store = Must(store::OpenStore(uri_));
    const auto history = Must(table::History::List(*store));
    table::Manifest next = Must(history.Read(2));
    next.version = 3;
    next.table_metadata.clear();
    Must(store->PutIfAbsent(history.ManifestName(3), SerializeManifest(next).span()));
  });
  EXPECT_TRUE(Fails(AppendOurs(Row(1)), ErrorKind::kCommitUnknown, "version 2"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(Races, AFailedPutSaysWhetherItMayHaveLanded) {
  AddFragment(1);
  const auto before = FilesIn(uri_);
  store_->Once("PutIfAbsent", "_versions", [] { return Status::IOError("disk full"); });
  EXPECT_TRUE(Fails(AppendOurs(Row(1)), ErrorKind::kOther, "disk full"));
  EXPECT_EQ(FilesIn(uri_), before);
  store_->Once("PutIfAbsentDone", "_versions", [] { return Status::IOError("flush failed"); });
  EXPECT_TRUE(Fails(AppendOurs(Row(1)), ErrorKind::kCommitUnknown, "flush failed"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(Races, NewFieldsGetNewIdsOnARebase) {
  const Dataset theirs = Row(1, {Vector("theirs", Noise(2, 1)),
                                 Vector("both", Noise(1, 1), {{"k", arrow::MakeScalar(1)}})});
  const Dataset ours =
      Row(2, {Vector("ours", Array(arrow::utf8(), R"(["x"])")), Vector("both", Noise(3, 2))});
  Write(uri_, {Row(0)}, {.stats = true});
  BeforeCommit([&] { Append(uri_, {theirs}); });
  const Table table = Must(AppendOurs(ours));
  EXPECT_EQ(Describe(ReadAll(table)), Describe({Row(0), theirs, ours}));
  ExpectNoStrayFiles();
}

TEST_F(Races, AnOverwriteOrRestoreIsATrueConflict) {
  AddFragment(2);
  BeforeCommit([&] { Write(uri_, {Row(0), Row(1)}, {.mode = WriteMode::kOverwrite}); });
  EXPECT_TRUE(Fails(AppendOurs(Row(5)), ErrorKind::kCommitConflict, "overwrite"));
  Table table = Open();
  BeforeCommit([&] {
    Table other = Rival();
    Must(Restore(other, 1U));
  });
  EXPECT_TRUE(
      Fails(Delete(table, "__global_attrs__.id = 0"), ErrorKind::kCommitConflict, "restore"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
  ExpectNoStrayFiles();
}

TEST_F(Races, DeletesThatLandDuringACompactionAreCarried) {
  AddFragment(30);
  AddFragment(30);
  Table table = Open();
  Must(Delete(table, "__global_attrs__.id = 1"));
  BeforeCommit([&] {
    RivalDelete("__global_attrs__.id BETWEEN 3 AND 57");
    Append(uri_, {Row(60), Row(61)});
    RivalDelete("__global_attrs__.id = 60");
  });
  EXPECT_EQ(Must(Compact(table)).fragments_removed, 2);
  EXPECT_EQ(IdsOf(table), (Ids{0, 2, 58, 59, 61}));
  EXPECT_EQ(Must(Info(table)).fragments[0].deleted_rows, 55);
  ExpectNoStrayFiles();
}

TEST_F(Races, ACompactionStartsOverIfItsSourcesAreGone) {
  for (int i = 0; i < 3; ++i) AddFragment(2);
  Table table = Open();
  Before("Open", "data/", [&] {
    RivalCompact();
    Append(uri_, {Row(6)});
    RivalCleanup();
  });
  Must(Compact(table));
  BeforeCommit([&] { RivalDelete("__global_attrs__.id = 7"); });
  Append(uri_, {Row(7)});
  table = Open();
  Must(Compact(table));
  EXPECT_EQ(IdsOf(table), Sequence(7));
  EXPECT_EQ(table.num_fragments(), 1);
  ExpectNoStrayFiles();
}

TEST_F(Races, ADeleteFollowsItsRowsThroughRivals) {
  AddFragment(3);
  Table table = AddFragment(3);
  BeforeCommit([&] {
    RivalDelete("__global_attrs__.id IN (0, 1)");
    RivalCompact();
  });
  EXPECT_EQ(Must(Delete(table, "__global_attrs__.id IN (1, 4)")).rows_deleted, 1);
  EXPECT_EQ(IdsOf(table), (Ids{2, 3, 5}));
  ExpectNoStrayFiles();
}

TEST_F(Races, DeletesThatLandDuringASortAreCarried) {
  Write(uri_, {Row(5), Row(1), Row(3)});
  Append(uri_, {Row(4), Row(0), Row(2)});
  Table table = Open();
  BeforeCommit([&] {
    RivalDelete("__global_attrs__.id IN (3, 0)");
    Append(uri_, {Row(-1)});
  });
  Must(Compact(table, {.sort_by = {"id"}}));
  EXPECT_EQ(IdsOf(table), (Ids{1, 2, 4, 5, -1}));
  ExpectNoStrayFiles();
}

TEST_F(Races, ARestoreHoldsItsSourceAgainstACleanup) {
  AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  Table table = Open();
  BeforeCommit([&] {
    EXPECT_EQ(Must(CleanupOldVersions(Rival(), seconds(0))).held_versions,
              std::vector<uint64_t>{1});
  });
  Must(Restore(table, 1U));
  ExpectNoStrayFiles();
  EXPECT_EQ(IdsOf(table), Sequence(2));
}

TEST_F(Races, ARestoreFailsCleanIfACleanupGetsInBeforeItsPin) {
  AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  Table table = Open();
  Before("Touch", "_nd/leases/restore", [&] { RivalCleanup(); });
  EXPECT_TRUE(Fails(Restore(table, 1U), ErrorKind::kVersionNotFound, "removed by a cleanup"));
  EXPECT_EQ(IdsOf(Rival()), Ids{9});
  ExpectNoStrayFiles();
}

TEST_F(Races, ACleanupSparesWhatWasRestoredAfterItsPlan) {
  AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  Before("Touch", "_nd/leases/cleanup", [&] {
    Table other = Rival();
    Must(Restore(other, 1U));
  });
  EXPECT_EQ(Must(CleanupOldVersions(Open(), seconds(0))).old_versions, 1);
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(Races, ACleanupSparesWhatWasPinnedOrTaggedAfterItsPlan) {
  for (int i = 0; i < 4; ++i) Write(uri_, {Row(i)}, {.mode = WriteMode::kOverwrite});
  std::optional<Pin> pin;
  Before("Touch", "_nd/leases/cleanup", [&] {
    pin = Must(Pin::Take(Must(Table::Open(uri_, 1U))));
    Must(CreateTag(Must(Table::Open(uri_, 3U)), "late"));
  });
  const CleanupResult result = Must(CleanupOldVersions(Open(), seconds(0)));
  EXPECT_EQ(result.held_versions, (std::vector<uint64_t>{1, 3}));
  EXPECT_EQ(VersionNumbers(), (std::vector<uint64_t>{1, 3, 4}));
  EXPECT_EQ(IdsOf(Must(Table::Open(uri_, 1U))), Ids{0});
  EXPECT_EQ(IdsOf(Must(Table::Open(uri_, "late"))), Ids{2});
}

TEST_F(Races, APinThatComesTooLateWaitsForTheCleanupAndFails) {
  AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  std::promise<void> is_waiting;
  const auto before_retry = [&](int attempt) {
    if (attempt == 0) is_waiting.set_value();
    table::SleepBeforeRetry(0);
  };
  const Table first = Must(
      read::OpenTable({.store = Must(store::OpenStore(uri_)), .before_retry = before_retry}, 1U));
  std::future<Result<Pin>> pin;
  Before("Remove", "_versions", [&] {
    EXPECT_TRUE(Must(Pin::Take(Rival())).status().ok());  // The latest is safe, and need not wait.
    pin = std::async(std::launch::async, [&] { return Pin::Take(first); });
    EXPECT_EQ(is_waiting.get_future().wait_for(seconds(60)), std::future_status::ready);
  });
  EXPECT_EQ(Must(CleanupOldVersions(Open(), seconds(0))).old_versions, 1);
  EXPECT_TRUE(Fails(pin.get(), ErrorKind::kVersionNotFound, "removed by a cleanup"));
}

TEST_F(Races, ACleanupThatStallsPastItsLeaseRemovesNothing) {
  AddFragment(1);
  AddFragment(1);
  const auto before = FilesIn(uri_);
  Before("TouchDone", "_nd/leases/cleanup", [&] { clock_ahead_ = std::chrono::hours(1); });
  EXPECT_TRUE(Fails(CleanupOldVersions(Open(), seconds(0)), ErrorKind::kCommitConflict, "stalled"));
  EXPECT_EQ(FilesIn(uri_), before);
}

TEST_F(Races, APurgeAlsoTakesWhatARivalAddsMeanwhile) {
  AddFragment(3);
  Table table = Open();
  Before("PutIfAbsentDone", "_versions", [&] { Append(uri_, {Row(1), Row(7)}); });
  EXPECT_EQ(Must(Purge(table, "__global_attrs__.id = 1")).rows_deleted, 2);
  EXPECT_EQ(IdsOf(Rival()), (Ids{0, 2, 7}));
  EXPECT_EQ(VersionNumbers(), (std::vector<uint64_t>{2, 4}));
}

TEST_F(Races, APurgeKeepsTheRowsThatARivalRestoresMeanwhile) {
  AddFragment(5);
  RivalDelete("__global_attrs__.id = 2");
  Table table = Open();
  // As many rows are deleted as before, but not the same.
  Before("Create", "data", [&] {
    Table rival = Rival();
    Must(Restore(rival, 1));
    RivalDelete("__global_attrs__.id = 3");
  });
  Must(Purge(table, "__global_attrs__.id = 1"));
  EXPECT_EQ(IdsOf(Rival()), (Ids{0, 2, 4}));
}

}  // namespace
}  // namespace lance_nd
