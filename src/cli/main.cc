#include <fcntl.h>
#include <unistd.h>

#include <exception>

#include "cli/parser.h"
#include "cli/signals.h"

namespace lance_nd::cli {
namespace {

Result<int> RunGuarded(const std::vector<std::string>& words, Invocation& call) {
  try {
    ARROW_ASSIGN_OR_RAISE(const int exit_code, RunCommandLine(words, call));
    Status printed = call.console.Flush();
    if (!printed.ok() && !call.has_effects) return printed;
    if (!printed.ok())
      call.console.Log(Level::kWarning, "the work is done, but: " + printed.message());
    return exit_code;
  } catch (const std::bad_alloc&) {
    return Status::OutOfMemory("out of memory");
  } catch (const std::exception& error) {
    return Status::UnknownError(error.what());
  }
}

// A file that took the number of a closed stream would get our messages. These take no writes.
void FillClosedStreams() {
  for (int number = 0; number <= STDERR_FILENO; ++number) {
    if (fcntl(number, F_GETFD) < 0) open("/dev/null", O_RDONLY);  // It gets the lowest free number.
  }
}

int Main(const std::vector<std::string>& words) {
  FillClosedStreams();
  const arrow::StopToken stop = StopOnSignals();
  Console console(stop);
  Invocation call{console, stop};
  const Result<int> exit_code = RunGuarded(words, call);
  if (exit_code.ok()) return *exit_code;
  const Status& error = exit_code.status();
  console.Log(Level::kError,
              error.IsCancelled() ? "interrupted; " + call.after_interruption : error.message());
  return error.IsCancelled() ? kInterruptedExitCode : 1;
}

}  // namespace
}  // namespace lance_nd::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if memory runs out.
  return lance_nd::cli::Main({argv + 1, argv + argc});
}
