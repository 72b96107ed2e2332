#include "model/values/text_lengths.h"

#include <arrow/array/builder_binary.h>
#include <gtest/gtest.h>

namespace lance_nd::model {
namespace {

TEST(TextLengths, TheLongestIsFoundWhereverItIsInTheRange) {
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
