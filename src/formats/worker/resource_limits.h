#pragma once

#include <sys/resource.h>

#include <cstdint>

namespace lance_nd::netcdf {

/// On a damaged file HDF5 can loop, wait or allocate without end. While this lives, the process
/// exits with `kExitOutOfTime` or `kExitBlocked` for the first two, and allocations fail for the
/// third. A sound file needs a small part of each limit. Only for the worker.
class ResourceLimits {
 public:
  ResourceLimits(int64_t file_bytes, int64_t value_bytes);
  ResourceLimits(const ResourceLimits&) = delete;
  ResourceLimits& operator=(const ResourceLimits&) = delete;
  ~ResourceLimits();

 private:
  rlimit usual_memory_{};
};

}  // namespace lance_nd::netcdf
