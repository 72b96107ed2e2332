#include "netcdf/downloads.h"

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

Status Copy(store::Store& bucket, const std::string& name, int64_t size, const std::string& path,
            const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto input, bucket.Open(name, size));
  std::ofstream output(path, std::ios::binary);
  for (int64_t done = 0; output && done < size; done += kStepBytes) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    ARROW_ASSIGN_OR_RAISE(const Bytes bytes,
                          input->Read({done, std::min(done + kStepBytes, size)}));
    output << AsText(bytes.span());
  }
  output.close();
  return output ? Status::OK() : SystemError(errno, "write the temporary file", path);
}

}  // namespace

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

Result<std::unique_ptr<Downloads>> Downloads::Fetch(std::span<const FoundFile> files,
                                                    const StorageOptions& storage,
                                                    const arrow::StopToken& stop) {
  auto downloads = std::make_unique<Downloads>();
  std::map<std::string, std::shared_ptr<store::Store>> buckets;
  std::vector<std::function<Status()>> copies;
  for (const auto& [path, listed] : files) {
    if (!listed) {
      downloads->paths_.push_back(path);
      continue;
    }
    if (downloads->folder_.empty()) {
      std::error_code ignored;
      std::string folder = std::filesystem::temp_directory_path(ignored) / "lance-nd-XXXXXX";
      if (mkdtemp(folder.data()) == nullptr) return SystemError(errno, "create", folder);
      downloads->folder_ = folder;
    }
    ARROW_ASSIGN_OR_RAISE(const store::RemoteUri uri, store::ParseRemoteUri(path));
    const std::string root = store::FormatRemoteUri({uri.scheme, uri.bucket});
    if (!buckets.contains(root)) {
      ARROW_ASSIGN_OR_RAISE(buckets[root], store::OpenStore(root, storage));
    }
    const std::string copy = downloads->folder_ / fmt::format("{}.nc", copies.size());
    downloads->paths_.push_back(copy);
    copies.emplace_back([bucket = buckets[root], uri, size = listed->size, copy, &stop] {
      const Status status = Copy(*bucket, uri.path, size, copy, stop);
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

Downloads::~Downloads() {
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

}  // namespace lance_nd::netcdf
