#include "archive/sources/found_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <filesystem>
#include <utility>

#include "base/text.h"

namespace lance_nd::archive {
namespace {

TimePoint TimeOf(const statx_timestamp& time) {
  constexpr int64_t kMostSeconds = INT64_MAX / 1'000'000'000 - 1;
  return TimePoint(
      std::chrono::seconds(std::clamp<int64_t>(time.tv_sec, -kMostSeconds, kMostSeconds)) +
      std::chrono::nanoseconds(time.tv_nsec));
}

uint64_t StampOf(std::initializer_list<int64_t> facts) {
  return Checksum(
      {reinterpret_cast<const uint8_t*>(facts.begin()), facts.size() * sizeof(int64_t)});
}

// `name` leads from the open `folder` to the file.
int InspectAt(int folder, const char* name, FoundFile& file) {
  struct statx info{};
  const auto look = [&](int flags) {
    return statx(folder, name, flags, STATX_BASIC_STATS | STATX_BTIME, &info) == 0;
  };
  const bool is_there = look(AT_SYMLINK_NOFOLLOW);
  const bool is_link = is_there && S_ISLNK(info.stx_mode);
  if (!is_there || (is_link && !look(0))) {
    file.fault = SystemError(errno == ENOTDIR ? ENOENT : errno, "read", file.path);
    return 0;
  }
  if (is_link) file.target = RealPath(file.path);
  file.size = static_cast<int64_t>(info.stx_size);
  file.modified = TimeOf(info.stx_mtime);
  file.changed = TimeOf(info.stx_ctime);
  if ((info.stx_mask & STATX_BTIME) != 0) file.born = TimeOf(info.stx_btime);
  // A file system that counts whole seconds would not show another change within them.
  constexpr std::chrono::seconds kCoarsestTick{2};
  if (info.stx_ctime.tv_nsec != 0 ||
      std::chrono::abs(std::chrono::system_clock::now() - file.changed) >= kCoarsestTick) {
    file.stamp =
        StampOf({file.size, file.modified.time_since_epoch().count(),
                 file.changed.time_since_epoch().count(), static_cast<int64_t>(info.stx_ino)});
  }
  return info.stx_mode & S_IFMT;
}

}  // namespace

bool FoundFile::is_remote() const { return store::IsRemoteUri(uri); }

model::Source FoundFile::AsSource() const {
  return {EscapeInvalidUtf8(path),
          EscapeInvalidUtf8(uri),
          modified.time_since_epoch().count(),
          size,
          "",
          stamp};
}

int Inspect(FoundFile& file) { return InspectAt(AT_FDCWD, file.path.c_str(), file); }

FileInspector::~FileInspector() {
  if (descriptor_ >= 0) close(descriptor_);
}

int FileInspector::Inspect(FoundFile& file) {
  const std::string_view folder = std::string_view(file.path).substr(0, file.path.rfind('/') + 1);
  if (folder != folder_) {
    if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
    folder_ = folder;
  } else if (descriptor_ < 0) {
    descriptor_ = open(folder_.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC);
  }
  // A path that is too long must fail here, as it would for the file's reader.
  if (descriptor_ < 0 || folder.size() == file.path.size() || file.path.size() >= PATH_MAX)
    return archive::Inspect(file);
  return InspectAt(descriptor_, file.path.c_str() + folder.size(), file);
}

FoundFile ObjectAt(const std::string& uri, const store::FileInfo& info) {
  // A listing may have finer times than a look at one object, and both must agree.
  const TimePoint modified = std::chrono::floor<std::chrono::seconds>(info.modified);
  const int64_t revision = info.revision != 0 ? static_cast<int64_t>(info.revision)
                                              : info.modified.time_since_epoch().count();
  return {.path = uri,
          .uri = uri,
          .size = info.size,
          .modified = modified,
          .stamp = StampOf({info.size, revision}),
          .changed = std::chrono::floor<std::chrono::seconds>(info.relabelled.value_or(modified)),
          .revision = info.revision};
}

std::string UriBelow(store::RemoteUri folder, const std::string& path) {
  folder.path += (folder.path.empty() || path.empty() ? "" : "/") + path;
  return store::FormatRemoteUri(folder);
}

std::string RealPath(const std::string& uri) {
  if (store::IsRemoteUri(uri)) return uri;
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(uri, error);
  return error ? uri : real;
}

}  // namespace lance_nd::archive
