#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "table/new_files.h"

namespace lance_nd::table {

inline constexpr const char* kWithheldFolder = "_nd/withheld";

/// The fingerprints of what users have deleted, so that nothing brings it back unasked. The set is
/// part of a version: up to 4,096 stand in the manifest's metadata, and the rest in one file.
class Withheld {
 public:
  /// Only the upper 63 bits count.
  using Fingerprint = uint64_t;
  enum class Reason { kDeleted = 0, kPurged = 1 };

  static Result<Withheld> Read(store::Store& store, const Manifest& manifest);

  /// Without a file that is missing or damaged.
  static Result<Withheld> Salvage(store::Store& store, Manifest manifest);

  bool Has(Fingerprint fingerprint) const;
  std::vector<Fingerprint> Purged() const;

  static Status Add(std::span<const Fingerprint> added, Reason reason, NewFiles& files,
                    Manifest& manifest);
  static Status Remove(std::span<const Fingerprint> removed, NewFiles& files, Manifest& manifest);

  /// The last resort if the file is damaged: what it listed may come back.
  static void ForgetFile(Manifest& manifest);

  /// The file that the version needs for this, if any.
  static std::optional<std::string> FileName(const Manifest& manifest);

 private:
  /// Ascending. The lowest bit is the reason.
  std::vector<uint64_t> entries_;
};

}  // namespace lance_nd::table
