#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include <arrow/util/cancel.h>
#include <arrow/util/io_util.h>

#include "base/errors.h"

namespace lance_nd::cli {

/// A module of the Python package that does a part of a command's work.
struct PythonModule {
  const char* name;
  /// These are for messages.
  const char* title;
  const char* needs;
};

/// Runs such a module. Its standard input is a socket, and it ends when we hang up.
class PythonProcess {
 public:
  using Socket = arrow::internal::FileDescriptor;

  explicit PythonProcess(const PythonModule& module) : module_(module) {}
  PythonProcess(const PythonProcess&) = delete;
  PythonProcess& operator=(const PythonProcess&) = delete;
  ~PythonProcess();

  /// Gives its answer to the settings. They go through the socket, as a line of words in hex, since
  /// others can see a command line.
  Result<std::string> Start(const std::vector<std::string>& settings, const arrow::StopToken& stop);
  void Kill() const;

  Status Send(const Socket& socket, std::string_view bytes) const;
  /// An answer is "+" and a result, or "-" and a message. It ends where the other side stops
  /// sending.
  Result<std::string> ReceiveAnswer(const Socket& socket, const arrow::StopToken& stop) const;

 private:
  Status Spawn(const Socket& input);

  const PythonModule module_;
  pid_t process_ = 0;
  Socket control_;
};

}  // namespace lance_nd::cli
