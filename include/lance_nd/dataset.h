#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

namespace lance_nd {

struct Attribute {
  std::string name;
  /// Never null. An array is an `arrow::ListScalar`.
  std::shared_ptr<arrow::Scalar> value;
};

/// One N-dimensional array.
struct Variable {
  std::string name;
  /// Distinct, non-empty names; none for a scalar.
  std::vector<std::string> dims;
  std::vector<int64_t> shape;
  /// Flat, with the last dimension varying fastest.
  std::shared_ptr<arrow::Array> values;
  std::vector<Attribute> attrs;
  /// The values could not be decoded to physical units, so they are stored apart from those that
  /// could, in the column `<name>@raw`.
  bool raw = false;
};

/// One row of a table.
struct Dataset {
  std::vector<Attribute> attrs;
  std::vector<Variable> variables;
  /// The encoding record: what it takes to rebuild the source file. Empty if there is none.
  std::string encoding;
};

/// The attribute or variable of that name, or null.
template <typename Named>
const Named* Find(const std::vector<Named>& items, std::string_view name) {
  for (const Named& item : items) {
    if (item.name == name) return &item;
  }
  return nullptr;
}

}  // namespace lance_nd
