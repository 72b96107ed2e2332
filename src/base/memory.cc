#include "base/memory.h"

#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <fstream>
#include <string>

#include "base/wording.h"

namespace lance_nd {
namespace {

std::atomic<int64_t> lowered_ceiling = INT64_MAX;

struct AboveCeiling : std::bad_alloc {
  AboveCeiling(int64_t wanted, int64_t ceiling) : wanted(wanted), ceiling(ceiling) {}
  int64_t wanted;
  int64_t ceiling;
};

// A group is also bound by those above it.
int64_t ControlGroupMemory() {
  int64_t least = INT64_MAX;
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const bool is_unified = line.starts_with("0::/");
    if (!is_unified && line.find(":memory:/") == std::string::npos) continue;
    for (std::string group = line.substr(line.find('/'));; group.resize(group.rfind('/'))) {
      std::ifstream file(is_unified ? "/sys/fs/cgroup" + group + "/memory.max"
                                    : "/sys/fs/cgroup/memory" + group + "/memory.limit_in_bytes");
      if (int64_t bytes = 0; file >> bytes) least = std::min(least, bytes);
      if (group.empty()) break;
    }
  }
  return least;
}

int64_t MachineMemory() {
  struct sysinfo machine{};
  if (sysinfo(&machine) != 0) return INT64_MAX;
  const auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  const auto swap = static_cast<int64_t>(machine.totalswap * machine.mem_unit);
  return std::min(memory, ControlGroupMemory()) + swap;
}

}  // namespace

int64_t MemoryCeiling() {
  static const int64_t machine = MachineMemory();
  rlim_t ceiling = std::min(machine, lowered_ceiling.load());
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) {
      ceiling = std::min(ceiling, limit.rlim_cur);
    }
  }
  return static_cast<int64_t>(ceiling);
}

void LowerMemoryCeiling(int64_t bytes) { lowered_ceiling = bytes; }

void RequireMemory(double bytes) {
  constexpr double kAlwaysFits = 16 << 20;
  constexpr double kLargestShown = 0x1p62;
  if (bytes <= kAlwaysFits) return;
  if (const int64_t ceiling = MemoryCeiling(); bytes > static_cast<double>(ceiling)) {
    throw AboveCeiling(static_cast<int64_t>(std::min(bytes, kLargestShown)), ceiling);
  }
}

Status OutOfMemory(const std::bad_alloc& error) {
  const auto* above = dynamic_cast<const AboveCeiling*>(&error);
  if (above == nullptr) return Status::OutOfMemory("out of memory");
  return Status::OutOfMemory(
      fmt::format("out of memory: {} are needed at once, and this process can have {}",
                  FormatSize(above->wanted), FormatSize(above->ceiling)));
}

}  // namespace lance_nd
