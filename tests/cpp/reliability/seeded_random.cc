// Stands in for src/base/random.cc.

#include "reliability/seeded_random.h"

#include <random>

#include <fmt/core.h>

#include "base/random.h"

namespace lance_nd {
namespace {

std::mt19937_64 name_numbers;

}  // namespace

void reliability::SeedFileNames(uint64_t seed) { name_numbers.seed(seed); }

uint64_t RandomNumber() { return name_numbers(); }

std::string RandomUuid() {
  return fmt::format("{:08x}-0000-4000-8000-{:012x}", RandomNumber() >> 32, RandomNumber() >> 16);
}

}  // namespace lance_nd
