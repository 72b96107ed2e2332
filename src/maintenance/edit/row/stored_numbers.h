#pragma once

#include <string>
#include <vector>

#include "model/record/file.h"
#include "model/values/meaning.h"

namespace lance_nd::edit {

using model::Number;

/// How a file stores the numbers or times of a decoded variable.
class StoredNumbers {
 public:
  /// The arguments must outlive this object.
  StoredNumbers(const netcdf::File& file, const netcdf::FileVariable& variable);

  /// Whether a reader of the file would get this value back, as far as its type tells. A time is
  /// given as the ticks of `type`.
  bool Holds(Number value, const arrow::DataType& type) const;
  /// Whether it can store a missing value as it is, or with a `_FillValue` more.
  bool has_missing() const { return has_missing_; }
  bool can_add_missing() const { return fills_.empty() && default_fill_.has_value(); }

  /// Whether a limit of this type is in the stored numbers, and not in the units of the values.
  bool IsPackedLimit(const arrow::DataType& type) const;
  Number Unpack(Number stored) const;
  /// The nearest that the type has.
  Number PackLimit(Number value) const;
  const model::TypePtr& type() const { return unpacking_.stored_type; }
  bool reverses_order() const { return unpacking_.scale < 0; }

 private:
  const netcdf::Coding& coding_;
  model::Unpacking unpacking_;
  Number least_ = 0, greatest_ = 0;
  /// As they are stored.
  std::vector<Number> fills_;
  std::optional<Number> default_fill_;
  /// Of an enum.
  std::vector<Number> members_;
  bool has_missing_ = false;
};

/// The bytes of a number in a type that holds it.
std::string PackNumber(Number number, netcdf::TypeId type);

/// NumPy's name for a number type, such as "<f4".
std::string NumpyName(netcdf::TypeId type);

}  // namespace lance_nd::edit
