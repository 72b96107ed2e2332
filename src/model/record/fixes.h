#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/errors.h"

/// Corrections, by flat index, for values that do not survive decoding and the way back. The bytes
/// are part of the encoding record; see docs/encoding-record.md.
namespace lance_nd::netcdf {

class FixWriter {
 public:
  /// Notes where two runs of values of `width` bytes differ. Runs come in ascending order.
  void CompareNumbers(std::string_view stored, const char* restored, int width,
                      int64_t first_index);
  /// The same for whole arrays of packed strings.
  void CompareStrings(std::string_view stored, std::string_view restored);

  /// Takes over those of `fixes` whose indices `keeps` accepts.
  Status Copy(std::string_view fixes, bool of_strings, const std::function<bool(int64_t)>& keeps);

  bool empty() const { return gaps_.empty(); }
  /// Empty if there is nothing to fix.
  std::string Finish() const;

 private:
  void AddIndex(int64_t index);

  // Kept apart since each compresses well alone: a second fill value is one change, repeated.
  std::string gaps_;
  std::string changes_;
  int64_t next_index_ = 0;
};

/// What compressed fixes take while they are applied. Only that of numbers is bounded by the
/// values.
int64_t InflatedSize(std::string_view fixes);

Status ApplyNumberFixes(std::string_view fixes, int width, std::span<char> values);
Status ApplyStringFixes(std::string_view fixes, std::string& packed);

}  // namespace lance_nd::netcdf
