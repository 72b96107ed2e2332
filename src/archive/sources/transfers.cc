#include "archive/sources/transfers.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "archive/sources/zarr_stores.h"
#include "base/tasks.h"

namespace lance_nd::archive {
namespace {

constexpr size_t kMostFiles = 512;
constexpr int64_t kMostBytes = int64_t{1} << 30;
constexpr int64_t kStepBytes = 8 << 20;
constexpr int kRequestsAtOnce = 16;

Status Copy(Buckets& buckets, const FoundFile& file, const std::string& path,
            const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const auto input, buckets.Open(file));
  std::ofstream output(path, std::ios::binary);
  ARROW_RETURN_NOT_OK(ReadInSteps(*input, stop, [&](ByteSpan step) {
    output << AsText(step);
    return Status::OK();
  }));
  output.close();
  return output ? Status::OK() : SystemError(errno, "write the temporary file", path);
}

}  // namespace

bool IsAboutOneObject(const Status& status) {
  return store::IsNotFound(status) || store::IsRefusal(status);
}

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

Result<std::unique_ptr<store::InputFile>> Buckets::Open(const FoundFile& file) {
  ARROW_ASSIGN_OR_RAISE(const store::RemoteUri uri, store::ParseRemoteUri(file.uri));
  const std::string root = store::FormatRemoteUri({uri.scheme, uri.bucket});
  std::unique_lock lock(mutex_);
  std::shared_ptr<store::RemoteStore>& store = by_root_[root];
  if (!store) {
    ARROW_ASSIGN_OR_RAISE(store, store::OpenRemoteStore(root, storage_));
  }
  lock.unlock();
  return store->OpenAsListed(uri.path, {file.size, file.modified, file.revision});
}

Result<std::unique_ptr<TemporaryFolder>> TemporaryFolder::Make() {
  std::error_code error;
  std::string path = std::filesystem::temp_directory_path(error) / "lance-nd-XXXXXX";
  if (error) return SystemError(error.value(), "use", "the folder that TMPDIR names");
  if (mkdtemp(path.data()) == nullptr) return SystemError(errno, "create", path);
  return std::make_unique<TemporaryFolder>(path);
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Status Download(const FoundFile& file, const std::filesystem::path& path,
                const StorageOptions& storage, const arrow::StopToken& stop) {
  Buckets buckets(storage);
  if (!file.is_zarr_store) return Copy(buckets, file, path, stop);
  ARROW_ASSIGN_OR_RAISE(const StoreMembers listed, ListMembers(file, storage));
  FoundFile now;
  SumUpStore(listed, now);
  if (now.stamp != file.stamp) return InvalidArgument("it changed while being read; try again");
  const std::vector<StoreMembers::value_type> members(listed.begin(), listed.end());
  for (const auto& [name, member] : members) {
    // A key is any text, and must not lead out of the folder.
    const std::filesystem::path relative = name;
    std::error_code error;
    const bool is_path =
        relative.is_relative() && relative.has_filename() && name.find('\0') == std::string::npos &&
        std::ranges::count(relative, "..") == 0 && !listed.contains(relative.parent_path());
    if (is_path) std::filesystem::create_directories((path / relative).parent_path(), error);
    if (!is_path || error)
      return InvalidArgument("its object '{}' cannot be a file on a disk", name);
  }
  const auto copy = [&](size_t index) {
    return Copy(buckets, members[index].second, path / members[index].first, stop);
  };
  return ParallelFor(members.size(), copy, kRequestsAtOnce);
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
    if (const FoundFile& file = files[count++]; file.is_remote()) {
      ++objects;
      bytes += file.size;
    }
  }
  return count;
}

Result<Downloads> Downloads::Fetch(std::span<const FoundFile> files, const StorageOptions& storage,
                                   const arrow::StopToken& stop) {
  Downloads downloads;
  downloads.faults_.resize(files.size());
  Buckets buckets(storage);
  std::vector<std::function<Status()>> copies;
  for (const FoundFile& file : files) {
    if (!file.is_remote()) {
      downloads.paths_.push_back(file.uri);
      continue;
    }
    if (!downloads.folder_) {
      ARROW_ASSIGN_OR_RAISE(downloads.folder_, TemporaryFolder::Make());
    }
    const std::string copy = downloads.folder_->path() / fmt::format("{}.nc", copies.size());
    Status& fault = downloads.faults_[downloads.paths_.size()];
    downloads.paths_.push_back(copy);
    copies.emplace_back([&buckets, &file, &fault, copy, &stop] {
      Status status = file.fault.ok() ? Copy(buckets, file, copy, stop) : file.fault;
      if (file.fault.ok() && !IsAboutOneObject(status)) return status;
      fault = InvalidArgument("{}", status.message());
      std::error_code ignored;
      std::filesystem::remove(copy, ignored);
      return Status::OK();
    });
  }
  ARROW_RETURN_NOT_OK(
      ParallelFor(copies.size(), [&](size_t index) { return copies[index](); }, kRequestsAtOnce));
  return downloads;
}

}  // namespace lance_nd::archive
