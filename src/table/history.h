#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "store/store.h"
#include "table/manifest.h"

namespace lance_nd::table {

/// The versions that a table had at one moment.
class History {
 public:
  static Result<History> List(store::Store& store);

  /// Ascending. Empty if there is no table.
  const std::vector<uint64_t>& versions() const { return versions_; }
  bool empty() const { return versions_.empty(); }
  uint64_t latest() const { return empty() ? 0 : versions_.back(); }
  bool Has(uint64_t version) const;

  /// In the naming scheme that the table uses.
  std::string ManifestName(uint64_t version) const;

  /// If a cleanup has removed the version meanwhile, `store::IsNotFound` holds for the error.
  Result<Manifest> Read(uint64_t version, SchemaUse schema_use = SchemaUse::kParse) const;
  Result<Summary> ReadSummary(uint64_t version) const;

  /// `TableNotFound` or `VersionNotFound`, with what there is instead.
  Status NotFound(uint64_t version) const;

 private:
  explicit History(store::Store& store) : store_(&store) {}

  store::Store* store_;
  std::vector<uint64_t> versions_;
  bool counts_up_ = false;
};

}  // namespace lance_nd::table
