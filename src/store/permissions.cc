#include "store/permissions.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>

namespace lance_nd::store {
namespace {

Result<std::optional<struct stat>> InspectFolder(const std::string& path) {
  struct stat info{};
  if (fstatat(AT_FDCWD, path.c_str(), &info, 0) == 0) return info;
  if (errno == ENOENT || errno == ENOTDIR || errno == EACCES) return std::nullopt;
  return SystemError(errno, "inspect", path);
}

// False if we may not, or the file system has fixed owners and modes, as FAT and most SMB mounts
// do.
Result<bool> WasAllowed(int result, const std::string& path) {
  if (result == 0) return true;
  for (const int refusal : {EPERM, EACCES, EOPNOTSUPP, ENOSYS, EINVAL}) {
    if (errno == refusal) return false;
  }
  return SystemError(errno, "set the permissions of", path);
}

}  // namespace

Result<Permissions> Permissions::InTable(const std::string& root, const std::string& folder) {
  Permissions permissions;
  ARROW_ASSIGN_OR_RAISE(const auto top, InspectFolder(root));
  if (!top) return permissions;
  // The root may be older than the table, and more open than the table was meant to be.
  ARROW_ASSIGN_OR_RAISE(const auto versions, InspectFolder(root + "/_versions"));
  if (versions) {
    permissions.most_ = S_IRWXU | (versions->st_mode & ACCESSPERMS);
    permissions.least_ = permissions.most_ & top->st_mode;
  } else if ((top->st_mode & S_IWGRP) != 0) {
    permissions.least_ = top->st_mode & (S_IRWXU | S_IRWXG);
  }
  const struct stat& pattern = versions ? *versions : *top;
  permissions.group_ = pattern.st_gid;
  if (versions && pattern.st_uid != 0 && geteuid() == 0) {
    // A link must not get its maker a file in someone else's folder.
    ARROW_ASSIGN_OR_RAISE(const auto parent, InspectFolder(folder));
    if (parent && parent->st_uid == pattern.st_uid) permissions.owner_ = pattern.st_uid;
  }
  return permissions;
}

Status Permissions::Grant(int descriptor, const std::string& path) const {
  if (least_ == 0) return Status::OK();
  struct stat made{};
  if (fstat(descriptor, &made) != 0) return SystemError(errno, "inspect", path);
  mode_t wanted = S_ISDIR(made.st_mode) ? least_ : least_ & DEFFILEMODE;
  const mode_t as_for_others = (wanted & ~S_IRWXG) | (wanted & S_IRWXO) << 3;
  if (made.st_gid != group_ && wanted != as_for_others) {
    ARROW_ASSIGN_OR_RAISE(const bool has_group, WasAllowed(fchown(descriptor, -1, group_), path));
    if (!has_group) wanted = as_for_others;
  }
  // Only if a right is missing, since a change of mode can drop the entries of an inherited ACL.
  if ((wanted & ~made.st_mode) != 0) {
    ARROW_RETURN_NOT_OK(WasAllowed(fchmod(descriptor, (made.st_mode & ALLPERMS) | wanted), path));
  }
  return owner_ ? WasAllowed(fchown(descriptor, *owner_, -1), path).status() : Status::OK();
}

}  // namespace lance_nd::store
