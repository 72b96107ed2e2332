#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_set>

#include "table/indices.h"

namespace lance_nd::maintenance {

/// Which of Lance's indices may hold values of rows that are purged. We cannot look into them, and
/// one that Lance has brought up to date can keep entries of rows that it no longer lists.
class SuspectIndices {
 public:
  /// Takes each version, the newest first.
  Status Add(const table::Manifest& manifest, bool holds_rows);

  /// After the last `Add`: settles which are suspect, and gives the versions that have one. If no
  /// version holds the rows, an index of rows that are gone is an error, since a mistyped predicate
  /// must not cost an index and its versions.
  Result<std::set<uint64_t>> Settle();

  /// Those of all searches so far, by folder.
  const std::map<std::string, std::string>& names() const { return suspects_; }

  /// Takes them out. Returns their names.
  Result<std::vector<std::string>> Drop(table::Manifest& manifest) const;

 private:
  struct Seen {
    table::Index index;
    /// Descending.
    std::vector<uint64_t> versions;
  };

  std::map<std::string, Seen> seen_;
  std::unordered_set<uint64_t> fragments_;
  uint64_t first_holding_ = 0;
  std::map<std::string, std::string> suspects_;
};

}  // namespace lance_nd::maintenance
