#pragma once

#include <string>
#include <vector>

#include "formats/worker/workers.h"
#include "write/shared_write.h"

/// The rows of a file that is too large for one. See `model/record/parts.h`.
namespace lance_nd::archive {

/// Marks the file's dataset as the head, and its stand-ins with the places of their tiles.
void LabelHead(netcdf::SourceFile& file);

/// All that it takes to write a file's further parts, here or in another process.
struct FurtherParts {
  /// What they repeat of the head, as a message.
  std::string common;
  netcdf::SourceTiles tiles;
  uint64_t stamp = 0;

  /// The file must have its labels.
  static Result<FurtherParts> Of(const netcdf::SourceFile& file, uint64_t stamp);

  int64_t count() const;
  /// The first of them has the number 0.
  Status Write(Range wanted, const netcdf::ReadOptions& options, write::WriterState& writer) const;
  /// Spreads them over the tasks of the writer's executor. The writer is to adopt the result.
  Result<std::vector<write::NewFragment>> WriteElsewhere(const netcdf::ReadOptions& options,
                                                         write::WriterState& writer) const;
};

extern const task::Kind kPartsTask;

}  // namespace lance_nd::archive
