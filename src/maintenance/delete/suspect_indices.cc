#include "maintenance/delete/suspect_indices.h"

#include <algorithm>
#include <utility>

namespace lance_nd::maintenance {

Status SuspectIndices::Add(const table::Manifest& manifest, bool holds_rows) {
  if (holds_rows) first_holding_ = manifest.version;
  for (const table::Fragment& fragment : manifest.fragments) fragments_.insert(fragment.id);
  ARROW_ASSIGN_OR_RAISE(const auto indices, table::ReadIndices(manifest));
  for (const table::Index& index : indices) {
    if (index.is_internal()) continue;
    Seen& seen = seen_[index.folder];
    seen.index = index;
    seen.versions.push_back(manifest.version);
  }
  return Status::OK();
}

Result<std::set<uint64_t>> SuspectIndices::Settle() {
  const auto fragments = std::exchange(fragments_, {});
  const uint64_t first_holding = std::exchange(first_holding_, 0);
  std::set<uint64_t> versions;
  for (const auto& [folder, seen] : std::exchange(seen_, {})) {
    ARROW_ASSIGN_OR_RAISE(const auto covered, seen.index.Fragments());
    const bool has_unseen_rows =
        std::ranges::any_of(covered, [&](uint32_t id) { return !fragments.contains(id); });
    const bool is_younger_than_rows = first_holding > 0 && seen.versions.back() >= first_holding;
    if (!has_unseen_rows && !is_younger_than_rows && !suspects_.contains(folder)) continue;
    if (first_holding == 0 && suspects_.empty()) {
      return Error(ErrorKind::kInvalidTable,
                   "no version holds a matching row, but the Lance index '{}' was built from rows "
                   "that are gone since, and may hold their values; drop or replace it with Lance, "
                   "and clean up the versions that have it",
                   seen.index.name);
    }
    suspects_.emplace(folder, seen.index.name);
    versions.insert(seen.versions.begin(), seen.versions.end());
  }
  return versions;
}

Result<std::vector<std::string>> SuspectIndices::Drop(table::Manifest& manifest) const {
  ARROW_ASSIGN_OR_RAISE(auto indices, table::ReadIndices(manifest));
  std::set<std::string> names;
  std::erase_if(indices, [&](const table::Index& index) {
    if (suspects_.contains(index.folder)) names.insert(index.name);
    return suspects_.contains(index.folder);
  });
  table::WriteIndices(indices, manifest);
  return std::vector(names.begin(), names.end());
}

}  // namespace lance_nd::maintenance
