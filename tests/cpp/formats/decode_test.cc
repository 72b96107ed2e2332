// Expected values are xarray's, except where docs/netcdf.md lists a difference. Every file made
// here must also come back equal from export.

#include <cmath>
#include <random>

#include <arrow/array/array_base.h>

#include "formats/fixtures.h"

namespace lance_nd::netcdf {
namespace {

using namespace std::string_literals;
using Names = std::vector<std::string>;

class DecodeTest : public ::testing::Test {
 protected:
  void TearDown() override { ExpectRoundTrips({path}); }

  TempDir folder;
  std::string path = folder / "source.nc";
};

TEST_F(DecodeTest, MasksInXarraysFloatTypes) {
  FileBuilder(path)
      .Var("short", NC_SHORT, {1, -9})
      .Attr("_FillValue", NC_SHORT, {-9})
      .Attr("units", "m")
      .Var("int", NC_INT, {1, 2, 3})
      .Attr("missing_value", NC_INT, {1, 3})
      .Var("both", NC_FLOAT, {1, 2, 3, NAN})
      .Attr("_FillValue", NC_FLOAT, {1})
      .Attr("missing_value", NC_DOUBLE, {2})
      .Var("text", NC_INT, {1})
      .Attr("missing_value", "1")
      .Var("nan", NC_INT, {1})
      .Attr("missing_value", NC_DOUBLE, {NAN})
      .Var("rounded", NC_FLOAT, {0.1})
      .Attr("missing_value", NC_DOUBLE, {0.1})
      .Var("wait", NC_SHORT, {1, -9})
      .Attr("_FillValue", NC_SHORT, {-9})
      .Attr("units", "seconds");
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "short")), "float [1, nan]");
  EXPECT_EQ(Show(Get(row, "short").attrs), "units=m");
  EXPECT_EQ(Show(Get(row, "int")), "double [nan, 2, nan]");
  EXPECT_EQ(Show(Get(row, "both")), "float [nan, nan, 3, nan]");
  EXPECT_EQ(Show(Get(row, "text")), "double [1]");
  EXPECT_EQ(Show(Get(row, "nan")), "int32 [1]");
  EXPECT_EQ(Show(Get(row, "rounded")), "float [0.1]");
  EXPECT_EQ(Show(Get(row, "wait")), "int64 [1, null]");
}

TEST_F(DecodeTest, KeepsTheBitsOfFloatsThatLookAlike) {
  constexpr uint32_t kOne = 0x3F80'0000, kMinusZero = 0x8000'0000, kQuiet = 0xFFC0'0001,
                     kSignalling = 0x7F80'0001;
  {
    FileBuilder file(path, NC_CLOBBER);
    const std::vector<int> n = {file.Dim("n", 3)};
    file.Var("plain", NC_FLOAT, n, Bytes<uint32_t>({kSignalling, kQuiet, kOne}));
    file.Var("nans", NC_FLOAT, n, Bytes<uint32_t>({kOne, kQuiet, 0}));
    file.Attr("_FillValue", NC_FLOAT, {1});
    file.Var("zeros", NC_FLOAT, n, Bytes<uint32_t>({0, kMinusZero, kOne}));
    file.Attr("_FillValue", NC_FLOAT, {0});
    file.Var("usual", NC_FLOAT, n, Bytes<uint32_t>({0, kMinusZero, kOne}));
    file.Attr("_FillValue", NC_FLOAT, {1});
  }
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "plain")), "float [nan, nan, 1]");
  EXPECT_EQ(Show(Get(row, "nans")), "float [nan, nan, 0]");
  EXPECT_EQ(Show(Get(row, "zeros")), "float [nan, nan, 1]");
  EXPECT_EQ(Show(Get(row, "usual")), "float [0, -0, nan]");
}

