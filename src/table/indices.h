#pragma once

#include <string>
#include <vector>

#include "table/manifest.h"

/// Lance's indices. We never read their content, but keep them true: an index answers for the
/// fragments that it lists by id, and Lance scans all others. So new ids need no care.
namespace lance_nd::table {

struct Index {
  std::string name;
  /// Holds all its files.
  std::string folder;
  std::vector<int32_t> fields;
  /// The entry in the manifest.
  std::string message;

  /// Lance's own bookkeeping, which holds no values.
  bool is_internal() const { return name.starts_with("__lance_"); }

  /// The ids of the fragments that it covers, ascending.
  Result<std::vector<uint32_t>> Fragments() const;
};

Result<std::vector<Index>> ReadIndices(const Manifest& manifest);
void WriteIndices(const std::vector<Index>& indices, Manifest& manifest);

/// The live rows that Lance must scan beside the index that covers the fewest.
Result<int64_t> CountUnindexedRows(const Manifest& manifest);

/// Takes out of each index the fragments that keep their ids but get new values of its fields.
/// `InvalidTable` if `next` has no use for an index any more.
Status KeepIndicesTrue(const Manifest& before, Manifest& next);

}  // namespace lance_nd::table
