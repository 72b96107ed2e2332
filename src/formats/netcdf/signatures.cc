#include "formats/netcdf/signatures.h"

#include <algorithm>

#include <arrow/util/string.h>

#include "model/record/file.h"

namespace lance_nd::netcdf {
namespace {

constexpr size_t kThroughEndAddress = 52;

/// From the superblock on, or nothing. It follows a user block of 0 or a power of two from 512.
std::string_view FindSuperblock(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at = std::max<size_t>(at * 2, 512)) {
    if (bytes.substr(at).starts_with("\x89HDF\r\n\x1A\n")) return bytes.substr(at);
  }
  return {};
}

}  // namespace

bool LooksLikeHdf5(std::string_view bytes) { return !FindSuperblock(bytes).empty(); }

std::optional<uint64_t> DeclaredHdf5Size(std::string_view start) {
  const std::string_view block = FindSuperblock(start);
  if (block.size() < kThroughEndAddress) return std::nullopt;
  const auto version = static_cast<uint8_t>(block[8]);
  if (version > 3 || block[version < 2 ? 13 : 9] != sizeof(uint64_t)) return std::nullopt;
  const size_t addresses = version == 0 ? 24 : version == 1 ? 28 : 12;
  return LoadAt<uint64_t>(block.data() + addresses, 2);
}

Status CheckHdf5Complete(std::string_view bytes) {
  if (FindSuperblock(bytes).size() < kThroughEndAddress) {
    return InvalidArgument("the file is truncated: it ends inside its header, after {} bytes",
                           bytes.size());
  }
  const uint64_t declared = DeclaredHdf5Size(bytes).value_or(0);
  if (declared <= bytes.size()) return Status::OK();
  return InvalidArgument("the file is truncated: its header declares {} bytes, but it has {}",
                         declared, bytes.size());
}

Status NotNetcdf(std::string_view bytes) {
  const std::string start = arrow::internal::AsciiToLower(bytes.substr(0, 1024));
  for (const char* tag : {"<!doctype html", "<html", "<head", "<body"}) {
    if (start.find(tag) == std::string::npos) continue;
    return InvalidArgument(
        "not a NetCDF file: it looks like HTML, perhaps the error page of a failed download");
  }
  if (bytes.starts_with("\x0E\x03\x13\x01")) {
    return InvalidArgument("not a NetCDF file: it is HDF4; convert it to NetCDF-4 first");
  }
  return InvalidArgument("not a NetCDF file");
}

}  // namespace lance_nd::netcdf
