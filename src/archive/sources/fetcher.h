#pragma once

#include <span>

#include "archive/sources/engine_process.h"
#include "archive/sources/transfers.h"

namespace lance_nd::archive {

/// Gives the workers a local NetCDF file for each source: the source itself, its download, or what
/// the engine has made of it. For one thread at a time.
class Fetcher {
 public:
  /// `options` must outlive it.
  explicit Fetcher(const IngestOptions& options) : options_(options), engine_(options) {}

  /// For at least the first of these files, and as many as keep the copies within bounds.
  Result<Downloads> FetchSome(std::span<const FoundFile> files);

 private:
  Result<Downloads> ConvertSome(std::span<const FoundFile> files);
  Result<Downloads::Original> Convert(const FoundFile& file, const std::string& target);
  Result<Downloads::Original> ConvertLocal(const std::string& path, const std::string& target);

  const IngestOptions& options_;
  EngineProcess engine_;
};

}  // namespace lance_nd::archive
