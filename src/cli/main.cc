#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <exception>

#include "cli/commands.h"
#include "cli/signals.h"

namespace lance_nd::cli {
namespace {

// Most commands change the table in one step, or not at all.
std::string_view AfterInterruption(const Arguments& arguments) {
  if (arguments.command == "purge") return "interrupted; run the purge again to finish it";
  if (arguments.command == "sync") return "interrupted; the next sync goes on from the last commit";
  return "interrupted; the table is as it was";
}

Status RunGuarded(const Arguments& arguments, Console& console) {
  try {
    if (!arguments.log_file.empty()) ARROW_RETURN_NOT_OK(console.OpenLogFile(arguments.log_file));
    ARROW_RETURN_NOT_OK(RunCommand(arguments, console));
    Status printed = console.Flush();
    if (printed.ok() || !arguments.has_effects()) return printed;
    console.Log(Level::kWarning, "the work is done, but: " + printed.message());
    return Status::OK();
  } catch (const std::bad_alloc&) {
    return Status::OutOfMemory("out of memory");
  } catch (const std::exception& error) {
    return Status::UnknownError(error.what());
  }
}

// A file that took the number of a closed stream would get our messages. These take no writes.
void FillClosedStreams() {
  for (int number = open("/dev/null", O_RDONLY); number >= 0;
       number = open("/dev/null", O_RDONLY)) {
    if (number <= STDERR_FILENO) continue;
    close(number);
    break;
  }
}

int Main(Arguments& arguments) {
  FillClosedStreams();
  // A reader that has gone must not end a change midway, or make it look failed.
  if (arguments.has_effects()) std::signal(SIGPIPE, SIG_IGN);
  arguments.scan.stop = StopOnSignals();
  Console console(arguments.verbosity, arguments.scan.stop);
  const Status status = RunGuarded(arguments, console);
  if (status.ok()) return 0;
  console.Log(Level::kError,
              status.IsCancelled() ? AfterInterruption(arguments) : status.message());
  return status.IsCancelled() ? kInterruptedExitCode : 1;
}

}  // namespace
}  // namespace lance_nd::cli

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape): only if memory runs out.
  auto parsed = lance_nd::cli::ParseArguments(argc, argv);
  if (const int* exit_code = std::get_if<int>(&parsed)) return *exit_code;
  return lance_nd::cli::Main(*std::get_if<lance_nd::cli::Arguments>(&parsed));
}
