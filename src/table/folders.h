#pragma once

/// The folders of a table, and its files with fixed names. See docs/format.md.
namespace lance_nd::table {

inline constexpr const char* kDataFolder = "data";
inline constexpr const char* kVersionFolder = "_versions";
inline constexpr const char* kDeletionFolder = "_deletions";
inline constexpr const char* kTransactionFolder = "_transactions";
inline constexpr const char* kIndexFolder = "_indices";
inline constexpr const char* kReferenceFolder = "_refs";
inline constexpr const char* kTagFolder = "_refs/tags";
inline constexpr const char* kBranchFolder = "_refs/branches";
inline constexpr const char* kBranchRootFolder = "tree";

/// Lance knows nothing of these.
inline constexpr const char* kOwnFolder = "_nd";
inline constexpr const char* kLeaseFolder = "_nd/leases";
inline constexpr const char* kSideRecordFolder = "_nd/withheld";
inline constexpr const char* kCheckpointFolder = "_nd/purged";
inline constexpr const char* kListingFile = "_nd/listing.txt";
inline constexpr const char* kCopyRecordFile = "_nd/copy.txt";
/// An empty file. It says that a version may be followed by a gap, and then by later ones.
inline constexpr const char* kGapMark = "_nd/gaps";

}  // namespace lance_nd::table
