#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <filesystem>
#include <sstream>
#include <thread>

#include <arrow/array/array_base.h>

#include "formats/fixtures.h"

namespace lance_nd::netcdf {
namespace {

using namespace std::chrono_literals;

std::vector<pid_t> Children() {
  std::vector<pid_t> children;
  for (const auto& process : std::filesystem::directory_iterator("/proc")) {
    const std::string name = process.path().filename();
    if (name.find_first_not_of("0123456789") != std::string::npos) continue;
    const std::string status = ReadBytes(process.path() / "status");
    if (status.find(fmt::format("\nPPid:\t{}\n", getpid())) == std::string::npos) continue;
    children.push_back(std::stoi(name));
  }
  return children;
}

class WorkersTest : public ::testing::Test {
 protected:
  void TearDown() override {
    unsetenv("LANCE_ND_WORKER");
    unsetenv("FAULTY_WORKER_HANGS");
    unsetenv("FAULTY_WORKER_LOOPS");
    unsetenv("FAULTY_WORKER_HURRIES");
    EXPECT_EQ(Children(), std::vector<pid_t>()) << "a worker outlived its call";
  }

  /// File `i` holds the value `i`.
  std::vector<std::string> Numbered(int count) const {
    std::vector<std::string> paths;
    for (int i = 0; i < count; ++i) {
      FileBuilder(paths.emplace_back(folder / std::to_string(i)), NC_CLOBBER)
          .Var("v", NC_INT, {1.0 * i});
    }
    return paths;
  }

  static void UseFaultyWorker() { setenv("LANCE_ND_WORKER", FAULTY_WORKER, 1); }

