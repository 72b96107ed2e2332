#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/store.h"
#include "table/manifest.h"

namespace lance_nd::table {

inline constexpr std::string_view kManifestSuffix = ".manifest";

/// The versions that a table had at one moment.
class History {
 public:
  static constexpr uint64_t kLatestOnly = UINT64_MAX;

  /// Lists the latest version and all from `since` on. Earlier ones may be left out, which makes
  /// it one request however many there are.
  static Result<History> List(store::Store& store, uint64_t since = 0);

  /// Ascending. Empty if there is no table.
  const std::vector<uint64_t>& versions() const { return versions_; }
  bool empty() const { return versions_.empty(); }
  uint64_t latest() const { return empty() ? 0 : versions_.back(); }
  bool Has(uint64_t version) const;

  /// The manifests that Lance has committed outside the history, by their names in the store.
  const std::vector<std::string>& detached() const { return detached_; }

  /// In the naming scheme that the table uses.
  std::string ManifestName(uint64_t version) const;

  /// The version whose manifest has this name in `_versions`, or 0.
  static uint64_t VersionOf(std::string_view file_name);

  /// If a cleanup has removed the version meanwhile, `store::IsNotFound` holds for the error.
  Result<Manifest> Read(uint64_t version, SchemaUse schema_use = SchemaUse::kParse) const;
  Result<Summary> ReadSummary(uint64_t version) const;

  /// Like `Read`, but without the fragments that `previous`, the content of another manifest, has
  /// too. Leaves this one's content there. Most versions differ little.
  Result<Manifest> ReadChanges(uint64_t version, Bytes& previous,
                               SchemaUse schema_use = SchemaUse::kSkip) const;

  /// `TableNotFound` or `VersionNotFound`, with what there is instead.
  Status NotFound(uint64_t version) const;

 private:
  explicit History(store::Store& store) : store_(&store) {}

  /// For a store that cannot list. See `listing.h`.
  static Result<History> Discover(store::Store& store);
  Status Add(const std::vector<std::string>& names);
  Result<Manifest> Checked(uint64_t version, Result<Manifest> manifest) const;

  store::Store* store_;
  std::vector<uint64_t> versions_;
  std::vector<std::string> detached_;
  bool counts_up_ = false;
  bool is_complete_ = true;
};

}  // namespace lance_nd::table
