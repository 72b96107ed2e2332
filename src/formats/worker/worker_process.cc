#include "formats/worker/worker_process.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include "base/own_location.h"
#include "formats/worker/protocol.h"

namespace lance_nd::netcdf {
namespace {

Result<std::string> FindWorker() {
  const char* chosen = std::getenv("LANCE_ND_WORKER");
  if (chosen != nullptr && chosen[0] != '\0') return chosen;
  const std::string& folder = FindOwnLocation().folder.native();
  for (const char* relative : {"/../bin/lance-nd-worker", "/lance-nd-worker"}) {
    std::string path = folder + relative;
    if (access(path.c_str(), X_OK) == 0) return path;
  }
  return Status::IOError(fmt::format(
      "cannot find lance-nd-worker in {0}/../bin or {0}; reinstall, or set LANCE_ND_WORKER to it",
      folder));
}

/// Ours, and unless the user tunes glibc, a larger cache of small blocks for malloc: a file's
/// header makes thousands, which are freed together.
std::vector<char*> WorkerEnvironment() {
  static char tuning[] = "GLIBC_TUNABLES=glibc.malloc.tcache_count=4096";
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    variables.push_back(*variable);
  }
  if (std::getenv("GLIBC_TUNABLES") == nullptr) variables.push_back(tuning);
  variables.push_back(nullptr);
  return variables;
}

Result<pid_t> Spawn(std::string program, int socket) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);

  // Ctrl+C reaches the whole process group, and must not end a worker that is still starting.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);

  pid_t pid = 0;
  char* const arguments[] = {program.data(), nullptr};
  const int error = posix_spawn(&pid, program.c_str(), &actions, &attributes, arguments,
                                WorkerEnvironment().data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return SystemError(error, "start", program);
  return pid;
}

}  // namespace

int WorkerCount(int jobs) {
  if (jobs > 0) return jobs;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
  return std::max<int>(1, std::thread::hardware_concurrency());
}

Result<std::unique_ptr<WorkerProcess>> WorkerProcess::Start(const std::atomic<bool>& cancelled) {
  ARROW_ASSIGN_OR_RAISE(const std::string program, FindWorker());
  int ends[2];
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0) {
    return SystemError(errno, "start", program);
  }
  FileDescriptor ours(ends[0]);
  ARROW_ASSIGN_OR_RAISE(const pid_t pid, Spawn(program, FileDescriptor(ends[1]).fd()));
  auto worker = std::make_unique<WorkerProcess>(pid, Channel(std::move(ours), &cancelled));

  auto greeting = worker->channel().Receive();
  if (greeting.status().IsCancelled()) return greeting.status();
  if (!greeting.ok()) {
    return Status::IOError(fmt::format("cannot start {}: {}", program, DescribeEnd(worker->End())));
  }
  if (MessageReader(*greeting).Get<std::string_view>() != kGreeting) {
    return Status::IOError(fmt::format("{} belongs to another release; reinstall", program));
  }
  return worker;
}

int WorkerProcess::End() {
  if (pid_ == 0) return wait_status_;
  // If the host program reaps children itself, the id may be another process's by now.
  if (waitpid(pid_, &wait_status_, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    while (waitpid(pid_, &wait_status_, 0) < 0 && errno == EINTR) {
    }
  }
  pid_ = 0;
  return wait_status_;
}

std::string DescribeEnd(int wait_status) {
  if (!WIFSIGNALED(wait_status)) return fmt::format("exit code {}", WEXITSTATUS(wait_status));
  if (WTERMSIG(wait_status) == SIGKILL) return "killed, perhaps for lack of memory";
  return strsignal(WTERMSIG(wait_status));
}

int ExitCodeOf(int wait_status) { return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 0; }

Status CrashError(int wait_status) {
  const int exit_code = ExitCodeOf(wait_status);
  if (exit_code == kExitFileShrank) {
    return InvalidArgument("the file changed while being read; try again");
  }
  if (exit_code == kExitOutOfTime) {
    return InvalidArgument(
        "reading the file takes more than the limit of {} seconds of processor time and {} "
        "for each MB; it is probably damaged",
        kProcessorSeconds, kProcessorSecondsPerMegabyte);
  }
  if (exit_code == kExitBlocked) {
    return InvalidArgument(
        "reading the file has stood still for {} seconds; it is probably damaged", kBlockedSeconds);
  }
  return InvalidArgument("the file crashed its reader ({}); it may be damaged",
                         DescribeEnd(wait_status));
}

}  // namespace lance_nd::netcdf
