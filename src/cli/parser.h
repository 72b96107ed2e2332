#pragma once

#include "cli/invocation.h"

namespace lance_nd::cli {

/// Runs the command that the words name. Returns its error, or else the exit code.
Result<int> RunCommandLine(const std::vector<std::string>& words, Invocation& call);

}  // namespace lance_nd::cli
