#pragma once

#include <cstdint>

namespace lance_nd::reliability {

/// Makes the names of files repeat, and with them the order in which they are listed and removed.
void SeedFileNames(uint64_t seed);

}  // namespace lance_nd::reliability
