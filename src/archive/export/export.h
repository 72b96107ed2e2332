#pragma once

#include "task/task.h"

namespace lance_nd::archive {

Status RunExportTask(const task::TaskCall& call);

}  // namespace lance_nd::archive
