#include "table/versions/listing.h"

#include <algorithm>

#include "store/remote.h"
#include "table/environment.h"
#include "table/line_file.h"

namespace lance_nd::table {
namespace {

// How far to look past a missing version of a table without a listing. Lance leaves no gap mark.
constexpr size_t kVersionsToLookAhead = 64;
constexpr uint64_t kMostUnlistedVersions = 1 << 20;

Result<bool> IsServed(store::Store& store, const std::string& name) {
  const auto info = store.Stat(name);
  if (IsAbsent(store, info.status())) return false;
  ARROW_RETURN_NOT_OK(info);
  return info->has_value();
}

// The first of so many versions from `start` that there is, or 0.
Result<uint64_t> FirstServed(store::Store& store, const History& history, uint64_t start,
                             size_t count) {
  std::vector<Result<bool>> served(count);
  ARROW_RETURN_NOT_OK(OverlapCalls(store, count, [&](size_t index) {
    served[index] = IsServed(store, history.ManifestName(start + index));
    return served[index].status();
  }));
  const auto first = std::ranges::find_if(served, [](const Result<bool>& one) { return *one; });
  return first == served.end() ? 0 : start + (first - served.begin());
}

// The last version of the unbroken run that starts at `first`.
Result<uint64_t> LastServed(store::Store& store, const History& history, uint64_t first) {
  uint64_t last = first;
  for (uint64_t step = 1; step > 0;) {
    ARROW_ASSIGN_OR_RAISE(const bool is_there, IsServed(store, history.ManifestName(last + step)));
    if (is_there) last += step;
    step = is_there ? 2 * step : step / 2;
    if (last - first < kMostUnlistedVersions) continue;
    return Status::IOError(store.uri(),
                           ": the server answers for files that do not exist; it must ",
                           "give status 404 for those");
  }
  return last;
}

Status WriteListingWithout(store::Store& store, std::span<const uint64_t> versions) {
  std::vector<std::string> folders = {kVersionFolder, kTagFolder, kCheckpointFolder};
  ARROW_ASSIGN_OR_RAISE(const auto indices, store.List(kIndexFolder));
  for (const std::string& index : indices)
    folders.push_back(fmt::format("{}/{}", kIndexFolder, index));
  Lines lines;
  for (const std::string& folder : folders) {
    ARROW_ASSIGN_OR_RAISE(const auto names, store.List(folder));
    for (const std::string& name : names) {
      const bool is_left_out = store::IsDraft(name) || name.find('\n') != std::string::npos ||
                               std::ranges::binary_search(versions, History::VersionOf(name));
      if (!is_left_out) lines.push_back(fmt::format("{}/{}", folder, name));
    }
  }
  std::ranges::sort(lines);
  return WriteLines(store, kListingFile, lines);
}

}  // namespace

Result<std::vector<std::string>> ListFolder(store::Store& store, const std::string& folder) {
  if (!store.is_read_only()) return store.List(folder);
  const Result<Lines> lines = ReadLines(store, kListingFile);
  if (store::IsNotFound(lines.status())) return store.List(folder);
  ARROW_RETURN_NOT_OK(lines);
  std::vector<std::string> names;
  const std::string prefix = folder + "/";
  for (const std::string& line : *lines) {
    if (line.starts_with(prefix)) names.push_back(line.substr(prefix.size()));
  }
  return names;
}

bool IsAbsent(const store::Store& store, const Status& status) {
  return store::IsNotFound(status) || (store.is_read_only() && store::IsRefusal(status));
}

Result<std::vector<uint64_t>> ProbeLaterVersions(store::Store& store, const History& known) {
  std::vector<uint64_t> versions;
  ARROW_ASSIGN_OR_RAISE(const bool has_gaps, known.empty() ? IsServed(store, kGapMark) : false);
  for (uint64_t last = known.latest(); !has_gaps;) {
    ARROW_ASSIGN_OR_RAISE(
        const uint64_t first,
        FirstServed(store, known, last + 1, known.empty() ? kVersionsToLookAhead : 1));
    if (first == 0) break;
    ARROW_ASSIGN_OR_RAISE(last, LastServed(store, known, first));
    for (uint64_t version = first; version <= last; ++version) versions.push_back(version);
  }
  if (!known.empty() || !versions.empty()) return versions;
  return Error(ErrorKind::kTableNotFound,
               "there is no table at {}, or none whose versions can be found without a listing; "
               "check the address, or publish the table with 'lance-nd copy', which adds one",
               store.uri());
}

Status WriteListing(store::Store& store) { return WriteListingWithout(store, {}); }

Status RenewListing(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto listing, store.Stat(kListingFile));
  return listing ? WriteListing(store) : Status::OK();
}

Status ListWithout(store::Store& store, const History& history,
                   std::span<const uint64_t> versions) {
  ARROW_ASSIGN_OR_RAISE(const auto listing, store.Stat(kListingFile));
  if (listing) return WriteListingWithout(store, versions);
  if (std::ranges::equal(versions, std::span(history.versions()).first(versions.size())))
    return Status::OK();
  return store.Touch(kGapMark);
}

}  // namespace lance_nd::table
