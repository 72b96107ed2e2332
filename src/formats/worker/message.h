#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

namespace lance_nd::netcdf {

/// Builds one message to or from a worker. Both ends are on one machine, so numbers are native.
class MessageWriter {
 public:
  template <typename T>
  void Put(T value) {
    bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
  }
  void PutText(std::string_view text) {
    Put<uint64_t>(text.size());
    bytes_.append(text);
  }
  /// A whole message as one text.
  void PutText(const MessageWriter& inner);
  /// Aligned in the message. A large range is sent from where it lies instead of being copied.
  void PutBuffer(const std::shared_ptr<arrow::Buffer>& buffer, int64_t offset, int64_t size);

  int64_t size() const { return static_cast<int64_t>(bytes_.size()) + borrowed_bytes_; }
  std::vector<std::string_view> Pieces() const;
  /// Keeps the memory for the next message.
  void Clear();

 private:
  struct Borrowed {
    size_t position;
    std::string_view bytes;
    std::shared_ptr<arrow::Buffer> owner;
  };

  std::string bytes_;
  std::vector<Borrowed> borrowed_;
  int64_t borrowed_bytes_ = 0;
};

/// Reading past the end gives zeros and empty texts, and clears `ok`.
class MessageReader {
 public:
  explicit MessageReader(std::shared_ptr<arrow::Buffer> message);

  template <typename T>
  T Get() {
    T value{};
    Take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return value;
  }
  std::string_view GetText() { return Take(Get<uint64_t>()); }
  /// A slice of the message.
  std::shared_ptr<arrow::Buffer> GetBuffer();
  /// The number of items that follow, each of at least a byte.
  uint32_t GetCount();

  bool ok() const { return ok_; }

 private:
  std::string_view Take(uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    if (!ok_) return {};
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }

  std::shared_ptr<arrow::Buffer> message_;
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace lance_nd::netcdf
