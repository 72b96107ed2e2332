#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/range.h"
#include "lance_nd/time_point.h"

/// The one codec for values that go to another process of the same release. Nothing in it is
/// stored. It takes numbers, texts, vectors, maps, pairs, optionals and results, and two more sorts
/// of type: a struct whose `Fields()` ties its members, and any that has a `ToMessage` and a
/// `FromMessage`, like `Status`.
namespace lance_nd {

template <typename T>
concept SentAsItLies = std::is_arithmetic_v<T> || std::is_enum_v<T> || std::is_same_v<T, Range> ||
                       std::is_same_v<T, TimePoint>;

template <typename T, template <typename...> typename Template>
inline constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
inline constexpr bool kIsA<Template<Arguments...>, Template> = true;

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
    } else if constexpr (kIsA<T, std::pair>) {
      Put(value.first);
      Put(value.second);
    } else if constexpr (kIsA<T, std::optional>) {
      Put(value.has_value());
      if (value) Put(*value);
    } else if constexpr (kIsA<T, arrow::Result>) {
      Put(value.status());
      if (value.ok()) Put(*value);
    } else if constexpr (requires(T one) { one.Fields(); }) {
      // One list serves both directions, so it cannot be const.
      std::apply([this](const auto&... field) { (Put(field), ...); },
                 const_cast<T&>(value).Fields());
    } else {
      ToMessage(value, *this);
    }
  }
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

/// After a failure, such as a read past the end, it gives zeros and empty values. So look at
/// `status` before you use what it gave.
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
    } else if constexpr (kIsA<T, std::pair>) {
      Get(value.first);
      Get(value.second);
    } else if constexpr (kIsA<T, std::optional>) {
      if (Get<bool>()) value = Get<typename T::value_type>();
    } else if constexpr (kIsA<T, arrow::Result>) {
      const auto outcome = Get<Status>();
      value = outcome.ok() ? T(Get<typename T::ValueType>()) : T(outcome);
    } else if constexpr (requires { value.Fields(); }) {
      std::apply([this](auto&... field) { (Get(field), ...); }, value.Fields());
    } else {
      FromMessage(*this, value);
    }
  }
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

  const Status& status() const { return status_; }
  /// Keeps the first reason that is an error.
  void Fail(const Status& reason);

 private:
  std::string_view Take(uint64_t size) {
    if (size > rest_.size()) Fail(GarbledMessage());
    return status_.ok() ? std::exchange(rest_, rest_.substr(size)).substr(0, size) : "";
  }

  std::shared_ptr<arrow::Buffer> message_;
  std::string_view rest_;
  Status status_;
};

/// An error keeps its code, kind and text, and whether it is about a missing file.
void ToMessage(const Status& status, MessageWriter& message);
void FromMessage(MessageReader& message, Status& status);

}  // namespace lance_nd
