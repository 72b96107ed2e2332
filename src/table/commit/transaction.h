#pragma once

#include <span>
#include <string>
#include <string_view>

#include "store/store.h"
#include "table/manifest.h"

namespace lance_nd::table {

/// What deleting rows did to a version's fragments.
struct Deletions {
  /// With their new deletion files.
  std::vector<Fragment> updated;
  /// The ids of those that have no row left.
  std::vector<uint64_t> removed;
};

/// What a commit tells rival Lance writers, so that they can judge whether it clashes with theirs.
struct Transaction {
  /// The operation's field in Lance's `Transaction` message, and its content.
  uint32_t number = 0;
  std::string body;

  static Transaction Append(std::span<const Fragment> added);
  /// Its predicate is left out, since it may quote values that are purged later.
  static Transaction Delete(const Deletions& deletions);
  static Transaction Update(const Deletions& deletions, std::span<const Fragment> added);
  static Transaction Overwrite(const Manifest& next);
  static Transaction Rewrite(std::span<const Fragment> before, std::span<const Fragment> after);
  /// Any change of the schema, with or without new rows.
  static Transaction Merge(const Manifest& next);
  static Transaction Restore(uint64_t version);

  bool is_append() const;

  std::string Serialize(uint64_t read_version, std::string_view uuid,
                        const CommitNote& note = {}) const;
};

inline std::string TransactionName(const Manifest& manifest) {
  return fmt::format("{}/{}", kTransactionFolder, manifest.transaction_file);
}

/// Checks the transaction file of a version that we wrote against its checksum.
Status CheckTransaction(store::Store& store, const Manifest& manifest);

/// What made this version: from its manifest if we wrote it, else from its transaction.
Result<Operation> ReadOperation(store::Store& store, const Manifest& manifest);

/// The note in the version's transaction. Empty if that is gone.
Result<CommitNote> ReadTransactionNote(store::Store& store, const Manifest& manifest);

}  // namespace lance_nd::table
