#include "file/encodings/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

// Highway compiles this file once for each instruction set.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "file/encodings/kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lance_nd::file::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// A block is as many rows of 128 bytes as a value has bits. Packing works down the rows, so that
// the lanes of a row are independent. This is the first element of a row.
constexpr size_t RowStart(int row) {
  constexpr std::array<size_t, 8> kOrder = {0, 4, 2, 6, 1, 5, 3, 7};
  return 128 * (row % 8) + 16 * kOrder[row / 8];
}

template <typename T>
void Pack(const T* values, int bits, T* packed) {
  constexpr int kBits = 8 * sizeof(T);
  constexpr size_t kLanes = kBlockValues / kBits;
  const hn::CappedTag<T, kLanes> tag;
  for (size_t lane = 0; lane < kLanes; lane += hn::Lanes(tag)) {
    T* out = packed + lane;
    auto word = hn::Zero(tag);
    int used = 0;
    for (int row = 0; row < kBits; ++row) {
      const auto value = hn::LoadU(tag, values + RowStart(row) + lane);
      word = hn::Or(word, hn::ShiftLeftSame(value, used));
      used += bits;
      if (used >= kBits) {
        hn::StoreU(word, tag, out);
        out += kLanes;
        used -= kBits;
        word = used > 0 ? hn::ShiftRightSame(value, bits - used) : hn::Zero(tag);
      }
    }
  }
}

template <typename T>
void Unpack(const T* packed, int bits, T* values) {
  constexpr int kBits = 8 * sizeof(T);
  constexpr size_t kLanes = kBlockValues / kBits;
  const hn::CappedTag<T, kLanes> tag;
  const auto mask = hn::Set(tag, static_cast<T>(~uint64_t{0} >> (64 - bits)));
  for (int row = 0; row < kBits; ++row) {
    const T* in = packed + row * bits / kBits * kLanes;
    const int shift = row * bits % kBits;
    for (size_t lane = 0; lane < kLanes; lane += hn::Lanes(tag)) {
      auto value = hn::ShiftRightSame(hn::LoadU(tag, in + lane), shift);
      if (shift + bits > kBits) {
        value = hn::Or(value, hn::ShiftLeftSame(hn::LoadU(tag, in + kLanes + lane), kBits - shift));
      }
      hn::StoreU(hn::And(value, mask), tag, values + RowStart(row) + lane);
    }
  }
}

template <typename Function>
void WithUnsigned(int width, const Function& function) {
  if (width == 1) function(uint8_t{});
  if (width == 2) function(uint16_t{});
  if (width == 4) function(uint32_t{});
  if (width == 8) function(uint64_t{});
}

void PackAny(const uint8_t* values, int width, int bits, uint8_t* packed) {
  WithUnsigned(width, [&]<typename T>(T) {
    Pack(reinterpret_cast<const T*>(values), bits, reinterpret_cast<T*>(packed));
  });
}

void UnpackAny(const uint8_t* packed, int width, int bits, uint8_t* values) {
  WithUnsigned(width, [&]<typename T>(T) {
    Unpack(reinterpret_cast<const T*>(packed), bits, reinterpret_cast<T*>(values));
  });
}

// Returns how many values it moved; the caller moves the rest.
size_t SplitVectors(const uint8_t* values, int width, size_t count, uint8_t* planes) {
  const hn::ScalableTag<uint8_t> tag;
  const size_t step = hn::Lanes(tag);
  size_t i = 0;
  hn::Vec<decltype(tag)> a, b, c, d;
  for (; width == 2 && i + step <= count; i += step) {
    hn::LoadInterleaved2(tag, values + 2 * i, a, b);
    hn::StoreU(a, tag, planes + i);
    hn::StoreU(b, tag, planes + count + i);
  }
  for (; width == 4 && i + step <= count; i += step) {
    hn::LoadInterleaved4(tag, values + 4 * i, a, b, c, d);
    hn::StoreU(a, tag, planes + i);
    hn::StoreU(b, tag, planes + count + i);
    hn::StoreU(c, tag, planes + 2 * count + i);
    hn::StoreU(d, tag, planes + 3 * count + i);
  }
  // Eight bytes a value: four streams of byte pairs first, then each pair apart.
  for (; width == 8 && i + step <= count; i += step) {
    HWY_ALIGN uint8_t pairs[8 * HWY_MAX_BYTES];
    for (size_t half = 0; half < 2; ++half) {
      hn::LoadInterleaved4(tag, values + 8 * i + 4 * half * step, a, b, c, d);
      hn::StoreU(a, tag, pairs + half * step);
      hn::StoreU(b, tag, pairs + (2 + half) * step);
      hn::StoreU(c, tag, pairs + (4 + half) * step);
      hn::StoreU(d, tag, pairs + (6 + half) * step);
    }
    for (size_t plane = 0; plane < 4; ++plane) {
      hn::LoadInterleaved2(tag, pairs + 2 * plane * step, a, b);
      hn::StoreU(a, tag, planes + plane * count + i);
      hn::StoreU(b, tag, planes + (plane + 4) * count + i);
    }
  }
  return i;
}

