#include "archive/subsets/new_file.h"

#include <chrono>
#include <filesystem>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/type.h>

#include "archive/sources/transfers.h"
#include "base/exceptions.h"
#include "base/user_text.h"
#include "formats/netcdf/fresh_chunks.h"
#include "formats/worker/workers.h"
#include "lance_nd/time_point.h"
#include "store/percent_coding.h"

namespace lance_nd {
namespace archive {
namespace {

/// Goes through the blocks of the variables that have no values yet.
class BlockWalk {
 public:
  BlockWalk(const Dataset& dataset, const ReadBlock& read) : read_(read) {
    constexpr int64_t kBlockBytes = 8 << 20;
    for (size_t number = 0; number < dataset.variables.size(); ++number) {
      const Variable& variable = dataset.variables[number];
      if (variable.values->length() == SizeOf(variable.shape)) continue;
      const int width = variable.values->type()->byte_width();
      const Shape chunk = netcdf::FreshChunk(variable.shape, width);
      tilings_.emplace_back(number, Tiling::OfChunks(variable.shape, chunk, kBlockBytes / width));
      names.push_back(variable.name);
    }
  }

  Result<std::optional<netcdf::Tile>> Next() {
    if (variable_ == tilings_.size()) return std::nullopt;
    const auto& [number, tiling] = tilings_[variable_];
    netcdf::Tile tile{variable_, tiling[block_]};
    ARROW_ASSIGN_OR_RAISE(tile.values, read_(number, tile.box.start, tile.box.count));
    if (tile.values->length() != tile.box.size())
      return InvalidArgument("the values of '{}' do not fill their block", names[variable_]);
    block_ = (block_ + 1) % tiling.count();
    if (block_ == 0) ++variable_;
    return tile;
  }

  std::vector<std::string> names;

 private:
  const ReadBlock& read_;
  std::vector<std::pair<size_t, Tiling>> tilings_;
  size_t variable_ = 0;
  int64_t block_ = 0;
};

Status WriteBlocksToDisk(const Dataset& dataset, const ReadBlock& read, const std::string& path,
                         const arrow::StopToken& stop) {
  BlockWalk blocks(dataset, read);
  std::optional<netcdf::ExportJob> job = netcdf::ExportJob{path, dataset};
  for (Variable& variable : job->dataset.variables) {
    if (SizeOf(variable.shape) > 0 || variable.values->type_id() != arrow::Type::FIXED_SIZE_BINARY)
      continue;
    ARROW_ASSIGN_OR_RAISE(variable.values, arrow::MakeEmptyArray(arrow::utf8()));
  }
  job->split = blocks.names;
  job->next_tile = [&] { return blocks.Next(); };
  return netcdf::WriteFiles([&] { return std::exchange(job, std::nullopt); }, 1, stop);
}

}  // namespace

Result<NewNetCdfFile> NewNetCdfFile::At(std::string_view path, const SaveOptions& options) {
  const size_t name_start = path.rfind('/') + 1;
  NewNetCdfFile file;
  file.name_ = path.substr(name_start);
  file.stop_ = options.stop;
  if (!store::IsSafeName(file.name_))
    return InvalidArgument("'{}' does not end in the name of a file, such as box.nc", path);
  ARROW_ASSIGN_OR_RAISE(
      file.folder_,
      store::OpenStore(name_start > 0 ? path.substr(0, name_start) : ".", options.storage));
  ARROW_ASSIGN_OR_RAISE(const auto existing, file.folder_->Stat(file.name_));
  if (existing)
    return InvalidArgument("{} already exists; remove it, or choose another name", path);
  return file;
}

Status NewNetCdfFile::Write(const Dataset& dataset, const ReadBlock& read) const {
  if (folder_->is_remote()) {
    ARROW_ASSIGN_OR_RAISE(const auto staging, TemporaryFolder::Make());
    ARROW_RETURN_NOT_OK(WriteBlocksToDisk(dataset, read, staging->path() / name_, stop_));
    return Upload(staging->path(), {&name_, 1}, *folder_, stop_);
  }
  constexpr std::string_view kFileScheme = "file://";
  const std::string& uri = folder_->uri();
  const std::filesystem::path folder(
      uri.starts_with(kFileScheme) ? store::PercentDecode(uri.substr(kFileScheme.size())) : uri);
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) return SystemError(error.value(), "create the folder", folder.native());
  ARROW_RETURN_NOT_OK(WriteBlocksToDisk(dataset, read, folder / name_, stop_));
  return folder_->Flush("");
}

}  // namespace archive

Status SaveNetCdf(const Dataset& dataset, const ReadBlock& read, std::string_view path,
                  const SaveOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(const auto file, archive::NewNetCdfFile::At(path, options));
  return file.Write(dataset, read);
} catch (...) {
  return CaughtError();
}

std::string HistoryLine(std::string_view command, std::string_view table, std::string_view version,
                        std::string_view request) {
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  std::string line = fmt::format("{} lance-nd {}", FormatTime(now), command);
  if (!table.empty()) line += fmt::format(" from {}, version {}", table, version);
  if (!request.empty()) line += fmt::format(": {}", request);
  return Escape(line);
}

}  // namespace lance_nd
