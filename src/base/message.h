#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "lance_nd/time_point.h"

/// The one codec for values that go to another process of the same release. Nothing in it is
/// stored. It takes numbers, texts, statuses, vectors, maps, optionals, results, and plain structs
/// of those. A struct that is to send only some of its members ties them in a method `Fields()`.
namespace lance_nd {

template <typename T>
concept SentAsItLies = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, TimePoint>;

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

/// Calls `visit` with all fields of a struct. C++ tells how many there are only by how many
/// initialisers the struct takes. One with too many does not compile.
template <typename T, typename Visit>
void VisitFields(T& value, const Visit& visit) {
  if constexpr (requires { value.Fields(); }) {
    std::apply(visit, value.Fields());
  } else if constexpr (requires { T{{}, {}, {}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f, g, h] = value;
    visit(a, b, c, d, e, f, g, h);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f, g] = value;
    visit(a, b, c, d, e, f, g);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e, f] = value;
    visit(a, b, c, d, e, f);
  } else if constexpr (requires { T{{}, {}, {}, {}, {}}; }) {
    auto& [a, b, c, d, e] = value;
    visit(a, b, c, d, e);
  } else if constexpr (requires { T{{}, {}, {}, {}}; }) {
    auto& [a, b, c, d] = value;
    visit(a, b, c, d);
  } else if constexpr (requires { T{{}, {}, {}}; }) {
    auto& [a, b, c] = value;
    visit(a, b, c);
  } else if constexpr (kIsA<T, std::pair> || requires { T{{}, {}}; }) {
    auto& [a, b] = value;
    visit(a, b);
  } else {
    auto& [a] = value;
    visit(a);
  }
}

Status GarbledMessage();

class MessageWriter {
 public:
  template <typename T>
  void Put(const T& value) {
    if constexpr (SentAsItLies<T>) {
      bytes_.append(reinterpret_cast<const char*>(&value), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      Put<uint64_t>(value.size());
      bytes_.append(value);
    } else if constexpr (kIsA<T, std::vector> || kIsA<T, std::map>) {
      Put<uint32_t>(value.size());
      for (const auto& item : value) Put(item);
    } else if constexpr (kIsA<T, std::optional>) {
      Put(value.has_value());
      if (value) Put(*value);
    } else if constexpr (kIsA<T, arrow::Result>) {
      Put(value.status());
      if (value.ok()) Put(*value);
    } else {
      // `Fields()` serves both directions, so it is not const.
      VisitFields(const_cast<T&>(value), [&](const auto&... field) { (Put(field), ...); });
    }
  }
  /// An error keeps its code, kind and text, and whether it is about a missing file.
  void Put(const Status& status);
  /// A whole message as one text.
  void PutMessage(const MessageWriter& inner);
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

/// Reading past the end gives zeros and empty values, and makes `status` an error.
class MessageReader {
 public:
  explicit MessageReader(std::shared_ptr<arrow::Buffer> message);

  template <typename T>
  void Get(T& value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = Get<uint8_t>() != 0;
    } else if constexpr (SentAsItLies<T>) {
      Take(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    } else if constexpr (std::is_convertible_v<T, std::string_view>) {
      value = Take(Get<uint64_t>());
    } else if constexpr (kIsA<T, std::vector>) {
      value.resize(GetCount());
      for (auto& item : value) Get(item);
    } else if constexpr (kIsA<T, std::map>) {
      for (uint32_t left = GetCount(); left > 0; --left) Get(value[Get<typename T::key_type>()]);
    } else if constexpr (kIsA<T, std::optional>) {
      if (Get<bool>()) value = Get<typename T::value_type>();
    } else if constexpr (kIsA<T, arrow::Result>) {
      const auto outcome = Get<Status>();
      value = outcome.ok() ? T(Get<typename T::ValueType>()) : T(outcome);
    } else {
      VisitFields(value, [&](auto&... field) { (Get(field), ...); });
    }
  }
  void Get(Status& status);
  template <typename T>
  T Get() {
    T value{};
    Get(value);
    return value;
  }
  /// A slice of the message.
  std::shared_ptr<arrow::Buffer> GetBuffer();
  /// The number of items that follow, each of at least a byte.
  uint32_t GetCount();

  Status status() const { return ok_ ? Status::OK() : GarbledMessage(); }

 private:
  std::string_view Take(uint64_t size) {
    ok_ = ok_ && size <= rest_.size();
    return ok_ ? std::exchange(rest_, rest_.substr(size)).substr(0, size) : "";
  }

  std::shared_ptr<arrow::Buffer> message_;
  std::string_view rest_;
  bool ok_ = true;
};

}  // namespace lance_nd