TEST_F(DecodeTest, UnpacksWithXarraysTypesAndArithmetic) {
  FileBuilder(path, NC_CLOBBER)
      .Var("single", NC_SHORT, {3, -1})
      .Attr("scale_factor", NC_FLOAT, {0.1})
      .Attr("add_offset", NC_FLOAT, {1})
      .Attr("_FillValue", NC_SHORT, {-1})
      .Var("wide", NC_INT, {3})
      .Attr("scale_factor", NC_FLOAT, {0.5})
      .Attr("add_offset", NC_FLOAT, {1})
      .Var("double", NC_SHORT, {3})
      .Attr("scale_factor", NC_DOUBLE, {0.1})
      .Var("lossy", NC_INT, {16777217, 2147483647})
      .Attr("scale_factor", NC_FLOAT, {1})
      .Var("integer", NC_SHORT, {3})
      .Attr("scale_factor", NC_INT, {1000})
      .Var("overflow", NC_SHORT, {300})
      .Attr("scale_factor", NC_SHORT, {1000})
      .Var("unsigned", NC_BYTE, {-1, -2})
      .Attr("_Unsigned", "true")
      .Attr("_FillValue", NC_BYTE, {-1})
      .Var("flags", NC_BYTE, {0, 1, 2})
      .Attr("dtype", "bool")
      .Var("broken", NC_SHORT, {1})
      .Attr("_FillValue", NC_SHORT, {1})
      .Attr("scale_factor", "0.1");
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "single")), "float [1.3, nan]");
  EXPECT_EQ(Show(Get(row, "single").attrs), "");
  EXPECT_EQ(Show(Get(row, "wide")), "double [2.5]");
  EXPECT_EQ(Show(Get(row, "double")), "double [0.30000000000000004]");
  EXPECT_EQ(Show(Get(row, "lossy")), "float [16777216, 2147483600]");
  EXPECT_EQ(Show(Get(row, "integer")), "int32 [3000]");
  EXPECT_EQ(Show(Get(row, "overflow")), "double [300000]");
  EXPECT_EQ(Show(Get(row, "unsigned")), "float [nan, 254]");
  EXPECT_EQ(Show(Get(row, "flags")), "bool [false, true, true]");
  EXPECT_EQ(Show(Get(row, "broken")), "raw int16 [1]");
  EXPECT_EQ(Show(Get(row, "broken").attrs), "_FillValue:int16=1, scale_factor=0.1");
}

TEST_F(DecodeTest, DecodesTimesOrKeepsThemRaw) {
  struct Case {
    const char* units;
    const char* calendar;
    double value;
    const char* expected;
  };
  const std::vector<Case> cases = {
      {"days since 1950-01-01 00:00:00 UTC", nullptr, 1.5, "timestamp[ns] [1950-01-02 12:00:00]"},
      {"Hour since 2001-2-3T04:05Z", "Gregorian", 1, "timestamp[ns] [2001-02-03 05:05:00]"},
      {"seconds since 2000-01-01 00:00:00.25 -6:00", nullptr, 0,
       "timestamp[ns] [2000-01-01 06:00:00.25]"},
      {"seconds since 1970-1-1 0:00:00 0:00", nullptr, 1, "timestamp[ns] [1970-01-01 00:00:01]"},
      {"seconds since 2-1-1970", nullptr, 0, "raw double [0]"},
      {"seconds since 1-1-1970", nullptr, 0, "timestamp[ns] [1970-01-01 00:00:00]"},
      {"days since 15-JAN-1901", nullptr, 0, "timestamp[ns] [1901-01-15 00:00:00]"},
      {"hours since 1-1-1 00:00:0.0", nullptr, 17522904, "timestamp[ns] [2000-01-01 00:00:00]"},
      {"sec since 2000-01-01", nullptr, 0.1234567, "timestamp[ns] [2000-01-01 00:00:00.123457]"},
      {"days since 2000-01-01", nullptr, NAN, "timestamp[ns] [null]"},
      {"days since 2000-01-01", nullptr, 146097, "timestamp[us] [2400-01-01 00:00:00]"},
      {"days since 1582-10-04", "standard", 1, "timestamp[us] [1582-10-15 00:00:00]"},
      {"days since 1973-02-25", "julian", 0, "timestamp[us] [1973-03-10 00:00:00]"},
      {"days since 2000-02-28", "noleap", 1, "timestamp[us] [2000-03-01 00:00:00]"},
      {"days since 2000-01-01", "360_day", -0.5, "timestamp[us] [1999-12-30 12:00:00]"},
      {"months since 2000-01-15", "360_day", 14, "timestamp[us] [2001-03-15 00:00:00]"},
      {"days since 2001-01-01", "all_leap", 60, "timestamp[us] [2001-03-01 00:00:00]"},
      {"days since 2001-01-01", "all_leap", 59, "raw double [59]"},
      {"days since 2000-01-01", "360_day", 59, "raw double [59]"},
      {"months since 2000-01-01", nullptr, 1, "raw double [1]"},
      {"days since launch", nullptr, 1, "raw double [1]"},
      {"days since 1582-10-10", nullptr, 1, "raw double [1]"},
      {"days since 2000-01-01 05:00 1:00", nullptr, 1, "raw double [1]"},
      {"days since 2000-01-01", "mars", 1, "raw double [1]"},
      {"days since 2000-01-01", nullptr, INFINITY, "raw double [inf]"},
  };
  {
    FileBuilder file(path, NC_CLOBBER);
    for (size_t i = 0; i < cases.size(); ++i) {
      file.Var(fmt::format("t{}", i).c_str(), NC_DOUBLE, {cases[i].value})
          .Attr("units", cases[i].units);
      if (cases[i].calendar != nullptr) file.Attr("calendar", cases[i].calendar);
    }
  }
  const Dataset row = Must(Read(path));
  for (size_t i = 0; i < cases.size(); ++i) {
    EXPECT_EQ(Show(row.variables[i]), cases[i].expected) << cases[i].units;
    EXPECT_EQ(row.variables[i].attrs.empty(), !row.variables[i].raw) << cases[i].units;
  }
}

