#include "netcdf/transfers.h"

#include <cstdlib>
#include <fstream>
#include <map>

#include "base/tasks.h"
#include "store/remote.h"

namespace lance_nd::netcdf {
namespace {

constexpr size_t kMostFiles = 512;
constexpr int64_t kMostBytes = int64_t{1} << 30;
constexpr int64_t kStepBytes = 8 << 20;
constexpr int kRequestsAtOnce = 16;

Status ReadInSteps(const store::InputFile& input, const arrow::StopToken& stop,
                   const std::function<Status(ByteSpan)>& take) {
  for (int64_t done = 0; done < input.size(); done += kStepBytes) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    ARROW_ASSIGN_OR_RAISE(const Bytes step,
                          input.Read({done, std::min(done + kStepBytes, input.size())}));
    ARROW_RETURN_NOT_OK(take(step.span()));
  }
  return Status::OK();
}

Status Copy(store::Store& bucket, const std::string& name, int64_t size, const std::string& path,
            const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto input, bucket.Open(name, size));
  std::ofstream output(path, std::ios::binary);
  ARROW_RETURN_NOT_OK(ReadInSteps(*input, stop, [&](ByteSpan step) {
    output << AsText(step);
    return Status::OK();
  }));
  output.close();
  return output ? Status::OK() : SystemError(errno, "write the temporary file", path);
}

}  // namespace

Result<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Make() {
  std::error_code ignored;
  std::string path = std::filesystem::temp_directory_path(ignored) / "lance-nd-XXXXXX";
  if (mkdtemp(path.data()) == nullptr) return SystemError(errno, "create", path);
  return std::make_unique<TemporaryFolder>(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Status Upload(const std::filesystem::path& folder, std::span<const std::string> names,
              store::Store& bucket, const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto disk, store::OpenStore(folder.native()));
  const auto upload = [&](size_t index) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto input, disk->Open(names[index]));
    ARROW_ASSIGN_OR_RAISE(const auto output, bucket.Create(names[index]));
    ARROW_RETURN_NOT_OK(
        ReadInSteps(*input, stop, [&](ByteSpan step) { return output->Append(step); }));
    return output->Finish();
  };
  return ParallelFor(names.size(), upload, kRequestsAtOnce);
}

size_t Downloads::CountToTake(std::span<const FoundFile> files) {
  size_t count = 0;
  size_t objects = 0;
  for (int64_t bytes = 0; count < files.size() && objects < kMostFiles && bytes < kMostBytes;) {
    if (const auto& listed = files[count++].listed) {
      ++objects;
      bytes += listed->size;
    }
  }
  return count;
}

Result<Downloads> Downloads::Fetch(std::span<const FoundFile> files, const StorageOptions& storage,
                                   const arrow::StopToken& stop) {
  Downloads downloads;
  std::map<std::string, std::shared_ptr<store::Store>> buckets;
  std::vector<std::function<Status()>> copies;
  for (const auto& [given, path, listed] : files) {
    if (!listed) {
      downloads.paths_.push_back(path);
      continue;
    }
    if (!downloads.folder_) {
      ARROW_ASSIGN_OR_RAISE(downloads.folder_, TemporaryFolder::Make());
    }
    ARROW_ASSIGN_OR_RAISE(const store::RemoteUri uri, store::ParseRemoteUri(path));
    const std::string root = store::FormatRemoteUri({uri.scheme, uri.bucket});
    if (!buckets.contains(root)) {
      ARROW_ASSIGN_OR_RAISE(buckets[root], store::OpenStore(root, storage));
    }
    const std::string copy = downloads.folder_->path() / fmt::format("{}.nc", copies.size());
    downloads.paths_.push_back(copy);
    copies.emplace_back([bucket = buckets[root], uri, size = listed->size, copy, &stop] {
      Status status = Copy(*bucket, uri.path, size, copy, stop);
      if (!store::IsNotFound(status) && KindOf(status) != ErrorKind::kCorrupt) return status;
      std::error_code ignored;
      std::filesystem::remove(copy, ignored);
      return Status::OK();
    });
  }
  ARROW_RETURN_NOT_OK(
      ParallelFor(copies.size(), [&](size_t index) { return copies[index](); }, kRequestsAtOnce));
  return downloads;
}

}  // namespace lance_nd::netcdf
