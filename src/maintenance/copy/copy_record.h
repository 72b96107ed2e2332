#pragma once

#include <map>
#include <set>
#include <string_view>

#include "table/versions/history.h"

namespace lance_nd::maintenance {

/// By version, a checksum that tells its manifest from any other.
using VersionMarks = std::map<uint64_t, uint64_t>;

uint64_t MarkOfManifest(ByteSpan content);

/// Leaves out those that a cleanup has removed.
Result<VersionMarks> ReadVersionMarks(store::Store& store, const table::History& history,
                                      std::span<const uint64_t> versions);

inline bool HasMark(const VersionMarks& marks, uint64_t version, uint64_t mark) {
  const auto found = marks.find(version);
  return found != marks.end() && found->second == mark;
}

/// What a copy remembers of its source, to tell what came from there from what it has done itself.
/// Each entry is written before the step that it describes. See docs/format.md.
struct CopyRecord {
  /// False if the table has none, or a damaged one.
  bool exists = false;
  VersionMarks copied;
  /// Made by purges of the copy itself, and now to give way to the source's.
  VersionMarks superseded;
  /// By `MarkOfTag`.
  std::set<uint64_t> tags;
  /// No version up to this one is sent again, since a purge of the copy may have removed it.
  uint64_t purged_here = 0;
  /// The source's last purge that has reached the copy. It is written after that.
  uint64_t followed_purge = 0;

  static Result<CopyRecord> Read(store::Store& store);
  Status Write(store::Store& store) const;
};

inline uint64_t MarkOfTag(std::string_view name, uint64_t version) {
  return Checksum(AsBytes(name), version);
}

}  // namespace lance_nd::maintenance
