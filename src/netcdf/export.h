#pragma once

#include "table/task.h"

namespace lance_nd::netcdf {

Status RunExportTask(const table::TaskCall& call);

}  // namespace lance_nd::netcdf