TEST_F(DecodeTest, DecodesBoundsMaskedTimesAndDurations) {
  FileBuilder(path)
      .Var("edges", NC_INT, {0, 30})
      .Var("time", NC_INT, {1, -1})
      .Attr("units", "days since 2000-01-01")
      .Attr("calendar", "360_day")
      .Attr("bounds", "edges")
      .Attr("_FillValue", NC_INT, {-1})
      .Var("span", NC_INT, {2, -1})
      .Attr("units", "minutes")
      .Attr("dtype", "timedelta64[s]")
      .Attr("_FillValue", NC_INT, {-1})
      .Var("fine", NC_DOUBLE, {0.5})
      .Attr("units", "seconds")
      .Attr("dtype", "timedelta64[s]")
      .Var("plain", NC_INT, {2})
      .Attr("units", "minutes");
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "edges")), "timestamp[us] [2000-01-01 00:00:00, 2000-02-01 00:00:00]");
  EXPECT_EQ(Show(Get(row, "time")), "timestamp[us] [2000-01-02 00:00:00, null]");
  EXPECT_EQ(Show(Get(row, "time").attrs), "bounds=edges");
  EXPECT_EQ(Show(Get(row, "span")), "duration[s] [120, null]");
  EXPECT_EQ(Show(Get(row, "fine")), "duration[ms] [500]");
  EXPECT_EQ(Show(Get(row, "plain")), "int32 [2]");
}

TEST_F(DecodeTest, JoinsCharsOnlyAlongDimensionsThatNothingElseUses) {
  {
    FileBuilder file(path, NC_CLOBBER);
    const int n = file.Dim("n", 3);
    const int length = file.Dim("length", 2);
    file.Var("joined", NC_CHAR, {n, length}, "a\0 \0\0\0"s).Attr("_FillValue", " ");
    file.Var("flags", NC_CHAR, {n}, "1 \0"s).Attr("_FillValue", " ");
    file.Var("latin", NC_CHAR, {length}, "\xE9!").Attr("_Encoding", "ISO-8859-1");
    file.Var("broken", NC_CHAR, {length}, "\xE9!").Attr("_FillValue", " ");
    file.Var("halves", NC_CHAR, {n}, "é!");
  }
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "joined")), "string [a, null, ]");
  EXPECT_EQ(Get(row, "joined").dims, Names{"n"});
  EXPECT_EQ(Show(Get(row, "flags")), "string [1, null, ]");
  EXPECT_EQ(Show(Get(row, "latin")), "string [é!]");
  EXPECT_EQ(Show(Get(row, "broken")), "raw binary [\xE9!]");
  EXPECT_EQ(Show(Get(row, "halves")), "raw binary [\xC3, \xA9, !]");

  const Dataset raw = Must(Read(path, {.raw = true}));
  EXPECT_EQ(Show(Get(raw, "joined")), "string [a, ,  , , , ]");
  EXPECT_EQ(Show(Get(raw, "joined").attrs), "_FillValue= ");
  EXPECT_EQ(Show(Get(raw, "broken")), "binary [\xE9, !]");
}

