#include "model/values/searches.h"

#include <array>
#include <cmath>
#include <vector>

#include <arrow/array/builder_binary.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

namespace lance_nd::model {
namespace {

class Searches : public testing::TestWithParam<int64_t> {
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }
};

INSTANTIATE_TEST_SUITE_P(OnEachTarget, Searches,
                         testing::ValuesIn(hwy::SupportedAndGeneratedTargets()));

template <typename T>
void FindEverywhere(T wanted) {
  constexpr int64_t kCount = 300;
  std::vector<T> values(kCount, 1);
  for (int64_t place = 0; place < kCount; ++place) {
    values[place] = wanted;
    ASSERT_EQ(FindValue(values.data(), 0, kCount, wanted), place);
    ASSERT_EQ(FindValue(values.data(), place / 2, kCount, wanted), place);
    ASSERT_EQ(FindValue(values.data(), 0, place / 2, wanted), place / 2);
    ASSERT_EQ(FindValue(values.data(), place + 1, kCount, wanted), kCount);
    values[place] = 1;
  }
}

TEST_P(Searches, AValueIsFoundWhereverItIsInTheRange) {
  FindEverywhere<int8_t>(-127);
  FindEverywhere<int16_t>(-32'767);
  FindEverywhere<uint32_t>(UINT32_MAX);
  FindEverywhere<int64_t>(INT64_MIN + 1);
  FindEverywhere<float>(-999);
  FindEverywhere<double>(0x1.ep122);
}

TEST_P(Searches, FloatsAreFoundByValueAndNotByTheirBits) {
  std::vector<float> values(100, NAN);
  values[40] = -0.0F;
  EXPECT_EQ(FindValue(values.data(), 0, 100, 0.0F), 40);
  EXPECT_EQ(FindValue(values.data(), 0, 100, values[0]), 100);
}

TEST_P(Searches, OnlyTextsOfJustTheCharacterAreMarked) {
  constexpr int64_t kCount = 200;
  for (int64_t place = 0; place < kCount; ++place) {
    // A long text and an empty one have as many bytes as two flags.
    const auto text_at = [&](int64_t i) -> std::string_view {
      return i == place ? "11" : i == place + 1 ? "" : i % 3 == 0 ? "1" : "4";
    };
    arrow::StringBuilder builder;
    for (int64_t i = 0; i < kCount; ++i) ASSERT_TRUE(builder.Append(text_at(i)).ok());
    const auto texts = builder.Finish().ValueOrDie()->Slice(1);
    std::array<uint64_t, 4> marks{};
    MarkCharacter(*texts->data(), '1', marks.data());
    for (int64_t i = 0; i < texts->length(); ++i)
      ASSERT_EQ((marks[i / 64] >> (i % 64) & 1) == 1, text_at(i + 1) == "1") << place << ' ' << i;
  }
}

TEST_P(Searches, TheLongestIsFoundWhereverItIsInTheRange) {
  constexpr int64_t kCount = 70;
  for (int64_t place = 0; place < kCount; ++place) {
    arrow::StringBuilder builder;
    for (int64_t i = 0; i < kCount; ++i) ASSERT_TRUE(builder.Append(i == place ? "abc" : "a").ok());
    const auto texts = builder.Finish().ValueOrDie()->data();
    EXPECT_EQ(LongestText(*texts, {0, kCount}), 3);
    EXPECT_EQ(LongestText(*texts, {0, place}), place > 0 ? 1 : 0);
    EXPECT_EQ(LongestText(*texts, {place + 1, kCount}), place + 1 < kCount ? 1 : 0);
  }
}

}  // namespace
}  // namespace lance_nd::model
