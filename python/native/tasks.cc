#include "bindings.h"
#include "calls.h"
#include "lance_nd/netcdf.h"

namespace lance_nd::python {

Executor ToExecutor(const Runner& runner) {
  if (!runner) return {};
  const auto run = [runner = *runner](const std::string& task,
                                      const arrow::StopToken& stop) -> arrow::Result<std::string> {
    const nb::gil_scoped_acquire locked;
    const nb::object is_stopped = nb::cpp_function([stop] { return stop.IsStopRequested(); });
    const auto [has_run, answer] =
        nb::cast<std::pair<bool, nb::bytes>>(runner.attr("run")(ToBytes(task), is_stopped));
    ARROW_RETURN_NOT_OK(stop.Poll());
    if (has_run) return FromBytes(answer);
    return arrow::Status::IOError(FromBytes(answer));
  };
  return {run, nb::cast<int>(runner->attr("slots"))};
}

void BindTasks(nb::module_& module) {
  module.def("with_source_options", WithSourceOptions);
  module.def("tie_options_to_cloud", [](const StorageOptions& storage, const nb::bytes& uri) {
    return Check(TieOptionsToCloud(storage, {FromBytes(uri)}));
  });
  module.def("run_task",
             [](const nb::bytes& task, const nb::bytes& uri, const StorageOptions& storage) {
               const auto run = [&, bytes = FromBytes(task),
                                 path = FromBytes(uri)](const arrow::StopToken& stop) {
                 return arrow::Result(RunTask(bytes, path, storage, stop));
               };
               return ToBytes(Call(run));
             });
}

}  // namespace lance_nd::python
