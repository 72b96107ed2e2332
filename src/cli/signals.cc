#include "cli/signals.h"

#include <unistd.h>

#include <csignal>

namespace lance_nd::cli {
namespace {

arrow::StopSource* stop_source = nullptr;
volatile std::sig_atomic_t was_interrupted = 0;

void OnInterrupt(int signal) {
  if (was_interrupted != 0) _exit(kInterruptedExitCode);
  was_interrupted = 1;
  stop_source->RequestStopFromSignal(signal);
}

}  // namespace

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

}  // namespace lance_nd::cli
