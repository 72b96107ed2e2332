#pragma once

#include <initializer_list>
#include <set>
#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "maintenance/withheld.h"

namespace lance_nd::archive {

using maintenance::Ban;

/// A change to the record, which can be made on top of a rival's.
struct BanChanges {
  std::set<Ban> removed, added;

  bool empty() const { return removed.empty() && added.empty(); }
  void Replace(const Ban& before, const Ban& after);
  /// Does nothing if it is empty.
  Status Apply(table::NewFiles& files, table::Manifest& next) const;
};

/// Looks things up in the record of what stays away. The pointers are valid as long as it is.
class BanIndex {
 public:
  using Found = std::vector<const Ban*>;

  BanIndex() = default;
  BanIndex(BanIndex&&) = default;
  BanIndex& operator=(BanIndex&&) = default;
  static Result<BanIndex> Read(store::Store& store, const table::Manifest& manifest);

  const maintenance::withheld::Bans& all() const { return bans_; }

  /// Returns the entries that record it.
  std::vector<Ban> AddMovedFolder(std::string_view before, std::string_view now);

  /// Those at any of these spellings of a place, or at that place before its folder moved.
  Found At(std::initializer_list<std::string_view> spellings) const;
  Found Of(uint64_t content) const { return Among(by_content_, content); }
  /// Among those without a content.
  Found OfTime(uint64_t fingerprint) const { return Among(by_time_, fingerprint); }

  bool MayHaveSize(int64_t size) const { return sizes_.contains(static_cast<uint32_t>(size)); }

  /// A file with this content now has a row at the place of `here`. What banned it, or the place,
  /// does so no more. Its copies elsewhere stay away.
  void Lift(const Found& here, uint64_t content, BanChanges& changes) const;

 private:
  using Index = std::unordered_multimap<uint64_t, const Ban*>;

  static Found Among(const Index& index, uint64_t key);
  /// Its fingerprint, and those that it had before the folders above it moved.
  std::vector<uint64_t> PlacesOf(std::string_view path) const;

  maintenance::withheld::Bans bans_;
  Index by_place_, by_content_, by_time_;
  std::unordered_set<uint32_t> sizes_;
  std::unordered_multimap<uint64_t, uint64_t> earlier_folders_;
};

}  // namespace lance_nd::archive
