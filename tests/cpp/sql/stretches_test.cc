#include "sql/grid/stretches.h"

#include <gmock/gmock.h>

namespace lance_nd::sql {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

/// Two profiles of 50 levels in one row, and one in the next. The inputs are a time and a pressure.
Block ThreeProfiles() {
  return {.length = 150,
          .segments = {{4, 0, 100}, {5, 100, 50}},
          .runs = {{{0, 50, 0}, {1, 50, 0}, {2, 50, 0}}, {{0, 150, 1}}}};
}

TEST(Stretches, AKeyIsWorkedOutOnceForEachProfile) {
  Block block = ThreeProfiles();
  block.KeepOnly({{3, 10}, {20, 30}, {45, 60}, {90, 120}});
  EXPECT_THAT(KeepFirstOfStretches(block, std::vector<size_t>{0}), ElementsAre(22, 42, 62));
  EXPECT_EQ(block.length, 3);
  EXPECT_EQ(block.kept, (Ranges{{3, 4}, {50, 51}, {100, 101}}));
  EXPECT_THAT(block.segments, ElementsAre(FieldsAre(4, 0, 2), FieldsAre(5, 2, 1)));
}

TEST(Stretches, EndWithTheirRows) {
  Block block = ThreeProfiles();
  EXPECT_THAT(KeepFirstOfStretches(block, {}), ElementsAre(100, 150));
}

TEST(Stretches, AreNoneWhereAnInputVariesByPoint) {
  Block block = ThreeProfiles();
  EXPECT_THAT(KeepFirstOfStretches(block, std::vector<size_t>{0, 1}), IsEmpty());
  EXPECT_EQ(block.length, 150);
  EXPECT_FALSE(block.kept);
}

}  // namespace
}  // namespace lance_nd::sql
