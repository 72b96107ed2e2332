#include "archive/sources/patterns.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include <arrow/util/string.h>

#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd::archive {
namespace {

namespace fs = std::filesystem;

bool Matches(std::span<const std::string> pattern, std::span<const std::string> names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  const bool recurses = pattern[0] == "**";
  if (recurses && pattern.size() > 1 && Matches(pattern.subspan(1), names)) return true;
  if (!MatchesName(pattern[0], names[0])) return false;
  return Matches(pattern.subspan(1), names.subspan(1)) ||
         (recurses && Matches(pattern, names.subspan(1)));
}

// A glob may begin with folders of the source's own path, if it goes on to name something in it.
// Otherwise "data/**" would exclude all of /data/archive.
bool MayStartAbove(std::span<const std::string> parts, size_t folders) {
  const auto recurses = [](const std::string& part) { return part == "**"; };
  return folders < parts.size() && std::ranges::none_of(parts.first(folders), recurses) &&
         !std::ranges::all_of(parts.subspan(folders), recurses);
}

std::vector<std::string> NamesInLocation(std::string_view uri) {
  return NamesIn(store::IsRemoteUri(uri) ? store::PercentDecode(uri) : uri);
}

}  // namespace

bool HasWildcard(std::string_view text) {
  return text.find_first_of("*?[") != std::string_view::npos;
}

std::vector<std::string> NamesIn(std::string_view path) {
  std::vector<std::string> names;
  for (const std::string_view name : arrow::internal::SplitString(path, '/')) {
    if (!name.empty() && name != ".") names.emplace_back(name);
  }
  return names;
}

bool IsHiddenName(std::string_view name) { return name.starts_with('.') || name == "lost+found"; }

bool MatchesName(const std::string& pattern, const std::string& name) {
  return pattern == name ||
         (name != "lost+found" && fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0);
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

Result<Pattern> Pattern::Of(const std::string& source) {
  if (source.empty() || source.find('\0') != std::string::npos) {
    return InvalidArgument("a path must not be empty or hold a NUL character");
  }
  std::optional<store::RemoteUri> remote;
  std::error_code ignored;
  if (store::IsRemoteUri(source)) {
    ARROW_ASSIGN_OR_RAISE(remote, store::ParseRemoteUri(source));
  } else if (fs::exists(fs::symlink_status(source, ignored))) {
    return Pattern{source};
  }
  fs::path root = source.starts_with('/') ? "/" : "";
  Pattern pattern;
  for (std::string& name : NamesIn(remote ? remote->path : source)) {
    if (pattern.parts.empty() && !HasWildcard(name)) {
      root /= name;
    } else {
      pattern.parts.push_back(std::move(name));
    }
  }
  pattern.root = remote         ? store::FormatRemoteUri({remote->scheme, remote->bucket, root})
                 : root.empty() ? "."
                                : root.native();
  return pattern;
}

bool Pattern::Covers(std::span<const std::string> names) const {
  return parts.empty() ? std::ranges::none_of(names, IsHiddenName) : Matches(parts, names);
}

Result<Exclusions> Exclusions::Of(const std::vector<std::string>& globs) {
  Exclusions exclusions;
  if (!globs.empty()) exclusions.working_folder_ = SourceUri(".") + "/";
  for (const std::string& glob : globs) {
    const bool is_absolute =
        glob.starts_with('/') || glob.starts_with("../") || store::IsRemoteUri(glob);
    exclusions.globs_.push_back(
        {NamesInLocation(is_absolute ? SourceUri(glob) : glob), is_absolute});
    if (exclusions.globs_.back().parts.empty())
      return InvalidArgument("'{}' names nothing to exclude", glob);
  }
  return exclusions;
}

bool Exclusions::Cover(std::string_view uri, std::string_view root) const {
  if (globs_.empty()) return false;
  const std::vector<std::string> names = NamesInLocation(uri);
  // A file that is a source itself may come from a shell's glob, so its folders count too.
  if (uri == root) root = uri.starts_with(working_folder_) ? working_folder_ : std::string_view();
  const size_t depth = NamesInLocation(root).size();
  for (const auto& [parts, is_absolute] : globs_) {
    for (size_t end = is_absolute ? 1 : depth + 1; end <= names.size(); ++end) {
      for (size_t start = 0; start < (is_absolute ? 1 : end); ++start) {
        if (!is_absolute && start < depth && !MayStartAbove(parts, depth - start)) continue;
        if (Matches(parts, std::span(names).subspan(start, end - start))) return true;
      }
    }
  }
  return false;
}

}  // namespace lance_nd::archive
