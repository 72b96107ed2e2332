#include "archive/export/names.h"

#include <algorithm>
#include <climits>
#include <optional>
#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "archive/sources/source_names.h"
#include "base/text.h"
#include "store/percent_coding.h"
#include "store/remote.h"

namespace lance_nd::archive {
namespace {

/// What a bucket allows for a key. It leaves a disk room for the export folder.
constexpr size_t kMostExportPathBytes = 1024;

/// `name` with `tag` before its extension, and its stem cut if the whole would be too long.
std::string FittedName(std::string_view name, std::string_view tag = "") {
  constexpr size_t kLongestExtension = 16;
  const size_t dot = name.rfind('.');
  const bool has_extension =
      dot != 0 && dot != std::string_view::npos && name.size() - dot <= kLongestExtension;
  const std::string_view extension = has_extension ? name.substr(dot) : "";
  name.remove_suffix(extension.size());
  return fmt::format("{}{}{}", Clipped(name, NAME_MAX - tag.size() - extension.size()), tag,
                     extension);
}

size_t StartOfLastName(std::string_view path) { return path.rfind('/') + 1; }

void RemoveCommonFolders(std::vector<std::string>& paths) {
  std::optional<std::string_view> common;
  for (const std::string& path : paths) {
    if (path.empty()) continue;
    const std::string_view other = common.value_or(path);
    common = other.substr(0, std::ranges::mismatch(other, path).in1 - other.begin());
  }
  const size_t length = StartOfLastName(common.value_or(""));
  for (std::string& path : paths) path.erase(0, length);
}

/// Rows that share a source get a number, as does one that is named like a folder.
void MakeDistinct(std::vector<std::string>& paths) {
  std::unordered_set<std::string> folders;
  for (const std::string& path : paths) {
    for (size_t end = path.find('/'); end != std::string::npos; end = path.find('/', end + 1)) {
      folders.insert(path.substr(0, end));
    }
  }
  std::unordered_set<std::string_view> taken(folders.begin(), folders.end());
  std::vector<std::string*> clashing;
  for (std::string& path : paths) {
    if (!taken.insert(path).second) clashing.push_back(&path);
  }
  std::unordered_map<std::string, int> last_number;
  for (std::string* path : clashing) {
    const std::string original = *path;
    const size_t start = StartOfLastName(original);
    while (taken.contains(*path)) {
      const std::string tag = fmt::format("-{}", ++last_number[original] + 1);
      *path = original.substr(0, start) + FittedName(original.substr(start), tag);
    }
    taken.insert(*path);
  }
}

}  // namespace

std::string PlainPath(std::string_view source) {
  std::string text =
      store::IsRemoteUri(source) ? store::PercentDecode(source) : std::string(source);
  std::ranges::replace(text, '\0', '_');
  std::string plain;
  for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = std::min(text.find('/', start), text.size());
    const std::string_view name = std::string_view(text).substr(start, end - start);
    if (name == "..") {
      plain.resize(std::max<size_t>(StartOfLastName(plain), 1) - 1);
    } else if (!name.empty() && name != ".") {
      plain += (plain.empty() ? "" : "/") + FittedName(name);
    }
  }
  return plain;
}

void MakeExportNames(std::vector<std::string>& paths) {
  RemoveCommonFolders(paths);
  for (size_t row = 0; row < paths.size(); ++row) {
    std::string& path = paths[row];
    if (path.empty()) path = fmt::format("row-{:06}.nc", row);
    if (path.size() > kMostExportPathBytes) path.erase(0, StartOfLastName(path));
    const size_t start = StartOfLastName(path);
    path = path.substr(0, start) + NameAsNetcdf(path.substr(start));
  }
  MakeDistinct(paths);
}

}  // namespace lance_nd::archive
