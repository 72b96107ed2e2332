#include <unistd.h>

#include <csignal>
#include <exception>

#include "cli/commands.h"

namespace lance_nd::cli {
namespace {

constexpr int kInterruptedExitCode = 130;

arrow::StopSource* stop_source = nullptr;
volatile std::sig_atomic_t was_interrupted = 0;

// The first signal asks the work to stop and tidy up. Whoever sends another cannot wait for that;
// the table is safe either way.
void OnInterrupt(int signal) {
  if (was_interrupted != 0) _exit(kInterruptedExitCode);
  was_interrupted = 1;
  stop_source->RequestStopFromSignal(signal);
}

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

Status RunGuarded(const Arguments& arguments, Console& console) {
  try {
    if (!arguments.log_file.empty()) ARROW_RETURN_NOT_OK(console.OpenLogFile(arguments.log_file));
    ARROW_RETURN_NOT_OK(RunCommand(arguments, console));
    return console.Flush();
  } catch (const std::bad_alloc&) {
    return Status::OutOfMemory("out of memory");
  } catch (const std::exception& error) {
    return Status::UnknownError(error.what());
  }
}

int Main(Arguments& arguments) {
  arguments.scan.stop = StopOnSignals();
  Console console(arguments.verbosity, arguments.scan.stop);
  const Status status = RunGuarded(arguments, console);
  if (status.ok()) return 0;
  console.Log(Level::kError,
              status.IsCancelled() ? "interrupted; the table is as it was" : status.message());
  return status.IsCancelled() ? kInterruptedExitCode : 1;
}

}  // namespace
}  // namespace lance_nd::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if memory runs out.
  auto parsed = lance_nd::cli::ParseArguments(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  return lance_nd::cli::Main(*std::get_if<lance_nd::cli::Arguments>(&parsed));
}
