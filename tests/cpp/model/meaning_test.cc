#include "model/values/meaning.h"

#include <arrow/json/from_string.h>
#include <arrow/scalar.h>

#include "model/values/values.h"
#include "testing.h"

namespace lance_nd::model {
namespace {

/// The record of a file whose one variable, `v`, has this form.
Record RecordOf(std::string_view form) {
  return ParseRecord(
      fmt::format(R"({{"v":1,"format":"netcdf4","forms":[{}],"vars":[["v",[],0]]}})", form));
}

std::string Meant(const TypePtr& type, std::string_view stored, const Record& record,
                  Attributes attributes = {}) {
  const ArrayPtr items = Must(arrow::json::ArrayFromJSONString(type, stored));
  const Meaning meaning = MeaningOf(
      {.column_type = type, .record = record.Find("v"), .attributes = std::move(attributes)});
  const Stretch all{{0, items->length()}, &meaning};
  const ArrayPtr meant = Must(Interpret(items, {&all, 1}));
  std::string text = meant->type()->ToString() + meant->ToString();
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n'; });
  return text;
}

TEST(Meaning, GivesARowOfAWidenedColumnItsOwnType) {
  EXPECT_EQ(Meant(arrow::float64(), "[25.100000381469727]", RecordOf(R"({"type":"f4"})")),
            "float[25.1]");
}

TEST(Meaning, TakesTheDefaultFillForMissingUnlessThereIsAnother) {
  EXPECT_EQ(Meant(arrow::int16(), "[1, -32767]", RecordOf(R"({"type":"i2"})")), "int16[1,null]");
  EXPECT_EQ(Meant(arrow::int8(), "[1, -127]", RecordOf(R"({"type":"i1"})")), "int8[1,-127]");
  EXPECT_EQ(
      Meant(arrow::int16(), "[1, -32767]", {}, {{"_FillValue", arrow::MakeScalar(int16_t{1})}}),
      "int16[null,-32767]");
  const Record packed = RecordOf(R"({"type":"i2","dtype":"f8","attrs":[
      {"name":"scale_factor","type":"f8","in":"encoding","value":"000000000000e03f"}]})");
  EXPECT_EQ(Meant(arrow::float64(), "[1, -16383.5]", packed), "double[1,null]");
  EXPECT_FALSE(packed.is_plain);
}

TEST(Meaning, ReadsAMissingValueInAnyType) {
  for (const ScalarPtr& missing :
       {arrow::MakeScalar(-99.9), arrow::MakeScalar("-99.9f"), arrow::MakeScalar(" 7, -99.9")}) {
    EXPECT_EQ(Meant(arrow::float32(), "[1, -99.9]", {}, {{"missing_value", missing}}),
              "float[1,null]");
  }
  EXPECT_EQ(
      Meant(arrow::float64(), "[1, -99.9]", {}, {{"missing_value", arrow::MakeScalar(-99.9F)}}),
      "double[1,null]");
}

TEST(Meaning, TakesThePaddingOffCharsOnly) {
  EXPECT_EQ(
      Meant(arrow::utf8(), R"(["a\u0000", "--"])", {}, {{"_FillValue", arrow::MakeScalar("-")}}),
      R"(string["a",null])");
  EXPECT_FALSE(MeaningOf({.column_type = arrow::utf8(),
                          .record = RecordOf(R"({"type":"string"})").Find("v")})
                   .is_padded);
}

TEST(Record, IsPlainIfTheRowSaysAll) {
  EXPECT_TRUE(
      RecordOf(
          R"({"type":"f4","attrs":[{"name":"_FillValue","type":"f4","in":"encoding","value":"df84f6f7"}]})")
          .is_plain);
  EXPECT_FALSE(
      RecordOf(R"({"type":"f4","attrs":[{"name":"missing_value","in":"encoding","value":"-9"}]})")
          .is_plain);
  EXPECT_FALSE(
      RecordOf(R"({"type":"f8","dtype":"cftime","step":1000,"epoch":[0,0],"calendar":"noleap"})")
          .is_plain);
}

TEST(Record, SaysWhatIsWrongWithIt) {
  EXPECT_EQ(ParseRecord(R"({"v":2})").fault,
            "its encoding record is of a later release; upgrade lance-nd");
  for (const std::string& text :
       {std::string("{"), std::string(R"({"v":1,"format":"cdf1","vars":[["v",[],0]]})"),
        std::string(1'000'000, '['), std::string(R"({"v":1e65})")}) {
    EXPECT_EQ(ParseRecord(text).fault, "its encoding record is damaged");
  }
}

TEST(Record, IsParsedOnceForFilesOfOneStructure) {
  RecordCache cache;
  constexpr const char* kStart =
      R"({"v":1,"format":"cdf1","forms":[{"type":"f4"}],"vars":[["v",[],0,)";
  const auto first = cache.Get(std::string(kStart) + R"("AAEC"]]})");
  EXPECT_NE(first->Find("v"), nullptr);
  EXPECT_EQ(cache.Get(std::string(kStart) + R"("AAID"]]})"), first);
}

}  // namespace
}  // namespace lance_nd::model
