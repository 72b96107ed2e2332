// Small inputs that ask for much work or memory.

#include <filesystem>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/json/from_string.h>
#include <arrow/scalar.h>
#include <arrow/util/base64.h>
#include <zstd.h>

#include "formats/cf/decode.h"
#include "formats/cf/rebuild.h"
#include "formats/fixtures.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

constexpr auto kInvalidArgument = ErrorKind::kInvalidArgument;
constexpr auto kCorrupt = ErrorKind::kCorrupt;

/// `count` times, with commas, and with "#" counting from 0.
std::string Listed(std::string_view item, int count) {
  std::string list;
  for (int i = 0; i < count; ++i) {
    for (const char c : item) list += c == '#' ? std::to_string(i) : std::string(1, c);
    list += i + 1 < count ? "," : "";
  }
  return list;
}

/// A row with the variable `v` along `n`, and the attribute `a`.
Dataset RowWith(const std::string& record, const std::shared_ptr<arrow::DataType>& type,
                const std::string& json) {
  const auto values = Must(arrow::json::ArrayFromJSONString(type, json));
  return {{{"a", std::make_shared<arrow::StringScalar>(std::string(1'000'000, 'x'))}},
          {{"v", {"n"}, {values->length()}, values}},
          R"({"v":1,)" + record + "}"};
}

Status RebuildNetcdf4(const std::string& record,
                      const std::shared_ptr<arrow::DataType>& type = arrow::int8(),
                      const std::string& json = "[1]") {
  return Rebuild(RowWith(R"("format":"netcdf4",)" + record, type, json), 100'000'000).status();
}

const std::string kOneByte = R"("dims":["n"],"forms":[{"type":"i1"}],"vars":[["v",[0],0]])";

TEST(RecordLimits, RefuseStructuresThatMultiply) {
  const auto with = [](std::string_view key, const std::string& items) {
    return RebuildNetcdf4(fmt::format(R"("{}":[{}],{})", key, items, kOneByte));
  };
  const std::string group = R"({"name":"g","group":#})";
  Must(with("groups", Listed(group, 64)));
  EXPECT_TRUE(Fails(with("groups", Listed(group, 65)), kInvalidArgument, "64 levels of groups"));

  const std::string first = R"({"name":"t","class":"vlen","size":16,"type":"i1"},)";
  EXPECT_TRUE(
      Fails(with("types", first + Listed(R"({"name":"t","class":"vlen","size":16,"type":#})", 40)),
            kInvalidArgument, "29 levels"));
  std::string doubling = R"({"name":"t","class":"opaque","size":1})";
  for (int i = 0; i < 30; ++i) {
    doubling += fmt::format(
        R"(,{{"name":"t","class":"compound","size":{2},"members":[
             {{"name":"a","type":{0},"offset":0}},{{"name":"b","type":{0},"offset":{1}}}]}})",
        i, 1 << i, 2 << i);
  }
  EXPECT_TRUE(Fails(with("types", doubling), kInvalidArgument, "members of compounds"));
  EXPECT_TRUE(Fails(with("types", R"({"name":"t","class":"compound","size":1})"), kCorrupt,
                    "wrong members"));

  EXPECT_TRUE(
      Fails(with("attrs", R"({"name":"a","pad":4000000000})"), kInvalidArgument, "256 MiB"));
  EXPECT_TRUE(Fails(with("attrs", Listed(R"("a")", 300)), kInvalidArgument, "256 MiB"));
  EXPECT_TRUE(
      Fails(RebuildNetcdf4(fmt::format(R"("forms":[{{"type":"i1","attrs":[{}]}}],"vars":[{}])",
                                       Listed(R"("a")", 2'000), Listed(R"(["v",[],0])", 2'000))),
            kInvalidArgument, "1000000 attributes"));
}

TEST(RecordLimits, RefuseValuesFarLargerThanTheRow) {
  const std::string nulls = "[" + Listed("null", 2'000) + "]";
  const auto refused = [](const Status& status) {
    return Fails(status, kInvalidArgument, "of memory that one file may take");
  };
  EXPECT_TRUE(refused(RebuildNetcdf4(R"("dims":["n",{"name":"w","size":2000000000}],
      "forms":[{"type":"char","joined":true}],"vars":[["v",[0,1],0]])",
                                     arrow::utf8(), R"(["a"])")));
  EXPECT_TRUE(refused(
      RebuildNetcdf4(R"("dims":["n"],"vars":[["v",[0],0]],"forms":[{"type":"string","missing":")" +
                         std::string(200'000, '1') + R"("}])",
                     arrow::utf8(), nulls)));
  EXPECT_TRUE(
      refused(RebuildNetcdf4(R"("dims":["n"],"forms":[{"type":1}],"vars":[["v",[0],0]],
      "types":[{"name":"c","class":"compound","size":2000000000,
                "members":[{"name":"m","type":"i1","offset":0}]},
               {"name":"l","class":"vlen","size":16,"type":0}])",
                             arrow::list(arrow::struct_({{"m", arrow::int8()}})), "[[[1], [2]]]")));
}

