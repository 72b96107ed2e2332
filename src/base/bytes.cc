#include "base/bytes.h"

#include <algorithm>
#include <new>

#include <arrow/buffer.h>
#include <arrow/memory_pool.h>
#include <fmt/core.h>
#include <xxhash.h>
// Where the library has them, this swaps in functions that use the processor's widest instructions.
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>
#endif

#include "base/memory.h"

namespace lance_nd {
namespace {

// Arrow's pool takes a huge page for each size and thread, and clearing those would dominate a
// short read. So small blocks come from the heap.
constexpr size_t kLeastPooledBytes = size_t{256} << 10U;
// From this size on, blocks of all sizes share the pool's pages.
constexpr size_t kLeastPooledRoom = size_t{520} << 10U;

class OwningBuffer : public arrow::MutableBuffer {
 public:
  explicit OwningBuffer(Bytes bytes)
      : arrow::MutableBuffer(bytes.data(), static_cast<int64_t>(bytes.size())),
        bytes_(std::move(bytes)) {}

 private:
  Bytes bytes_;
};

}  // namespace

Bytes::~Bytes() {
  if (!owns_data_) return;
  if (capacity_ < kLeastPooledBytes) {
    ::operator delete(data_);
  } else {
    arrow::default_memory_pool()->Free(data_, static_cast<int64_t>(capacity_));
  }
}

Bytes Bytes::Within(std::span<uint8_t> room) {
  Bytes bytes;
  bytes.data_ = room.data();
  bytes.capacity_ = room.size();
  return bytes;
}

void Bytes::Reserve(size_t capacity) {
  if (capacity <= capacity_) return;
  RequireMemory(static_cast<double>(capacity));
  Bytes larger;
  const size_t rounded = RoundUp(capacity, 64);
  larger.capacity_ = rounded < kLeastPooledBytes ? rounded : std::max(rounded, kLeastPooledRoom);
  if (rounded < kLeastPooledBytes) {
    larger.data_ = static_cast<uint8_t*>(::operator new(rounded));
  } else if (!arrow::default_memory_pool()
                  ->Allocate(static_cast<int64_t>(larger.capacity_), &larger.data_)
                  .ok()) {
    throw std::bad_alloc();
  }
  larger.owns_data_ = true;
  larger.size_ = size_;
  if (size_ > 0) std::memcpy(larger.data_, data_, size_);
  Swap(larger);
}

std::shared_ptr<arrow::Buffer> Bytes::ToBuffer() && {
  Reserve(1);  // Arrow expects a real address even for an empty buffer.
  return std::make_shared<OwningBuffer>(std::move(*this));
}

uint64_t Checksum(ByteSpan bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

RunningChecksum::RunningChecksum()
    : state_(XXH3_createState(),
             [](void* state) { XXH3_freeState(static_cast<XXH3_state_t*>(state)); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void RunningChecksum::Add(ByteSpan bytes) {
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
}

uint64_t RunningChecksum::value() const {
  return XXH3_64bits_digest(static_cast<const XXH3_state_t*>(state_.get()));
}

std::string RunningChecksum::wide_value() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(static_cast<const XXH3_state_t*>(state_.get()));
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace lance_nd
