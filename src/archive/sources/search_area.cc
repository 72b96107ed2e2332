#include "archive/sources/search_area.h"

#include <algorithm>

#include "base/text.h"
#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd::archive {

Result<SearchArea> SearchArea::Of(const std::vector<std::string>& sources,
                                  const IngestOptions& options, const Listing& listing) {
  SearchArea area;
  ARROW_ASSIGN_OR_RAISE(area.exclusions_, Exclusions::Of(options.exclude));
  for (const std::string& source : sources) {
    const size_t position = area.patterns_.size();
    ARROW_ASSIGN_OR_RAISE(area.patterns_.emplace_back(), Pattern::Of(source));
    std::string root = SourceUri(area.patterns_.back().root);
    if (root.ends_with('/')) root.pop_back();
    const std::string real = RealPath(root);
    area.by_root_.emplace(area.roots_.emplace_back(EscapeInvalidUtf8(root)), position);
    if (real != root) area.by_root_.emplace(EscapeInvalidUtf8(real), position);
  }
  for (const SkippedFile& folder : listing.unlisted_folders) {
    area.unlisted_.push_back(EscapeInvalidUtf8(SourceUri(folder.file)));
    area.unlisted_.push_back(EscapeInvalidUtf8(RealPath(folder.file)));
  }
  return area;
}

// Looks up the location and each folder above it, so that many sources cost no more than one.
SearchArea::Coverage SearchArea::Of(const std::string& uri) const {
  Coverage coverage;
  const bool is_unlisted =
      std::ranges::any_of(unlisted_, [&](const auto& folder) { return IsBelow(uri, folder); });
  for (std::string root = uri;; root = FolderOf(root)) {
    for (auto [entry, end] = by_root_.equal_range(root); entry != end; ++entry) {
      const std::string below = uri.substr(root.size());
      const Pattern& pattern = patterns_[entry->second];
      coverage.is_below_source = true;
      if (is_unlisted || exclusions_.Cover(uri, root)) continue;
      if (pattern.Covers(NamesIn(store::IsRemoteUri(uri) ? store::PercentDecode(below) : below))) {
        coverage.sources.push_back(entry->second);
      } else {
        coverage.is_hidden |= pattern.parts.empty();
      }
    }
    if (root.empty()) break;
  }
  coverage.is_hidden &= coverage.sources.empty();
  return coverage;
}

}  // namespace lance_nd::archive
