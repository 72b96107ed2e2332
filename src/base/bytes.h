#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include <arrow/type_fwd.h>

static_assert(std::endian::native == std::endian::little, "Lance files are little-endian");

namespace lance_nd {

using ByteSpan = std::span<const uint8_t>;

inline ByteSpan AsBytes(std::string_view text) {
  return {reinterpret_cast<const uint8_t*>(text.data()), text.size()};
}

inline std::string_view AsText(ByteSpan bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

template <typename T>
T Load(const uint8_t* unaligned) {
  T value;
  std::memcpy(&value, unaligned, sizeof(T));
  return value;
}

template <typename T>
void Save(uint8_t* unaligned, T value) {
  std::memcpy(unaligned, &value, sizeof(T));
}

/// Reads an unsigned integer of up to 8 bytes.
inline uint64_t LoadUnsigned(const uint8_t* unaligned, size_t width) {
  uint64_t value = 0;
  std::memcpy(&value, unaligned, width);
  return value;
}

constexpr size_t RoundUp(size_t size, size_t multiple) {
  return (size + multiple - 1) / multiple * multiple;
}

/// A growing buffer from Arrow's memory pool. Unlike a vector it does not clear what it grows by,
/// and it can become an Arrow buffer without a copy. Like a vector it throws `std::bad_alloc`.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(ByteSpan content) { Append(content); }
  Bytes(Bytes&& other) noexcept { Swap(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    Swap(other);
    return *this;
  }
  ~Bytes();

  /// Empty, and grows into `room`, which it does not own. If it outgrows that, it moves out.
  static Bytes Within(std::span<uint8_t> room);

  uint8_t* data() { return data_; }
  const uint8_t* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  ByteSpan span() const { return {data_, size_}; }

  template <typename T>
  T* as() {
    return reinterpret_cast<T*>(data_);
  }
  template <typename T>
  const T* as() const {
    return reinterpret_cast<const T*>(data_);
  }

  void Reserve(size_t capacity);

  /// Returns the start of `count` new bytes, which the caller must fill.
  uint8_t* Extend(size_t count) {
    if (count > capacity_ - size_) Reserve(std::max(size_ + count, 2 * capacity_));
    size_ += count;
    return data_ + size_ - count;
  }

  void Truncate(size_t size) { size_ = size; }

  void Append(ByteSpan bytes) {
    if (!bytes.empty()) std::memcpy(Extend(bytes.size()), bytes.data(), bytes.size());
  }

  template <typename T>
  void Put(T value) {
    Save(Extend(sizeof(T)), value);
  }

  void AppendZeros(size_t count) {
    if (count > 0) std::memset(Extend(count), 0, count);
  }

  void PadTo(size_t multiple) { AppendZeros(RoundUp(size_, multiple) - size_); }

  std::shared_ptr<arrow::Buffer> ToBuffer() &&;

 private:
  void Swap(Bytes& other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    std::swap(capacity_, other.capacity_);
    std::swap(owns_data_, other.owns_data_);
  }

  uint8_t* data_ = nullptr;
  size_t size_ = 0;
  size_t capacity_ = 0;
  bool owns_data_ = false;
};

uint64_t Checksum(ByteSpan bytes, uint64_t seed = 0);

/// `Checksum` of bytes that come in pieces.
class RunningChecksum {
 public:
  RunningChecksum();
  void Add(ByteSpan bytes);
  uint64_t value() const;
  /// XXH3's 128 bits, in hexadecimal as `xxh128sum` prints them.
  std::string wide_value() const;

 private:
  std::unique_ptr<void, void (*)(void*)> state_;
};

}  // namespace lance_nd
