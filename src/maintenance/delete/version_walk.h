#pragma once

#include <functional>
#include <unordered_map>

#include "table/versions/history.h"

namespace lance_nd::maintenance {

/// Visits the versions of a table several times, and parses as few fragments as it can for that.
///
/// A *prefix* is a version of ours that has the schema and the first fragments of the next version,
/// and no other rows or indices. Most versions before an append are. What a visitor has learned of
/// the later version holds for its prefixes too, so they are not read again.
///
/// A version that a cleanup removes meanwhile is passed over, and its prefixes are visited whole.
class VersionWalk {
 public:
  /// It may return `VersionNotFound`, if its version has been removed.
  using Visit = std::function<Status(table::Manifest)>;
  /// Gets the version, and the number of fragments that it shares with the one visited last.
  using VisitPrefix = std::function<Status(uint64_t version, size_t fragments)>;

  /// The history must outlive the walk.
  explicit VersionWalk(const table::History& history) : history_(history) {}

  /// The first visit, newest first. It reads all manifests, and finds the prefixes.
  Status Survey(const Visit& visit, const VisitPrefix& visit_prefix);

  Status NewestFirst(const Visit& visit, const VisitPrefix& visit_prefix = {}) const;
  Status OldestFirst(const Visit& visit) const;

 private:
  /// Returns whether the version was still there.
  Result<bool> VisitWhole(uint64_t version, const Visit& visit) const;

  const table::History& history_;
  /// Each with its number of fragments.
  std::unordered_map<uint64_t, size_t> prefixes_;
};

}  // namespace lance_nd::maintenance
