#include "archive/sources/checksums.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include <arrow/util/io_util.h>

#include "archive/sources/source_options.h"
#include "archive/sources/transfers.h"
#include "archive/sources/zarr_stores.h"
#include "base/tasks.h"

namespace lance_nd::archive {
namespace {

using Checksums = std::vector<Result<std::string>>;

Status ReadLocal(const FoundFile& file, const arrow::StopToken& stop, RunningChecksum& checksum) {
  constexpr int64_t kBufferBytes = 256 << 10;
  // Without O_NONBLOCK, opening a FIFO waits for a writer.
  const arrow::internal::FileDescriptor input(
      open(file.uri.c_str(), O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (input.closed()) return SystemError(errno, "read", file.path);
  Bytes buffer;
  buffer.Extend(std::min(file.size, kBufferBytes));
  for (int64_t left = file.size; left > 0;) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    const ssize_t count = ::read(input.fd(), buffer.data(), std::min(left, kBufferBytes));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return SystemError(errno, "read", file.path);
    if (count == 0)
      return InvalidArgument("{}: the file changed while being read; try again", file.path);
    checksum.Add(buffer.span().first(count));
    left -= count;
  }
  return Status::OK();
}

Result<std::string> ChecksumOfBytes(const FoundFile& file, Buckets& buckets,
                                    const arrow::StopToken& stop) {
  RunningChecksum checksum;
  if (file.is_remote()) {
    ARROW_ASSIGN_OR_RAISE(const auto input, buckets.Open(file));
    ARROW_RETURN_NOT_OK(ReadInSteps(*input, stop, [&](ByteSpan step) {
      checksum.Add(step);
      return Status::OK();
    }));
  } else {
    ARROW_RETURN_NOT_OK(ReadLocal(file, stop, checksum));
  }
  return checksum.wide_value();
}

// That of a list with a line for each member, as `xxh128sum` prints it.
Result<std::string> ChecksumOfStore(const FoundFile& store, Buckets& buckets,
                                    const arrow::StopToken& stop) {
  ARROW_ASSIGN_OR_RAISE(const StoreMembers listed, ListMembers(store, buckets.storage()));
  const std::vector<StoreMembers::value_type> members(listed.begin(), listed.end());
  std::vector<std::string> lines(members.size());
  const auto read = [&](size_t index) -> Status {
    const auto& [name, member] = members[index];
    const auto checksum = ChecksumOfBytes(member, buckets, stop);
    // A missing member must not look like a missing store.
    if (store::IsNotFound(checksum.status()))
      return store::AsRefusal(
          InvalidArgument("{}: it changed while being read; try again", store.path));
    ARROW_RETURN_NOT_OK(checksum);
    lines[index] = fmt::format("{}  {}\n", *checksum, name);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(ParallelFor(members.size(), read, ThreadsFor(store.is_remote())));
  RunningChecksum whole;
  for (const std::string& line : lines) whole.Add(AsBytes(line));
  return whole.wide_value();
}

// A file that changes meanwhile gets another stamp, so the next sync reads it again.
Result<std::string> ChecksumOf(const FoundFile& file, Buckets& buckets,
                               const arrow::StopToken& stop) {
  return (file.is_zarr_store ? ChecksumOfStore : ChecksumOfBytes)(file, buckets, stop);
}

// A failing server or login would fail every object in turn. A row's former bucket may be gone.
Status UnlessBucketFails(const FoundFile& file, const Status& outcome) {
  const bool may_go_on = !file.is_remote() || file.is_from_row || IsAboutOneObject(outcome);
  return may_go_on ? Status::OK() : outcome;
}

Status ReadHere(std::span<const FoundFile* const> files, const IngestOptions& options,
                std::span<Result<std::string>> checksums) {
  Buckets buckets(options.write.storage);
  ProgressMeter meter(options.control, std::ssize(files));
  const auto read = [&](size_t index) {
    checksums[index] = ChecksumOf(*files[index], buckets, options.control.stop);
    ARROW_RETURN_NOT_OK(UnlessBucketFails(*files[index], checksums[index].status()));
    return meter.Advance(1);
  };
  return ParallelFor(files.size(), read,
                     ThreadsFor(std::ranges::any_of(files, &FoundFile::is_remote)));
}

struct ChecksumTask {
  static constexpr std::string_view kName = "checksum";
  std::vector<FoundFile> files;

  Result<Checksums> Run(const task::Context& context) const {
    const StorageOptions storage = OptionsOfSources(context.storage);
    Buckets buckets(storage);
    Checksums checksums;
    for (const FoundFile& file : files) {
      ARROW_RETURN_NOT_OK(context.stop.Poll());
      checksums.push_back(ChecksumOf(file, buckets, context.stop));
      ARROW_RETURN_NOT_OK(UnlessBucketFails(file, checksums.back().status()));
    }
    return checksums;
  }
};

Status ReadElsewhere(std::span<const FoundFile* const> files, const IngestOptions& options,
                     std::span<Result<std::string>> checksums) {
  ChecksumTask task;
  for (const FoundFile* file : files) task.files.push_back(*file);
  ARROW_ASSIGN_OR_RAISE(Checksums found,
                        task::Delegate(options.write.executor, task, options.control.stop));
  if (found.size() != files.size()) return GarbledMessage();
  std::ranges::move(found, checksums.begin());
  return Status::OK();
}

}  // namespace

Result<Checksums> ReadChecksums(std::span<const FoundFile* const> files,
                                const IngestOptions& options) {
  Checksums checksums(files.size());
  const Executor& executor = options.write.executor;
  // Such an object may lie in another cloud than the one that the workers' options are for.
  const auto is_former_object = [](const FoundFile* file) {
    return file->is_from_row && file->is_remote();
  };
  if (!executor || std::ranges::any_of(files, is_former_object)) {
    ARROW_RETURN_NOT_OK(ReadHere(files, options, checksums));
    return checksums;
  }
  constexpr size_t kMostFilesInTask = 1000;
  const size_t share =
      std::min(files.size() / (size_t{4} * std::max(executor.slots, 1)) + 1, kMostFilesInTask);
  ARROW_RETURN_NOT_OK(
      task::ForEachTask(executor, (files.size() + share - 1) / share, [&](size_t index) {
        const size_t count = std::min(share, files.size() - index * share);
        return ReadElsewhere(files.subspan(index * share, count), options,
                             std::span(checksums).subspan(index * share, count));
      }));
  return checksums;
}

Result<std::string> ReadLocalChecksum(const FoundFile& file, const arrow::StopToken& stop) {
  const StorageOptions none;
  Buckets unused(none);
  return ChecksumOf(file, unused, stop);
}

const task::Kind kChecksumTask = task::Kind::Of<ChecksumTask>();

}  // namespace lance_nd::archive
