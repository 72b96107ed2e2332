#include "base/random.h"

#include <random>

#include <fmt/core.h>

namespace lance_nd {

uint64_t RandomNumber() {
  thread_local std::random_device device("/dev/urandom");
  return (uint64_t{device()} << 32) | device();
}

std::string RandomUuid() {
  const uint64_t high = RandomNumber();
  const uint64_t low = RandomNumber();
  return fmt::format("{:08x}-{:04x}-4{:03x}-{:04x}-{:012x}", high >> 32, (high >> 16) & 0xffff,
                     high & 0xfff, 0x8000 | (low >> 50), low & 0xffffffffffff);
}

}  // namespace lance_nd
