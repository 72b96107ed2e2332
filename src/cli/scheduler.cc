#include "cli/scheduler.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include <arrow/util/io_util.h>
#include <arrow/util/string.h>

#include "base/python.h"

namespace lance_nd::cli {
namespace {

using arrow::internal::FileDescriptor;

Status Send(const FileDescriptor& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t count = send(socket.fd(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return SystemError(errno, "reach", "Dask's client");
    if (count > 0) bytes.remove_prefix(count);
  }
  return Status::OK();
}

// An answer is "+" and a result, or "-" and a message. It ends where the other side stops sending.
Result<std::string> ReceiveAnswer(const FileDescriptor& socket, const arrow::StopToken& stop) {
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
  return Status::IOError(
      "Dask's client has ended; --scheduler needs a Python with lance_nd and distributed, which "
      "LANCE_ND_PYTHON can name");
}

class Bridge {
 public:
  Bridge() = default;
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;

  ~Bridge() {
    if (process_ <= 0) return;
    if (address_.sun_family != AF_UNIX) kill(process_, SIGKILL);  // It may still be connecting.
    ARROW_UNUSED(control_.Close());
    waitpid(process_, nullptr, 0);
  }

  // The settings go through a socket, since others can see a command line. Returns the slots.
  Result<int> Start(const std::vector<std::string>& settings, const arrow::StopToken& stop) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
      return SystemError(errno, "start", "Dask's client");
    }
    control_ = FileDescriptor(ends[0]);
    ARROW_RETURN_NOT_OK(Spawn(FileDescriptor(ends[1])));
    std::string line;
    for (const std::string& setting : settings) line += arrow::HexEncode(setting) + " ";
    ARROW_UNUSED(Send(control_, line + "\n"));  // If it has ended, the answer says so.
    ARROW_ASSIGN_OR_RAISE(const std::string answer, ReceiveAnswer(control_, stop));
    address_.sun_family = AF_UNIX;
    answer.copy(address_.sun_path, sizeof(address_.sun_path) - 1, answer.find(' ') + 1);
    return std::stoi(answer);
  }

  Result<std::string> Run(const std::string& task, const arrow::StopToken& stop) const {
    const FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(connection.fd(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) !=
        0) {
      return SystemError(errno, "reach", "Dask's client");
    }
    ARROW_RETURN_NOT_OK(Send(connection, task));
    shutdown(connection.fd(), SHUT_WR);
    return ReceiveAnswer(connection, stop);
  }

 private:
  Status Spawn(const FileDescriptor& input) {
    std::array<std::string, 3> words = {FindPython(), "-m", "lance_nd._dask.bridge"};
    const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data()};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input.fd(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    const int error =
        posix_spawnp(&process_, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    if (error == 0) return Status::OK();
    return SystemError(error, "start Dask's client (LANCE_ND_PYTHON can name a Python) with",
                       words[0]);
  }

  pid_t process_ = 0;
  FileDescriptor control_;
  sockaddr_un address_{};
};

}  // namespace

Result<Executor> ConnectToScheduler(const std::string& address, const std::string& table,
                                    const StorageOptions& storage, const arrow::StopToken& stop) {
  std::vector<std::string> settings = {address, table};
  for (const auto& [key, value] : storage) settings.insert(settings.end(), {key, value});
  const auto bridge = std::make_shared<Bridge>();
  ARROW_ASSIGN_OR_RAISE(const int slots, bridge->Start(settings, stop));
  return Executor{[bridge](const std::string& task, const arrow::StopToken& token) {
                    return bridge->Run(task, token);
                  },
                  slots};
}

}  // namespace lance_nd::cli
