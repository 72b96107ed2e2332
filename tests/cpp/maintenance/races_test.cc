// Each test runs a rival's whole operation at one chosen step of ours.

#include "maintenance/fixture.h"
#include "table/history.h"
#include "table/holds.h"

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
    Writer writer = Must(nd::OpenWriter(Environment(), {.mode = WriteMode::kAppend}));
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
    for (const auto& fragment : table.snapshot()->manifest().fragments)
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

TEST_F(Races, ARestoreHoldsItsSourceAgainstACleanup) {
  AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  Table table = Open();
  Before("PutIfAbsent", "_nd/pins", [&] {
    // The cleanup plans without the pin, and the restore runs whole before it removes anything.
    const auto other = std::make_shared<HookedStore>(uri_);
    other->Once("Remove", "_versions", [&] {
      Table restorer = Rival();
      return Restore(restorer, 1U).status();
    });
    Must(CleanupOldVersions(Must(nd::OpenTable({other})), seconds(0)));
  });
  EXPECT_TRUE(Fails(Restore(table, 1U), ErrorKind::kVersionNotFound, "removed by a cleanup"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));

  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  BeforeCommit([&] {
    EXPECT_EQ(Must(CleanupOldVersions(Rival(), seconds(0))).held_versions,
              std::vector<uint64_t>{3});
  });
  Must(Restore(table, 3U));
  ExpectNoStrayFiles();
  EXPECT_EQ(IdsOf(table), Sequence(2));
}

TEST_F(Races, ACleanupSparesWhatWasPinnedAfterItsPlan) {
  const Table first = AddFragment(2);
  Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  std::unique_ptr<table::Pin> pin;
  Before("Remove", "_versions", [&] {
    pin = Must(table::Pin::Take(*Must(Table::Open(uri_, 1U)).snapshot(), std::chrono::hours(1)));
  });
  EXPECT_EQ(Must(CleanupOldVersions(first, seconds(0))).old_versions, 1);
  EXPECT_EQ(IdsOf(first), Sequence(2));
}

}  // namespace
}  // namespace lance_nd
