// Takes its input as a source file, through all that we do to one without libnetcdf: gzip, the look
// at an HDF5 superblock, the classic parser, CF decoding and the way back.

#include "base/bytes.h"
#include "formats/netcdf/gzip.h"
#include "formats/netcdf/signatures.h"
#include "netcdf_round_trip.h"

namespace lance_nd::netcdf {
namespace {

void TryClassic(std::string_view bytes) {
  const auto declared = DeclaredClassicSize(bytes);
  const auto file = ReadClassic(bytes);
  if (!Accepted(file.status())) return;
  Require(RequireOk(declared).value_or(0) <= bytes.size(), "no more declared than there is");
  for (const bool raw : {false, true}) RequireRoundTrip(*file, raw);
  RequireClassicWriterKeeps(*file);
}

void TryFile(std::string_view bytes) {
  if (LooksClassic(bytes)) return TryClassic(bytes);
  Accepted(LooksLikeHdf5(bytes) ? CheckHdf5Complete(bytes) : NotNetcdf(bytes));
}

void TrySource(std::string_view bytes) {
  constexpr int64_t kMostInflatedBytes = 300'000;  // Just past the first buffer.
  if (!LooksGzipped(bytes)) return TryFile(bytes);
  const auto inflated = Gunzip(bytes, kMostInflatedBytes);
  if (!Accepted(inflated.status())) return;
  Require((*inflated)->size() <= kMostInflatedBytes, "no more than the limit");
  TryFile(std::string_view(**inflated));
}

}  // namespace
}  // namespace lance_nd::netcdf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lance_nd::netcdf::TrySource(lance_nd::AsText({data, size}));
  return 0;
}
