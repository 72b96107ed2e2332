#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include <arrow/scalar.h>
#include <arrow/util/uri.h>

#include "base/tasks.h"
#include "lance_nd/netcdf.h"
#include "netcdf/codec/workers.h"
#include "store/remote.h"

namespace lance_nd {
namespace {

namespace fs = std::filesystem;

using Parts = std::vector<std::string>;

// The path that a row came from, as plain names that cannot lead anywhere else. Empty if unknown.
Parts SourceParts(const Dataset& row) {
  for (const char* name : {"source_uri", "source_file"}) {
    const Attribute* source = Find(row.attrs, name);
    if (source == nullptr || source->value->type->id() != arrow::Type::STRING) continue;
    std::string text(static_cast<const arrow::StringScalar&>(*source->value).view());
    if (store::IsRemoteUri(text)) text = arrow::util::UriUnescape(text);
    std::ranges::replace(text, '\0', '_');
    Parts parts;
    for (const fs::path& part : fs::path(text).lexically_normal().relative_path()) {
      if (!part.empty() && part != "." && part != "..") parts.push_back(part);
    }
    return parts;
  }
  return {};
}

size_t CommonFolders(const std::vector<Parts>& sources) {
  const Parts* first = nullptr;
  size_t common = SIZE_MAX;
  for (const Parts& parts : sources) {
    if (parts.empty()) continue;
    if (first == nullptr) first = &parts;
    const size_t same = std::ranges::mismatch(parts, *first).in1 - parts.begin();
    common = std::min({common, same, parts.size() - 1});
  }
  return common;
}

// One path a row, relative to the export folder. Rows that share a source get a number.
std::vector<fs::path> ChooseNames(const std::vector<Parts>& sources) {
  const size_t common = CommonFolders(sources);
  std::vector<fs::path> names(sources.size());
  std::set<fs::path> folders;
  for (size_t row = 0; row < sources.size(); ++row) {
    for (size_t i = common; i < sources[row].size(); ++i) {
      folders.insert(names[row]);
      names[row] /= sources[row][i];
    }
    if (sources[row].empty()) names[row] = fmt::format("row-{:06}.nc", row);
    const std::string ending = names[row].extension();
    if (ending == ".gz" || ending == ".GZ" || ending == ".Gz") names[row].replace_extension();
  }
  const std::set<fs::path> wanted(names.begin(), names.end());
  std::set<fs::path> taken = std::move(folders);
  std::map<fs::path, int> last_number;
  for (fs::path& name : names) {
    const fs::path original = name;
    while (taken.contains(name) || (name != original && wanted.contains(name))) {
      name.replace_filename(fmt::format("{}-{}{}", original.stem().string(),
                                        ++last_number[original] + 1,
                                        original.extension().string()));
    }
    taken.insert(name);
  }
  return names;
}

// A link on the way could lead out of the folder.
Status CheckIsFree(const fs::path& folder, const fs::path& name) {
  fs::path path = folder;
  for (const fs::path& part : name) {
    path /= part;
    std::error_code ignored;
    const fs::file_status status = fs::symlink_status(path, ignored);
    if (!fs::exists(status)) return Status::OK();
    if (!fs::is_directory(status)) break;
  }
  return InvalidArgument("{} is in the way, and export never overwrites; choose an empty folder",
                         path.string());
}

Result<std::vector<fs::path>> PlanExport(const Table& table, const fs::path& folder,
                                         ScanOptions scan) {
  scan.project.emplace();
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(table, scan));
  std::vector<Parts> sources;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto row, scanner.Next());
    if (!row) break;
    sources.push_back(SourceParts(*row));
  }
  std::vector<fs::path> names = ChooseNames(sources);
  for (const fs::path& name : names) ARROW_RETURN_NOT_OK(CheckIsFree(folder, name));
  return names;
}

}  // namespace

Result<int64_t> Export(const Table& table, std::string_view folder, const ExportOptions& options) {
  if (folder.empty()) return InvalidArgument("the export folder has no name");
  if (store::IsRemoteUri(folder)) {
    return InvalidArgument("export writes to a local or mounted folder, not to a bucket");
  }
  ARROW_ASSIGN_OR_RAISE(const Pin pin, Pin::Take(table, {.stop = options.control.stop}));
  const ScanOptions scan{{.filter = options.filter, .stop = options.control.stop}, options.project};
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(table, scan));
  ARROW_ASSIGN_OR_RAISE(const auto names, PlanExport(table, folder, scan));
  ProgressMeter meter(options.control, std::ssize(names));
  size_t next = 0;
  const auto next_job = [&]() -> Result<std::optional<netcdf::ExportJob>> {
    ARROW_ASSIGN_OR_RAISE(auto row, scanner.Next());
    if (!row) return std::nullopt;
    const fs::path path = folder / names[next++];
    std::error_code error;
    fs::create_directories(path.parent_path(), error);
    if (error) return SystemError(error.value(), "create the folder", path.parent_path().string());
    ARROW_RETURN_NOT_OK(meter.Advance(1));
    return netcdf::ExportJob{path, std::move(*row)};
  };
  ARROW_RETURN_NOT_OK(netcdf::WriteFiles(next_job, options.jobs, options.control.stop));
  return std::ssize(names);
}

}  // namespace lance_nd
