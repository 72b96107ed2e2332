#pragma once

#include <map>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/range.h"
#include "store/store.h"
#include "table/manifest.h"

/// Several of Lance's rows can be the parts of one of ours. A label in each says which part it is,
/// so they may lie anywhere and in any order. See docs/format.md.
namespace lance_nd::table {

class Snapshot;

inline constexpr std::string_view kPartOwner = "__global_attrs__";
inline constexpr std::string_view kPartAttribute = "lance_nd_part";

struct PartLabel {
  /// A random number that all parts of a row share.
  int64_t group = 0;
  /// From 0, which is the head.
  int64_t number = 0;
  int64_t count = 0;
};

bool CanHaveParts(const file::Schema& schema);

/// By physical row, deleted or not. It reads nothing of a fragment that has no such field.
using PartLabels = std::map<int64_t, PartLabel>;
Result<PartLabels> ReadPartLabels(store::Store& store, const file::Schema& schema,
                                  const Fragment& fragment);

/// Sets each fragment's `further_parts`. Those that `known` has unchanged are not read again.
Status CountFurtherParts(store::Store& store, const Manifest* known, Manifest& manifest);

struct PartPlace {
  /// The position of the fragment in its version.
  size_t fragment = 0;
  int64_t row = 0;
};

/// The live parts of one row.
struct PartGroup {
  int64_t count = 0;
  /// By their numbers. Another writer may have copied one.
  std::multimap<int64_t, PartPlace> places;
  int64_t missing = 0;

  /// The part that stands for the row: the head, unless another writer has removed that.
  int64_t leader() const { return places.begin()->first; }
};

/// The parts among a fragment's physical rows.
struct FragmentParts {
  std::map<int64_t, const PartGroup*> leaders;
  Ranges followers;
};

/// Where the parts lie in one version. Safe to share between threads.
class PartIndex {
 public:
  /// A part whose label is damaged counts as missing.
  Status Build(const Snapshot& snapshot);

  const std::unordered_map<int64_t, PartGroup>& groups() const { return groups_; }

  /// The fragment may also be a rewritten one, which no version has yet.
  Result<const FragmentParts*> In(const Fragment& fragment) const;

  /// Adds to the rows of each fragment all parts of the groups that are among them.
  enum class Given { kLeader, kAnyPart };
  void AddOtherParts(std::span<Ranges> rows, Given given = Given::kLeader) const;

 private:
  FragmentParts Classify(const PartLabels& labels) const;

  const Snapshot* snapshot_ = nullptr;
  std::unordered_map<int64_t, PartGroup> groups_;
  mutable std::mutex mutex_;
  /// By the path of the first data file.
  mutable std::unordered_map<std::string, FragmentParts> fragments_;
};

Result<const FragmentParts*> PartsIn(const Snapshot& snapshot, const Fragment& fragment);

/// The live rows, with each group as its leader alone. These are the rows that users see.
Result<Ranges> ReadLeadingRows(const Snapshot& snapshot, const Fragment& fragment);

}  // namespace lance_nd::table
