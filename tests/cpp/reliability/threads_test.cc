// Threads that run freely, for TSan: they share handles and pins, and change one table at once.

#include <future>

#include "lance_nd/maintenance.h"
#include "lance_nd/verify.h"
#include "reliability/sample_rows.h"

namespace lance_nd::reliability {
namespace {

// In memory a table counts as remote, and so gets many more threads than on a disk.
class Threads : public ::testing::TestWithParam<std::string> {
 protected:
  Table AppendIds(const Ids& ids, WriteMode mode = WriteMode::kAppend) const {
    const WriteOptions options{
        .mode = mode, .casting = Casting::kAuto, .stats = true, .target_fragment_bytes = 2000};
    // A cleanup may overtake a commit, which is then to be tried again.
    while (true) {
      Result<Table> table = WriteSampleRows(Writer::Open(uri_, options), ids);
      if (KindOf(table.status()) != ErrorKind::kCommitConflict) return Must(std::move(table));
    }
  }

  static void RunTogether(const std::vector<std::function<void()>>& jobs) {
    std::vector<std::future<void>> running;
    running.reserve(jobs.size());
    for (const auto& job : jobs) running.push_back(std::async(std::launch::async, job));
    for (auto& job : running) job.get();
  }

  TempDir dir_;
  const std::string uri_ =
      GetParam() == "disk" ? dir_ / "t.lance" : "memory://threads" + dir_.path();
};

TEST_P(Threads, ReadThroughOneHandle) {
  const Ids ids = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  AppendIds(ids, WriteMode::kCreate);
  const Table table = Must(Table::Open(uri_));
  const Pin pin = Must(Pin::Take(table, {.ttl = std::chrono::seconds(1)}));
  const auto read = [&] {
    EXPECT_EQ(Must(ReadSampleRows(table)), ids);
    EXPECT_EQ(IdsOf(table, "nd_any(x1 > 0)"), (Ids{1, 7}));
    EXPECT_EQ(IdsOf(table, "x1 IS NOT NULL AND abs(__global_attrs__.id - 6) < 2"), Ids{7});
    EXPECT_EQ(Must(Info(table)).rows, 12);
    Table copy = table;
    EXPECT_TRUE(Must(Verify(copy)).ok());
    ARROW_UNUSED(pin.status());
  };
  RunTogether({read, read, read, read});
}

TEST_P(Threads, EncodeAndCompactLargeRows) {
  std::vector<Dataset> rows;
  rows.reserve(8);
  for (int64_t id = 8; id-- > 0;) {
    rows.push_back(Row(id, {Vector("v", Noise(100'000, id)), Vector("w", Noise(70'000, id))}));
  }
  Table table = Write(uri_, rows, {.target_fragment_bytes = 1 << 20});
  Must(Compact(table, {.target_fragment_bytes = 2 << 20, .sort_by = {"id"}}));
  std::ranges::reverse(rows);
  EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
}

TEST_P(Threads, ChangeOneTableAtOnce) {
  constexpr int64_t kRounds = 6;
  AppendIds({0}, WriteMode::kCreate);
  const auto until_done = [this](const std::function<Status(Table&)>& change) {
    for (Status status;;) {
      Table table = Must(Table::Open(uri_));
      status = change(table);
      if (KindOf(status) != ErrorKind::kCommitConflict) return Must(status);
    }
  };
  const auto write = [&](int64_t first) {
    for (int64_t id = first; id < first + 2 * kRounds; id += 2) {
      AppendIds({id, id + 1});
      until_done([&](Table& table) { return Delete(table, IdIn({id})).status(); });
    }
  };
  const auto maintain = [&] {
    for (int round = 0; round < kRounds; ++round) {
      until_done([](Table& table) { return Compact(table).status(); });
      until_done([](Table& table) { return CleanupOldVersions(table, {{}, 3}).status(); });
    }
  };
  const auto read = [&] {
    for (int round = 0; round < kRounds; ++round) {
      Table table = Must(Table::Open(uri_));
      const Pin pin = Must(Pin::TakeLatest(table));
      EXPECT_EQ(std::ssize(Must(ReadSampleRows(table))), table.num_rows());
    }
  };
  RunTogether({[&] { write(100); }, [&] { write(200); }, maintain, read});

  Ids expected = {0};
  for (int64_t id = 1; id < 2 * kRounds; id += 2)
    expected.insert(expected.end(), {100 + id, 200 + id});
  EXPECT_TRUE(std::ranges::is_permutation(Must(ReadSampleRows(Must(Table::Open(uri_)))), expected));
  EXPECT_TRUE(Must(Verify(uri_, {.all_versions = true})).ok());
}

INSTANTIATE_TEST_SUITE_P(Stores, Threads, ::testing::Values("disk", "memory"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace lance_nd::reliability
