#pragma once

/// The folders of a table. See docs/format.md.
namespace lance_nd::table {

inline constexpr const char* kDataFolder = "data";
inline constexpr const char* kVersionFolder = "_versions";
inline constexpr const char* kDeletionFolder = "_deletions";
inline constexpr const char* kTransactionFolder = "_transactions";
inline constexpr const char* kIndexFolder = "_indices";
inline constexpr const char* kTagFolder = "_refs/tags";
inline constexpr const char* kBranchFolder = "_refs/branches";
inline constexpr const char* kBranchRootFolder = "tree";

/// Lance knows nothing of these.
inline constexpr const char* kOwnFolder = "_nd";
inline constexpr const char* kLeaseFolder = "_nd/leases";
inline constexpr const char* kSideRecordFolder = "_nd/withheld";
inline constexpr const char* kCheckpointFolder = "_nd/purged";

}  // namespace lance_nd::table
