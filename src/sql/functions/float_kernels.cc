#include "sql/functions/float_kernels.h"

#include <algorithm>
#include <cstring>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "sql/functions/float_kernels.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lance_nd::sql::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Values are taken in groups that fill one word of a bitmap.
constexpr size_t kGroup = 64;

/// Calls `visit(group, start, count)`. The last group is padded with zeros.
template <typename T, typename Visit>
HWY_INLINE void ForEachGroup(std::span<const T> values, const Visit& visit) {
  size_t start = 0;
  for (; start + kGroup <= values.size(); start += kGroup) visit(&values[start], start, kGroup);
  if (start == values.size()) return;
  T padded[kGroup] = {};
  std::copy(values.begin() + start, values.end(), padded);
  visit(padded, start, values.size() - start);
}

template <typename T>
void Compare(std::span<const T> values, T bound, Outcomes wanted, uint8_t* bitmap) {
  const hn::CappedTag<T, 16> d;
  ForEachGroup(values, [&](const T* group, size_t start, size_t) HWY_ATTR {
    const auto limit = hn::Set(d, bound);
    const auto less = hn::FirstN(d, wanted.less ? hn::Lanes(d) : 0);
    const auto equal = hn::FirstN(d, wanted.equal ? hn::Lanes(d) : 0);
    const auto greater = hn::FirstN(d, wanted.greater ? hn::Lanes(d) : 0);
    uint64_t word = 0;
    for (size_t i = 0; i < kGroup; i += hn::Lanes(d)) {
      const auto v = hn::LoadU(d, group + i);
      const auto unequal =
          hn::Or(hn::And(less, hn::Lt(v, limit)), hn::And(greater, hn::Gt(v, limit)));
      uint64_t bits = 0;
      hn::StoreMaskBits(d, hn::Or(unequal, hn::And(equal, hn::Eq(v, limit))),
                        reinterpret_cast<uint8_t*>(&bits));
      word |= bits << i;
    }
    std::memcpy(bitmap + start / 8, &word, sizeof(word));
  });
}

HWY_INLINE uint64_t LoadBits(const uint8_t* bitmap, size_t first, size_t count) {
  using Wide = unsigned __int128;
  Wide bits = ~Wide{0};
  if (bitmap != nullptr) std::memcpy(&bits, bitmap + first / 8, (first % 8 + count + 7) / 8);
  return static_cast<uint64_t>(bits >> (first % 8)) & (~uint64_t{0} >> (kGroup - count));
}

template <typename T>
std::optional<double> Extreme(std::span<const T> values, const uint8_t* validity, int64_t first_bit,
                              bool greatest) {
  const hn::CappedTag<T, 16> d;
  // The least value is the greatest of the negated ones.
  const T sign = greatest ? 1 : -1;
  const auto lowest = hn::Set(d, -std::numeric_limits<T>::infinity());
  auto best = lowest;
  uint64_t any_valid = 0;
  ForEachGroup(values, [&](const T* group, size_t start, size_t count) HWY_ATTR {
    const uint64_t word = LoadBits(validity, first_bit + start, count);
    any_valid |= word;
    for (size_t i = 0; i < kGroup; i += hn::Lanes(d)) {
      const uint64_t bits = word >> i;
      const auto valid = hn::LoadMaskBits(d, reinterpret_cast<const uint8_t*>(&bits));
      const auto v = hn::Mul(hn::LoadU(d, group + i), hn::Set(d, sign));
      best = hn::Max(best, hn::IfThenElse(valid, v, lowest));
    }
  });
  if (any_valid == 0) return std::nullopt;
  T lanes[16];
  hn::StoreU(best, d, lanes);
  return sign * *std::max_element(lanes, lanes + hn::Lanes(d));
}

// Highway exports functions by their plain names.
constexpr auto& Compare32 = Compare<float>;
constexpr auto& Compare64 = Compare<double>;
constexpr auto& Extreme32 = Extreme<float>;
constexpr auto& Extreme64 = Extreme<double>;

}  // namespace lance_nd::sql::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lance_nd::sql {

HWY_EXPORT(Compare32);
HWY_EXPORT(Compare64);
HWY_EXPORT(Extreme32);
HWY_EXPORT(Extreme64);

void CompareFloats(std::span<const float> values, float bound, Outcomes wanted, uint8_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(Compare32)(values, bound, wanted, bitmap);
}

void CompareFloats(std::span<const double> values, double bound, Outcomes wanted, uint8_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(Compare64)(values, bound, wanted, bitmap);
}

std::optional<double> ExtremeOf(std::span<const float> values, const uint8_t* validity,
                                int64_t first_bit, bool greatest) {
  return HWY_DYNAMIC_DISPATCH(Extreme32)(values, validity, first_bit, greatest);
}

std::optional<double> ExtremeOf(std::span<const double> values, const uint8_t* validity,
                                int64_t first_bit, bool greatest) {
  return HWY_DYNAMIC_DISPATCH(Extreme64)(values, validity, first_bit, greatest);
}

}  // namespace lance_nd::sql
#endif
