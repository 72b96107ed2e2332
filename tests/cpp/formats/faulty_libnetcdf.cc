// Linked into a worker in place of libnetcdf's own functions, so that NetCDF-4 files crash it while
// classic ones work. With FAULTY_WORKER_HANGS or FAULTY_WORKER_LOOPS set, they do that instead.

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <cstdlib>
#include <initializer_list>

namespace {

[[noreturn]] void Fail() {
  while (std::getenv("FAULTY_WORKER_HANGS") != nullptr) pause();
  while (std::getenv("FAULTY_WORKER_LOOPS") != nullptr) getppid();
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::abort();
}

}  // namespace

extern "C" int nc_open_mem(const char*, int, size_t, void*, int*) { Fail(); }

extern "C" int nc_create(const char*, int, int*) { Fail(); }

/// With FAULTY_WORKER_HURRIES set, a second passes in 20 milliseconds.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int setitimer(int which, const itimerval* wanted, itimerval* old) noexcept {
  itimerval timer = *wanted;
  for (timeval* time : {&timer.it_interval, &timer.it_value}) {
    if (std::getenv("FAULTY_WORKER_HURRIES") == nullptr) break;
    *time = {.tv_sec = time->tv_sec / 50, .tv_usec = time->tv_sec % 50 * 20'000};
  }
  return static_cast<int>(syscall(SYS_setitimer, which, &timer, old));
}
