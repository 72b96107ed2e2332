#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include <arrow/buffer.h>
#include <zlib.h>

#include "formats/cf/decode.h"
#include "formats/cf/rebuild.h"
#include "formats/fixtures.h"
#include "formats/read_classic.h"
#include "formats/worker/source_bytes.h"

namespace lance_nd::netcdf {
namespace {

using namespace std::string_literals;

constexpr auto kInvalid = ErrorKind::kInvalidArgument;
constexpr int kClassicModes[] = {NC_CLOBBER, NC_64BIT_OFFSET, NC_64BIT_DATA};

class BadInputTest : public ::testing::Test {
 protected:
  ::testing::AssertionResult Refused(const std::string& file, std::string_view why) const {
    const auto row = Read(file);
    return Fails(row, kInvalid, file + ": ") ? Fails(row, kInvalid, why)
                                             : Fails(row, kInvalid, file);
  }

  /// Two records of `variables` record variables, of 3 bytes each.
  std::string Records(int mode, int variables) {
    {
      FileBuilder file(path, mode);
      const int record = file.Dim("record", NC_UNLIMITED);
      const int n = file.Dim("n", 3);
      file.Attr("title", "t").Var("fixed", NC_BYTE, {n}, "xyz");
      for (int i = 0; i < variables; ++i) {
        file.Var(fmt::format("r{}", i).c_str(), NC_BYTE, {record, n}, "abcdef");
      }
    }
    return ReadBytes(path);
  }

  void AppendGzipMember(const std::string& file, std::string_view bytes) const {
    gzFile out = gzopen(file.c_str(), "ab");
    gzwrite(out, bytes.data(), bytes.size());
    gzclose(out);
  }

