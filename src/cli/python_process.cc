#include "cli/python_process.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <arrow/util/string.h>

#include "base/python.h"

namespace lance_nd::cli {

PythonProcess::~PythonProcess() {
  if (process_ <= 0) return;
  ARROW_UNUSED(control_.Close());
  waitpid(process_, nullptr, 0);
}

Result<std::string> PythonProcess::Start(const std::vector<std::string>& settings,
                                         const arrow::StopToken& stop) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError(errno, "start", module_.title);
  }
  control_ = Socket(ends[0]);
  ARROW_RETURN_NOT_OK(Spawn(Socket(ends[1])));
  std::string line;
  for (const std::string& setting : settings) line += arrow::HexEncode(setting) + " ";
  ARROW_UNUSED(Send(control_, line + "\n"));  // If it has ended, the answer says so.
  return ReceiveAnswer(control_, stop);
}

void PythonProcess::Kill() const {
  if (process_ > 0) kill(process_, SIGKILL);
}

Status PythonProcess::Send(const Socket& socket, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = send(socket.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return SystemError(errno, "reach", module_.title);
    if (count > 0) bytes.remove_prefix(count);
  }
  return Status::OK();
}

Result<std::string> PythonProcess::ReceiveAnswer(const Socket& socket,
                                                 const arrow::StopToken& stop) const {
  constexpr int kPollMilliseconds = 100;
  std::string answer;
  std::array<char, 16384> buffer{};
  while (true) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    pollfd input{.fd = socket.fd(), .events = POLLIN};
    if (poll(&input, 1, kPollMilliseconds) <= 0) continue;
    const ssize_t count = read(socket.fd(), buffer.data(), buffer.size());
    if (count <= 0) break;
    answer.append(buffer.data(), count);
  }
  if (answer.starts_with('+')) return answer.substr(1);
  if (answer.starts_with('-')) return Status::IOError(answer.substr(1));
  ARROW_RETURN_NOT_OK(stop.Poll());  // Ctrl+C ends a Python that is still starting.
  return Status::IOError(fmt::format("{} has ended; {}, which LANCE_ND_PYTHON can name",
                                     module_.title, module_.needs));
}

Status PythonProcess::Spawn(const Socket& input) {
  // -P keeps Python from importing what lies in the working folder, which may be the archive.
  std::array<std::string, 4> words = {FindPython(), "-P", "-m", module_.name};
  const std::array<char*, 5> arguments = {words[0].data(), words[1].data(), words[2].data(),
                                          words[3].data()};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input.fd(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  const int error =
      posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error == 0) return Status::OK();
  return SystemError(
      error, fmt::format("start {} (LANCE_ND_PYTHON can name a Python) with", module_.title),
      words[0]);
}

}  // namespace lance_nd::cli
