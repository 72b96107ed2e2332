#include "formats/worker/resource_limits.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <ctime>
#include <fstream>

#include "formats/worker/protocol.h"

namespace lance_nd::netcdf {
namespace {

std::atomic<int64_t> micros_at_last_tick;
std::atomic<int> idle_ticks;

/// Ticks are counted rather than time, since none comes while the process is suspended or waits
/// for a slow disk.
void OnTick(int /*signal*/) {
  constexpr int64_t kMicrosOfATickAlone = 500;
  timespec used{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  const int64_t micros = used.tv_sec * 1'000'000 + used.tv_nsec / 1'000;
  const bool idle = micros - micros_at_last_tick.exchange(micros) < kMicrosOfATickAlone;
  idle_ticks = idle ? idle_ticks + 1 : 0;
  if (idle_ticks >= kBlockedSeconds) _exit(kExitBlocked);
}

void SetTimers(int64_t processor_seconds, int64_t tick_seconds) {
  const itimerval processor{.it_value = {.tv_sec = processor_seconds}};
  const itimerval ticks{.it_interval = {.tv_sec = tick_seconds},
                        .it_value = {.tv_sec = tick_seconds}};
  setitimer(ITIMER_PROF, &processor, nullptr);
  setitimer(ITIMER_REAL, &ticks, nullptr);
}

/// What counts against `RLIMIT_DATA` now, or 0 if that is not known.
int64_t DataBytes() {
  constexpr int kColumn = 6;
  std::ifstream sizes("/proc/self/statm");
  int64_t pages = 0;
  for (int column = 0; column < kColumn; ++column) sizes >> pages;
  return sizes ? pages * sysconf(_SC_PAGESIZE) : 0;
}

}  // namespace

ResourceLimits::ResourceLimits(int64_t file_bytes, int64_t value_bytes) {
  std::signal(SIGPROF, [](int) { _exit(kExitOutOfTime); });
  std::signal(SIGALRM, OnTick);
  idle_ticks = 0;
  SetTimers(kProcessorSeconds + file_bytes * kProcessorSecondsPerMegabyte / 1'000'000, 1);

  constexpr int64_t kCopies = 3;  // The values, a chunk of them, and that while it is inflated.
  getrlimit(RLIMIT_DATA, &usual_memory_);
  if (const int64_t used = DataBytes(); used > 0) {
    rlimit memory = usual_memory_;
    memory.rlim_cur = std::min<rlim_t>(memory.rlim_cur, used + kCopies * value_bytes);
    setrlimit(RLIMIT_DATA, &memory);
  }
}

ResourceLimits::~ResourceLimits() {
  SetTimers(0, 0);
  setrlimit(RLIMIT_DATA, &usual_memory_);
}

}  // namespace lance_nd::netcdf
