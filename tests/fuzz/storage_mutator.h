#pragma once

#include <random>
#include <string>
#include <string_view>

namespace lance_nd::fuzz {

/// Changes a table's files as a careless writer would, not a bad disk: the lengths around a change
/// are put right, and nearly always the checksums too. So the code behind those checks is reached.
class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  size_t Below(size_t end) { return end == 0 ? 0 : random_() % end; }
  bool OneIn(size_t cases) { return Below(cases) == 0; }

  /// As libFuzzer would, with its dictionary and the comparisons that it has seen.
  void MutateBytes(std::string& bytes);
  void MutateMessage(std::string& message);
  void MutateDataFile(std::string& file);
  void MutateManifest(std::string& file);

 private:
  uint64_t NumberNear(uint64_t number);
  void MutateInPlace(std::string& bytes, size_t end);
  void MutateMetadata(std::string& file);

  std::minstd_rand random_;
};

/// Hands a mutant to libFuzzer, unless it is too large. Returns the size of `data`.
size_t Deliver(std::string_view mutant, uint8_t* data, size_t size, size_t max_size);

/// Global buffer 0, which holds the file's own schema. Empty if it is not to be found.
std::string_view DescriptorOf(std::string_view data_file);

}  // namespace lance_nd::fuzz
