#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/errors.h"

namespace lance_nd::store {

/// Who may use a new file or folder. Inside a table that depends on the table and not on the
/// writer's umask, so that a shared table stays shared and a private one private.
class Permissions {
 public:
  /// Leaves everything to the umask.
  Permissions() = default;

  /// For something new in `folder`, which is the table's `root` or lies below it.
  static Result<Permissions> InTable(const std::string& root, const std::string& folder);

  /// The modes to create it with.
  mode_t file_mode() const { return most_ & DEFFILEMODE; }
  mode_t folder_mode() const { return most_; }

  /// Whether other users write to the table too.
  bool is_shared() const { return (least_ & (S_IWGRP | S_IWOTH)) != 0; }

  /// Gives what has just been created its group, and the rights that the umask has taken away.
  Status Grant(int descriptor, const std::string& path) const;

 private:
  mode_t most_ = ACCESSPERMS;
  mode_t least_ = 0;
  gid_t group_ = 0;
  /// Set if root writes to another user's table.
  std::optional<uid_t> owner_;
};

}  // namespace lance_nd::store
