#include "formats/worker/publish.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "base/exclusive_rename.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/netcdf4.h"
#include "formats/worker/channel.h"

namespace lance_nd::netcdf {
namespace {

Status Exists(const std::string& path) {
  return InvalidArgument("{} already exists, and export never overwrites", path);
}

/// Step by step, so that a link cannot lead out however late it appears.
Result<FileDescriptor> OpenFolderOf(const std::string& path, size_t start) {
  constexpr int kFlags = O_PATH | O_DIRECTORY | O_CLOEXEC;
  FileDescriptor folder(open((path.substr(0, start) + '.').c_str(), kFlags));
  if (folder.closed()) return SystemError(errno, "write", path);
  for (size_t end = 0; (end = path.find('/', start)) != std::string::npos; start = end + 1) {
    const std::string name = path.substr(start, end - start);
    if (name == "..") return SystemError(EINVAL, "write", path);
    if (mkdirat(folder.fd(), name.c_str(), 0777) != 0 && errno != EEXIST) {
      return SystemError(errno, "create the folder", path.substr(0, end));
    }
    FileDescriptor inner(openat(folder.fd(), name.c_str(), kFlags | O_NOFOLLOW));
    if (inner.closed()) {
      return errno == ENOTDIR ? Exists(path.substr(0, end)) : SystemError(errno, "write", path);
    }
    folder = std::move(inner);
  }
  return folder;
}

/// libnetcdf reads URLs and options into a path, so it is given only a plain name.
Status WriteNetcdf4In(int folder, const File& file, const std::string& name,
                      const std::string& path, const NextTile& next_tile) {
  const FileDescriptor home(open(".", O_PATH | O_CLOEXEC));
  if (fchdir(folder) != 0) return SystemError(errno, "write", path);
  Status status = WriteNetcdf4(file, name, path, next_tile);
  if (!home.closed() && fchdir(home.fd()) != 0) return SystemError(errno, "write", path);
  return status;
}

Status WriteDurably(int folder, const File& file, const std::string& name, const std::string& path,
                    const NextTile& next_tile) {
  const FileDescriptor out(
      openat(folder, name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (out.closed()) return SystemError(errno, "write", path);
  ARROW_RETURN_NOT_OK(IsHdf5(file.format) ? WriteNetcdf4In(folder, file, name, path, next_tile)
                                          : WriteClassic(file, out.fd(), path, next_tile));
  return fsync(out.fd()) == 0 ? Status::OK() : SystemError(errno, "write", path);
}

}  // namespace

Status Publish(const File& file, const std::string& path, size_t folder_bytes,
               const std::string& partial_name, const NextTile& next_tile) {
  if (path.find('\0') != std::string::npos) return SystemError(EINVAL, "write", path);
  const std::string name = path.substr(path.rfind('/') + 1);
  ARROW_ASSIGN_OR_RAISE(const FileDescriptor folder, OpenFolderOf(path, folder_bytes));
  struct stat existing{};
  if (fstatat(folder.fd(), name.c_str(), &existing, AT_SYMLINK_NOFOLLOW) == 0) return Exists(path);

  ARROW_RETURN_NOT_OK(WriteDurably(folder.fd(), file, partial_name, path, next_tile));
  const Result<bool> is_ours = RenameIfAbsent(folder.fd(), partial_name, name, path);
  // A file system that is refused is no fault of this row's, so the export must not go on.
  if (!is_ours.ok()) return Status::IOError(is_ours.status().message());
  return *is_ours ? Status::OK() : Exists(path);
}

}  // namespace lance_nd::netcdf
