#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"

/// Which paths a source or an exclusion stands for.
namespace lance_nd::archive {

bool HasWildcard(std::string_view text);
std::vector<std::string> NamesIn(std::string_view path);

/// Searches pass over these, unless they are named.
bool IsHiddenName(std::string_view name);
bool MatchesName(const std::string& pattern, const std::string& name);

/// The absolute, normalised location of a file, however its path was spelled.
std::string SourceUri(const std::string& path);

/// A source, cut before its first name with a wildcard.
struct Pattern {
  std::string root;
  /// Empty for a file or folder.
  std::vector<std::string> parts;

  static Result<Pattern> Of(const std::string& source);

  /// Whether it covers a file with these names below `root`.
  bool Covers(std::span<const std::string> names) const;
};

/// The globs of `--exclude`.
class Exclusions {
 public:
  static Result<Exclusions> Of(const std::vector<std::string>& globs);

  /// Whether a glob matches this location, or a folder on the way to it from `root`.
  bool Cover(std::string_view uri, std::string_view root) const;

 private:
  struct Glob {
    std::vector<std::string> parts;
    bool is_absolute = false;
  };

  std::vector<Glob> globs_;
  std::string working_folder_;
};

}  // namespace lance_nd::archive
