#include "model/values/searches.h"

#include <algorithm>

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
              uint64_t* bitmap) {
  const hn::CappedTag<uint8_t, kWordBits> tag;
  for (; count > 0; count -= kWordBits, offsets += kWordBits) {
    const int64_t length = std::min<int64_t>(count, kWordBits);
    uint64_t word = 0;
    if (length == kWordBits && AreSingleBytes(offsets)) {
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

bool HasFloat(std::span<const float> values, float wanted) {
  const hn::ScalableTag<float> tag;
  auto found = hn::FirstN(tag, 0);
  size_t i = 0;
  for (; i + hn::Lanes(tag) <= values.size(); i += hn::Lanes(tag))
    found = hn::Or(found, hn::Eq(hn::LoadU(tag, &values[i]), hn::Set(tag, wanted)));
  return !hn::AllFalse(tag, found) || std::ranges::count(values.subspan(i), wanted) > 0;
}

}  // namespace lance_nd::model::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lance_nd::model {

HWY_EXPORT(LargestStep);
HWY_EXPORT(MarkByte);
HWY_EXPORT(HasFloat);

int32_t LongestText(const arrow::ArrayData& texts, Range range) {
  return HWY_DYNAMIC_DISPATCH(LargestStep)(texts.GetValues<int32_t>(1), range);
}

void MarkCharacter(const arrow::ArrayData& texts, char wanted, uint64_t* bitmap) {
  HWY_DYNAMIC_DISPATCH(MarkByte)
  (texts.GetValues<int32_t>(1), texts.length, texts.GetValues<uint8_t>(2, 0), wanted, bitmap);
}

bool HasValue(std::span<const float> values, float wanted) {
  return HWY_DYNAMIC_DISPATCH(HasFloat)(values, wanted);
}

}  // namespace lance_nd::model
#endif