TEST_F(DecodeTest, KeepsNullPointersAndTwoFillsAmongStrings) {
  {
    FileBuilder file(path);
    const char* fill = "NA";
    file.Var("s", NC_STRING, {file.Dim("n", 5)}, Bytes<const char*>({"α", nullptr, "", "NA", "?"}));
    Nc(nc_put_att_string(file.group(), file.variable(), "_FillValue", 1, &fill));
    file.Attr("missing_value", "?");
  }
  EXPECT_EQ(Show(Get(Must(Read(path)), "s")), "string [α, , , null, null]");
}

TEST_F(DecodeTest, AttributesKeepTheirTypes) {
  {
    FileBuilder file(path);
    file.Attr("padded", "text\0\0"s).Attr("broken", "20\xB0 \0\"\n"s).Attr("empty", "");
    file.Attr("none", NC_INT, {}).Attr("one", NC_UBYTE, {1}).Attr("two", NC_FLOAT, {1, NAN});
    const char* strings[] = {"a", "\xFF"};
    Nc(nc_put_att_string(file.group(), NC_GLOBAL, "string", 1, strings));
    Nc(nc_put_att_string(file.group(), NC_GLOBAL, "strings", 2, strings));
  }
  EXPECT_EQ(Show(Must(Read(path)).attrs),
            "padded=text, broken=20\uFFFD \"\n, empty=, one:uint8=1, two:float=[1, nan], string=a, "
            "strings=[a, \uFFFD]");
}

TEST_F(DecodeTest, DisplacedAttributesLeaveTheRowAndComeBack) {
  FileBuilder(path).Attr("source_file", "old").Attr("title", "t").Attr("lance_nd_encoding", "{}");
  Dataset row = Must(Read(path, {.displaced_attrs = {"source_file", "source_size"}}));
  EXPECT_EQ(Show(row.attrs), "title=t");
  row.attrs.push_back({"source_file", row.attrs[0].value});
  row.attrs.push_back({"source_size", row.attrs[0].value});
  Must(Export({{folder / "out.nc", row}}));
  EXPECT_TRUE(SameNetcdf(path, folder / "out.nc"));
}

TEST_F(DecodeTest, ListsCoordinatesOnTheVariablesThatTheyFit) {
  {
    FileBuilder file(path);
    const int x = file.Dim("x", 1);
    const int y = file.Dim("y", 1);
    file.Attr("coordinates", "orphan").Var("orphan", NC_INT, {1});
    file.Var("x", NC_INT, {x}, "").Var("lon", NC_INT, {x, y}, "").Var("height", NC_INT, {}, "");
    file.Var("field", NC_INT, {x, y}, "").Attr("coordinates", "height  absent x lon");
    file.Var("line", NC_INT, {x}, "");
  }
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "field").attrs), "coordinates=lon height");
  EXPECT_EQ(Show(Get(row, "line").attrs), "coordinates=height");
  EXPECT_EQ(Show(Get(row, "lon").attrs), "");
  EXPECT_EQ(Show(row.attrs), "coordinates=orphan");
}

TEST_F(DecodeTest, QualifiesGroupsAndRenamesRepeatedDimensions) {
  {
    FileBuilder file(path);
    const int x = file.Dim("x", 2);
    file.Dim("x_2", 5);
    file.Dim("never", NC_UNLIMITED);
    file.Var("square", NC_BYTE, {x, x}, "abcd");
    file.Group("outer").Attr("title", "t");
    const int own_x = file.Dim("x", 1);
    file.Group("inner").Var("v", NC_BYTE, {x, own_x}, "ab").Group("empty");
  }
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Get(row, "square").dims, (Names{"x", "x_3"}));
  EXPECT_EQ(Get(row, "outer/inner/v").dims, (Names{"x", "outer/x"}));
  EXPECT_EQ(Show(row.attrs), "outer/title=t");
}

