#include "calls.h"

#include <chrono>
#include <future>

#include "bindings.h"
#include "lance_nd/errors.h"

namespace lance_nd::python {
namespace {

constexpr std::chrono::milliseconds kSignalInterval{20};

bool IsMainThread() {
  const nb::object main = nb::module_::import_("threading").attr("main_thread")();
  return main.attr("ident").equal(nb::int_(PyThread_get_thread_ident()));
}

bool EndsSoon(const std::future<void>& work) {
  const nb::gil_scoped_release unlocked;
  return work.wait_for(kSignalInterval) == std::future_status::ready;
}

}  // namespace

void Check(const arrow::Status& status) {
  if (status.ok()) return;
  const nb::object error =
      nb::module_::import_("lance_nd._errors")
          .attr("from_kind")(std::string(KindName(KindOf(status))), ToBytes(status.message()));
  PyErr_SetObject(error.type().ptr(), error.ptr());
  throw nb::python_error();
}

void RunInterruptibly(arrow::StopSource& stop, const std::function<void()>& work) {
  // Python runs signal handlers in the main thread only, so there the work must move elsewhere.
  if (!IsMainThread()) {
    const nb::gil_scoped_release unlocked;
    return work();
  }
  std::future<void> running = std::async(std::launch::async, work);
  for (bool ended = false; !ended;) {
    ended = EndsSoon(running);
    if (PyErr_CheckSignals() == 0) continue;
    stop.RequestStop();
    {
      const nb::gil_scoped_release unlocked;
      running.wait();
    }
    throw nb::python_error();
  }
  running.get();
}

}  // namespace lance_nd::python
