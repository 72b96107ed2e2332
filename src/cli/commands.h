#pragma once

#include "base/errors.h"
#include "cli/arguments.h"
#include "cli/console.h"

namespace lance_nd::cli {

Status RunCommand(const Arguments& arguments, Console& console);

}  // namespace lance_nd::cli
