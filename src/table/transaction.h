#pragma once

#include <span>
#include <string>
#include <string_view>

#include "store/store.h"
#include "table/manifest.h"

namespace lance_nd::table {

/// What a commit tells rival Lance writers, so that they can judge whether it clashes with theirs.
struct Transaction {
  /// The operation's field in Lance's `Transaction` message, and its content.
  uint32_t number = 0;
  std::string body;

  static Transaction Append(std::span<const Fragment> added);
  static Transaction Delete(std::span<const Fragment> updated, std::span<const uint64_t> removed,
                            std::string_view predicate);
  static Transaction Overwrite(const Manifest& next);
  static Transaction Rewrite(std::span<const Fragment> before, std::span<const Fragment> after);
  /// Any change of the schema, with or without new rows.
  static Transaction Merge(const Manifest& next);
  static Transaction Restore(uint64_t version);

  std::string Serialize(uint64_t read_version, std::string_view uuid) const;
};

/// What made this version: from its manifest if we wrote it, else from its transaction.
Result<Operation> ReadOperation(store::Store& store, const Manifest& manifest);

}  // namespace lance_nd::table
