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
constexpr uint64_t kHarmless = kDeletionFiles | kObsolete | kConfiguration | kNoTransactionFiles;

Status Refuse(uint64_t flags, std::string_view action) {
  if (flags == 0) return Status::OK();
  const uint64_t flag = flags & (~flags + 1);
  const std::string feature = flag == kStableRowIds ? "stable row ids"
                              : flag == kBasePaths
                                  ? "files in other places (it is a branch or a shallow clone)"
                                  : fmt::format("the unknown feature flag {}", flag);
  return Error(ErrorKind::kInvalidTable,
               "cannot {} a table that uses {}; use Lance itself for that", action, feature);
}

}  // namespace

Status CheckReadable(const Manifest& manifest) {
  return Refuse(manifest.reader_flags & ~(kHarmless | kStableRowIds), "read");
}

Status CheckWritable(const Manifest& manifest) {
  ARROW_RETURN_NOT_OK(
      Refuse((manifest.reader_flags | manifest.writer_flags) & ~kHarmless, "change"));
  if (manifest.file_version == "2.1" || manifest.file_version == "2.2") return Status::OK();
  return Error(ErrorKind::kInvalidTable,
               "cannot change a table with Lance file version '{}'; only 2.1 and 2.2 are supported",
               manifest.file_version);
}

Status CheckNoIndices(const Manifest& manifest, std::string_view action) {
  if (manifest.index_section.empty()) return Status::OK();
  return Error(
      ErrorKind::kInvalidTable,
      "cannot {} a table that has Lance indices; drop them first and build them again after",
      action);
}

void UpdateFlags(Manifest& manifest) {
  const bool has_deletions = std::ranges::any_of(
      manifest.fragments, [](const Fragment& fragment) { return fragment.deletions.has_value(); });
  for (uint64_t* flags : {&manifest.reader_flags, &manifest.writer_flags}) {
    *flags = (*flags & ~kDeletionFiles) | (has_deletions ? kDeletionFiles : 0);
  }
}

int FileMinorVersion(const Manifest& manifest) { return manifest.file_version == "2.1" ? 1 : 2; }

}  // namespace lance_nd::table
