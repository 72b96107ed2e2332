#include <sys/resource.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <iterator>

#include <arrow/array/array_base.h>
#include <arrow/json/from_string.h>
#include <arrow/scalar.h>

#include "formats/cf/numbers.h"
#include "formats/cf/rebuild.h"
#include "formats/fixtures.h"

namespace lance_nd::netcdf {
namespace {

using namespace std::string_literals;
using arrow::TimeUnit;

Variable Line(const std::string& name, const std::shared_ptr<arrow::DataType>& type,
              const char* json) {
  const auto values = Must(arrow::json::ArrayFromJSONString(type, json));
  return {name, {"n"}, {values->length()}, values};
}

class ExportTest : public ::testing::Test {
 protected:
  int FilesInOut() const {
    return std::distance(std::filesystem::directory_iterator(out.path()), {});
  }

  TempDir folder;
  TempDir out;
  std::string source = folder / "source.nc";
  std::string target = out / "target.nc";
};

TEST_F(ExportTest, KeepsEveryFormat) {
  std::vector<std::string> paths;
  for (const int mode :
       {NC_CLOBBER, NC_64BIT_OFFSET, NC_64BIT_DATA, NC_NETCDF4, NC_NETCDF4 | NC_CLASSIC_MODEL}) {
    FileBuilder file(paths.emplace_back(folder / std::to_string(mode)), mode);
    const int record = file.Dim("record", NC_UNLIMITED);
    file.Dim("unused", 7);
    file.Var("bytes", NC_BYTE, {record, file.Dim("n", 3)}, "abcdef")
        .Var("fixed", NC_SHORT, {1, 2, 3});
    file.Var("shorts", NC_SHORT, {record}, "abcd").Var("scalar", NC_INT, {}, "abcd");
  }
  ExpectRoundTrips(paths);
}

TEST_F(ExportTest, KeepsChunksCompressionAndByteOrder) {
  {
    FileBuilder file(source);
    file.Var("v", NC_INT, {1, 2, 3, 4, 5});
    const size_t chunk = 2;
    Nc(nc_def_var_chunking(file.group(), 0, NC_CHUNKED, &chunk));
    Nc(nc_def_var_deflate(file.group(), 0, 1, 1, 7));
    Nc(nc_def_var_fletcher32(file.group(), 0, 1));
    Nc(nc_def_var_endian(file.group(), 0, NC_ENDIAN_BIG));
  }
  Must(Export({{target, Must(Read(source))}}));
  int id = 0, shuffle = 0, deflate = 0, level = 0, checksum = 0, endian = 0;
  size_t chunk = 0;
  Nc(nc_open(target.c_str(), NC_NOWRITE, &id));
  Nc(nc_inq_var_chunking(id, 0, nullptr, &chunk));
  Nc(nc_inq_var_deflate(id, 0, &shuffle, &deflate, &level));
  Nc(nc_inq_var_fletcher32(id, 0, &checksum));
  Nc(nc_inq_var_endian(id, 0, &endian));
  Nc(nc_close(id));
  EXPECT_EQ(std::tuple(chunk, shuffle, level, checksum, endian),
            std::tuple(2, 1, 7, 1, NC_ENDIAN_BIG));
}

TEST_F(ExportTest, KeepsAFillValueOfAnotherType) {
  for (const int mode : {NC_CLOBBER, NC_NETCDF4}) {
    {
      FileBuilder file(source, mode);
      int ignored = 0;
      Nc(nc_set_fill(file.group(), NC_NOFILL, &ignored));
      file.Var("v", NC_SHORT, {1, 2})
          .Attr("first", "a")
          .Attr("fill", NC_DOUBLE, {2})
          .Attr("last", "z");
      Nc(nc_rename_att(file.group(), 0, "fill", "_FillValue"));
    }
    EXPECT_EQ(Show(Get(Must(Read(source)), "v")), "float [1, nan]");
    ExpectRoundTrips({source});
  }
}

TEST_F(ExportTest, KeepsNamesThatLibnetcdfWouldNotWrite) {
  FileBuilder(source, NC_CLOBBER)
      .Attr("aX", "1")
      .Attr("aY", "2")
      .Var("vX", NC_INT, {1})
      .Var("vY", NC_INT, {2});
  std::string bytes = ReadBytes(source);
  std::ranges::replace(bytes, 'X', '\xE9');
  std::ranges::replace(bytes, 'Y', '\xE8');
  WriteBytes(source, bytes);
  const Dataset row = Must(Read(source));
  EXPECT_EQ(Show(row.attrs), "a\uFFFD=1, a\uFFFD_2=2");
  EXPECT_EQ(Show(Get(row, "v\uFFFD_2")), "int32 [2]");
  Must(Export({{target, AsFromTable(row)}}));
  EXPECT_EQ(ReadBytes(target), bytes);
}

TEST_F(ExportTest, WritesWhatIsLeftOfAProjectedRow) {
  FileBuilder(source)
      .Var("a", NC_INT, {1})
      .Var("b", NC_SHORT, {1, 2})
      .Attr("add_offset", NC_FLOAT, {1});
  FileBuilder(folder / "b.nc").Var("b", NC_SHORT, {1, 2}).Attr("add_offset", NC_FLOAT, {1});
  Dataset row = Must(Read(source));
  row.variables.erase(row.variables.begin());
  Must(Export({{target, row}}));
  EXPECT_TRUE(SameNetcdf(folder / "b.nc", target));
}

TEST_F(ExportTest, EncodesARowWithoutARecordAsCf) {
  Dataset row;
  row.attrs = {{"title", std::make_shared<arrow::StringScalar>("t")},
               {"a/b", std::make_shared<arrow::BooleanScalar>(true)}};
  row.variables = {
      Line("time", arrow::timestamp(TimeUnit::MILLI), R"(["2000-01-01 00:00:00.5", null])"),
      Line("day", arrow::date32(), "[1, 2]"),
      Line("span", arrow::duration(TimeUnit::MICRO), "[null, 5]"),
      Line("flag", arrow::boolean(), "[true, false]"),
      Line("maybe", arrow::boolean(), "[true, null]"),
      Line("count", arrow::int8(), "[-128, null]"),
      Line("half", arrow::float16(), "[0.5, null]"),
      Line("text", arrow::large_utf8(), R"(["", null])"),
      Line("nul", arrow::utf8(), R"(["a\u0000b", "c"])"),
      Line("broadcast", arrow::int32(), "[7]")};
  Must(Export({{target, row}}));
  const Dataset back = Must(Read(target));
  EXPECT_EQ(Show(back.attrs), "title=t, a_b:int8=1");
  EXPECT_EQ(Show(Get(back, "time")), "timestamp[ns] [2000-01-01 00:00:00.5, null]");
  EXPECT_EQ(Show(Get(back, "day")), "timestamp[ns] [1970-01-02 00:00:00, 1970-01-03 00:00:00]");
  EXPECT_EQ(Show(Get(back, "span")), "duration[us] [null, 5]");
  EXPECT_EQ(Show(Get(back, "flag")), "bool [true, false]");
  EXPECT_EQ(Show(Get(back, "maybe")), "float [1, nan]");
  EXPECT_EQ(Show(Get(back, "count")), "float [-128, nan]");
  EXPECT_EQ(Show(Get(back, "half")), "float [0.5, nan]");
  EXPECT_EQ(Show(Get(back, "text")), "string [, null]");
  EXPECT_EQ(Show(Get(back, "nul")), "string [a\0b, c]"s);
  EXPECT_EQ(Get(back, "broadcast").dims.front(), "n_2");

  row.variables = {Line("lists", arrow::list(arrow::int8()), "[[1]]")};
  EXPECT_TRUE(Fails(Export({{out / "lists.nc", row}}), ErrorKind::kInvalidArgument, "'lists'"));
}

TEST_F(ExportTest, NeverOverwritesAFileOrFollowsALink) {
  FileBuilder(source).Var("v", NC_INT, {1});
  WriteBytes(target, "precious");
  std::filesystem::create_symlink(out / "elsewhere", out / "link");
  for (const std::string& path : {target, out / "link"}) {
    EXPECT_TRUE(
        Fails(Export({{path, Must(Read(source))}}), ErrorKind::kInvalidArgument, "already exists"));
  }
  EXPECT_EQ(ReadBytes(target), "precious");
  EXPECT_EQ(FilesInOut(), 2);
}

TEST_F(ExportTest, MakesFoldersButFollowsNoLinkToOne) {
  FileBuilder(source).Var("v", NC_INT, {1});
  const auto export_as = [&](const char* name) {
    return Export({{out / name, Must(Read(source)), out.path().size() + 1}});
  };
  Must(export_as("a/b/one.nc"));
  EXPECT_TRUE(SameNetcdf(source, out / "a/b/one.nc"));
  const TempDir outside;
  std::filesystem::create_symlink(outside.path(), out / "a/link");
  EXPECT_TRUE(
      Fails(export_as("a/link/c/two.nc"), ErrorKind::kInvalidArgument, "a/link already exists"));
  EXPECT_TRUE(Fails(export_as("a/../two.nc"), ErrorKind::kOther, "Invalid argument"));
  EXPECT_TRUE(std::filesystem::is_empty(outside.path()));
}

TEST_F(ExportTest, KeepsApartNamesThatAreAlikeOnceTheyAreLegal) {
  const std::string stem(300, 'n');
  Dataset row;
  for (const std::string& name : {"a\n"s, "a_"s, "a\t"s, stem + "1", stem + "2"}) {
    row.variables.push_back(Line(name, arrow::int8(), "[1]"));
    row.attrs.push_back({name, std::make_shared<arrow::Int8Scalar>(row.attrs.size())});
  }
  Must(Export({{target, row}}));
  const Dataset back = Must(Read(target));
  EXPECT_EQ(back.variables.size(), 5);
  EXPECT_EQ(Show(back.attrs),
            fmt::format("a__2:int8=0, a_:int8=1, a__3:int8=2, {0}:int8=3, {0}_2:int8=4",
                        stem.substr(0, 240)));
}

TEST_F(ExportTest, LeavesNothingWhenTheDiskFills) {
  for (const int mode : {NC_CLOBBER, NC_NETCDF4}) {
    FileBuilder(source, mode).Var("v", NC_DOUBLE, std::vector<double>(100'000));
    const Dataset row = Must(Read(source));
    rlimit usual{};
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small{.rlim_cur = 100'000, .rlim_max = usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const Status status = Export({{target, row}});
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_TRUE(Fails(status, ErrorKind::kOther, target + ": File too large"));
    EXPECT_EQ(FilesInOut(), 0);
  }
}

TEST_F(ExportTest, RefusesARowThatDoesNotFitItsRecord) {
  FileBuilder(source).Var("v", NC_INT, {1, 2});
  const Dataset row = Must(Read(source));
  const auto with = [&](const Variable& variable) { return Dataset{{}, {variable}, row.encoding}; };
  constexpr auto kInvalid = ErrorKind::kInvalidArgument;
  EXPECT_EQ(Must(Rebuild(with(Line("w", arrow::int32(), "[1]")))).variables.at(0).name, "w");
  EXPECT_TRUE(Fails(Rebuild(with(Line("v", arrow::utf8(), R"(["a"])"))), kInvalid, "type string"));
  EXPECT_TRUE(Fails(Rebuild(with(Line("v", arrow::int32(), "[null]"))), kInvalid, "nulls"));
  EXPECT_TRUE(Fails(Rebuild({.encoding = R"({"v":2})"}), kInvalid, "upgrade"));
  EXPECT_TRUE(Fails(Rebuild({.encoding = "{"}), ErrorKind::kCorrupt, "damaged"));
}

TEST_F(ExportTest, RecordIsTheSameForFilesOfOneStructure) {
  FileBuilder(source)
      .Attr("id", "a")
      .Var("v", NC_SHORT, {1, -1})
      .Attr("_FillValue", NC_SHORT, {-1});
  FileBuilder(target)
      .Attr("id", "bc")
      .Var("v", NC_SHORT, {3, 4, 5})
      .Attr("_FillValue", NC_SHORT, {-1});
  EXPECT_EQ(Must(Read(source)).encoding, Must(Read(target)).encoding);
}

// Tables hold records like this one for ever. If this fails, fix the code and not the record.
TEST_F(ExportTest, ReadsAVersionOneRecord) {
  {
    FileBuilder file(source, NC_CLOBBER);
    const int n = file.Dim("n", NC_UNLIMITED);
    file.Attr("title", "t\0"s);
    file.Var("sst", NC_SHORT, {n}, Bytes<int16_t>({3, -9, -8}))
        .Attr("scale_factor", NC_DOUBLE, {0.5});
    file.Var("time", NC_DOUBLE, {n}, Bytes<double>({30.5, 0, 5e-324})).Attr("axis", "T");
    file.Var("name", NC_CHAR, {n, file.Dim("length", 2)}, "ab \0c\0"s);
  }
  const Dataset row{{{"title", std::make_shared<arrow::StringScalar>("t")}},
                    {Line("sst", arrow::float64(), "[1.5, NaN, NaN]"),
                     {"time",
                      {"n"},
                      {3},
                      Line("", arrow::timestamp(TimeUnit::MICRO),
                           R"(["2000-02-01 12:00", "2000-01-01", "2000-01-01"])")
                          .values,
                      {{"axis", std::make_shared<arrow::StringScalar>("T")}}},
                     Line("name", arrow::utf8(), R"(["ab", null, "c"])")},
                    R"({"v":1,"format":"cdf1","attrs":[{"name":"title","pad":1}],
          "dims":[{"name":"n","unlimited":true},{"name":"length","size":2}],
          "forms":[{"type":"i2","dtype":"f8","missing":"f7ff","scale":0.5,"offset":0,"attrs":[
                     {"name":"scale_factor","type":"f8","in":"encoding","value":"000000000000e03f"}]},
                   {"type":"f8","dtype":"cftime","missing":"000000000000f87f","attrs":["axis"],
                    "step":86400000000000,"epoch":[10800,0],"calendar":"360_day"},
                   {"type":"char","joined":true,"missing":"20"}],
          "vars":[["sst",[0],0,"AAECAg=="],["time",[0],1,"AAECAg=="],["name",[0,1],2]]})"};
  Must(Export({{target, row}}));
  EXPECT_TRUE(SameNetcdf(source, target));
}

TEST(WayBackTest, RoundsAsTheRecordDefinesAtEverySize) {
  const std::vector<std::pair<double, int64_t>> cases = {{0.5, 0},
                                                         {1.5, 2},
                                                         {-2.5, -2},
                                                         {0x1p51 - 0.25, int64_t{1} << 51},
                                                         {0.5 - 0x1p51, -(int64_t{1} << 51)},
                                                         {0x1p52 + 1, (int64_t{1} << 52) + 1},
                                                         {0x1p63, INT64_MIN},
                                                         {0x1p64, 0},
                                                         {NAN, 0}};
  for (const auto& [number, expected] : cases) {
    const Values values =
        NumbersAsStored(kDouble, arrow::Buffer::FromVector(std::vector(9, number)));
    EXPECT_EQ(Must(RestoreNumbers(*values, kInt64, {}))->ToString(),
              Bytes(std::vector(9, expected)))
        << number;
  }
}

TEST(CorpusTest, EveryRealFileComesBackEqual) {
  const std::filesystem::path data = LANCE_ND_SOURCE_DIR "/../shared/data";
  if (!std::filesystem::exists(data)) {
    const char* ci = std::getenv("CI");
    ASSERT_FALSE(ci != nullptr && ci == "true"s) << data << " is missing";
    GTEST_SKIP() << data << " is missing";
  }
  std::vector<std::string> paths;
  for (const char* part : {"argo", "mixed"}) {
    for (const auto& entry : std::filesystem::directory_iterator(data / part)) {
      paths.push_back(entry.path());
    }
  }
  ASSERT_EQ(paths.size(), 980);
  ExpectRoundTrips(paths);
}

}  // namespace
}  // namespace lance_nd::netcdf