size_t JoinVectors(const uint8_t* planes, int width, size_t count, uint8_t* values) {
  const hn::ScalableTag<uint8_t> tag;
  const size_t step = hn::Lanes(tag);
  size_t i = 0;
  for (; width == 2 && i + step <= count; i += step) {
    hn::StoreInterleaved2(hn::LoadU(tag, planes + i), hn::LoadU(tag, planes + count + i), tag,
                          values + 2 * i);
  }
  for (; width == 4 && i + step <= count; i += step) {
    hn::StoreInterleaved4(hn::LoadU(tag, planes + i), hn::LoadU(tag, planes + count + i),
                          hn::LoadU(tag, planes + 2 * count + i),
                          hn::LoadU(tag, planes + 3 * count + i), tag, values + 4 * i);
  }
  for (; width == 8 && i + step <= count; i += step) {
    HWY_ALIGN uint8_t pairs[8 * HWY_MAX_BYTES];
    for (size_t plane = 0; plane < 4; ++plane) {
      hn::StoreInterleaved2(hn::LoadU(tag, planes + plane * count + i),
                            hn::LoadU(tag, planes + (plane + 4) * count + i), tag,
                            pairs + 2 * plane * step);
    }
    for (size_t half = 0; half < 2; ++half) {
      hn::StoreInterleaved4(
          hn::LoadU(tag, pairs + half * step), hn::LoadU(tag, pairs + (2 + half) * step),
          hn::LoadU(tag, pairs + (4 + half) * step), hn::LoadU(tag, pairs + (6 + half) * step), tag,
          values + 8 * i + 4 * half * step);
    }
  }
  return i;
}

uint64_t LargestAny(const uint8_t* bytes, int width, size_t count) {
  uint64_t largest = 0;
  WithUnsigned(width, [&]<typename T>(T) HWY_ATTR {
    const hn::ScalableTag<T> tag;
    const auto* values = reinterpret_cast<const T*>(bytes);
    auto most = hn::Zero(tag);
    const size_t lanes = hn::Lanes(tag);
    const auto pair_at = [&](size_t i) HWY_ATTR {
      return hn::Max(hn::LoadU(tag, values + i), hn::LoadU(tag, values + i + lanes));
    };
    size_t i = 0;
    for (; i + 4 * lanes <= count; i += 4 * lanes)
      most = hn::Max(most, hn::Max(pair_at(i), pair_at(i + 2 * lanes)));
    for (; i + lanes <= count; i += lanes) most = hn::Max(most, hn::LoadU(tag, values + i));
    std::array<T, hn::MaxLanes(tag)> each{};
    hn::StoreU(most, tag, each.data());
    T found = 0;
    for (const T value : each) found = std::max(found, value);
    for (; i < count; ++i) found = std::max(found, values[i]);
    largest = found;
  });
  return largest;
}

template <typename T>
void CountUpOf(T first, T step, std::span<T> out) {
  const hn::ScalableTag<T> tag;
  const int64_t lanes = hn::Lanes(tag);
  int64_t i = 0;
  for (; i < std::min(lanes, std::ssize(out)); ++i) out[i] = first + i * step;
  if (i < lanes) return;
  auto next = hn::LoadU(tag, out.data());
  for (; i + lanes <= std::ssize(out); i += lanes) {
    next = hn::Add(next, hn::Set(tag, lanes * step));
    hn::StoreU(next, tag, &out[i]);
  }
  for (; i < std::ssize(out); ++i) out[i] = first + i * step;
}

