#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "archive/sources/sources.h"

namespace lance_nd::archive {

/// The locations that some sources answer for, whether or not a file is still there.
class SearchArea {
 public:
  static Result<SearchArea> Of(const std::vector<std::string>& sources,
                               const IngestOptions& options, const Listing& listing);

  struct Coverage {
    /// The positions of the sources whose search would take a file there.
    std::vector<size_t> sources;
    /// Some source lies above it, whether or not its search passes over it.
    bool is_below_source = false;
    /// It is hidden from the search of a folder above it.
    bool is_hidden = false;
  };

  Coverage Of(const std::string& uri) const;

  /// As rows spell it.
  const std::string& RootOf(size_t source) const { return roots_[source]; }

 private:
  std::vector<Pattern> patterns_;
  std::vector<std::string> roots_;
  /// Each source under its root, and under the real path of that.
  std::unordered_multimap<std::string, size_t> by_root_;
  Exclusions exclusions_;
  std::vector<std::string> unlisted_;
};

/// The folder that holds it, or nothing at the top.
inline std::string_view FolderOf(std::string_view uri) {
  const size_t slash = uri.rfind('/');
  return slash == std::string_view::npos ? "" : uri.substr(0, slash);
}

inline std::string_view NameOf(std::string_view uri) { return uri.substr(uri.rfind('/') + 1); }

inline bool IsBelow(std::string_view uri, std::string_view folder) {
  return uri.starts_with(folder) && uri.substr(folder.size()).starts_with('/');
}

}  // namespace lance_nd::archive
