#pragma once

#include <string>
#include <vector>

#include "lance_nd/writer.h"
#include "table/manifest.h"

/// What a table remembers of how it is to be kept.
namespace lance_nd::write {

/// The schema of a table that has no columns yet.
Result<file::Schema> NewTableSchema(const WriteOptions& options);

/// As `lance-encoding:` keys.
Result<proto::StringMap> EncodingKeys(const ColumnOptions& options);

/// `wanted`, unless that leaves it to the table.
int64_t TargetBytes(const table::Manifest& manifest, int64_t wanted);
void RememberTarget(int64_t bytes, table::Manifest& manifest);

struct SortOrder {
  std::vector<std::string> keys;
  /// Otherwise along a Hilbert curve.
  bool is_lexical = false;
};

SortOrder OrderOf(const table::Manifest& manifest);
void RememberOrder(const SortOrder& order, table::Manifest& manifest);

}  // namespace lance_nd::write