void NarrowAny(std::span<const int64_t> numbers, int32_t* out) {
  const hn::ScalableTag<uint64_t> wide;
  const hn::Rebind<uint32_t, decltype(wide)> narrow;
  size_t i = 0;
  for (; i + hn::Lanes(wide) <= numbers.size(); i += hn::Lanes(wide)) {
    const auto some = hn::LoadU(wide, reinterpret_cast<const uint64_t*>(&numbers[i]));
    hn::StoreU(hn::TruncateTo(narrow, some), narrow, reinterpret_cast<uint32_t*>(out + i));
  }
  for (; i < numbers.size(); ++i) out[i] = static_cast<int32_t>(numbers[i]);
}

void LookUpAny(std::span<const uint8_t> table, std::span<const uint8_t> indices, uint8_t* out) {
  size_t i = 0;
#if HWY_TARGET != HWY_SCALAR
  // One instruction looks into 16 bytes.
  if (HWY_ALIGN std::array<uint8_t, 16> padded{}; table.size() <= padded.size()) {
    const hn::ScalableTag<uint8_t> tag;
    std::ranges::copy(table, padded.begin());
    const auto entries = hn::LoadDup128(tag, padded.data());
    for (; i + hn::Lanes(tag) <= indices.size(); i += hn::Lanes(tag)) {
      hn::StoreU(hn::TableLookupBytes(entries, hn::LoadU(tag, &indices[i])), tag, out + i);
    }
  }
#endif
  for (; i < indices.size(); ++i) out[i] = table[indices[i]];
}

template <typename T>
std::pair<T, T> ExtentOf(std::span<const T> values) {
  const hn::ScalableTag<T> tag;
  auto low = hn::Set(tag, std::numeric_limits<T>::infinity());
  auto high = hn::Neg(low);
  const auto add = [&](auto value) HWY_ATTR {
    low = hn::IfThenElse(hn::Lt(value, low), value, low);
    high = hn::IfThenElse(hn::Gt(value, high), value, high);
  };
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= values.size(); i += hn::Lanes(tag)) add(hn::LoadU(tag, &values[i]));
  for (; i < values.size(); ++i) add(hn::Set(tag, values[i]));
  return {hn::GetLane(hn::MinOfLanes(tag, low)), hn::GetLane(hn::MaxOfLanes(tag, high))};
}

template <typename T>
void StepsOf(const Lattice<T>& lattice, const T* values, int32_t* steps) {
  const hn::ScalableTag<T> tag;
  const hn::RebindToUnsigned<decltype(tag)> bits_tag;
  const hn::Rebind<int32_t, decltype(tag)> step_tag;
  const auto least = hn::Set(tag, lattice.least);
  const auto scale = hn::Set(tag, lattice.steps_per_unit);
  const auto first = hn::Set(tag, T{Lattice<T>::kFirstStep});
  const auto negative_zero = hn::BitCast(bits_tag, hn::SignBit(tag));
  for (size_t i = 0; i < kBlockValues; i += hn::Lanes(tag)) {
    const auto value = hn::LoadU(tag, values + i);
    auto step = hn::IfThenElseZero(hn::Eq(value, value),
                                   hn::Add(hn::Mul(hn::Sub(value, least), scale), first));
    step = hn::IfThenElse(hn::RebindMask(tag, hn::Eq(hn::BitCast(bits_tag, value), negative_zero)),
                          hn::Set(tag, T{1}), step);
    if constexpr (sizeof(T) == 4) {
      hn::StoreU(hn::ConvertTo(step_tag, step), step_tag, steps + i);
    } else {
      hn::StoreU(hn::DemoteTo(step_tag, step), step_tag, steps + i);
    }
  }
}

// Highway exports functions by their plain names.
constexpr auto& CountUp32 = CountUpOf<int32_t>;
constexpr auto& CountUp64 = CountUpOf<int64_t>;
constexpr auto& Extent32 = ExtentOf<float>;
constexpr auto& Extent64 = ExtentOf<double>;
constexpr auto& Steps32 = StepsOf<float>;
constexpr auto& Steps64 = StepsOf<double>;

}  // namespace lance_nd::file::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lance_nd::file {

