#include "archive/export/export.h"
#include "archive/export/plan.h"
#include "archive/ingest/load.h"
#include "archive/sources/checksums.h"
#include "maintenance/compact/output_writer.h"
#include "maintenance/verify/fragment_check.h"
#include "write/fragments/convert.h"

namespace lance_nd {
namespace {

using task::TaskKind;

Status Dispatch(TaskKind kind, const task::TaskCall& call) {
  switch (kind) {
    case TaskKind::kRewrite:
      return maintenance::RunRewriteTask(call);
    case TaskKind::kCheck:
      return maintenance::RunCheckTask(call);
    case TaskKind::kSelect:
      return archive::RunSelectTask(call);
    case TaskKind::kExport:
      return archive::RunExportTask(call);
    case TaskKind::kLoad:
      return archive::RunLoadTask(call);
    case TaskKind::kChecksum:
      return archive::RunChecksumTask(call);
    case TaskKind::kConvert:
      return write::RunConvertTask(call);
    case TaskKind::kFit:
      return write::RunFitTask(call);
  }
  return InvalidArgument("this is no task of lance-nd-cpp");
}

Status Run(std::string_view task, std::string_view uri, const StorageOptions& storage,
           const arrow::StopToken& stop, task::Message& result) {
  task::MessageReader reader(task);
  std::string lease;
  ARROW_ASSIGN_OR_RAISE(const TaskKind kind, reader.Start(lease));
  table::Environment environment;
  ARROW_ASSIGN_OR_RAISE(environment.store, store::OpenStore(uri, storage));
  // On a disk of its own, a worker would write files that nobody finds, or call sound ones lost.
  ARROW_ASSIGN_OR_RAISE(const bool is_shared, table::SeesTable(*environment.store, lease));
  if (!is_shared) {
    return InvalidArgument(
        "a worker does not see {}; put the table in a bucket, or on a disk that all workers have "
        "at the same path",
        uri);
  }
  table::NewFiles files(environment);
  files.Borrow(lease);
  ARROW_RETURN_NOT_OK(Dispatch(kind, {reader, result, environment, storage, lease, files, stop}));
  files.HandOverAll();
  return Status::OK();
}

}  // namespace

std::string RunTask(std::string_view task, std::string_view uri, const StorageOptions& storage,
                    const arrow::StopToken& stop) {
  task::Message result;
  result.AddOutcome(Status::OK());
  const Status status =
      proto::Parse("the task", [&] { return Run(task, uri, storage, stop, result); });
  return status.ok() ? result.bytes() : task::Message().AddOutcome(status).bytes();
}

}  // namespace lance_nd
