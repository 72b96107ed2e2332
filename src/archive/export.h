#pragma once

#include "table/task.h"

namespace lance_nd::archive {

Status RunExportTask(const table::TaskCall& call);

}  // namespace lance_nd::archive