TEST_F(DecodeTest, MapsUserTypes) {
  struct Report {
    int8_t cloud;
    char site[3];
    float wind[2];
    nc_vlen_t depths;
    const char* note;
  };
  int16_t depths[] = {1, 2, 3};
  {
    FileBuilder file(path);
    const int id = file.group();
    const int n = file.Dim("n", 2);
    nc_type cloud = 0, blob = 0, ragged = 0, report = 0;
    const int8_t clear = 4;
    const int three = 3, two = 2;
    Nc(nc_def_enum(id, NC_BYTE, "cloud_t", &cloud));
    Nc(nc_insert_enum(id, cloud, "clear", &clear));
    Nc(nc_def_opaque(id, 2, "blob_t", &blob));
    Nc(nc_def_vlen(id, "ragged_t", NC_SHORT, &ragged));
    Nc(nc_def_compound(id, sizeof(Report), "report_t", &report));
    Nc(nc_insert_compound(id, report, "cloud", offsetof(Report, cloud), cloud));
    Nc(nc_insert_array_compound(id, report, "site", offsetof(Report, site), NC_CHAR, 1, &three));
    Nc(nc_insert_array_compound(id, report, "wind", offsetof(Report, wind), NC_FLOAT, 1, &two));
    Nc(nc_insert_compound(id, report, "depths", offsetof(Report, depths), ragged));
    Nc(nc_insert_compound(id, report, "note", offsetof(Report, note), NC_STRING));
    Nc(nc_put_att(id, NC_GLOBAL, "sky", cloud, 1, &clear));
    file.Var("clouds", cloud, {n}, "\4\4").Var("blobs", blob, {n}, "abcd");
    file.Var("ragged", ragged, {n}, Bytes<nc_vlen_t>({{3, depths}, {0, nullptr}}));
    file.Var("reports", report, {n},
             Bytes<Report>({{4, "ab", {1, 2}, {2, depths}, "calm"}, {4, "", {}, {1, depths}, ""}}));
  }
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(row.attrs), "sky:int8=4");
  EXPECT_EQ(Show(Get(row, "clouds")), "int8 [4, 4]");
  EXPECT_EQ(Show(Get(row, "blobs")), "fixed_size_binary[2] [ab, cd]");
  EXPECT_EQ(Show(Get(row, "ragged")),
            "list<item: int16> [list<item: int16>[1, 2, 3], list<item: int16>[]]");
  EXPECT_EQ(Get(row, "reports").values->type()->ToString(),
            "struct<cloud: int8, site: string, wind: list<item: float>, depths: list<item: int16>, "
            "note: string>");
}

TEST_F(DecodeTest, KeepsTheBitsOfOddNumbers) {
  {
    FileBuilder file(path);
    const int n = file.Dim("n", 3);
    const std::vector<uint32_t> floats = {0x7FA00001, 0xFFC00123, 0x80000000};
    file.Var("nans", NC_FLOAT, {n}, Bytes(floats));
    Nc(nc_put_att(file.group(), file.variable(), "nans", NC_FLOAT, 3, floats.data()));
    file.Var("masked", NC_FLOAT, {n}, Bytes(floats)).Attr("_FillValue", NC_FLOAT, {0});
    file.Var("huge", NC_UINT64, {n}, Bytes<uint64_t>({~0ULL, (1ULL << 53U) + 1, 7}));
    file.Attr("_FillValue", NC_UINT64, {7});
  }
  EXPECT_EQ(Show(Get(Must(Read(path)), "masked")), "float [nan, nan, nan]");
}

TEST_F(DecodeTest, RecordStaysSmallWhenManyValuesNeedFixes) {
  constexpr int kCount = 100'000;
  std::mt19937 random(1);
  std::vector<double> two_fills(kCount), other_fill(kCount, NAN);
  for (double& value : two_fills) value = random() % 2 == 0 ? -999 : -888;
  FileBuilder(path)
      .Var("two", NC_DOUBLE, two_fills)
      .Attr("missing_value", NC_DOUBLE, {-999, -888})
      .Var("other", NC_DOUBLE, other_fill)
      .Attr("_FillValue", NC_DOUBLE, {-999});
  // Which fill lies where is a bit per value, and base64 takes 6 bits per byte.
  EXPECT_LT(Must(Read(path)).encoding.size(), kCount / 4);
}

}  // namespace
}  // namespace lance_nd::netcdf
