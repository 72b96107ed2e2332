#include "netcdf/sources.h"

#include <fnmatch.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_set>

#include <arrow/util/string.h>

#include "lance_nd/netcdf.h"
#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd {
namespace netcdf {
namespace {

namespace fs = std::filesystem;

bool IsPattern(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

std::vector<std::string> NamesIn(const fs::path& path) { return {path.begin(), path.end()}; }

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(fs::symlink_status(path, ignored));
}

class Search {
 public:
  explicit Search(std::vector<std::string>& found) : found_(found) {}

  Status InFolder(const fs::path& folder) {
    if (!IsFirstVisit(folder)) return Status::OK();
    return ForEachEntry(folder, [&](const fs::path& path, bool is_folder) {
      if (is_folder) return InFolder(path);
      if (HasNetCdfName(path.filename().native())) found_.push_back(path);
      return Status::OK();
    });
  }

  Status ByPattern(const fs::path& prefix, std::span<const std::string> parts) {
    if (parts.empty()) {
      if (Exists(prefix) && !IsFolder(prefix)) found_.push_back(prefix);
      return Status::OK();
    }
    if (!IsPattern(parts[0])) return ByPattern(prefix / parts[0], parts.subspan(1));
    if (!prefix.empty() && !IsFolder(prefix)) return Status::OK();
    const bool recurses = parts[0] == "**";
    if (recurses && !IsFirstVisit(prefix, parts.size())) return Status::OK();
    if (recurses && parts.size() > 1) ARROW_RETURN_NOT_OK(ByPattern(prefix, parts.subspan(1)));
    return ForEachEntry(prefix, [&](const fs::path& path, bool is_folder) {
      if (fnmatch(parts[0].c_str(), path.filename().c_str(), FNM_PERIOD) != 0) return Status::OK();
      if (recurses && is_folder) return ByPattern(path, parts);
      return recurses && parts.size() > 1 ? Status::OK() : ByPattern(path, parts.subspan(1));
    });
  }

 private:
  // Links to folders are followed, and may lead in a circle.
  bool IsFirstVisit(const fs::path& folder, size_t parts_left = 0) {
    std::error_code ignored;
    return visited_.emplace(fs::weakly_canonical(folder / ".", ignored), parts_left).second;
  }

  template <typename Visit>
  static Status ForEachEntry(const fs::path& folder, const Visit& visit) {
    std::error_code error;
    std::vector<std::pair<std::string, bool>> entries;
    for (fs::directory_iterator entry(folder.empty() ? "." : folder, error), end;
         !error && entry != end; entry.increment(error)) {
      std::error_code ignored;
      entries.emplace_back(entry->path().filename(), entry->is_directory(ignored));
    }
    if (error) return SystemError(error.value(), "list", folder.string());
    std::ranges::sort(entries);  // So that the same link to a folder wins every time.
    for (const auto& [name, is_folder] : entries)
      ARROW_RETURN_NOT_OK(visit(folder / name, is_folder));
    return Status::OK();
  }

