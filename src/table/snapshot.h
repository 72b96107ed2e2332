#pragma once

#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include <arrow/type_fwd.h>

#include "table/environment.h"
#include "table/manifest.h"
#include "table/parts.h"

namespace lance_nd::table {

/// One version of a table. Immutable, and safe to share between threads.
class Snapshot {
 public:
  Snapshot(Environment environment, Manifest manifest)
      : environment_(std::move(environment)), manifest_(std::move(manifest)) {}

  /// Opens `version`, or the latest.
  static Result<std::shared_ptr<const Snapshot>> Open(const Environment& environment,
                                                      std::optional<uint64_t> version = {},
                                                      SchemaUse schema_use = SchemaUse::kParse);

  /// For a manifest as it was read, which Lance may have made.
  static Result<std::shared_ptr<const Snapshot>> Of(const Environment& environment,
                                                    Manifest stored);

  const Environment& environment() const { return environment_; }
  store::Store& store() const { return *environment_.store; }
  const Manifest& manifest() const { return manifest_; }
  const file::Schema& schema() const { return *manifest_.schema; }
  uint64_t version() const { return manifest_.version; }

  Result<std::shared_ptr<arrow::Schema>> ArrowSchema() const;

  /// The top-level field of that name, or null.
  const file::Field* FindColumn(std::string_view name) const;

  /// The positions in the schema of the top-level fields that a fragment holds, ascending.
  std::vector<size_t> ColumnsOf(const Fragment& fragment) const;

  /// It is built at the first call, which reads nothing unless some rows are in parts.
  Result<const PartIndex*> Parts() const;

  /// The size of a fragment's data files.
  Result<int64_t> DataBytes(const Fragment& fragment) const;

  /// `VersionNotFound` if a cleanup has removed this version.
  Status CheckStillListed() const;

  /// Says why a file is missing: this version was cleaned up, or the table is damaged.
  /// Any other status passes through.
  Status Explain(const Status& status) const;

  template <typename T>
  Result<T> Explain(Result<T> result) const {
    if (result.ok()) return result;
    return Explain(result.status());
  }

 private:
  const Environment environment_;
  const Manifest manifest_;

  mutable std::once_flag names_indexed_, leaves_indexed_, arrow_schema_built_;
  mutable std::unordered_map<std::string_view, size_t> column_by_name_;
  mutable std::unordered_map<int32_t, size_t> column_by_leaf_;
  mutable Result<std::shared_ptr<arrow::Schema>> arrow_schema_;
  mutable std::mutex parts_mutex_;
  mutable std::unique_ptr<PartIndex> parts_;
};

using SnapshotPointer = std::shared_ptr<const Snapshot>;

}  // namespace lance_nd::table
