#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>
#include <netcdf.h>

#include "formats/worker/workers.h"
#include "testing.h"

namespace lance_nd::netcdf {

/// Throws unless a libnetcdf call succeeded.
void Nc(int code);

/// Writes a file with libnetcdf. Attributes go to the last variable, or before any to the group.
class FileBuilder {
 public:
  explicit FileBuilder(const std::string& path, int mode = NC_NETCDF4);
  FileBuilder(const FileBuilder&) = delete;
  FileBuilder& operator=(const FileBuilder&) = delete;
  ~FileBuilder();

  int Dim(const char* name, size_t size);
  /// What follows goes into a new group inside the current one.
  FileBuilder& Group(const char* name);
  /// Along a new dimension. libnetcdf converts the values.
  FileBuilder& Var(const char* name, nc_type type, const std::vector<double>& values);
  /// `bytes` fill the dimensions, or as many records as they can. Empty for no values.
  FileBuilder& Var(const char* name, nc_type type, const std::vector<int>& dims, std::string bytes);
  FileBuilder& Attr(const char* name, std::string_view text);
  FileBuilder& Attr(const char* name, nc_type type, const std::vector<double>& values);

  int group() const { return group_; }
  int variable() const { return variable_; }

 private:
  struct Pending {
    int group;
    int variable;
    std::vector<double> numbers;
    std::string bytes;
  };

  static void Put(const Pending& pending);

  int root_ = 0;
  int group_ = 0;
  int variable_ = NC_GLOBAL;
  std::vector<Pending> pending_;
};

template <typename T>
std::string Bytes(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

std::string ReadBytes(const std::string& path);
void WriteBytes(const std::string& path, std::string_view bytes);

/// Through a worker.
Result<Dataset> Read(const std::string& path, const ReadOptions& options = {});
Status Export(const std::vector<ExportJob>& jobs);

/// Compares everything that libnetcdf reads, bit for bit.
::testing::AssertionResult SameNetcdf(const std::string& expected, const std::string& actual);

/// The row as a table may return it: in another order, with wider numbers and finer time units, and
/// with arrays that are slices of longer ones.
Dataset AsFromTable(Dataset dataset);

/// Checks that the row is valid, and that export gives the file back: decoded and raw, as read and
/// `AsFromTable`.
void ExpectRoundTrips(const std::vector<std::string>& paths);

const Variable& Get(const Dataset& dataset, std::string_view name);

/// For example "float [1, nan]" or "timestamp[ns] [2000-01-01 00:00:00, null]".
std::string Show(const Variable& variable);
/// For example "units=m, valid_range:int16=[1, 2]".
std::string Show(const std::vector<Attribute>& attrs);

}  // namespace lance_nd::netcdf
