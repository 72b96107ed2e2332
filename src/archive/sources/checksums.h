#pragma once

#include <span>
#include <string>
#include <vector>

#include "archive/sources/sources.h"
#include "task/task.h"

namespace lance_nd::archive {

/// Reads each file for its checksum, without decoding it. A file that cannot be read gets the
/// reason.
Result<std::vector<Result<std::string>>> ReadChecksums(std::span<const FoundFile* const> files,
                                                       const IngestOptions& options);

Result<std::string> ReadLocalChecksum(const FoundFile& file, const arrow::StopToken& stop);

extern const task::Kind kChecksumTask;

}  // namespace lance_nd::archive
