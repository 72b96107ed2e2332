#include <array>

#include "archive/export/export.h"
#include "archive/export/plan.h"
#include "archive/ingest/load.h"
#include "archive/ingest/split_file.h"
#include "archive/sources/checksums.h"
#include "maintenance/compact/output_writer.h"
#include "maintenance/edit/table_edit.h"
#include "maintenance/verify/fragment_check.h"
#include "write/fragments/convert.h"

namespace lance_nd {

std::string RunTask(std::string_view task, std::string_view uri, const StorageOptions& storage,
                    const arrow::StopToken& stop) {
  const std::array kinds = {write::kFitTask,           write::kConvertTask,
                            maintenance::kRewriteTask, maintenance::kCheckTask,
                            archive::kChecksumTask,    archive::kLoadTask,
                            archive::kPartsTask,       archive::kSelectTask,
                            archive::kExportTask,      edit::kEditTask};
  return task::Run(kinds, task, uri, storage, stop);
}

}  // namespace lance_nd
