#pragma once

#include <cstdint>
#include <new>

#include "base/errors.h"

/// A few bytes can rightly stand for a vast array. The kernel would grant the memory for one, and
/// then kill the process as it is filled. So what cannot fit is refused beforehand.
namespace lance_nd {

/// The most that this process can have: the least of what the machine, its control group and its
/// resource limits allow.
int64_t MemoryCeiling();

/// For tests, which pretend to a small machine. At least 16 MiB, or `INT64_MAX` to take it back.
void LowerMemoryCeiling(int64_t bytes);

/// Throws `std::bad_alloc` if so many bytes are above the ceiling. A `double` cannot overflow.
void RequireMemory(double bytes);

/// Names the size and the ceiling, if `RequireMemory` threw the error.
Status OutOfMemory(const std::bad_alloc& error);

}  // namespace lance_nd