  TempDir folder;
  std::string path = folder / "input.nc";
};

TEST_F(BadInputTest, NamesWhatIsNotANetcdfFile) {
  EXPECT_TRUE(Refused(path, "no such file"));
  EXPECT_TRUE(Refused(folder.path(), "is a folder"));
  ASSERT_EQ(mkfifo((folder / "fifo").c_str(), 0600), 0);
  EXPECT_TRUE(Refused(folder / "fifo", "is a FIFO"));
  std::filesystem::create_symlink("loop", folder / "loop");
  EXPECT_TRUE(Refused(folder / "loop", "cannot read the file"));
  for (const auto& [bytes, why] : {std::pair{"", "empty"},
                                   {"\n<!DOCTYPE HTML><title>404", "looks like HTML"},
                                   {"\x0E\x03\x13\x01", "HDF4"},
                                   {"lat,lon\n", "not a NetCDF file"}}) {
    WriteBytes(path, bytes);
    EXPECT_TRUE(Refused(path, why));
  }
}

TEST_F(BadInputTest, RefusesEveryCutOfAClassicFileThatLosesAValue) {
  for (const int mode : kClassicModes) {
    for (const int variables : {0, 1, 2}) {
      const std::string bytes = Records(mode, variables);
      const size_t last_value_end = bytes.rfind(variables == 0 ? 'z' : 'f') + 1;
      for (size_t size = 4; size <= bytes.size(); ++size) {
        const auto file = ReadClassic(bytes.substr(0, size));
        if (size < last_value_end) {
          EXPECT_TRUE(Fails(file, kInvalid, "truncated"))
              << mode << " " << variables << " " << size;
        } else {
          EXPECT_EQ(Must(file).variables.back().packed->ToString(),
                    variables == 0 ? "xyz" : "abcdef");
        }
      }
    }
  }
}

TEST_F(BadInputTest, RefusesClassicVariablesThatOverlap) {
  const std::string bytes = Records(NC_CLOBBER, 2) + std::string(64, 'x');
  // The header ends with the last variable's offset: onto its neighbour, and into the next record.
  const size_t low_byte = bytes.find("xyz") - 1;
  for (const int shift : {-8, -2, 2}) {
    std::string moved = bytes;
    moved[low_byte] = static_cast<char>(moved[low_byte] + shift);
    EXPECT_TRUE(Fails(ReadClassic(moved), kInvalid, "overlap")) << shift;
  }
  Must(ReadClassic(bytes));
}

TEST_F(BadInputTest, CountsTheRecordsOfAStreamedFile) {
  for (const int mode : kClassicModes) {
    for (const int variables : {1, 2}) {
      std::string bytes = Records(mode, variables);
      std::fill_n(&bytes[4], mode == NC_64BIT_DATA ? 8 : 4, '\xFF');
      EXPECT_EQ(Must(ReadClassic(bytes)).variables.back().packed->ToString(), "abcdef");
      EXPECT_TRUE(Fails(ReadClassic(bytes.substr(0, bytes.rfind('f'))), kInvalid, "truncated"));
    }
  }
}

TEST_F(BadInputTest, RefusesATruncatedNetcdf4File) {
  FileBuilder(path).Var("v", NC_INT, {1, 2, 3});
  const std::string bytes = ReadBytes(path);
  for (const size_t size : {size_t{8}, bytes.size() / 2, bytes.size() - 1}) {
    WriteBytes(path, bytes.substr(0, size));
    EXPECT_TRUE(Refused(path, "truncated")) << size;
  }
}

TEST_F(BadInputTest, RefusesHugeArraysFromTheHeader) {
  for (const int mode : {NC_64BIT_DATA, NC_NETCDF4}) {
    {
      FileBuilder file(path, mode);
      int ignored = 0;
      Nc(nc_set_fill(file.group(), NC_NOFILL, &ignored));  // The classic file is then sparse.
      const int time = file.Dim("time", 2);
      file.Var("v", NC_BYTE, {time, file.Dim("x", 1024 * 1024 * 1024)}, "");
    }
    EXPECT_TRUE(Refused(path, "variable 'v' (time=2, x=1073741824) has more than"));
    EXPECT_TRUE(Refused(path, "split the file"));
  }
  {
    FileBuilder file(path);
    file.Var("v", NC_DOUBLE, {file.Dim("x", 1024 * 1024 * 1024)}, "");
  }
  EXPECT_TRUE(Refused(path, "but declares 8.0 GiB of values"));
}

TEST_F(BadInputTest, ReadsGzipOfSeveralMembersAndRefusesACutOne) {
  for (const int mode : {NC_CLOBBER, NC_NETCDF4}) {
    const std::string bytes = Records(mode, 1);
    const std::string zipped = folder / fmt::format("{}.nc", mode);
    AppendGzipMember(zipped, bytes.substr(0, 50));
    EXPECT_TRUE(Refused(zipped, "truncated"));
    AppendGzipMember(zipped, bytes.substr(50));
    EXPECT_EQ(Show(Get(Must(Read(zipped)), "fixed")), "int8 [120, 121, 122]");
    std::filesystem::resize_file(zipped, std::filesystem::file_size(zipped) - 1);
    EXPECT_TRUE(Refused(zipped, "gzip stream ends early"));
  }
}

TEST_F(BadInputTest, NoticesAFileThatChanges) {
  WriteBytes(path, "one");
  const SourceBytes source = Must(SourceBytes::Open(path));
  Must(source.CheckUnchanged());
  WriteBytes(path, "other");
  EXPECT_TRUE(Fails(source.CheckUnchanged(), kInvalid, "changed while being read"));
}

TEST_F(BadInputTest, TakesAPathThatLooksLikeAUrlForAFile) {
  FileBuilder(path).Var("v", NC_INT, {1});
  const auto home = std::filesystem::current_path();
  std::filesystem::current_path(folder.path());
  std::filesystem::create_directory("file:");
  const std::string odd = "file://a é\\'.nc#mode=nczarr,file";
  const Status exported = Export({{odd, Must(Read(path))}});
  const auto row = Read(odd);
  std::filesystem::current_path(home);
  Must(exported);
  EXPECT_TRUE(std::filesystem::is_regular_file(folder / odd));
  EXPECT_EQ(Show(Get(Must(row), "v")), "int32 [1]");
}

TEST_F(BadInputTest, FillsAVariableThatIsShorterThanASecondUnlimitedDimension) {
  {
    FileBuilder file(path);
    const std::vector<int> dims = {file.Dim("a", NC_UNLIMITED), file.Dim("b", NC_UNLIMITED)};
    file.Var("long", NC_BYTE, dims, "")
        .Var("short", NC_BYTE, dims, "")
        .Attr("_FillValue", NC_BYTE, {9});
    const size_t start[] = {0, 0}, three_by_two[] = {3, 2}, two_by_one[] = {2, 1};
    Nc(nc_put_vara(file.group(), 0, start, three_by_two, "abcdef"));
    Nc(nc_put_vara(file.group(), 1, start, two_by_one, "\1\2"));
  }
  EXPECT_EQ(Show(Get(Must(Read(path)), "short")), "float [1, nan, 2, nan, nan, nan]");
}

TEST_F(BadInputTest, AMutatedClassicFileIsRefusedOrKeptWhole) {
  std::mt19937 random(1);
  AttributeConverter converter;
  int accepted = 0;
  for (const int mode : kClassicModes) {
    {
      FileBuilder file(path, mode);
      const int n = file.Dim("n", NC_UNLIMITED);
      file.Var("s", NC_CHAR, {n, file.Dim("w", 2)}, "a \0\0"s).Attr("_Encoding", "latin1");
      file.Var("t", NC_DOUBLE, {0.1, 7})
          .Attr("units", "days since 2000-01-01 1:02:03 -4:00")
          .Attr("calendar", "noleap");
      file.Var("p", NC_SHORT, {n}, "abcd")
          .Attr("scale_factor", NC_FLOAT, {0.1})
          .Attr("_Unsigned", "true");
      file.Attr("missing_value", NC_INT, {1, 2}).Attr("coordinates", "t s");
    }
    const std::string original = ReadBytes(path);
    for (int round = 0; round < 10'000; ++round) {
      std::string bytes = original;
      for (int edits = 1 + random() % 3; edits > 0; --edits) {
        bytes[random() % bytes.size()] = static_cast<char>(random() % (round % 2 == 0 ? 12 : 256));
      }
      const auto file = ReadClassic(bytes);
      ASSERT_TRUE(file.ok() || Fails(file, kInvalid, ""));
      if (!file.ok()) continue;
      ++accepted;
      const File back = Must(Rebuild(Must(Decode(*file, false, {}, converter))));
      ASSERT_EQ(back.variables.size(), file->variables.size());
      for (size_t i = 0; i < back.variables.size(); ++i) {
        const FileVariable& expected = file->variables[i];
        ASSERT_EQ(back.variables[i].packed->ToString(), expected.packed->ToString());
        ASSERT_EQ(back.variables[i].attrs.size(), expected.attrs.size());
        for (size_t k = 0; k < expected.attrs.size(); ++k) {
          ASSERT_EQ(back.variables[i].attrs[k].packed, expected.attrs[k].packed);
        }
      }
    }
  }
  EXPECT_GT(accepted, 3'000);
}

TEST_F(BadInputTest, AMutatedRecordGivesAnErrorOrAFile) {
  {
    FileBuilder file(path);
    nc_type ragged = 0;
    Nc(nc_def_vlen(file.group(), "ragged_t", NC_SHORT, &ragged));
    file.Var("r", ragged, {}, Bytes<nc_vlen_t>({{0, nullptr}})).Group("g");
    file.Var("s", NC_CHAR, {file.Dim("w", 2)}, "ab");
    file.Var("t", NC_FLOAT, {1, 2, 3})
        .Attr("units", "days since 2000-01-01")
        .Attr("missing_value", NC_FLOAT, {1, 2});
  }
  const Dataset original = Must(Read(path));
  int refused = 0;
  for (size_t at = 0; at < original.encoding.size(); ++at) {
    for (const char replacement : {'0', '1', '9', '-', 'A', ' '}) {
      Dataset row = original;
      row.encoding[at] = replacement;
      const Status status = Rebuild(row).status();
      ASSERT_TRUE(status.ok() || KindOf(status) != ErrorKind::kOther) << row.encoding;
      refused += status.ok() ? 0 : 1;
    }
  }
  EXPECT_GT(refused, original.encoding.size());
}

}  // namespace
}  // namespace lance_nd::netcdf
