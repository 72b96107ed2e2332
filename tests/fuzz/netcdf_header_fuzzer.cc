// Takes its input as a source file, through all that we do to one without libnetcdf: unpacking, the
// look at an HDF5 superblock, the classic parser, its tiles, CF decoding and the way back.

#include "base/bytes.h"
#include "formats/cf/split.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/signatures.h"
#include "formats/netcdf/unpack.h"
#include "netcdf_round_trip.h"

namespace lance_nd::netcdf {
namespace {

void RequireTilesOfWhole(std::string_view bytes, const File& whole) {
  const auto open = RequireOk(OpenClassic(bytes));
  auto split = PlanSplit(open->file(), false, static_cast<int64_t>(bytes.size()) / 4);
  if (!Accepted(split.status()) || !Accepted(TrySplit(*open, false, *split).status())) return;
  for (const auto& [place, tiling] : split->tilings) {
    const std::string_view all(*whole.variables[place].packed);
    const int width = WidthOf(whole.variables[place].type);
    const Box last = tiling[tiling.count() - 1];
    const BufferPointer tile = RequireOk(open->Read(place, last));
    ForEachRun(last, last, Box::Whole(tiling.shape), [&](int64_t from, int64_t to, int64_t length) {
      Require(std::string_view(*tile).substr(from * width, length * width) ==
                  all.substr(to * width, length * width),
              "a tile has the values of the whole");
    });
  }
}

void TryClassic(std::string_view bytes) {
  const auto declared = DeclaredClassicSize(bytes);
  const auto file = ReadClassic(bytes);
  if (!Accepted(file.status())) return;
  Require(RequireOk(declared).value_or(0) <= bytes.size(), "no more declared than there is");
  // An ingest refuses these before it decodes. With a size of 0, they take no bytes.
  for (const FileVariable& variable : file->variables) {
    if (!Accepted(CheckFitsInCell(*file, variable))) return;
  }
  for (const bool raw : {false, true}) RequireRoundTrip(*file, raw);
  RequireClassicWriterKeeps(*file);
  RequireTilesOfWhole(bytes, *file);
}

void TryFile(std::string_view bytes) {
  if (LooksClassic(bytes)) return TryClassic(bytes);
  Accepted(LooksLikeHdf5(bytes) ? CheckHdf5Complete(bytes) : NotNetcdf(bytes));
}

void TrySource(std::string_view bytes) {
  constexpr int64_t kMostInflatedBytes = 300'000;  // Just past the first buffer.
  if (!LooksCompressed(bytes)) return TryFile(bytes);
  std::string inflated;
  const Status status = Unpack(bytes, kMostInflatedBytes, [&](std::string_view piece) {
    inflated += piece;
    return Status::OK();
  });
  if (status.IsCapacityError() || !Accepted(status)) return;
  Require(inflated.size() <= kMostInflatedBytes, "no more than the limit");
  TryFile(inflated);
}

}  // namespace
}  // namespace lance_nd::netcdf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lance_nd::netcdf::TrySource(lance_nd::AsText({data, size}));
  return 0;
}
