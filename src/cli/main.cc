#include <fcntl.h>
#include <unistd.h>

#include <csignal>

#include "base/exceptions.h"
#include "cli/commands/commands.h"

namespace lance_nd::cli {
namespace {

constexpr int kInterruptedExitCode = 130;

arrow::StopSource* stop_source = nullptr;
volatile std::sig_atomic_t was_interrupted = 0;

void OnInterrupt(int signal) {
  if (was_interrupted != 0) _exit(kInterruptedExitCode);
  was_interrupted = 1;
  stop_source->RequestStopFromSignal(signal);
}

// The first Ctrl+C or SIGTERM stops this token, so that the work can tidy up. Whoever sends
// another cannot wait for that, and ends the process; the table is safe either way.
arrow::StopToken StopOnSignals() {
  stop_source = new arrow::StopSource();  // A handler may run until the process is gone.
  struct sigaction action{};
  action.sa_handler = OnInterrupt;
  action.sa_flags = SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
  sigaction(SIGTERM, &action, nullptr);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on file size is then an error like a full disk.
  return stop_source->token();
}

Result<int> RunAndFlush(const std::vector<std::string>& words, Invocation& call) {
  ARROW_ASSIGN_OR_RAISE(const int exit_code, RunCommandLine(words, call));
  Status printed = call.console.Flush();
  if (!printed.ok() && !call.has_effects) return printed;
  if (!printed.ok())
    call.console.Log(Level::kWarning, "the work is done, but: " + printed.message());
  return exit_code;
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
  const Result<int> exit_code = RunCatching([&] { return RunAndFlush(words, call); });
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