  std::vector<std::string>& found_;
  std::set<std::pair<std::string, size_t>> visited_;
};

bool Matches(std::span<const std::string> pattern, std::span<const std::string> names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  const bool recurses = pattern[0] == "**";
  if (recurses && pattern.size() > 1 && Matches(pattern.subspan(1), names)) return true;
  if (fnmatch(pattern[0].c_str(), names[0].c_str(), FNM_PERIOD) != 0) return false;
  return Matches(pattern.subspan(1), names.subspan(1)) ||
         (recurses && Matches(pattern, names.subspan(1)));
}

Status ExpandLocal(const std::string& source, std::vector<FoundFile>& found) {
  std::vector<std::string> paths;
  if (IsFolder(source)) {
    ARROW_RETURN_NOT_OK(Search(paths).InFolder(source));
  } else if (!IsPattern(source) || Exists(source)) {
    paths.push_back(source);  // If it cannot be read, its reader will say why.
  } else {
    ARROW_RETURN_NOT_OK(Search(paths).ByPattern({}, NamesIn(source)));
  }
  for (std::string& path : paths) found.push_back({std::move(path)});
  return Status::OK();
}

Status ExpandRemote(const std::string& source, const StorageOptions& storage,
                    std::vector<FoundFile>& found) {
  ARROW_ASSIGN_OR_RAISE(const Pattern pattern, Pattern::Of(source));
  ARROW_ASSIGN_OR_RAISE(const store::RemoteUri root, store::ParseRemoteUri(pattern.root));
  ARROW_ASSIGN_OR_RAISE(
      const auto bucket,
      store::OpenRemoteStore(store::FormatRemoteUri({root.scheme, root.bucket}), storage));
  const auto add = [&](const std::string& name, store::FileInfo info) {
    // A listing may have finer times than a look at one object, and both must agree.
    info.modified = std::chrono::floor<std::chrono::seconds>(info.modified);
    found.push_back({store::FormatRemoteUri({root.scheme, root.bucket, name}), "", info});
  };
  if (pattern.parts.empty() && !root.path.empty() && !source.ends_with('/')) {
    ARROW_ASSIGN_OR_RAISE(const auto info, bucket->Stat(root.path));
    if (info) add(root.path, *info);
    if (info) return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(const auto files, bucket->ListTree(root.path));
  for (const store::ListedFile& file : files) {
    const bool is_wanted = pattern.parts.empty()
                               ? HasNetCdfName(file.name.substr(file.name.rfind('/') + 1))
                               : Matches(pattern.parts, NamesIn(file.name));
    if (is_wanted) add(root.path.empty() ? file.name : root.path + "/" + file.name, file);
  }
  return Status::OK();
}

Status NothingIn(const std::string& source) {
  if (IsPattern(source) && !IsFolder(source)) return InvalidArgument("no file matches {}", source);
  return InvalidArgument(
      "{} holds no NetCDF files (.nc, .nc3, .nc4, .cdf or .netcdf, or those with "
      ".gz); name others with a pattern such as '**/*.data'",
      source);
}

}  // namespace

Result<store::FileInfo> Inspect(const FoundFile& file) {
  if (file.listed) return *file.listed;
  struct stat info{};
  if (stat(file.path.c_str(), &info) != 0) {
    return SystemError(errno == ENOTDIR ? ENOENT : errno, "read", file.path);
  }
  return store::FileInfo{info.st_size, TimePoint(std::chrono::seconds(info.st_mtim.tv_sec) +
                                                 std::chrono::nanoseconds(info.st_mtim.tv_nsec))};
}

bool HasNetCdfName(std::string_view name) {
  // macOS leaves a "._" companion of every file on foreign disks.
  if (name.starts_with("._")) return false;
  std::string lower = arrow::internal::AsciiToLower(name);
  if (lower.ends_with(".gz")) lower.resize(lower.size() - 3);
  return std::ranges::any_of(std::array{".nc", ".nc3", ".nc4", ".cdf", ".netcdf"},
                             [&](const char* ending) { return lower.ends_with(ending); });
}

Result<Pattern> Pattern::Of(const std::string& source) {
  if (!store::IsRemoteUri(source) && Exists(source)) return Pattern{source};
  std::optional<store::RemoteUri> remote;
  if (store::IsRemoteUri(source)) {
    ARROW_ASSIGN_OR_RAISE(remote, store::ParseRemoteUri(source));
  }
  fs::path root;
  Pattern pattern;
  for (const std::string& name : NamesIn(remote ? remote->path : source)) {
    if (pattern.parts.empty() && !IsPattern(name)) {
      root /= name;
    } else if (name != "." && !name.empty()) {
      pattern.parts.push_back(name);
    }
  }
  pattern.root = remote         ? store::FormatRemoteUri({remote->scheme, remote->bucket, root})
                 : root.empty() ? "."
                                : root.native();
  return pattern;
}

bool Pattern::Covers(std::string_view below) const {
  if (parts.empty()) return true;
  const std::string names(below);
  return Matches(parts, NamesIn(store::IsRemoteUri(root) ? store::PercentDecode(names) : names));
}

std::string SourceUri(const std::string& path) {
  if (store::IsRemoteUri(path)) return path;
  std::error_code ignored;
  fs::path location;
  for (const fs::path& part : fs::absolute(path, ignored)) {
    // ".." after a link leads to the parent of its target, not back.
    if (part == "..") location = fs::weakly_canonical(location, ignored).parent_path();
    if (part != ".." && part != "." && !part.empty()) location /= part;
  }
  return location;
}

Result<std::vector<FoundFile>> FindFiles(const std::vector<std::string>& sources,
                                         const StorageOptions& storage, IfEmpty if_empty) {
  if (sources.empty()) return InvalidArgument("no files were given");
  std::vector<FoundFile> found;
  for (const std::string& source : sources) {
    if (source.empty() || source.find('\0') != std::string::npos) {
      return InvalidArgument("a path must not be empty or hold a NUL character");
    }
    const size_t before = found.size();
    ARROW_RETURN_NOT_OK(store::IsRemoteUri(source) ? ExpandRemote(source, storage, found)
                                                   : ExpandLocal(source, found));
    if (found.size() == before && if_empty == IfEmpty::kFail) return NothingIn(source);
  }
  std::ranges::sort(found, {}, &FoundFile::path);
  std::unordered_set<std::string> seen;
  for (FoundFile& file : found) file.uri = SourceUri(file.path);
  std::erase_if(found, [&](const FoundFile& file) { return !seen.insert(file.uri).second; });
  return found;
}

}  // namespace netcdf

Result<std::vector<std::string>> FindNetCdfFiles(const std::vector<std::string>& sources,
                                                 const StorageOptions& storage) {
  ARROW_ASSIGN_OR_RAISE(auto found, netcdf::FindFiles(sources, storage, netcdf::IfEmpty::kFail));
  std::vector<std::string> paths;
  paths.reserve(found.size());
  for (netcdf::FoundFile& file : found) paths.push_back(std::move(file.path));
  return paths;
}

}  // namespace lance_nd
