#pragma once

#include <cstdint>
#include <string>

namespace lance_nd {

/// From the operating system, so that forked processes do not repeat each other.
uint64_t RandomNumber();

/// A version 4 UUID in its usual spelling.
std::string RandomUuid();

}  // namespace lance_nd
