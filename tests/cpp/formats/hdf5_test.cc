// NetCDF-4 files that HDF5 wrote, or that need more than libnetcdf has.

#include <sys/stat.h>

#include <hdf5.h>
#include <hdf5_hl.h>
#include <netcdf.h>
#include <netcdf_filter.h>

#include "formats/fixtures.h"
#include "formats/netcdf/filters.h"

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

TEST_F(Hdf5Test, RefusesANameTooLongForLibnetcdf) {
  WriteDataset(std::string(300, 'n').c_str(), H5Tcopy(H5T_NATIVE_INT8), "\1\2");
  EXPECT_TRUE(Fails(Read(path), ErrorKind::kInvalidArgument, "limit of 255 bytes"));
}

TEST_F(Hdf5Test, RefusesAnAttributeNameTooLongForLibnetcdf) {
  WriteDataset("v", H5Tcopy(H5T_NATIVE_INT8), "\1\2");
  const hid_t file = H5Fopen(path.c_str(), H5F_ACC_RDWR, H5P_DEFAULT);
  const hid_t scalar = H5Screate(H5S_SCALAR);
  const std::string name(3000, 'n');
  H5Aclose(H5Acreate2(file, name.c_str(), H5T_NATIVE_INT8, scalar, H5P_DEFAULT, H5P_DEFAULT));
  H5Sclose(scalar);
  H5Fclose(file);
  const Status status = Read(path).status();
  EXPECT_EQ(KindOf(status), ErrorKind::kInvalidArgument);
  EXPECT_EQ(status.message().find("crashed"), std::string::npos) << status.message();
}

TEST_F(Hdf5Test, ReadsNoOtherFileThatAFileNames) {
  const std::string other = folder / "other";
  ASSERT_EQ(mkfifo(other.c_str(), 0600), 0);  // Opening it would wait for ever.
  const hsize_t size = 2;
  for (const std::string_view way : {"link", "storage", "virtual"}) {
    const hid_t file = H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
    const hid_t space = H5Screate_simple(1, &size, nullptr);
    const hid_t creation = H5Pcreate(H5P_DATASET_CREATE);
    if (way == "storage") H5Pset_external(creation, other.c_str(), 0, size);
    if (way == "virtual") H5Pset_virtual(creation, space, other.c_str(), "v", space);
    if (way == "link") {
      H5Lcreate_external(other.c_str(), "v", file, "v", H5P_DEFAULT, H5P_DEFAULT);
    } else {
      H5Dclose(H5Dcreate2(file, "v", H5T_NATIVE_INT8, space, H5P_DEFAULT, creation, H5P_DEFAULT));
    }
    H5Pclose(creation);
    H5Sclose(space);
    H5Fclose(file);
    EXPECT_TRUE(Fails(Read(path), ErrorKind::kInvalidArgument, "v' lies in another file")) << way;
  }
}

TEST_F(Hdf5Test, ReadsAndWritesZstandardWithoutAPlugin) {
  RegisterFilters();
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
