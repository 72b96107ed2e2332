#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include <arrow/util/cancel.h>

#include "base/errors.h"
#include "base/tiling.h"
#include "lance_nd/dataset.h"
#include "model/record/parts.h"

/// Reads and writes NetCDF files in worker processes, since libnetcdf is not thread-safe and may
/// crash on a damaged file. Any number of calls may run at the same time.
namespace lance_nd::netcdf {

/// The variables of a large file that its dataset has only stand-ins for.
struct SourceTiles {
  /// By their places in the dataset.
  std::map<uint64_t, Tiling> variables;
  /// Tells whether the file is still the same. Empty if `path` is a copy.
  std::vector<int64_t> state;
  /// Of the largest, once decoded.
  int64_t tile_bytes = 0;
  std::string path;
  /// Keeps the inflated copy of a compressed file, which `path` then leads to.
  std::shared_ptr<void> scratch;

  auto Fields() { return std::tie(variables, state, tile_bytes, path); }
};

struct SourceFile {
  Dataset dataset;
  int64_t mtime_ns = 0;
  int64_t size = 0;
  std::string checksum;
  SourceTiles tiles;

  /// The dataset has a form of its own in a message.
  auto Fields() { return std::tie(mtime_ns, size, checksum, tiles); }
};

struct ReadOptions {
  /// Leave values and attributes as they lie in the file instead of CF-decoding them.
  bool raw = false;
  /// The number of workers; 0 for one per core.
  int jobs = 0;
  /// Global attributes that the caller will set. A file's own attribute of such a name moves into
  /// the encoding record, from which export restores it. `lance_nd_encoding` is always one.
  std::vector<std::string> displaced_attrs;
  arrow::StopToken stop;
  /// A file with more bytes of decoded values is split.
  int64_t split_bytes = INT64_MAX;
  /// For all workers together, and the files that they have read ahead.
  int64_t memory_limit = int64_t{1} << 30U;
};

/// Calls `consume` on this thread, once per path and in their order, with the file or with the
/// `InvalidArgument` that says why it cannot be read. Workers run ahead within half of the memory
/// limit. An error from `consume`, or a stop request, ends the workers and is returned.
Status ReadFiles(const std::vector<std::string>& paths, const ReadOptions& options,
                 const std::function<Status(size_t index, Result<SourceFile>)>& consume);

struct Tile {
  /// The place of its variable in the dataset, or in `ExportJob::split`.
  uint64_t variable = 0;
  Box box;
  std::shared_ptr<arrow::Array> values;
  model::Corrections corrections;
};

/// The same for a range of a file's tiles, which are counted through all its variables. It takes
/// the other half of the memory limit. If a tile cannot be read, an `InvalidArgument` without the
/// file's name says why.
Status ReadTiles(const SourceTiles& tiles, Range wanted, const ReadOptions& options,
                 const std::function<Status(int64_t number, Tile)>& consume);

struct ExportJob {
  std::string path;
  Dataset dataset;
  /// The first bytes of `path`, up to a '/', name a folder that exists. The folders after those are
  /// made, and must not be links. By default there are none.
  size_t folder_bytes = path.rfind('/') + 1;
  /// The variables that are without values in the dataset. `next_tile` gives those, on any thread,
  /// and then none.
  std::vector<std::string> split;
  std::function<Result<std::optional<Tile>>()> next_tile;
};

/// Hears of a job whose row has no form as a file, on any thread. An error ends the export.
using OnUnwritable = std::function<Status(const ExportJob& job, const Status& reason)>;

/// Writes a file for each job that `next` returns (on this thread) until it returns none, and stops
/// at the first error. Never overwrites, and leaves no partial file.
Status WriteFiles(const std::function<Result<std::optional<ExportJob>>()>& next, int jobs,
                  const arrow::StopToken& stop, const OnUnwritable& on_unwritable = {});

}  // namespace lance_nd::netcdf
