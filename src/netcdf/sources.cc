#include "netcdf/sources.h"

#include <fnmatch.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <set>
#include <span>
#include <unordered_set>

#include "base/errors.h"
#include "lance_nd/netcdf.h"

namespace lance_nd {
namespace {

namespace fs = std::filesystem;

bool HasNetCdfName(std::string name) {
  // macOS leaves a "._" companion of every file on foreign disks.
  if (name.starts_with("._")) return false;
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  return std::ranges::any_of(std::array{".nc", ".nc3", ".nc4", ".cdf", ".netcdf"},
                             [&](const char* ending) { return name.ends_with(ending); });
}

bool IsPattern(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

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
      if (HasNetCdfName(path.filename())) found_.push_back(path);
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

Status Expand(const std::string& source, std::vector<std::string>& found) {
  const size_t before = found.size();
  if (IsFolder(source)) {
    ARROW_RETURN_NOT_OK(Search(found).InFolder(source));
    if (found.size() > before) return Status::OK();
    return InvalidArgument(
        "{} holds no NetCDF files (.nc, .nc3, .nc4, .cdf or .netcdf, or those with "
        ".gz); name others with a pattern such as '**/*.data'",
        source);
  }
  if (!IsPattern(source) || Exists(source)) {
    found.push_back(source);  // If it cannot be read, its reader will say why.
    return Status::OK();
  }
  const fs::path pattern(source);
  ARROW_RETURN_NOT_OK(
      Search(found).ByPattern({}, std::vector<std::string>(pattern.begin(), pattern.end())));
  return found.size() > before ? Status::OK() : InvalidArgument("no file matches {}", source);
}

}  // namespace

std::string netcdf::SourceUri(const std::string& path) {
  std::error_code ignored;
  fs::path location;
  for (const fs::path& part : fs::absolute(path, ignored)) {
    // ".." after a link leads to the parent of its target, not back.
    if (part == "..") location = fs::weakly_canonical(location, ignored).parent_path();
    if (part != ".." && part != "." && !part.empty()) location /= part;
  }
  return location;
}

Result<std::vector<std::string>> FindNetCdfFiles(const std::vector<std::string>& sources) {
  if (sources.empty()) return InvalidArgument("no files were given");
  std::vector<std::string> found;
  for (const std::string& source : sources) {
    if (source.empty() || source.find('\0') != std::string::npos) {
      return InvalidArgument("a path must not be empty or hold a NUL character");
    }
    ARROW_RETURN_NOT_OK(Expand(source, found));
  }
  std::ranges::sort(found);
  std::unordered_set<std::string> seen;
  std::erase_if(
      found, [&](const std::string& path) { return !seen.insert(netcdf::SourceUri(path)).second; });
  return found;
}

}  // namespace lance_nd
