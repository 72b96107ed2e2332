// NetCDF-4 files that HDF5 wrote, or that need more than libnetcdf has.

#include <hdf5.h>
#include <hdf5_hl.h>
#include <netcdf.h>
#include <netcdf_filter.h>

#include "netcdf/codec/hdf5_view.h"
#include "netcdf_codec/fixtures.h"

namespace lance_nd::netcdf {
namespace {

class Hdf5Test : public ::testing::Test {
 protected:
  /// A file with one dataset of two values. Closes `type`.
  void WriteDataset(const char* name, hid_t type, const void* values) const {
    const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hsize_t size = 2;
    EXPECT_GE(H5LTmake_dataset(file, name, 1, &size, type, values), 0);
    H5Tclose(type);
    H5Fclose(file);
  }

  TempDir folder;
  std::string path = folder / "source.nc";
  std::string exported = folder / "exported.nc";
};

TEST_F(Hdf5Test, ReadsStringsOfFixedLength) {
  const hid_t type = H5Tcopy(H5T_C_S1);
  H5Tset_size(type, 3);
  WriteDataset("s", type, "abcde");
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "s")), "string [abc, de]");
  Must(Export({{exported, row}}));
  EXPECT_EQ(Show(Get(Must(Read(exported)), "s")), "string [abc, de]");
}

TEST_F(Hdf5Test, RefusesAFileWithAVariableThatLibnetcdfSkips) {
  const hid_t unnamed_compound = H5Tcreate(H5T_COMPOUND, 1);
  H5Tinsert(unnamed_compound, "a", 0, H5T_NATIVE_INT8);
  WriteDataset("skipped", unnamed_compound, "ab");
  EXPECT_TRUE(Fails(Read(path), ErrorKind::kInvalidArgument, "'skipped' has no NetCDF type"));
}

TEST_F(Hdf5Test, ExportsANameThatNetcdfForbidsUnderALegalOne) {
  WriteDataset("(x) ", H5Tcopy(H5T_NATIVE_INT8), "\1\2");
  const Dataset row = Must(Read(path));
  EXPECT_EQ(Show(Get(row, "(x) ")), "int8 [1, 2]");
  Must(Export({{exported, row}}));
  EXPECT_EQ(Show(Get(Must(Read(exported)), "_(x)_")), "int8 [1, 2]");
}

TEST_F(Hdf5Test, ReadsAndWritesZstandardWithoutAPlugin) {
  RegisterZstdFilter();
  {
    FileBuilder file(path);
    const unsigned level = 5;
    file.Var("v", NC_DOUBLE, std::vector<double>(100'000, 1.5));
    Nc(nc_def_var_filter(file.group(), 0, H5Z_FILTER_ZSTD, 1, &level));
  }
  Must(Export({{exported, Must(Read(path))}}));
  EXPECT_TRUE(SameNetcdf(path, exported));
  EXPECT_LT(ReadBytes(exported).size(), 20'000);
}

}  // namespace
}  // namespace lance_nd::netcdf
