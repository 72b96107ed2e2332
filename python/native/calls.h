#pragma once

#include <functional>
#include <optional>
#include <utility>

#include <arrow/result.h>
#include <arrow/util/cancel.h>
#include <nanobind/nanobind.h>

/// How Python calls into the library: without the GIL, open to Ctrl+C, and with exceptions.
namespace lance_nd::python {

/// Raises the Python exception for the status's kind. Needs the GIL.
void Check(const arrow::Status& status);

template <typename T>
T Check(arrow::Result<T> result) {
  Check(result.status());
  return std::move(result).ValueUnsafe();
}

/// Runs `work` without the GIL. If a signal handler raises meanwhile, it asks `stop` to end the
/// work, waits for that, and passes the exception on.
void RunInterruptibly(arrow::StopSource& stop, const std::function<void()>& work);

/// Gives the value of the `Status` or `Result` that `work(StopToken)` returns, or raises.
template <typename Work>
auto Call(arrow::StopSource& stop, const Work& work) {
  std::optional<decltype(work(stop.token()))> outcome;
  RunInterruptibly(stop, [&] { outcome.emplace(work(stop.token())); });
  return Check(std::move(*outcome));
}

template <typename Work>
auto Call(const Work& work) {
  arrow::StopSource stop;
  return Call(stop, work);
}

/// As `Call`, for work that cannot be stopped partway. It saves starting a thread.
template <typename Work>
auto CallUnwatched(const Work& work) {
  return Check([&] {
    const nanobind::gil_scoped_release unlocked;
    return work(arrow::StopToken());
  }());
}

}  // namespace lance_nd::python
