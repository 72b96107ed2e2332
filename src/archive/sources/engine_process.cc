#include "archive/sources/engine_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include <arrow/util/string.h>

#include "base/python.h"
#include "formats/worker/worker_process.h"

namespace lance_nd {
namespace archive {

using arrow::internal::FileDescriptor;

Status EngineProcess::Start() {
  if (pid_ != 0) return Status::OK();
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError(errno, "start", "Python");
  socket_ = FileDescriptor(ends[0]);
  const std::string python = FindPython();
  Status started = Spawn(python, FileDescriptor(ends[1]).fd());
  std::vector<std::string> settings = {options_.engine};
  for (const auto& [key, value] : options_.engine_options)
    settings.insert(settings.end(), {key, value});
  if (started.ok()) started = Ask(settings);
  if (!started.ok()) End();
  if (!started.IsIOError()) return started;
  return InvalidArgument(
      "the engine '{}' needs a Python with lance_nd, which LANCE_ND_PYTHON can name; {} did not "
      "start ({})",
      options_.engine, python, started.message());
}

Status EngineProcess::Convert(const std::string& source, const std::string& target) {
  Status answer = Ask({source, target});
  if (!answer.IsIOError()) return answer;
  return InvalidArgument("the engine '{}' crashed on it ({})", options_.engine, answer.message());
}

Status EngineProcess::Spawn(std::string python, int socket) {
  // -P keeps Python from importing what lies in the working folder, which may be the archive.
  std::array<std::string, 4> words = {std::move(python), "-P", "-m", "lance_nd._convert.server"};
  std::array<char*, words.size() + 1> arguments{};
  for (size_t index = 0; index < words.size(); ++index) arguments[index] = words[index].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  // Ctrl+C reaches the whole process group, and must not look like a bad source.
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &blocked);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
  pid_t pid = 0;
  const int error =
      posix_spawnp(&pid, arguments[0], &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return Status::IOError(std::strerror(error));
  pid_ = pid;
  return Status::OK();
}

// A request is a line of words in hex. An answer is a line too, empty unless it says what is wrong.
Status EngineProcess::Ask(const std::vector<std::string>& words) {
  std::string request;
  for (const std::string& word : words) request += arrow::HexEncode(word) + " ";
  request += '\n';
  for (std::string_view rest = request; !rest.empty();) {
    const ssize_t count = send(socket_.fd(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) break;  // It has ended, and the answer says how.
    if (count > 0) rest.remove_prefix(count);
  }
  std::string line;
  std::array<char, 4096> buffer{};
  while (!line.ends_with('\n')) {
    ARROW_RETURN_NOT_OK(options_.control.stop.Poll());
    pollfd input{.fd = socket_.fd(), .events = POLLIN};
    if (poll(&input, 1, netcdf::kStopPollInterval.count()) <= 0) continue;
    const ssize_t count = ::read(socket_.fd(), buffer.data(), buffer.size());
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return Status::IOError(netcdf::DescribeEnd(End()));
    line.append(buffer.data(), count);
  }
  line.pop_back();
  return line.empty() ? Status::OK() : InvalidArgument("{}", line);
}

int EngineProcess::End() {
  int wait_status = 0;
  // If the host program reaps children itself, the id may be another process's by now.
  if (pid_ != 0 && waitpid(pid_, &wait_status, WNOHANG) == 0) {
    kill(pid_, SIGKILL);
    while (waitpid(pid_, &wait_status, 0) < 0 && errno == EINTR) {
    }
  }
  pid_ = 0;
  return wait_status;
}

Status CheckEngine(const IngestOptions& options) {
  // With an executor, only its workers need the engine.
  if (options.engine.empty() || options.write.executor) return Status::OK();
  return EngineProcess(options).Start();
}

}  // namespace archive

void UsePython(std::string program) { SetDefaultPython(std::move(program)); }

}  // namespace lance_nd
