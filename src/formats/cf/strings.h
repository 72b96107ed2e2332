#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/cf/numbers.h"

/// Between stored chars or strings and the strings of a row.
namespace lance_nd::netcdf {

/// Builds an array that is Utf8 if all its strings are valid, and else Binary.
class StringsBuilder {
 public:
  explicit StringsBuilder(int64_t count);
  void Append(std::optional<std::string_view> text);
  Result<Values> Finish();

 private:
  std::vector<int32_t> offsets_;
  std::vector<uint8_t> nulls_;
  std::string bytes_;
};

bool HoldsStrings(const arrow::DataType& type);
/// For any type that `HoldsStrings`. None for a null.
std::optional<std::string_view> StringAt(const arrow::ArrayData& strings, int64_t index);

/// Follows `variable.coding.joined`, and drops only the NULs that pad chars.
Result<Values> StringsAsStored(const File& file, const FileVariable& variable);

/// As `DecodeNumbers`.
Result<Values> DecodeStrings(const File& file, const FileVariable& variable, const CfAttributes& cf,
                             Coding& coding);

/// The packed values, with the fixes so far applied.
Result<std::string> RestoreStrings(const arrow::ArrayData& values, const File& file,
                                   const FileVariable& variable);

}  // namespace lance_nd::netcdf
