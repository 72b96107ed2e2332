// Linked into a worker in place of libnetcdf's own functions, so that NetCDF-4 files crash or hang
// it while classic ones work.

#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>

namespace {

[[noreturn]] void Fail() {
  while (std::getenv("FAULTY_WORKER_HANGS") != nullptr) pause();
  const rlimit no_core_file{};
  setrlimit(RLIMIT_CORE, &no_core_file);
  std::abort();
}

}  // namespace

extern "C" int nc_open_mem(const char*, int, size_t, void*, int*) { Fail(); }

extern "C" int nc_create(const char*, int, int*) { Fail(); }
