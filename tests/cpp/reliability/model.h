#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "reliability/sample_rows.h"
#include "table/versions/history.h"

namespace lance_nd::reliability {

/// What one operation may do to the table, and what it was seen to do.
struct Intent {
  std::string name;
  /// Whether a commit of this operation may turn those rows into these.
  std::function<bool(const Ids& before, const Ids& after)> allows;
  /// If set, it must not commit on top of an overwrite or restore that came after this version.
  std::optional<uint64_t> base;
  /// If set, it may remove all versions but so many of the newest.
  std::optional<uint64_t> keeps;
  std::vector<uint64_t> commits;
};

/// Watches a store, and knows what each version must hold. Every promise is checked after every
/// change to the store, so each of those moments is also one at which all writers could die.
class Model {
 public:
  explicit Model(table::Environment environment) : environment_(std::move(environment)) {}

  /// These are told of each change right after it.
  void NotePut(const std::string& name, Intent& intent);
  void NoteRemoval(const std::string& name, const Intent& intent);

  void Expect(bool holds, const std::string& violation);
  const std::vector<std::string>& violations() const { return violations_; }

  uint64_t latest() const { return rows_.size(); }
  /// Of any version that there ever was.
  const Ids& RowsOf(uint64_t version) const { return rows_.at(version); }
  bool HasBeenEmpty() const {
    return std::ranges::any_of(rows_, [](const auto& version) { return version.second.empty(); });
  }
  bool Has(uint64_t version) const { return files_.contains(version); }
  /// With the numbers that a late writer has taken for a second time.
  std::vector<uint64_t> Listed() const;
  /// Whether a data file that a version had, with that row in it, still exists.
  bool IsOnDisk(int64_t id) const;
  /// All but manifests, tags and what a version names.
  std::set<std::string> UnneededFiles() const;

  /// Versions that nothing may remove, for as long as the function says so.
  std::multimap<uint64_t, std::function<bool()>> holds;

  /// The files of tags whose makers do not know how it ended. These may name a version that is
  /// gone.
  std::multiset<std::string> unsure_tags;

  /// Reads and verifies every version.
  void CheckAllVersions();

 private:
  void NoteCommit(uint64_t version, Intent& intent);
  void NoteDataFiles(const table::Snapshot& snapshot);

  const table::Environment environment_;
  std::map<uint64_t, Ids> rows_;
  /// For each version that exists, the files that it needs.
  std::map<uint64_t, std::vector<std::string>> files_;
  std::set<uint64_t> replacing_versions_;
  std::map<std::string, Ids> ids_in_file_;
  std::vector<std::string> violations_;
};

}  // namespace lance_nd::reliability
