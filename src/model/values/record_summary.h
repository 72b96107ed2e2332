#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "model/record/file.h"
#include "model/values/attributes.h"

/// What a row's encoding record says about the meaning of its values: docs/encoding-record.md.
namespace lance_nd::model {

using AttributeTypes = std::map<std::string, TypePtr, std::less<>>;

struct VariableRecord {
  /// The number type in the source file. Null for text, and for a row that came from xarray.
  TypePtr stored_type;
  /// The number type of the decoded values, if they are numbers.
  TypePtr own_type;
  /// It is a string of its own length, and no char array.
  bool is_string = false;
  /// Its values and attributes are in the row as they are in the file.
  bool is_undecoded = false;
  /// Set if its times are no `datetime64`.
  std::optional<Calendar> calendar;
  std::optional<netcdf::TimeScale> time;

  /// Those that decoding took out of the row.
  Attributes moved_attributes;
  /// The number types of the others.
  AttributeTypes attribute_types;
};

struct Record {
  /// Says what is wrong with a record that cannot be used.
  std::string fault;
  bool is_from_file = false;
  /// See `IsPlain`.
  bool is_plain = false;
  /// By their names in the row.
  std::unordered_map<std::string, std::shared_ptr<const VariableRecord>> variables;
  AttributeTypes attribute_types;

  const VariableRecord* Find(const std::string& variable) const {
    const auto found = variables.find(variable);
    return found == variables.end() ? nullptr : found->second.get();
  }
};

/// Safe on any text.
Record ParseRecord(std::string_view text);

/// Parses each record once, however many rows have it. Safe to share between threads.
class RecordCache {
 public:
  std::shared_ptr<const Record> Get(std::string_view text);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, std::shared_ptr<const Record>> records_;
  size_t bytes_ = 0;
};

}  // namespace lance_nd::model
