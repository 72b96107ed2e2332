// A process may freeze, or die, between a check and the step that relies on it.

#include "lance_nd/verify.h"
#include "maintenance/fixture.h"
#include "read/table.h"
#include "table/commit/lease.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

using std::chrono::seconds;

class Stalls : public MaintenanceTest {
 protected:
  Stalls() {
    AddFragment(2);
    Write(uri_, {Row(9)}, {.mode = WriteMode::kOverwrite});
  }

  void Freeze() {
    for (const std::string& name : FilesIn(uri_)) Age(name, seconds(120));
    clock_ahead_ += std::chrono::hours(1);
  }

  void BeforeOurPut(const std::function<void()>& meanwhile) {
    store_->Once("PutIfAbsent", "", [meanwhile] {
      meanwhile();
      return Status::OK();
    });
  }

  Result<Table> AppendOurs(int64_t id) {
    Writer writer = Must(write::OpenWriter(Environment(), {.mode = WriteMode::kAppend}));
    Must(writer.Write(Row(id)));
    return writer.Finish();
  }

  CleanupResult RivalCleanup() { return Must(CleanupOldVersions(Rival(), seconds(0))); }
};

TEST_F(Stalls, AFrozenRestoreStillHoldsItsSource) {
  Table table = Open();
  BeforeOurPut([&] {
    Freeze();
    EXPECT_EQ(RivalCleanup().held_versions, std::vector<uint64_t>{1});
  });
  Must(Restore(table, 1));
  EXPECT_EQ(IdsOf(Rival()), Sequence(2));
}

TEST_F(Stalls, ADeadRestoreHoldsNothingAfterTheNextCommit) {
  Must(store_->Touch("_nd/leases/restore-1-60-0123456789abcdef.lease"));
  Freeze();
  EXPECT_EQ(RivalCleanup().old_versions, 0);
  Append(uri_, {Row(10)});
  EXPECT_EQ(RivalCleanup().old_versions, 2);
  EXPECT_TRUE(Must(table::ListLeases(*store_)).empty());
}

TEST_F(Stalls, APurgeWhoseFilesWereTakenDoesNotCallTheTableDamaged) {
  Append(uri_, {FileRow(10), FileRow(11)});
  Table table = Open();
  BeforeOurPut([&] {
    Freeze();
    Table rival = Rival();
    Must(Purge(rival, "__global_attrs__.id = 9"));
  });
  EXPECT_TRUE(Fails(Purge(table, "__global_attrs__.id = 10"), ErrorKind::kCommitConflict,
                    "was removed before it could be committed"));
  Must(Purge(table, "__global_attrs__.id = 10"));
  EXPECT_EQ(IdsOf(Rival()), std::vector<int64_t>{11});
}

TEST_F(Stalls, APurgeShutsOutAFrozenWriterBeforeItTakesItsFiles) {
  BeforeOurPut([&] {
    Freeze();
    Table other = Rival();
    const uint64_t planned = Must(Purge(other, "false", {.dry_run = true})).version;
    EXPECT_EQ(Must(Purge(other, "false")).version, planned);
  });
  EXPECT_TRUE(Fails(AppendOurs(10), ErrorKind::kCommitConflict, "removed before it could be"));
  EXPECT_EQ(IdsOf(Rival()), Ids{9});
}

TEST_F(Stalls, ATagIsRefusedWhileAFrozenCleanupMayRemoveItsVersion) {
  const std::string lease = "_nd/leases/cleanup-1-20-0123456789abcdef.lease";
  Must(store_->Touch(lease));
  Freeze();
  const Table first = Must(Table::Open(uri_, 1));
  EXPECT_TRUE(Fails(CreateTag(first, "old"), ErrorKind::kCommitConflict, lease));
  Must(CreateTag(Rival(), "latest"));
  Must(store_->Remove({lease}));
  Must(CreateTag(first, "old"));
}

TEST_F(Stalls, ATagThatComesTooLateIsTakenBack) {
  const Table first = Must(read::OpenTable(Environment(), 1));
  BeforeOurPut([&] {
    Freeze();
    RivalCleanup();
  });
  EXPECT_TRUE(Fails(CreateTag(first, "old"), ErrorKind::kVersionNotFound, "removed by a cleanup"));
  EXPECT_TRUE(Must(Tags(Rival())).empty());
}

TEST_F(Stalls, AManifestUnderAReusedNumberIsNeverRead) {
  bool is_dead = false;
  store_->hook = [&](std::string_view call, const std::string&) {
    if (call == "PutIfAbsent") {
      Append(uri_, {Row(11)});
      Append(uri_, {Row(12)});
      RivalCleanup();
    }
    is_dead |= call == "PutIfAbsentDone";
    return is_dead ? Status::IOError("killed") : Status::OK();
  };
  EXPECT_FALSE(AppendOurs(10).ok());
  EXPECT_EQ(VersionNumbers(), (std::vector<uint64_t>{3, 4}));
  Table table = Rival();
  EXPECT_TRUE(Fails(Checkout(table, 3), ErrorKind::kVersionNotFound, "never committed"));
  EXPECT_TRUE(Fails(Restore(table, 3), ErrorKind::kVersionNotFound, "never committed"));
  EXPECT_TRUE(Must(Verify(table, {.all_versions = true})).ok());
  EXPECT_EQ(RivalCleanup().old_versions, 1);
}

TEST_F(Stalls, APurgeSeesAPinWhateverItsClockSays) {
  const Pin pin = Must(Pin::Take(Must(Table::Open(uri_, 1))));
  clock_ahead_ = std::chrono::hours(5);
  Table table = Open();
  EXPECT_TRUE(Fails(Purge(table, "__global_attrs__.id = 0"), ErrorKind::kInvalidArgument,
                    "a pin holds version 1"));
  EXPECT_EQ(Rival().version(), 2);
}

}  // namespace
}  // namespace lance_nd
