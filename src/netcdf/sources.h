#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/store.h"

namespace lance_nd::netcdf {

struct FoundFile {
  /// A local path as it was given, or the URI of an object.
  std::string path;
  /// Its `SourceUri`, which holds whatever the working folder.
  std::string uri;
  /// What the listing said of an object. Empty for a local file.
  std::optional<store::FileInfo> listed;
};

/// Its time and size now, or as listed.
Result<store::FileInfo> Inspect(const FoundFile& file);

/// What to do about a folder or glob that gives no file.
enum class IfEmpty { kFail, kGoOn };

/// As `FindNetCdfFiles`. A plain local path is taken as it is, even if nothing is there.
Result<std::vector<FoundFile>> FindFiles(const std::vector<std::string>& sources,
                                         const StorageOptions& storage, IfEmpty if_empty);

/// Whether a search of a folder takes a file of this name.
bool HasNetCdfName(std::string_view name);

/// The absolute, normalised location of a file, however its path was spelled.
std::string SourceUri(const std::string& path);

/// A source, cut before its first name with a wildcard.
struct Pattern {
  std::string root;
  /// Empty for a file or folder.
  std::vector<std::string> parts;

  static Result<Pattern> Of(const std::string& source);

  /// Whether it covers a file at this path below `root`.
  bool Covers(std::string_view below) const;
};

}  // namespace lance_nd::netcdf
