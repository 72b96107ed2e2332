#include <condition_variable>
#include <thread>

#include <arrow/util/thread_pool.h>

#include "base/tasks.h"
#include "hooked_store.h"
#include "rows.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

/// Counts the data files that are open. None finishes until `together` have been finishing at once.
class SlowToFinish : public HookedStore {
 public:
  SlowToFinish(const std::string& path, int together) : HookedStore(path), together_(together) {}

  int most_open = 0;

  Result<std::unique_ptr<store::OutputFile>> Create(const std::string& name) override {
    ARROW_ASSIGN_OR_RAISE(auto file, HookedStore::Create(name));
    if (!name.starts_with("data/")) return file;
    const std::scoped_lock lock(counts_);
    most_open = std::max(most_open, ++open_);
    return std::make_unique<Held>(*this, std::move(file));
  }

  Result<bool> PutIfAbsent(const std::string& name, ByteSpan content) override {
    const std::scoped_lock lock(counts_);
    EXPECT_EQ(open_, 0) << "the commit came before the files were safe";
    return HookedStore::PutIfAbsent(name, content);
  }

 private:
  struct Held : store::OutputFile {
    Held(SlowToFinish& owner, std::unique_ptr<store::OutputFile> file)
        : owner(owner), file(std::move(file)) {}
    Status Append(ByteSpan bytes) override { return file->Append(bytes); }
    Status Finish() override {
      std::unique_lock lock(owner.counts_);
      ++owner.begun_;
      owner.changed_.notify_all();
      if (!owner.changed_.wait_for(lock, std::chrono::minutes(1),
                                   [&] { return owner.begun_ >= owner.together_; })) {
        return Status::IOError("the other files never came");
      }
      --owner.open_;
      return file->Finish();
    }
    SlowToFinish& owner;
    std::unique_ptr<store::OutputFile> file;
  };

  const int together_;
  std::mutex counts_;
  std::condition_variable changed_;
  int open_ = 0, begun_ = 0;
};

std::vector<Dataset> NoisyRows(int count, int64_t length) {
  std::vector<Dataset> rows;
  rows.reserve(count);
  for (int id = 0; id < count; ++id) rows.push_back(Row(id, {Vector("v", Noise(length, id))}));
  return rows;
}

Result<Table> WriteThrough(const std::shared_ptr<store::Store>& store,
                           const std::vector<Dataset>& rows, const WriteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(Writer writer, write::OpenWriter({store}, options));
  for (const Dataset& row : rows) ARROW_RETURN_NOT_OK(writer.Write(row));
  return writer.Finish();
}

TEST(WriteParallelism, IsTheNumberOfFragmentsInFlight) {
  const std::vector<Dataset> rows = NoisyRows(12, 100);
  for (const int parallelism : {0, 1, 2, 5}) {
    const TempDir folder;
    const int expected = std::max(parallelism, 1);
    const auto store = std::make_shared<SlowToFinish>(folder.path(), expected);
    const Table table = Must(
        WriteThrough(store, rows, {.target_fragment_bytes = 1, .write_parallelism = parallelism}));
    EXPECT_EQ(store->most_open, expected);
    EXPECT_EQ(table.num_fragments(), 12);
    EXPECT_EQ(Describe(ReadAll(table)), Describe(rows));
  }
}

TEST(WriteParallelism, OfOneEncodesOnTheCallersThread) {
  const TempDir folder;
  const auto store = std::make_shared<HookedStore>(folder.path());
  std::set<std::thread::id> threads;
  store->hook = [&](std::string_view call, const std::string&) {
    if (call == "Append") threads.insert(std::this_thread::get_id());
    return Status::OK();
  };
  Must(WriteThrough(store, NoisyRows(8, 1 << 20), {.write_parallelism = 1}));
  EXPECT_EQ(threads, std::set{std::this_thread::get_id()});
}

TEST(WriteParallelism, GroupsShareTheSpareThreads) {
  const auto spare = std::make_shared<SpareThreads>(1);
  std::atomic<bool> may_end = false;
  TaskGroup first, second;
  first.DrawFrom(spare);
  second.DrawFrom(spare);
  first.Spawn([&] {
    may_end.wait(false);
    return Status::OK();
  });
  EXPECT_EQ(*spare, 0);
  std::set<std::thread::id> threads;
  for (int task = 0; task < 100; ++task) {
    second.Spawn([&] {
      threads.insert(std::this_thread::get_id());
      return Status::OK();
    });
  }
  Must(second.Wait());
  EXPECT_EQ(threads, std::set{std::this_thread::get_id()});
  may_end = true;
  may_end.notify_all();
  Must(first.Wait());
  arrow::internal::GetCpuThreadPool()->WaitForIdle();
  EXPECT_EQ(*spare, 1);
}

TEST(WriteParallelism, AFileThatFailsInTheBackgroundFailsTheWrite) {
  for (int victim = 0; victim < 6; ++victim) {
    const TempDir folder;
    const auto store = std::make_shared<HookedStore>(folder.path());
    int finished = 0;
    store->hook = [&](std::string_view call, const std::string&) {
      return call == "Finish" && finished++ == victim ? Status::IOError("no space") : Status::OK();
    };
    const Result<Table> table = WriteThrough(store, NoisyRows(6, 100),
                                             {.target_fragment_bytes = 1, .write_parallelism = 4});
    EXPECT_TRUE(Fails(table, ErrorKind::kOther, "no space"));
    EXPECT_TRUE(FilesIn(folder.path()).empty());
  }
}

TEST(WriteParallelism, MustNotBeNegative) {
  const TempDir folder;
  EXPECT_TRUE(Fails(Writer::Open(folder.path(), {.write_parallelism = -1}),
                    ErrorKind::kInvalidArgument, "write_parallelism"));
}

}  // namespace
}  // namespace lance_nd
