#include "maintenance/fixture.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using std::chrono::seconds;
using Numbers = std::vector<uint64_t>;

class Holds : public MaintenanceTest {
 protected:
  Holds() {
    for (int i = 0; i < 3; ++i) Write(uri_, {Row(i)}, {.mode = WriteMode::kOverwrite});
  }

  Table At(uint64_t version) { return Must(read::OpenTable(Environment(), version)); }
  // Without the mark of a gap between versions.
  size_t CountFiles() { return FilesIn(uri_).size() - (Must(store_->Stat("_nd/gaps")) ? 1 : 0); }
  Numbers CleanUp() { return Must(CleanupOldVersions(Open(), seconds(0))).held_versions; }
};

TEST_F(Holds, ATagKeepsItsVersionAndNothingElse) {
  Must(CreateTag(At(1), "2026-03-01"));
  EXPECT_EQ(CleanUp(), Numbers{1});
  EXPECT_EQ(CountFiles(), 7);
  EXPECT_EQ(IdsOf(Must(Table::Open(uri_, "2026-03-01"))), Ids{0});
  Must(DeleteTag(Open(), "2026-03-01"));
  EXPECT_EQ(CleanUp(), Numbers{});
  EXPECT_EQ(CountFiles(), 3);
}

TEST_F(Holds, ATagNeverMoves) {
  Must(CreateTag(At(1), "v1"));
  Must(CreateTag(At(1), "v1"));
  EXPECT_TRUE(Fails(CreateTag(At(2), "v1"), ErrorKind::kInvalidArgument, "on version 1"));
  EXPECT_EQ(Must(Tags(Open())), (std::map<std::string, uint64_t>{{"v1", 1}}));
}

TEST_F(Holds, ATagsNameCannotLeadElsewhere) {
  const auto before = FilesIn(dir_.path());
  for (const std::string& name : std::vector<std::string>{"", "12", "../x", "a/b", ".a", "a..b",
                                                          "a.lock", "a b", std::string(300, 'a')}) {
    EXPECT_EQ(KindOf(CreateTag(Open(), name)), ErrorKind::kInvalidArgument) << name;
    EXPECT_TRUE(Fails(DeleteTag(Open(), name), ErrorKind::kVersionNotFound, "no tag")) << name;
    EXPECT_EQ(KindOf(Checkout(Open(), name).status()), ErrorKind::kVersionNotFound) << name;
  }
  EXPECT_EQ(FilesIn(dir_.path()), before);
}

TEST_F(Holds, APinLastsAsLongAsItsLastCopy) {
  std::optional<Pin> pin = Must(Pin::Take(At(2)));
  std::optional<Pin> copy = pin;
  pin.reset();
  EXPECT_EQ(CleanUp(), Numbers{2});
  copy.reset();
  EXPECT_EQ(CleanUp(), Numbers{});
  EXPECT_EQ(VersionNumbers(), Numbers{3});
}

TEST_F(Holds, APinExpiresByTheStoresClockAlone) {
  const std::string pin_of_the_dead = "_nd/leases/pin-1-60-0123456789abcdef.lease";
  Must(store_->Touch(pin_of_the_dead));
  clock_ahead_ = std::chrono::hours(5);
  EXPECT_EQ(CleanUp(), Numbers{1});
  clock_ahead_ = {};
  Age(pin_of_the_dead, seconds(62));
  EXPECT_EQ(CleanUp(), Numbers{});
  EXPECT_EQ(CountFiles(), 3);
}

TEST_F(Holds, APinDoesNotWaitForACleanupThatDied) {
  const std::string lease = "_nd/leases/cleanup-2-20-0123456789abcdef.lease";
  Must(store_->Touch(lease));
  Age(lease, seconds(22));
  EXPECT_TRUE(Must(Pin::Take(At(1))).status().ok());
}

TEST_F(Holds, APinKnowsWhenItsHolderHasStalled) {
  const Pin pin = Must(Pin::Take(At(1)));
  clock_ahead_ = std::chrono::hours(1);
  EXPECT_TRUE(Fails(pin.status(), ErrorKind::kCommitConflict, "renewed"));
}

TEST_F(Holds, WhoeverCannotWriteCanStillRead) {
  store_->hook = [](std::string_view call, const std::string& name) {
    const bool writes = call == "Touch" || call == "Create" || call == "PutIfAbsent";
    return writes ? SystemError(EROFS, "create", name) : Status::OK();
  };
  EXPECT_TRUE(Fails(Must(Pin::Take(At(1))).status(), ErrorKind::kOther, "not pinned"));
  EXPECT_EQ(Must(Diff(At(1), At(3), {.key = "id"})).added.size(), 1);
  EXPECT_EQ(Must(CleanupOldVersions(Open(), {.older_than = {}, .dry_run = true})).old_versions, 2);
  Table table = Open();
  EXPECT_TRUE(Fails(Restore(table, 1U), ErrorKind::kOther, "Read-only"));
}

}  // namespace
}  // namespace lance_nd