  TempDir folder;
};

TEST_F(WorkersTest, DeliversInOrderOnTheCallingThread) {
  const std::vector<std::string> paths = Numbered(600);
  const auto caller = std::this_thread::get_id();
  size_t expected = 0;
  Must(ReadFiles(paths, {.jobs = 3}, [&](size_t index, const Result<SourceFile>& file) {
    if (index == 0) std::this_thread::sleep_for(100ms);  // Until the workers have to wait.
    EXPECT_EQ(index, expected++);
    EXPECT_EQ(std::this_thread::get_id(), caller);
    EXPECT_EQ(Show(Get(Must(file).dataset, "v")), fmt::format("int32 [{}]", index));
    struct stat status{};
    stat(paths[index].c_str(), &status);
    EXPECT_EQ(file->size, status.st_size);
    EXPECT_EQ(file->mtime_ns, status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec);
    return Status::OK();
  }));
  EXPECT_EQ(expected, paths.size());
}

TEST_F(WorkersTest, DoesNotReadFarAheadOfASlowConsumer) {
  const std::string big = folder / "big.nc";
  FileBuilder(big, NC_CLOBBER).Var("v", NC_DOUBLE, std::vector<double>(2 * 1024 * 1024));
  int read = 0;
  // Half of it is for files, and these have 16 MiB each.
  Must(ReadFiles(std::vector(40, big), {.jobs = 2, .memory_limit = 320 << 20},
                 [&](size_t index, const Result<SourceFile>& file) {
                   if (index == 0) {
                     std::this_thread::sleep_for(500ms);
                     std::filesystem::remove(big);
                   }
                   read += file.ok() ? 1 : 0;
                   return Status::OK();
                 }));
  EXPECT_LE(read, 10);
}

TEST_F(WorkersTest, ALargeAnswerStaysWholeWhileItWaitsInTheSocket) {
  // Small enough to be asked for ahead, and so many that the reading stops in the middle.
  constexpr int kFiles = 160;
  constexpr int kValues = 128 * 1000;
  std::vector<std::string> paths;
  for (int i = 0; i < kFiles; ++i) {
    const std::string path = folder / std::to_string(i % 7);
    if (i < 7) FileBuilder(path, NC_CLOBBER).Var("v", NC_DOUBLE, std::vector(kValues, 1.0 * i));
    paths.push_back(path);
  }
  Must(ReadFiles(paths, {.jobs = 1}, [&](size_t index, const Result<SourceFile>& file) {
    if (index == 0) std::this_thread::sleep_for(300ms);
    const double* values = Get(Must(file).dataset, "v").values->data()->GetValues<double>(1);
    EXPECT_EQ(std::count(values, values + kValues, index % 7), kValues) << index;
    return Status::OK();
  }));
}

TEST_F(WorkersTest, AFileThatCrashesItsWorkerFailsAlone) {
  const std::vector<std::string> paths = Numbered(30);
  const auto crashes = [](size_t index) {
    return index == 0 || index == 11 || index == 12 || index == 29;
  };
  for (size_t i = 0; i < paths.size(); ++i) {
    if (crashes(i)) FileBuilder(paths[i]).Attr("title", "t");
  }
  UseFaultyWorker();
  size_t seen = 0;
  Must(ReadFiles(paths, {.jobs = 2}, [&](size_t index, const Result<SourceFile>& file) {
    ++seen;
    if (crashes(index)) {
      EXPECT_TRUE(Fails(file, ErrorKind::kInvalidArgument, paths[index] + ": the file crashed"));
    } else {
      EXPECT_EQ(Show(Get(Must(file).dataset, "v")), fmt::format("int32 [{}]", index));
    }
    return Status::OK();
  }));
  EXPECT_EQ(seen, paths.size());
}

TEST_F(WorkersTest, AFileOnWhichItsWorkerWaitsOrLoopsFailsAlone) {
  const std::vector<std::string> paths = Numbered(3);
  FileBuilder(paths[1]).Attr("title", "t");
  UseFaultyWorker();
  setenv("FAULTY_WORKER_HURRIES", "1", 1);
  for (const auto& fault : {std::pair{"FAULTY_WORKER_HANGS", "stood still for 10 seconds"},
                            {"FAULTY_WORKER_LOOPS", "20 seconds of processor time"}}) {
    setenv(fault.first, "1", 1);
    std::vector<Status> outcomes;
    Must(ReadFiles(paths, {.jobs = 1}, [&](size_t, const Result<SourceFile>& file) {
      outcomes.push_back(file.status());
      return Status::OK();
    }));
    unsetenv(fault.first);
    EXPECT_TRUE(outcomes.at(0).ok() && outcomes.at(2).ok());
    EXPECT_TRUE(Fails(outcomes[1], ErrorKind::kInvalidArgument, fault.second));
  }
}

TEST_F(WorkersTest, AnErrorFromTheConsumerEndsTheRun) {
  size_t seen = 0;
  const Status status = ReadFiles(Numbered(50), {}, [&](size_t, const Result<SourceFile>&) {
    return ++seen == 3 ? Corrupt("enough") : Status::OK();
  });
  EXPECT_TRUE(Fails(status, ErrorKind::kCorrupt, "enough"));
  EXPECT_EQ(seen, 3);
}

TEST_F(WorkersTest, WorkersOutliveAnInterrupt) {
  std::vector<pid_t> first;
  Must(ReadFiles(Numbered(600), {.jobs = 1}, [&](size_t index, const Result<SourceFile>& file) {
    if (index == 0) {
      first = Children();
      for (const pid_t worker : first) kill(worker, SIGINT);
    }
    if (index == 300) {
      EXPECT_EQ(Children(), first);
    }
    return file.status();
  }));
  EXPECT_EQ(first.size(), 1);
}

TEST_F(WorkersTest, AStopRequestEndsHungWorkersAndRemovesPartialFiles) {
  FileBuilder(folder / "a.nc").Attr("title", "t");
  const TempDir out;
  std::optional<ExportJob> job = ExportJob{out / "a.nc", Must(Read(folder / "a.nc"))};
  UseFaultyWorker();
  setenv("FAULTY_WORKER_HANGS", "1", 1);
  for (const bool writing : {false, true}) {
    arrow::StopSource stop;
    const std::jthread stopper([&] {
      std::this_thread::sleep_for(200ms);
      stop.RequestStop();
    });
    const Status status =
        writing ? WriteFiles([&] { return std::exchange(job, std::nullopt); }, 1, stop.token())
                : Read(folder / "a.nc", {.stop = stop.token()}).status();
    EXPECT_TRUE(status.IsCancelled()) << status.ToString();
  }
  EXPECT_TRUE(std::filesystem::is_empty(out.path()));
}

TEST_F(WorkersTest, ACrashDuringExportLeavesNoFile) {
  UseFaultyWorker();
  EXPECT_TRUE(
      Fails(Export({{folder / "a.nc", {}}}), ErrorKind::kOther, "a.nc: the writer crashed"));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(WorkersTest, AWorkerThatCannotStartFailsTheRunAndNoFile) {
  const std::vector<std::string> paths = Numbered(2);
  for (const std::string& program : {folder / "absent", std::string("/bin/false")}) {
    setenv("LANCE_ND_WORKER", program.c_str(), 1);
    const auto skip_errors = [](size_t, const Result<SourceFile>&) { return Status::OK(); };
    EXPECT_TRUE(
        Fails(ReadFiles(paths, {}, skip_errors), ErrorKind::kOther, "cannot start " + program));
  }
}

}  // namespace
}  // namespace lance_nd::netcdf
