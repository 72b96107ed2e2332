#include "model/units.h"

#include "testing.h"

namespace lance_nd::model {
namespace {

using Pair = std::pair<std::string, std::string>;

UnitsRelation RelationOf(const Pair& pair, bool of_salinity = false) {
  return Must(CompareUnits({pair.first, of_salinity}, {pair.second, of_salinity}));
}

TEST(Units, AreTheSameInAnySpelling) {
  const Pair pairs[] = {{"degC", "degree_Celsius"},
                        {"degrees C", "Celsius"},
                        {"C", "°C"},
                        {"K", "kelvin"},
                        {"deg K", "K"},
                        {"mb", "hPa"},
                        {"decibar", "db"},
                        {"m/s", "m s-1"},
                        {"meters", "M"},
                        {"micromole/kg", "umol kg-1"},
                        {"degree_north", "degrees_N"},
                        {"psu", "1e-3"},
                        {"PSU", "1"}};
  for (const Pair& pair : pairs) {
    EXPECT_EQ(RelationOf(pair), UnitsRelation::kSame) << pair.first << ", " << pair.second;
  }
  EXPECT_EQ(RelationOf({"1", "1e-3"}, true), UnitsRelation::kSame);
}

TEST(Units, DifferOnlyIfBothAreKnown) {
  const Pair pairs[] = {{"K", "degC"},     {"C", "K"},    {"Pa", "mb"}, {"m", "dbar"},
                        {"cm/s", "m s-1"}, {"1", "1e-3"}, {"1", "%"},   {"s", "Hz"}};
  for (const Pair& pair : pairs) {
    EXPECT_EQ(RelationOf(pair), UnitsRelation::kDifferent) << pair.first << ", " << pair.second;
  }
  EXPECT_EQ(RelationOf({"K", "bananas"}), UnitsRelation::kUnknown);
  EXPECT_EQ(RelationOf({"K", std::string(100'000, '(')}), UnitsRelation::kUnknown);
}

TEST(Units, ConvertWithinOneQuantity) {
  std::vector<double> values = {273.15, 300};
  Must(FindConverter({"K"}, {"degC"})).value()(values);
  EXPECT_NEAR(values[0], 0, 1e-9);
  EXPECT_NEAR(values[1], 26.85, 1e-9);
  EXPECT_FALSE(Must(FindConverter({"K"}, {"m"})));
  EXPECT_FALSE(Must(FindConverter({"s"}, {"Hz"})));
}

}  // namespace
}  // namespace lance_nd::model
