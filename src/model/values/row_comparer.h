#pragma once

#include <string_view>

#include <arrow/array/array_base.h>
#include <arrow/util/bit_util.h>

namespace lance_nd::model {

/// Compares two rows of an attribute, without the cost of asking Arrow for each.
class RowComparer {
 public:
  explicit RowComparer(const arrow::Array& values)
      : values_(values),
        validity_(values.null_count() > 0 ? values.null_bitmap_data() : nullptr),
        offset_(values.offset()),
        width_(values.type()->byte_width()) {
    if (values.type_id() == arrow::Type::STRING) offsets_ = values.data()->GetValues<int32_t>(1, 0);
    if (offsets_ != nullptr || width_ > 0)
      bytes_ = values.data()->GetValues<char>(offsets_ != nullptr ? 2 : 1, 0);
  }

  bool AreSame(int64_t row, int64_t other) const {
    if (IsNull(row) || IsNull(other)) return IsNull(row) == IsNull(other);
    return bytes_ != nullptr ? BytesOf(row) == BytesOf(other)
                             : values_.RangeEquals(row, row + 1, other, values_);
  }

 private:
  bool IsNull(int64_t row) const {
    return validity_ != nullptr && !arrow::bit_util::GetBit(validity_, offset_ + row);
  }

  std::string_view BytesOf(int64_t row) const {
    const int64_t slot = offset_ + row;
    if (offsets_ == nullptr) return {bytes_ + slot * width_, static_cast<size_t>(width_)};
    return {bytes_ + offsets_[slot], bytes_ + offsets_[slot + 1]};
  }

  const arrow::Array& values_;
  const uint8_t* const validity_;
  const int64_t offset_;
  const int width_;
  const int32_t* offsets_ = nullptr;
  const char* bytes_ = nullptr;
};

}  // namespace lance_nd::model
