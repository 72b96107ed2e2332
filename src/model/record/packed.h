#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "model/record/file.h"

namespace lance_nd::netcdf {

/// Walks packed values; see `file.h`. Reading past the end gives nothing, and clears `ok`.
class PackedReader {
 public:
  explicit PackedReader(std::string_view packed) : rest_(packed) {}

  std::string_view Take(size_t size) {
    ok_ = ok_ && size <= rest_.size();
    const std::string_view taken = ok_ ? rest_.substr(0, size) : std::string_view();
    rest_.remove_prefix(ok_ ? size : rest_.size());
    return taken;
  }

  uint32_t Count() {
    const std::string_view bytes = Take(sizeof(uint32_t));
    return ok_ ? LoadAt<uint32_t>(bytes.data()) : 0;
  }

  /// None for a null pointer.
  std::optional<std::string_view> String() {
    const uint32_t size = Count();
    return size == kNullString ? std::nullopt : std::optional(Take(size));
  }

  /// The bytes of the next `count` values.
  std::string_view Values(const File& file, TypeId type, int64_t count);

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  bool ok() const { return ok_; }

 private:
  std::string_view rest_;
  bool ok_ = true;
};

void AppendPackedString(std::optional<std::string_view> text, std::string& packed);

/// None unless the bytes are a whole number of values.
std::optional<int64_t> CountPacked(const File& file, TypeId type, std::string_view packed);

/// The size of one value, if it is the same packed and in libnetcdf's memory.
std::optional<size_t> PlainSize(const File& file, TypeId type);

/// The size of one value in libnetcdf's memory.
size_t MemorySize(const File& file, TypeId type);

}  // namespace lance_nd::netcdf
