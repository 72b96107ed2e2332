#include "model/values/searches.h"

#include <algorithm>
#include <bit>
#include <type_traits>

#include "base/flag_offsets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/values/searches.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace lance_nd::model::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

int32_t LargestStep(const int32_t* offsets, Range range) {
  const hn::ScalableTag<int32_t> tag;
  const int64_t lanes = hn::Lanes(tag);
  auto most = hn::Zero(tag);
  int64_t i = range.begin;
  for (; i + lanes <= range.end; i += lanes) {
    most = hn::Max(most, hn::Sub(hn::LoadU(tag, offsets + i + 1), hn::LoadU(tag, offsets + i)));
  }
  int32_t largest = hn::GetLane(hn::MaxOfLanes(tag, most));
  for (; i < range.end; ++i) largest = std::max(largest, offsets[i + 1] - offsets[i]);
  return largest;
}

constexpr int kWordBits = 64;

HWY_INLINE bool AreSingleBytes(const int32_t* offsets) {
  const hn::CappedTag<int32_t, kWordBits> tag;
  auto misfits = hn::Zero(tag);
  for (size_t i = 0; i < kWordBits; i += hn::Lanes(tag)) {
    const auto sizes = hn::Sub(hn::LoadU(tag, offsets + i + 1), hn::LoadU(tag, offsets + i));
    misfits = hn::Or(misfits, hn::Xor(sizes, hn::Set(tag, 1)));
  }
  return hn::AllTrue(tag, hn::Eq(misfits, hn::Zero(tag)));
}

void MarkByte(const int32_t* offsets, int64_t count, const uint8_t* bytes, uint8_t wanted,
              bool are_flags, uint64_t* bitmap) {
  const hn::CappedTag<uint8_t, kWordBits> tag;
  for (; count > 0; count -= kWordBits, offsets += kWordBits) {
    const int64_t length = std::min<int64_t>(count, kWordBits);
    uint64_t word = 0;
    if (length == kWordBits && (are_flags || AreSingleBytes(offsets))) {
      for (size_t i = 0; i < kWordBits; i += hn::Lanes(tag)) {
        uint64_t bits = 0;
        hn::StoreMaskBits(tag, hn::Eq(hn::LoadU(tag, bytes + offsets[0] + i), hn::Set(tag, wanted)),
                          reinterpret_cast<uint8_t*>(&bits));
        word |= bits << i;
      }
    } else if (offsets[length] > offsets[0]) {
      for (int64_t i = 0; i < length; ++i) {
        if (offsets[i + 1] - offsets[i] == 1 && bytes[offsets[i]] == wanted) word |= 1ULL << i;
      }
    }
    *bitmap++ = word;
  }
}

template <typename T>
int64_t FindOf(const T* values, int64_t begin, int64_t end, T wanted) {
  const hn::ScalableTag<T> tag;
  const int64_t lanes = hn::Lanes(tag);
  const auto is_wanted = [&](int64_t i) HWY_ATTR {
    return hn::Eq(hn::LoadU(tag, values + i), hn::Set(tag, wanted));
  };
  for (; begin + 2 * lanes <= end; begin += 2 * lanes) {
    if (!hn::AllFalse(tag, hn::Or(is_wanted(begin), is_wanted(begin + lanes)))) break;
  }
  while (begin < end && values[begin] != wanted) ++begin;
  return begin;
}

// Highway exports functions by their plain names.
constexpr auto& Find8 = FindOf<uint8_t>;
constexpr auto& Find16 = FindOf<uint16_t>;
constexpr auto& Find32 = FindOf<uint32_t>;
constexpr auto& Find64 = FindOf<uint64_t>;
constexpr auto& FindFloat = FindOf<float>;
constexpr auto& FindDouble = FindOf<double>;

}  // namespace lance_nd::model::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lance_nd::model {

HWY_EXPORT(LargestStep);
HWY_EXPORT(MarkByte);
HWY_EXPORT(Find8);
HWY_EXPORT(Find16);
HWY_EXPORT(Find32);
HWY_EXPORT(Find64);
HWY_EXPORT(FindFloat);
HWY_EXPORT(FindDouble);

int32_t LongestText(const arrow::ArrayData& texts, Range range) {
  if (range.size() > 0 && HasSharedFlagOffsets(texts)) return 1;
  return HWY_DYNAMIC_DISPATCH(LargestStep)(texts.GetValues<int32_t>(1), range);
}

void MarkCharacter(const arrow::ArrayData& texts, char wanted, uint64_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(MarkByte)
  (texts.GetValues<int32_t>(1), texts.length, texts.GetValues<uint8_t>(2, 0), wanted,
   HasSharedFlagOffsets(texts), bitmap);
}

template <typename T>
int64_t FindValue(const T* values, int64_t begin, int64_t end, T wanted) {
  const auto call = [&]<typename Lane>(int64_t (*find)(const Lane*, int64_t, int64_t, Lane)) {
    return find(reinterpret_cast<const Lane*>(values), begin, end, std::bit_cast<Lane>(wanted));
  };
  if constexpr (std::is_same_v<T, float>) {
    return call(HWY_DYNAMIC_DISPATCH(FindFloat));
  } else if constexpr (std::is_same_v<T, double>) {
    return call(HWY_DYNAMIC_DISPATCH(FindDouble));
  } else if constexpr (sizeof(T) == 1) {
    return call(HWY_DYNAMIC_DISPATCH(Find8));
  } else if constexpr (sizeof(T) == 2) {
    return call(HWY_DYNAMIC_DISPATCH(Find16));
  } else if constexpr (sizeof(T) == 4) {
    return call(HWY_DYNAMIC_DISPATCH(Find32));
  } else {
    return call(HWY_DYNAMIC_DISPATCH(Find64));
  }
}

template int64_t FindValue(const int8_t*, int64_t, int64_t, int8_t);
template int64_t FindValue(const uint8_t*, int64_t, int64_t, uint8_t);
template int64_t FindValue(const int16_t*, int64_t, int64_t, int16_t);
template int64_t FindValue(const uint16_t*, int64_t, int64_t, uint16_t);
template int64_t FindValue(const int32_t*, int64_t, int64_t, int32_t);
template int64_t FindValue(const uint32_t*, int64_t, int64_t, uint32_t);
template int64_t FindValue(const int64_t*, int64_t, int64_t, int64_t);
template int64_t FindValue(const uint64_t*, int64_t, int64_t, uint64_t);
template int64_t FindValue(const float*, int64_t, int64_t, float);
template int64_t FindValue(const double*, int64_t, int64_t, double);

}  // namespace lance_nd::model
#endif
