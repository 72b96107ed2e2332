#include "bindings.h"

NB_MODULE(_native, module) {
  // Caches and daemon threads rightly hold tables until the interpreter ends.
  nanobind::set_leak_warnings(false);
  module.attr("__version__") = LANCE_ND_VERSION;
  lance_nd::python::BindRows(module);
  lance_nd::python::BindRecord(module);
  lance_nd::python::BindMeaning(module);
  lance_nd::python::BindTable(module);
  lance_nd::python::BindDescribe(module);
  lance_nd::python::BindCube(module);
  lance_nd::python::BindQuery(module);
  lance_nd::python::BindSubsets(module);
  lance_nd::python::BindTasks(module);
  lance_nd::python::BindWriter(module);
}
