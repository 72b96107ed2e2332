#pragma once

#include "task/task.h"

namespace lance_nd::archive {

extern const task::Kind kExportTask;

}  // namespace lance_nd::archive
