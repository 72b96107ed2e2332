#include "base/flag_offsets.h"

#include <numeric>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/buffer.h>

namespace lance_nd {
namespace {

class CountingBuffer final : public arrow::Buffer {
 public:
  explicit CountingBuffer(int64_t count)
      : arrow::Buffer(reinterpret_cast<const uint8_t*>(All()), (count + 1) * sizeof(int32_t)) {}

 private:
  static const int32_t* All() {
    // Never freed, since an array may outlive the statics.
    static const auto* const offsets = [] {
      auto* all = new std::vector<int32_t>(kMostSharedFlags + 1);
      std::iota(all->begin(), all->end(), 0);
      return all;
    }();
    return offsets->data();
  }
};

}  // namespace

std::shared_ptr<arrow::Buffer> SharedFlagOffsets(int64_t count) {
  return std::make_shared<CountingBuffer>(count);
}

bool HasSharedFlagOffsets(const arrow::ArrayData& texts) {
  return dynamic_cast<const CountingBuffer*>(texts.buffers[1].get()) != nullptr;
}

}  // namespace lance_nd
