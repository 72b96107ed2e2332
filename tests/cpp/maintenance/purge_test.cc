#include "maintenance/fixture.h"
#include "maintenance/row_sources.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using Numbers = std::vector<uint64_t>;

constexpr const char* kMarker = "WITHDRAWN-7f3a";
constexpr const char* kPredicate = "__global_attrs__.owner = 'WITHDRAWN-7f3a'";

class Purging : public MaintenanceTest {
 protected:
  static Dataset Marked(int64_t id) {
    Dataset row = FileRow(id, {Vector("text", Array(arrow::utf8(), R"(["WITHDRAWN-7f3a"])"))});
    row.attrs.push_back({"owner", arrow::MakeScalar(kMarker)});
    return row;
  }

  Table Create(const std::vector<Dataset>& rows) {
    Write(
        uri_, rows,
        {.mode = WriteMode::kOverwrite, .stats = true, .column_defaults = {.compression = "none"}});
    return Open();
  }

  int64_t FilesWithMarker() {
    return std::ranges::count_if(FilesIn(uri_), [&](const std::string& name) {
      return ContentOf(uri_ + "/" + name).find(kMarker) != std::string::npos;
    });
  }

  bool IsWithheld(int64_t id) {
    const auto bans =
        Must(maintenance::withheld::Read(*store_, read::SnapshotOf(Rival())->manifest()));
    const uint64_t fingerprint = model::TimeFingerprint(fmt::format("/in/{}.nc", id), 1, 2);
    return std::ranges::count(bans, fingerprint, &maintenance::Ban::state) > 0;
  }
};

TEST_F(Purging, LeavesTheValueInNoFileAndKeepsTheVersionsWithoutIt) {
  Create({FileRow(0)});
  Append(uri_, {FileRow(1), Marked(2)});
  Table table = Append(uri_, {Marked(3)});
  Must(Compact(table));
  ASSERT_EQ(FilesWithMarker(), 3);
  const PurgeResult result = Must(Purge(table, kPredicate));
  EXPECT_EQ(FilesWithMarker(), 0);
  EXPECT_EQ(result.rows_deleted, 2);
  EXPECT_EQ(result.source_files, (std::vector<std::string>{"/in/2.nc", "/in/3.nc"}));
  EXPECT_EQ(VersionNumbers(), (Numbers{1, 5}));
  EXPECT_EQ(IdsOf(table), Sequence(2));
  EXPECT_EQ(Must(Purge(table, kPredicate)).version, 5);
  EXPECT_TRUE(Fails(Purge(table, "ownr = 'WITHDRAWN-7f3a'"), ErrorKind::kInvalidArgument, "ownr"));
}

TEST_F(Purging, FindsRowsThatWereDeletedOrOnlyOldVersionsHave) {
  Table table = Create({FileRow(0), Marked(1)});
  Must(Delete(table, kPredicate));
  EXPECT_EQ(Must(Purge(table, kPredicate)).removed_versions, (Numbers{1, 2}));
  EXPECT_EQ(FilesWithMarker(), 0);

  Append(uri_, {Marked(2)});
  table = Create({FileRow(3)});  // It no longer has the predicate's field.
  const PurgeResult result = Must(Purge(table, kPredicate));
  EXPECT_EQ(std::pair(result.rows_deleted, result.removed_versions),
            std::pair(int64_t{0}, Numbers{4}));
  EXPECT_EQ(FilesWithMarker(), 0);
  EXPECT_TRUE(IsWithheld(2));
}

TEST_F(Purging, KeepsALiveRowThatMatchesOnlyInAnOlderVersion) {
  Table table = Write(uri_, {FileRow(0, {Vector("v", Noise(2, 0))})});
  Must(AddStats(table));
  const PurgeResult result = Must(Purge(table, "`__stats__:v` IS NULL"));
  EXPECT_EQ(result.rows_deleted, 0);
  EXPECT_EQ(IdsOf(table), Ids{0});
}