TEST(RecordLimits, RefuseFixesThatInflateFarBeyondTheValues) {
  std::string zeros;
  zeros.resize(110'000'000);
  std::string fixes(100'000, '\1');
  fixes.resize(1 + ZSTD_compress(&fixes[1], fixes.size() - 1, zeros.data(), zeros.size(), 1));
  const auto record = [&](std::string_view type) {
    return fmt::format(R"("dims":["n"],"forms":[{{"type":"{}"}}],"vars":[["v",[0],0,"{}"]])", type,
                       arrow::util::base64_encode(fixes));
  };
  EXPECT_TRUE(Fails(RebuildNetcdf4(record("i1")), kCorrupt, "do not fit the values"));
  EXPECT_TRUE(Fails(RebuildNetcdf4(record("string"), arrow::utf8(), R"(["a"])"), kInvalidArgument,
                    "of memory"));
}

TEST(RecordLimits, RefuseWhatAClassicHeaderCannotSay) {
  const auto with_dims = [](std::string_view dims) {
    const std::string record = fmt::format(
        R"("format":"cdf1","dims":[{}],"forms":[{{"type":"i1"}}],"vars":[["v",[0],0]])", dims);
    return Rebuild(RowWith(record, arrow::int8(), "[1]"));
  };
  Must(with_dims(R"("n",{"name":"r","unlimited":true,"size":0})"));
  EXPECT_TRUE(Fails(with_dims(R"("n",{"name":"z","size":0})"), kInvalidArgument, "'z' the size 0"));
  EXPECT_TRUE(
      Fails(with_dims(R"({"name":"n","unlimited":true},{"name":"r","unlimited":true,"size":9})"),
            kInvalidArgument, "'r' the size 9"));
  EXPECT_TRUE(Fails(with_dims(R"("n\u0000")"), kCorrupt, "has a NUL"));
}

TEST(RecordLimits, CutChunksThatReachFarBeyondTheValues) {
  const TempDir out;
  const Dataset row = RowWith(R"("format":"netcdf4","dims":[{"name":"n","unlimited":true}],
      "forms":[{"type":"i1","chunks":[2000000000]}],"vars":[["v",[0],0]])",
                              arrow::int8(), "[1, 2]");
  Must(Export({{out / "a.nc", row}}));
  EXPECT_LT(std::filesystem::file_size(out / "a.nc"), 100'000);
  EXPECT_EQ(Show(Get(Must(Read(out / "a.nc")), "v")), "int8 [1, 2]");
}

TEST(FileLimits, AVariableWithTooManyFillValuesStaysRaw) {
  const TempDir folder;
  FileBuilder(folder / "a.nc")
      .Var("most", NC_BYTE, {1, 2})
      .Attr("missing_value", NC_INT, std::vector<double>(256, 2))
      .Var("more", NC_BYTE, {1, 2})
      .Attr("missing_value", NC_INT, std::vector<double>(257, 2));
  const Dataset row = Must(Read(folder / "a.nc"));
  EXPECT_EQ(Show(Get(row, "most")), "float [1, nan]");
  EXPECT_EQ(Show(Get(row, "more")), "raw int8 [1, 2]");
  ExpectRoundTrips({folder / "a.nc"});
}

TEST(FileLimits, RefuseTooManyPairsOfVariablesAndCoordinates) {
  const auto decode = [](int coordinates, const std::string& stem) {
    File file;
    std::string names;
    for (int i = 0; i < 2 * coordinates; ++i) {
      file.variables.push_back(
          {.name = stem + std::to_string(i), .packed = arrow::Buffer::FromString("x")});
      if (i < coordinates) names += file.variables.back().name + ' ';
    }
    file.groups[0].attrs.push_back({"coordinates", kChar, names});
    AttributeConverter converter;
    return Decode(file, false, {}, converter);
  };
  EXPECT_TRUE(Fails(decode(3'200, "v"), kInvalidArgument, "10000000 pairs"));
  EXPECT_TRUE(Fails(decode(100, std::string(30'000, 'v')), kInvalidArgument, "256 MiB"));
}

TEST(UniqueNamesTest, NumbersCopiesAroundTheNamesThatAreTaken) {
  UniqueNames names;
  names.Reserve("a_3");
  std::string given;
  for (const char* wanted : {"a", "a", "a", "a_2", "a_5", "a"}) given += names.Take(wanted) + ' ';
  EXPECT_EQ(given, "a a_2 a_4 a_2_2 a_5 a_6 ");
}

}  // namespace
}  // namespace lance_nd::netcdf
