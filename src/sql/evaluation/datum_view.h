#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <arrow/datum.h>
#include <arrow/util/bit_util.h>

#include "base/bytes.h"
#include "sql/binding/types.h"

// Value-by-value access, for the operations in which Arrow's kernels differ from Lance.

namespace lance_nd::sql {

using arrow::Datum;

/// Reads an array, or a scalar as if it were repeated without end.
class DatumView {
 public:
  explicit DatumView(Datum datum);

  const TypePtr& type() const { return datum_.type(); }
  Family family() const { return family_; }

  bool IsNull(int64_t i) const {
    return all_null_ || (validity_ != nullptr && !arrow::bit_util::GetBit(validity_, Slot(i)));
  }

  /// For booleans, integers and times.
  Int128 Integer(int64_t i) const {
    switch (width_) {
      case 0:
        return arrow::bit_util::GetBit(values_, Slot(i)) ? 1 : 0;
      case 1:
        return unsigned_ ? Int128{Load<uint8_t>(i)} : Int128{Load<int8_t>(i)};
      case 2:
        return unsigned_ ? Int128{Load<uint16_t>(i)} : Int128{Load<int16_t>(i)};
      case 4:
        return unsigned_ ? Int128{Load<uint32_t>(i)} : Int128{Load<int32_t>(i)};
      case 8:
        return unsigned_ ? Int128{Load<uint64_t>(i)} : Int128{Load<int64_t>(i)};
      default:
        return Load<Int128>(i);
    }
  }

  /// For floats, and for all that `Integer` reads.
  double Real(int64_t i) const {
    if (family_ != Family::kFloat) return static_cast<double>(Integer(i));
    return width_ == 8 ? Load<double>(i) : width_ == 4 ? Load<float>(i) : Half(i);
  }

  /// For text and bytes.
  std::string_view Text(int64_t i) const {
    const auto [begin, end] = Span(i);
    return {reinterpret_cast<const char*>(values_) + begin, static_cast<size_t>(end - begin)};
  }

  /// For lists: where the items of a cell begin and end in `Items()`.
  std::pair<int64_t, int64_t> Span(int64_t i) const {
    if (offsets_ == nullptr) return {0, scalar_size_};
    return {offsets_[Slot(i)], offsets_[Slot(i) + 1]};
  }
  Datum Items() const;

  /// The first cell from `begin` up to `end` that is not null and equals `values[i]`, or
  /// `end`. That value is of the same family, and is not null.
  int64_t Find(int64_t begin, int64_t end, const DatumView& values, int64_t i) const;

  /// The first cell after `i` that may differ from it, or `end`.
  int64_t EndOfRun(int64_t i, int64_t end) const;

 private:
  int64_t Slot(int64_t i) const { return start_ + i * step_; }
  double Half(int64_t i) const;
  template <typename Bits>
  int64_t EndOfBits(int64_t i, int64_t end) const;
  int64_t EndOfText(int64_t i, int64_t end) const;
  template <typename Bits>
  int64_t FindBits(int64_t begin, int64_t end, Bits wanted) const;

  template <typename T>
  T Load(int64_t i) const {
    return lance_nd::Load<T>(values_ + Slot(i) * sizeof(T));
  }

  Datum datum_;
  Family family_;
  int width_ = 0;
  bool unsigned_ = false;
  bool all_null_ = false;
  int64_t start_ = 0;
  int64_t step_ = 0;
  int64_t scalar_size_ = 0;
  const uint8_t* validity_ = nullptr;
  const uint8_t* values_ = nullptr;
  const int32_t* offsets_ = nullptr;
};

/// Negative, zero or positive, for two cells of one family that are neither null nor NaN.
int CompareCells(const DatumView& a, int64_t i, const DatumView& b, int64_t j);

/// About the memory that the cells take, without the items of lists.
int64_t BytesOfCells(const Datum& datum);

/// Builds an array of any type but a list. Each call adds one cell.
class CellWriter {
 public:
  explicit CellWriter(TypePtr type);

  void Null();
  void Boolean(bool value) { Integer(value ? 1 : 0); }
  /// Wraps around if the type is too narrow.
  void Integer(Int128 value);
  void Real(double value);
  void Text(std::string_view value);
  /// For a text that is being built: if `size` is past the limit, fails and returns false.
  bool AdmitsText(size_t size);
  void Copy(const DatumView& cells, int64_t i);
  /// Adds the last cell so many times more.
  void RepeatLast(int64_t count);
  /// Adds a null for a value that has no answer. `Finish` fails unless the reason is taken.
  void Refuse(std::string reason);
  bool has_refusal() const { return !refusal_.empty(); }
  std::string TakeRefusal() { return std::exchange(refusal_, ""); }

  bool failed() const { return !error_.ok(); }
  Result<Datum> Finish();

 private:
  void Advance(bool valid);
  /// Adds a null, and makes `Finish` fail with the first such message.
  void Fail(std::string_view message);
  void FailAsTooLarge();

  TypePtr type_;
  Family family_;
  int width_;
  int64_t length_ = 0;
  std::vector<uint8_t> validity_;
  std::vector<uint8_t> values_;
  std::vector<int32_t> offsets_ = {0};
  Status error_;
  std::string refusal_;
};

}  // namespace lance_nd::sql