TEST_F(Purging, RefusesWhileATagOrPinHoldsTheRows) {
  Table table = Create({FileRow(0), Marked(1)});
  Must(CreateTag(table, "v1"));
  const auto before = FilesIn(uri_);
  EXPECT_TRUE(Fails(Purge(table, kPredicate), ErrorKind::kInvalidArgument, "the tag 'v1' holds"));
  EXPECT_EQ(FilesIn(uri_), before);
  Must(DeleteTag(table, "v1"));
  const Pin pin = Must(Pin::Take(table));
  EXPECT_TRUE(
      Fails(Purge(table, kPredicate), ErrorKind::kInvalidArgument, "a pin holds version 1"));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(Purging, AsksFirst) {
  Table table = Create({FileRow(0), Marked(1)});
  const auto before = FilesIn(uri_);
  const auto refuse = [](const PurgeResult& plan) { return plan.rows_deleted != 1; };
  EXPECT_TRUE(Purge(table, kPredicate, {.confirm = refuse}).status().IsCancelled());
  EXPECT_EQ(FilesIn(uri_), before);
}

TEST_F(Purging, IsFinishedByRunningItAgainWhereverItWasInterrupted) {
  for (int steps = 0;; ++steps) {
    std::filesystem::remove_all(uri_);
    Create({FileRow(0), Marked(1)});
    Append(uri_, {Marked(2)});
    Table table = Open();
    store_->hook = [left = steps](std::string_view call, const std::string& name) mutable {
      const bool changes = call == "Remove" || call == "Finish" || call == "PutIfAbsent";
      if (!changes || name.ends_with(".lease") || left-- > 0) return Status::OK();
      return Status::IOError("power cut");
    };
    const bool is_finished = Purge(table, kPredicate).ok();
    store_->hook = nullptr;
    if (!is_finished) Must(Purge(table, kPredicate));
    ASSERT_EQ(FilesWithMarker(), 0) << steps;
    ASSERT_EQ(IdsOf(Rival()), Ids{0});
    if (is_finished) break;
  }
}

TEST_F(Purging, NamesTheFilesThatMayBeARunningWriters) {
  Table table = Create({FileRow(0), Marked(1)});
  std::ofstream(uri_ + "/data/foreign.lance") << "in progress";
  Writer running =
      Must(Writer::Open(uri_, {.mode = WriteMode::kAppend, .target_fragment_bytes = 1}));
  Must(running.Write(FileRow(2)));
  EXPECT_EQ(Must(Purge(table, kPredicate)).unchecked_files.size(), 2);
  EXPECT_EQ(IdsOf(Must(running.Finish())), (Ids{0, 2}));
}

TEST_F(Purging, ARestoreUndoesADeleteButNotAPurge) {
  Create({FileRow(0), FileRow(1)});
  Table table = Append(uri_, {Marked(2)});
  Must(Delete(table, "__global_attrs__.id = 1"));
  Must(Purge(table, kPredicate));
  EXPECT_TRUE(IsWithheld(1) && IsWithheld(2));
  Must(Restore(table, 1U));
  EXPECT_FALSE(IsWithheld(1));
  EXPECT_TRUE(IsWithheld(2));
}

TEST_F(Purging, ARestoreCarriesPurgesPastADamagedListOfDeletes) {
  std::vector<Dataset> rows(4200);
  std::ranges::generate(rows, [&] { return FileRow(10 + next_id_++); });
  Create(rows);
  Table table = Append(uri_, {Marked(2)});
  Must(Delete(table, "__global_attrs__.id >= 10"));
  Must(Purge(table, kPredicate));
  std::filesystem::remove_all(uri_ + "/_nd/withheld");
  Must(Restore(table, 1));
  EXPECT_TRUE(IsWithheld(2));
}

TEST_F(Purging, ManyWithheldRowsMoveOutOfTheManifest) {
  std::vector<Dataset> rows(9000);
  std::ranges::generate(rows, [&] { return FileRow(next_id_++); });
  Table table = Create(rows);
  for (const int below : {1000, 1500, 1600, 8900}) {
    Must(Delete(table, fmt::format("__global_attrs__.id < {}", below)));
    Must(CleanupOldVersions(table, std::chrono::seconds(0)));
    EXPECT_TRUE(IsWithheld(0) && IsWithheld(below - 1) && !IsWithheld(below)) << below;
    EXPECT_EQ(FilesIn(uri_).size(), below > 1024 ? 5 : 4);
  }
  EXPECT_LT(BytesIn(uri_ + "/_versions"), 2000);
}

}  // namespace
}  // namespace lance_nd
