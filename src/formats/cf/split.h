#pragma once

#include "formats/cf/decode.h"
#include "formats/netcdf/open_file.h"

/// Which variables of a large file are stored in tiles. One is only if each tile decodes just as
/// it would within the whole, so that no answer depends on the split.
namespace lance_nd::netcdf {

struct Split {
  /// Along the file's own dimensions.
  Tilings tilings;
  /// Once decoded: of the variables that stay whole, of the largest tile, and of all.
  int64_t whole_bytes = 0;
  int64_t tile_bytes = 0;
  int64_t all_bytes = 0;
};

/// From the header alone. A file with at most `split_bytes` of values stays whole.
Result<Split> PlanSplit(const File& file, bool raw, int64_t split_bytes);

/// Where values decide how a variable is decoded, as with times and text, this decodes each tile.
/// If they disagree, the variable is taken out of `split`. Returns a sample of each that is left.
Result<Samples> TrySplit(OpenFile& source, bool raw, Split& split);

}  // namespace lance_nd::netcdf
