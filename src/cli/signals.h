#pragma once

#include <arrow/util/cancel.h>

namespace lance_nd::cli {

inline constexpr int kInterruptedExitCode = 130;

/// The first Ctrl+C or SIGTERM stops this token, so that the work can tidy up. Whoever sends
/// another cannot wait for that, and ends the process; the table is safe either way.
arrow::StopToken StopOnSignals();

}  // namespace lance_nd::cli
