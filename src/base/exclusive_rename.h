#pragma once

#include <string>

#include "base/errors.h"

namespace lance_nd {

/// Gives a finished, closed file the name `to`, or returns false if that is taken. Of several
/// machines that try one name at once, one succeeds. `InvalidArgument` if the file system cannot
/// promise that.
///
/// Relative names start at the open `folder`, and messages show `path`. Unless this returns true,
/// the caller removes `from`. The caller also flushes the folder.
Result<bool> RenameIfAbsent(int folder, const std::string& from, const std::string& to,
                            std::string_view path);

}  // namespace lance_nd