HWY_EXPORT(PackAny);
HWY_EXPORT(UnpackAny);
HWY_EXPORT(SplitVectors);
HWY_EXPORT(JoinVectors);
HWY_EXPORT(Extent32);
HWY_EXPORT(Extent64);
HWY_EXPORT(Steps32);
HWY_EXPORT(Steps64);
HWY_EXPORT(LargestAny);
HWY_EXPORT(CountUp32);
HWY_EXPORT(CountUp64);
HWY_EXPORT(NarrowAny);
HWY_EXPORT(LookUpAny);

void CountUp(int32_t first, int32_t step, std::span<int32_t> out) {
  HWY_DYNAMIC_DISPATCH(CountUp32)(first, step, out);
}

void CountUp(int64_t first, int64_t step, std::span<int64_t> out) {
  HWY_DYNAMIC_DISPATCH(CountUp64)(first, step, out);
}

void NarrowAll(std::span<const int64_t> numbers, int32_t* out) {
  HWY_DYNAMIC_DISPATCH(NarrowAny)(numbers, out);
}

void LookUpBytes(std::span<const uint8_t> table, std::span<const uint8_t> indices, uint8_t* out) {
  HWY_DYNAMIC_DISPATCH(LookUpAny)(table, indices, out);
}

uint64_t Largest(const uint8_t* values, int width, size_t count) {
  return HWY_DYNAMIC_DISPATCH(LargestAny)(values, width, count);
}

std::pair<float, float> Extent(std::span<const float> values) {
  return HWY_DYNAMIC_DISPATCH(Extent32)(values);
}

std::pair<double, double> Extent(std::span<const double> values) {
  return HWY_DYNAMIC_DISPATCH(Extent64)(values);
}

void FindSteps(const Lattice<float>& lattice, const float* values, int32_t* steps) {
  HWY_DYNAMIC_DISPATCH(Steps32)(lattice, values, steps);
}

void FindSteps(const Lattice<double>& lattice, const double* values, int32_t* steps) {
  HWY_DYNAMIC_DISPATCH(Steps64)(lattice, values, steps);
}

int BitsNeeded(const uint8_t* values, int width, size_t count) {
  const size_t size = count * width;
  uint64_t all = 0;
  size_t position = 0;
  for (; position + 8 <= size; position += 8) {
    uint64_t word = 0;
    std::memcpy(&word, values + position, 8);
    all |= word;
  }
  for (; position < size; ++position) all |= uint64_t{values[position]} << (position % 8 * 8);
  for (int half = 32; half >= 8 * width; half /= 2) {
    all = (all | (all >> half)) & ((uint64_t{1} << half) - 1);
  }
  return static_cast<int>(std::bit_width(all));
}

void PackBlock(const uint8_t* values, int width, int bits, uint8_t* packed) {
  if (bits > 0) HWY_DYNAMIC_DISPATCH(PackAny)(values, width, bits, packed);
}

void UnpackBlock(const uint8_t* packed, int width, int bits, uint8_t* values) {
  if (bits == 0) {
    std::fill_n(values, kBlockValues * width, 0);
  } else {
    HWY_DYNAMIC_DISPATCH(UnpackAny)(packed, width, bits, values);
  }
}

void SplitBytes(const uint8_t* values, int width, size_t count, uint8_t* planes) {
  const size_t done = HWY_DYNAMIC_DISPATCH(SplitVectors)(values, width, count, planes);
  for (int plane = 0; plane < width; ++plane) {
    for (size_t i = done; i < count; ++i) planes[plane * count + i] = values[i * width + plane];
  }
}

void JoinBytes(const uint8_t* planes, int width, size_t count, uint8_t* values) {
  const size_t done = HWY_DYNAMIC_DISPATCH(JoinVectors)(planes, width, count, values);
  for (int plane = 0; plane < width; ++plane) {
    for (size_t i = done; i < count; ++i) values[i * width + plane] = planes[plane * count + i];
  }
}

}  // namespace lance_nd::file
#endif
