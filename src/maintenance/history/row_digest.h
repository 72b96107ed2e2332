#pragma once

#include <cstdint>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "read/rows/fragment_rows.h"

namespace lance_nd::maintenance {

/// A row boiled down to a checksum for each of its parts. Equal values give equal checksums, in
/// whatever type they are stored, so that widening a column changes none.
struct RowDigest {
  /// By name, ascending. The names are a `Digester`'s.
  using Parts = std::vector<std::pair<const std::string*, uint64_t>>;

  Parts variables;
  Parts attributes;

  /// Of all parts together, but for the attributes that tell of the source file.
  uint64_t whole = 0;
};

/// Keeps each name once, for the digests of any number of rows. Safe to share between threads.
class Digester {
 public:
  Result<RowDigest> Digest(read::FragmentRows::Row row);

 private:
  std::mutex mutex_;
  std::set<std::string> names_;
};

}  // namespace lance_nd::maintenance
