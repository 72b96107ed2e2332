#include "archive/sources/fetcher.h"

#include <sys/stat.h>

#include "archive/sources/checksums.h"

namespace lance_nd::archive {
namespace {

// Few, so that their rows are written while the next ones are converted.
constexpr size_t kMostConversions = 32;
constexpr uintmax_t kMostConvertedBytes = uintmax_t{256} << 20U;

}  // namespace

Result<Downloads> Fetcher::FetchSome(std::span<const FoundFile> files) {
  if (!options_.engine.empty()) return ConvertSome(files);
  return Downloads::Fetch(files.first(Downloads::CountToTake(files)), options_.write.storage,
                          options_.control.stop);
}

Result<Downloads> Fetcher::ConvertSome(std::span<const FoundFile> files) {
  Downloads downloads;
  ARROW_ASSIGN_OR_RAISE(downloads.folder_, TemporaryFolder::Make());
  uintmax_t bytes = 0;
  for (const FoundFile& file : files.first(std::min(files.size(), kMostConversions))) {
    if (bytes >= kMostConvertedBytes) break;
    ARROW_RETURN_NOT_OK(engine_.Start());
    const std::string target =
        downloads.folder_->path() / fmt::format("{}.nc", downloads.paths_.size());
    Result<Downloads::Original> original = Convert(file, target);
    Status fault = original.status();
    std::error_code error;
    if (original.ok()) {
      bytes += std::filesystem::file_size(target, error);
    } else if (KindOf(fault) == ErrorKind::kInvalidArgument || IsAboutOneObject(fault) ||
               !file.fault.ok()) {
      const bool is_named = fault.message().find(file.path) != std::string::npos;
      fault = InvalidArgument("{}", (is_named ? fault : At(file.path, fault)).message());
      std::filesystem::remove(target, error);
    } else {
      return fault;
    }
    downloads.paths_.push_back(target);
    downloads.faults_.push_back(std::move(fault));
    downloads.originals_.push_back(std::move(original).ValueOr(Downloads::Original()));
  }
  return downloads;
}

Result<Downloads::Original> Fetcher::Convert(const FoundFile& file, const std::string& target) {
  ARROW_RETURN_NOT_OK(file.fault);
  if (!file.is_remote()) return ConvertLocal(file.uri, target);
  ARROW_ASSIGN_OR_RAISE(const auto folder, TemporaryFolder::Make());
  // Some engines go by the extension.
  const std::string copy =
      folder->path() /
      ("source" +
       (file.is_zarr_store ? ".zarr" : std::filesystem::path(file.uri).extension().native()));
  ARROW_RETURN_NOT_OK(Download(file, copy, options_.write.storage, options_.control.stop));
  return ConvertLocal(copy, target);
}

Result<Downloads::Original> Fetcher::ConvertLocal(const std::string& path,
                                                  const std::string& target) {
  FoundFile before = LookAt(path, {});
  if (!before.fault.ok()) return InvalidArgument("{}", before.fault.message());
  // An engine would wait for ever on a FIFO.
  if (!before.is_zarr_store && Inspect(before) != S_IFREG)
    return InvalidArgument("is not a regular file");
  Result<std::string> checksum = ReadLocalChecksum(before, options_.control.stop);
  if (checksum.status().IsCancelled()) return checksum.status();
  if (!checksum.ok()) return InvalidArgument("{}", checksum.status().message());
  const Status converted = engine_.Convert(path, target);
  if (converted.IsCancelled()) return converted;
  const FoundFile after = LookAt(path, {});
  if (!after.fault.ok() || std::tie(after.size, after.modified, after.changed) !=
                               std::tie(before.size, before.modified, before.changed)) {
    return InvalidArgument("it changed while being read; try again");
  }
  ARROW_RETURN_NOT_OK(converted);
  return Downloads::Original{before.modified.time_since_epoch().count(), before.size,
                             checksum.MoveValueUnsafe()};
}

}  // namespace lance_nd::archive
