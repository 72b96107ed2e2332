#include "base/exclusive_rename.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdio>

#include <arrow/buffer.h>
#include <arrow/io/file.h>

namespace lance_nd {
namespace {

// One kernel alone changes these, so its own check for the name is enough. Anywhere else it is not:
// the SMB client looks the name up, and then asks the server for a rename that replaces.
constexpr std::array<uint32_t, 10> kLocalFileSystems = {
    0x4d44,      // FAT
    0x2011bab0,  // exFAT
    0x7366746e,  // NTFS
    0xef53,      // ext2 to ext4
    0x58465342,  // XFS
    0x9123683e,  // Btrfs
    0xf2f52010,  // F2FS
    0x2fc12fc1,  // ZFS
    0x01021994,  // tmpfs
    0x794c7630,  // overlayfs
};

bool IsOnLocalDisk(int folder, const std::string& name) {
  const int file = openat(folder, name.c_str(), O_PATH | O_CLOEXEC);
  if (file < 0) return false;
  struct statfs system{};
  const bool is_known = fstatfs(file, &system) == 0;
  close(file);
  return is_known &&
         std::ranges::count(kLocalFileSystems, static_cast<uint32_t>(system.f_type)) > 0;
}

bool MeansUnsupported(int error) {
  return error == EPERM || error == EOPNOTSUPP || error == ENOSYS || error == EINVAL;
}

Result<bool> HaveSameBytes(int folder, const std::string& first, const std::string& second,
                           std::string_view path) {
  const auto open_file =
      [&](const std::string& name) -> Result<std::shared_ptr<arrow::io::ReadableFile>> {
    const int file = openat(folder, name.c_str(), O_RDONLY | O_CLOEXEC);
    if (file < 0) return SystemError(errno, "read", path);
    return arrow::io::ReadableFile::Open(file);
  };
  ARROW_ASSIGN_OR_RAISE(const auto one, open_file(first));
  ARROW_ASSIGN_OR_RAISE(const auto other, open_file(second));
  constexpr int64_t kStep = 1 << 20;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto of_one, one->Read(kStep));
    ARROW_ASSIGN_OR_RAISE(const auto of_other, other->Read(kStep));
    if (!of_one->Equals(*of_other)) return false;
    if (of_one->size() == 0) return true;
  }
}

Result<bool> AreLinked(int folder, const std::string& from, const std::string& to,
                       std::string_view path) {
  struct stat own{};
  struct stat found{};
  if (fstatat(folder, from.c_str(), &own, 0) != 0 ||
      fstatat(folder, to.c_str(), &found, AT_SYMLINK_NOFOLLOW) != 0) {
    if (errno == ENOENT) return false;
    return SystemError(errno, "inspect", path);
  }
  if (own.st_dev == found.st_dev && own.st_ino == found.st_ino) return true;
  // Some SMB and FUSE mounts make up another number for each name of a file.
  if (!S_ISREG(found.st_mode) || std::max(own.st_nlink, found.st_nlink) < 2) return false;
  return HaveSameBytes(folder, from, to, path);
}

}  // namespace

Result<bool> RenameIfAbsent(int folder, const std::string& from, const std::string& to,
                            std::string_view path) {
  int error = linkat(folder, from.c_str(), folder, to.c_str(), 0) == 0 ? 0 : errno;
  // A server whose answer was lost gets the request again, and finds the name taken, by us. The
  // SMB client also reports a link whose outcome it does not know as unsupported.
  if (error == EEXIST || error == EOPNOTSUPP) {
    ARROW_ASSIGN_OR_RAISE(const bool is_ours, AreLinked(folder, from, to, path));
    if (is_ours) error = 0;
  }
  if (error == 0) {
    unlinkat(folder, from.c_str(), 0);  // A name that stays behind does no harm.
    return true;
  }
  // This is the kernel's own answer where there are no hard links. The others come from a server.
  if (error == EPERM && IsOnLocalDisk(folder, from)) {
    if (renameat2(folder, from.c_str(), folder, to.c_str(), RENAME_NOREPLACE) == 0) return true;
    error = errno;
  }
  if (error == EEXIST) return false;
  if (!MeansUnsupported(error)) return SystemError(error, "create", path);
  return InvalidArgument(
      "cannot create {}: its file system has no hard links, and without them one writer could "
      "overwrite another's file; write to a local disk, a bucket, or a share that has hard links",
      path);
}

}  // namespace lance_nd
