#include "sql/evaluation/datum_view.h"

#include <algorithm>
#include <bit>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/float16.h>

#include "sql/limits.h"

namespace lance_nd::sql {
namespace {

static_assert(std::endian::native == std::endian::little, "integers are narrowed by their bytes");

bool HasOffsets(Family family) {
  return family == Family::kText || family == Family::kBytes || family == Family::kList;
}

template <typename T>
int Order(T a, T b) {
  return a < b ? -1 : a > b ? 1 : 0;
}

}  // namespace

DatumView::DatumView(Datum datum) : datum_(std::move(datum)), family_(FamilyOf(type())) {
  width_ = type()->byte_width();
  unsigned_ = arrow::is_unsigned_integer(type()->id());
  all_null_ = family_ == Family::kNull || (datum_.is_scalar() && !datum_.scalar()->is_valid);
  if (all_null_) return;
  if (datum_.is_array()) {
    const arrow::ArrayData& array = *datum_.array();
    start_ = array.offset;
    step_ = 1;
    validity_ = array.GetValues<uint8_t>(0, 0);
    if (HasOffsets(family_)) offsets_ = array.GetValues<int32_t>(1, 0);
    if (family_ < Family::kInterval)
      values_ = array.GetValues<uint8_t>(array.buffers.size() - 1, 0);
  } else if (family_ == Family::kList) {
    scalar_size_ = Items().length();
  } else if (family_ < Family::kInterval) {
    const auto bytes = datum_.scalar_as<arrow::internal::PrimitiveScalarBase>().view();
    values_ = reinterpret_cast<const uint8_t*>(bytes.data());
    scalar_size_ = bytes.size();
  }
}

Datum DatumView::Items() const {
  if (datum_.is_array()) return datum_.array()->child_data[0];
  return datum_.scalar_as<arrow::ListScalar>().value;
}

double DatumView::Half(int64_t i) const {
  return arrow::util::Float16::FromBits(Load<uint16_t>(i)).ToDouble();
}

template <typename Bits>
int64_t DatumView::FindBits(int64_t begin, int64_t end, Bits wanted) const {
  constexpr int kGroup = 32;
  const Bits* bits = reinterpret_cast<const Bits*>(values_) + start_;
  while (begin < end) {
    if (end - begin >= kGroup) {
      // Without an early exit, the compiler vectorises this.
      int hits = 0;
      for (int i = 0; i < kGroup; ++i) hits += bits[begin + i] == wanted ? 1 : 0;
      if (hits == 0) {
        begin += kGroup;
        continue;
      }
    }
    for (const int64_t stop = std::min(begin + kGroup, end); begin < stop; ++begin) {
      if (bits[begin] == wanted && !IsNull(begin)) return begin;
    }
  }
  return end;
}

int64_t DatumView::Find(int64_t begin, int64_t end, const DatumView& values, int64_t i) const {
  if (family_ == Family::kFloat && width_ > 2 && values.Real(i) != 0) {
    const double value = values.Real(i);
    if (width_ == 8) return FindBits(begin, end, std::bit_cast<uint64_t>(value));
    const auto narrow = static_cast<float>(value);
    const bool fits = std::bit_cast<uint64_t>(double{narrow}) == std::bit_cast<uint64_t>(value);
    return fits ? FindBits(begin, end, std::bit_cast<uint32_t>(narrow)) : end;
  }
  if ((family_ == Family::kInteger || IsTemporal(family_)) && width_ <= 8) {
    const Int128 value = values.Integer(i);
    if (!RangeOf(type()).Holds(value)) return end;
    if (width_ == 1) return FindBits(begin, end, static_cast<uint8_t>(value));
    if (width_ == 2) return FindBits(begin, end, static_cast<uint16_t>(value));
    if (width_ == 4) return FindBits(begin, end, static_cast<uint32_t>(value));
    return FindBits(begin, end, static_cast<uint64_t>(value));
  }
  while (begin < end && (IsNull(begin) || CompareCells(*this, begin, values, i) != 0)) ++begin;
  return begin;
}

template <typename Bits>
int64_t DatumView::EndOfBits(int64_t i, int64_t end) const {
  const Bits first = Load<Bits>(i);
  for (++i; i < end && Load<Bits>(i) == first;) ++i;
  return i;
}

int64_t DatumView::EndOfText(int64_t i, int64_t end) const {
  const int32_t* offsets = offsets_ + start_;
  const int32_t size = offsets[i + 1] - offsets[i];
  // Texts of one size are all equal if their bytes equal those that lie one text earlier.
  const auto repeat_the_last = [&](int64_t first, int64_t count) {
    for (int64_t one = first; one < first + count; ++one) {
      if (offsets[one + 1] - offsets[one] != size) return false;
    }
    const uint8_t* bytes = values_ + offsets[first];
    return std::equal(bytes, bytes + count * size, bytes - size);
  };
  constexpr int64_t kGroup = 16;
  int64_t next = i + 1;
  if (next == end || !repeat_the_last(next, 1)) return next;
  while (end - next >= kGroup && repeat_the_last(next, kGroup)) next += kGroup;
  while (next < end && repeat_the_last(next, 1)) ++next;
  return next;
}

int64_t DatumView::EndOfRun(int64_t i, int64_t end) const {
  if (step_ == 0) return end;
  if (family_ == Family::kList || family_ >= Family::kInterval) return i + 1;
  if (width_ == 8 || width_ == 4) {
    end = width_ == 8 ? EndOfBits<uint64_t>(i, end) : EndOfBits<uint32_t>(i, end);
  } else if (HasOffsets(family_)) {
    end = EndOfText(i, end);
  } else {
    int64_t next = i + 1;
    const bool is_half = family_ == Family::kFloat;
    while (next < end && (is_half ? Load<uint16_t>(i) == Load<uint16_t>(next)
                                  : CompareCells(*this, i, *this, next) == 0)) {
      ++next;
    }
    end = next;
  }
  if (validity_ == nullptr || end == i + 1) return end;
  return i + arrow::internal::BitRunReader(validity_, Slot(i), end - i).NextRun().length;
}

int CompareCells(const DatumView& a, int64_t i, const DatumView& b, int64_t j) {
  if (HasOffsets(a.family())) return Order(a.Text(i).compare(b.Text(j)), 0);
  if (a.family() != Family::kFloat) return Order(a.Integer(i), b.Integer(j));
  return Order(a.Real(i), b.Real(j));
}

int64_t BytesOfCells(const Datum& datum) {
  const int64_t length = datum.length();
  if (length == 0 || !arrow::is_binary_like(datum.type()->id())) {
    return length * std::max(datum.type()->byte_width(), 0);
  }
  const DatumView texts(datum);
  return texts.Span(length - 1).second - texts.Span(0).first + length * int64_t{sizeof(int32_t)};
}

CellWriter::CellWriter(TypePtr type)
    : type_(std::move(type)), family_(FamilyOf(type_)), width_(type_->byte_width()) {}

void CellWriter::Advance(bool valid) {
  if (length_ % 8 == 0) validity_.push_back(0);
  arrow::bit_util::SetBitTo(validity_.data(), length_++, valid);
}

void CellWriter::Null() {
  if (HasOffsets(family_)) {
    Text("");
  } else {
    Integer(0);
  }
  arrow::bit_util::ClearBit(validity_.data(), length_ - 1);
}

void CellWriter::Integer(Int128 value) {
  if (family_ == Family::kBoolean) {
    if (length_ % 8 == 0) values_.push_back(0);
    arrow::bit_util::SetBitTo(values_.data(), length_, value != 0);
  } else if (width_ > 0) {
    const auto* bytes = reinterpret_cast<const uint8_t*>(&value);
    values_.insert(values_.end(), bytes, bytes + width_);
  }
  Advance(true);
}

void CellWriter::Real(double value) {
  if (width_ == 8) return Integer(std::bit_cast<uint64_t>(value));
  if (width_ == 4) return Integer(std::bit_cast<uint32_t>(static_cast<float>(value)));
  Integer(arrow::util::Float16::FromDouble(value).bits());
}

void CellWriter::Text(std::string_view value) {
  if (values_.size() + value.size() > kMaxHeldBytes) return FailAsTooLarge();
  values_.insert(values_.end(), value.begin(), value.end());
  offsets_.push_back(static_cast<int32_t>(values_.size()));
  Advance(true);
}

bool CellWriter::AdmitsText(size_t size) {
  if (size <= kMaxBuiltTextBytes) return true;
  Fail(fmt::format("this makes a text of more than {} MiB", kMaxBuiltTextBytes >> 20U));
  return false;
}

void CellWriter::Copy(const DatumView& cells, int64_t i) {
  if (cells.IsNull(i)) return Null();
  if (HasOffsets(family_)) return Text(cells.Text(i));
  if (family_ == Family::kFloat) return Real(cells.Real(i));
  Integer(cells.Integer(i));
}

void CellWriter::RepeatLast(int64_t count) {
  if (count == 0) return;
  const auto repeat_bit = [&](std::vector<uint8_t>& bits) {
    bits.resize(arrow::bit_util::BytesForBits(length_ + count));
    arrow::bit_util::SetBitsTo(bits.data(), length_, count,
                               arrow::bit_util::GetBit(bits.data(), length_ - 1));
  };
  const size_t size = values_.size();
  const size_t width = HasOffsets(family_) ? size - offsets_[length_ - 1] : std::max(width_, 0);
  if (size + width * count > kMaxHeldBytes) return FailAsTooLarge();
  values_.resize(size + width * count);
  // Each copy doubles what there is to copy from.
  for (size_t done = 0; done < width * count; done += done + width) {
    std::copy_n(&values_[size - width], std::min(done + width, width * count - done),
                &values_[size + done]);
  }
  for (int64_t i = 1; HasOffsets(family_) && i <= count; ++i)
    offsets_.push_back(static_cast<int32_t>(size + i * width));
  if (family_ == Family::kBoolean) repeat_bit(values_);
  repeat_bit(validity_);
  length_ += count;
}

void CellWriter::FailAsTooLarge() {
  Fail(fmt::format("the texts that this makes take more than {} GiB", kMaxHeldBytes >> 30U));
}

void CellWriter::Fail(std::string_view message) {
  if (error_.ok()) error_ = InvalidArgument("{}", message);
  Null();
}

void CellWriter::Refuse(std::string reason) {
  refusal_ = std::move(reason);
  Null();
}

Result<Datum> CellWriter::Finish() {
  ARROW_RETURN_NOT_OK(error_);
  if (!refusal_.empty()) return InvalidArgument("{}", refusal_);
  if (family_ == Family::kNull) return arrow::ArrayData::Make(type_, length_, {nullptr}, length_);
  arrow::BufferVector buffers = {arrow::Buffer::FromVector(std::move(validity_))};
  if (HasOffsets(family_)) buffers.push_back(arrow::Buffer::FromVector(std::move(offsets_)));
  values_.push_back(0);  // So that even an empty buffer has an address.
  buffers.push_back(arrow::Buffer::FromVector(std::move(values_)));
  return arrow::ArrayData::Make(type_, length_, std::move(buffers));
}

}  // namespace lance_nd::sql
