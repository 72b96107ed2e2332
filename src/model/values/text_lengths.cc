#include "model/values/text_lengths.h"

#include <algorithm>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "model/values/text_lengths.cc"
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

}  // namespace lance_nd::model::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace lance_nd::model {

HWY_EXPORT(LargestStep);

int32_t LongestText(const arrow::ArrayData& texts, Range range) {
  return HWY_DYNAMIC_DISPATCH(LargestStep)(texts.GetValues<int32_t>(1), range);
}

}  // namespace lance_nd::model
#endif
