#include "cli/scheduler.h"

#include <sys/socket.h>
#include <sys/un.h>

#include "cli/python_process.h"

namespace lance_nd::cli {
namespace {

using arrow::internal::FileDescriptor;

constexpr PythonModule kDaskClient{"lance_nd._dask.bridge", "Dask's client",
                                   "--scheduler needs a Python with lance_nd and distributed"};

class Bridge {
 public:
  // Returns the slots.
  Result<int> Start(const std::vector<std::string>& settings, const arrow::StopToken& stop) {
    const Result<std::string> answer = process_.Start(settings, stop);
    if (!answer.ok()) process_.Kill();  // It may still be connecting.
    ARROW_RETURN_NOT_OK(answer);
    address_.sun_family = AF_UNIX;
    answer->copy(address_.sun_path, sizeof(address_.sun_path) - 1, answer->find(' ') + 1);
    return std::stoi(*answer);
  }

  Result<std::string> Run(const std::string& task, const arrow::StopToken& stop) const {
    const FileDescriptor connection(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(connection.fd(), reinterpret_cast<const sockaddr*>(&address_), sizeof(address_)) !=
        0) {
      return SystemError(errno, "reach", kDaskClient.title);
    }
    ARROW_RETURN_NOT_OK(process_.Send(connection, task));
    shutdown(connection.fd(), SHUT_WR);
    return process_.ReceiveAnswer(connection, stop);
  }

 private:
  PythonProcess process_{kDaskClient};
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
