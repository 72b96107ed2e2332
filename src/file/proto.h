#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <protozero/exception.hpp>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "base/errors.h"

/// Helpers for the protocol buffer messages of data files and manifests.
namespace lance_nd::proto {

using Writer = protozero::pbf_writer;

/// A map that keeps its order.
using StringMap = std::vector<std::pair<std::string, std::string>>;

const std::string* Get(const StringMap& map, std::string_view key);
void Set(StringMap& map, std::string_view key, std::string_view value);
void Unset(StringMap& map, std::string_view key);
void Write(Writer& message, uint32_t number, const StringMap& map);

/// Walks the fields of a message. Throws `protozero::exception` on malformed input, including a
/// field of another wire type than the one asked for; use it inside `Parse`.
/// A field's value can be read once. `Next` passes over a value that was not read.
class Reader {
 public:
  explicit Reader(std::string_view message) : reader_(message.data(), message.size()) {}

  bool Next() {
    Skip();
    field_start_ = reader_.data().data();
    if (reader_.next()) number_ = reader_.tag();
    return number_ != 0;
  }

  /// Moves to the next field that has this number.
  bool Next(uint32_t number) {
    while (Next()) {
      if (Is(number)) return true;
    }
    return false;
  }

  /// 0 once the value is read.
  uint32_t number() const { return number_; }
  bool Is(uint32_t number) const { return number_ == number; }

  uint64_t Integer() {
    StartValue(protozero::pbf_wire_type::varint);
    return reader_.get_uint64();
  }

  /// An integer cut to `limit`, so that sums of such cannot overflow.
  int64_t Count(int64_t limit) {
    return static_cast<int64_t>(std::min<uint64_t>(Integer(), limit));
  }

  std::string_view Text() {
    StartValue(protozero::pbf_wire_type::length_delimited);
    const protozero::data_view view = reader_.get_view();
    return {view.data(), view.size()};
  }

  /// Appends a repeated integer field, packed or not.
  template <typename T>
  void Integers(std::vector<T>& out) {
    if (reader_.wire_type() != protozero::pbf_wire_type::length_delimited) {
      out.push_back(static_cast<T>(Integer()));
      return;
    }
    StartValue(protozero::pbf_wire_type::length_delimited);
    const auto values = reader_.get_packed_uint64();
    out.reserve(out.size() + values.size());
    for (const uint64_t value : values) out.push_back(static_cast<T>(value));
  }

  void MapEntry(StringMap& out);

  void Skip() {
    if (std::exchange(number_, 0) != 0) reader_.skip();
  }

  /// Unless its value was read, appends the field as it is, so that it can be written back without
  /// being understood.
  void Keep(std::string& out) {
    if (number_ == 0) return;
    Skip();
    out.append(field_start_, reader_.data().data());
  }

 private:
  void StartValue(protozero::pbf_wire_type type) {
    if (reader_.wire_type() != type) throw protozero::unknown_pbf_wire_type_exception();
    number_ = 0;
  }

  protozero::pbf_reader reader_;
  const char* field_start_ = nullptr;
  uint32_t number_ = 0;
};

/// The last field `number` of a message, or an empty text.
std::string_view TextField(std::string_view message, uint32_t number);
uint64_t IntegerField(std::string_view message, uint32_t number);

/// Unlike protozero's nested writers, this also writes a message that is empty.
inline void WriteText(Writer& message, uint32_t number, std::string_view text) {
  message.add_bytes(number, text.data(), text.size());
}

/// Runs `parse`, which returns a `Status` or `Result`, and reports malformed input as `Corrupt`.
template <typename Function>
auto Parse(std::string_view what, const Function& parse) -> decltype(parse()) {
  try {
    return parse();
  } catch (const protozero::exception&) {
    return Corrupt("{} is malformed", what);
  }
}

}  // namespace lance_nd::proto
