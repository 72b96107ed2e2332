#pragma once

#include <memory>
#include <string>

#include <arrow/type_fwd.h>
#include <nanobind/nanobind.h>
// Every file must see the same type casters.
#include <nanobind/stl/array.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "lance_nd/control.h"
#include "lance_nd/executor.h"
#include "lance_nd/table.h"

namespace lance_nd::python {

namespace nb = nanobind;

/// An Arrow array as Python holds it.
struct Array {
  std::shared_ptr<arrow::Array> array;
};

/// From any object with `__arrow_c_array__`.
std::shared_ptr<arrow::Array> ImportArray(nb::handle source);
/// From any object with `__arrow_c_schema__`.
std::shared_ptr<arrow::DataType> ImportType(nb::handle source);

/// Paths and messages cross as bytes, since they need not be UTF-8.
inline std::string FromBytes(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }
inline nb::bytes ToBytes(const std::string& text) { return nb::bytes(text.data(), text.size()); }

inline int64_t Nanos(TimePoint time) { return time.time_since_epoch().count(); }

/// A `_dask.Runner`, if there is a client.
using Runner = std::optional<nb::handle>;

/// From an integer or a text.
VersionRef ToVersionRef(nb::handle at);

/// The runner must outlive the result.
Executor ToExecutor(const Runner& runner);

void BindCube(nb::module_& module);
void BindDescribe(nb::module_& module);
void BindEdit(nb::class_<Table>& type);
void BindMaintenance(nb::module_& module, nb::class_<Table>& type);
void BindMeaning(nb::module_& module);
void BindQuery(nb::module_& module);
void BindRecord(nb::module_& module);
void BindRows(nb::module_& module);
void BindSubsets(nb::module_& module);
void BindTable(nb::module_& module);
void BindTasks(nb::module_& module);
void BindWriter(nb::module_& module);

}  // namespace lance_nd::python
