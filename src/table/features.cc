#include "table/features.h"

#include <algorithm>

namespace lance_nd::table {
namespace {

constexpr uint64_t kDeletionFiles = 1;
constexpr uint64_t kStableRowIds = 2;
constexpr uint64_t kObsolete = 4;
constexpr uint64_t kConfiguration = 8;
constexpr uint64_t kBasePaths = 16;
constexpr uint64_t kNoTransactionFiles = 32;
constexpr uint64_t kMixedFileVersions = 1 << 8;
constexpr uint64_t kDeletionsInManifest = 1 << 19;
constexpr uint64_t kHarmless = kDeletionFiles | kObsolete | kConfiguration | kBasePaths |
                               kNoTransactionFiles | kMixedFileVersions | kDeletionsInManifest;

Status Refuse(std::string_view action, std::string_view feature) {
  return Error(ErrorKind::kInvalidTable,
               "cannot {} a table that uses {}; use Lance itself for that", action, feature);
}

// A base path matters only once a file lies there.
bool HasFilesElsewhere(const Fragment& fragment) {
  return (fragment.has_deletion_file() && fragment.deletions->place.base_id) ||
         std::ranges::any_of(fragment.files,
                             [](const DataFile& file) { return file.place.base_id.has_value(); });
}

Status CheckFeatures(const Manifest& manifest, uint64_t flags, std::string_view action) {
  if (std::ranges::any_of(manifest.fragments, HasFilesElsewhere)) {
    return Refuse(action, "files in other places (a branch, a shallow clone or another base path)");
  }
  flags &= ~kHarmless;
  if (flags == 0) return Status::OK();
  const uint64_t flag = flags & (~flags + 1);
  return Refuse(action, flag == kStableRowIds ? "stable row ids"
                                              : fmt::format("the unknown feature flag {}", flag));
}

}  // namespace

Status CheckReadable(const Manifest& manifest) {
  return CheckFeatures(manifest, manifest.reader_flags & ~kStableRowIds, "read");
}

Status CheckWritable(const Manifest& manifest) {
  ARROW_RETURN_NOT_OK(
      CheckFeatures(manifest, manifest.reader_flags | manifest.writer_flags, "change"));
  if (manifest.file_version == "2.1" || manifest.file_version == "2.2") return Status::OK();
  return Error(ErrorKind::kInvalidTable,
               "cannot change a table with Lance file version '{}'; only 2.1 and 2.2 are supported",
               manifest.file_version);
}

void UpdateFlags(Manifest& manifest) {
  uint64_t used = 0;
  for (const Fragment& fragment : manifest.fragments) {
    if (!fragment.deletions) continue;
    used |= kDeletionFiles | (fragment.has_deletion_file() ? 0 : kDeletionsInManifest);
  }
  // Lance wants these in both words or in neither, and an overwrite keeps only the writers'.
  manifest.reader_flags |= manifest.writer_flags & (kBasePaths | kMixedFileVersions);
  for (uint64_t* flags : {&manifest.reader_flags, &manifest.writer_flags}) {
    *flags = (*flags & ~(kDeletionFiles | kDeletionsInManifest)) | used;
  }
}

int FileMinorVersion(const Manifest& manifest) { return manifest.file_version == "2.1" ? 1 : 2; }

}  // namespace lance_nd::table
