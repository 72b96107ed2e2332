#include "lance_nd/describe.h"

#include "bindings.h"
#include "calls.h"
#include "report/description.h"
#include "report/page/page.h"

namespace lance_nd::python {
namespace {

// The page needs the list of versions too, so it is made only when someone wants it.
struct DescribedTable {
  Table table;
  std::string filter;
  Description description;

  std::string Page() const {
    return Call(
        [&](const arrow::StopToken&) { return report::PageElement(table, description, filter); });
  }
};

}  // namespace

void BindDescribe(nb::module_& module) {
  nb::class_<DescribedTable>(module, "Description")
      .def("__init__",
           [](DescribedTable* self, const Table& table, const std::string& filter) {
             Description description = Call(
                 [&](const arrow::StopToken& stop) { return Describe(table, {filter, {stop}}); });
             new (self) DescribedTable{table, filter, std::move(description)};
           })
      .def("json", [](const DescribedTable& self) { return report::AsJson(self.description); })
      .def("page", &DescribedTable::Page)
      .def("save_page", [](const DescribedTable& self, const nb::bytes& path) {
        Check(report::SavePage(self.Page(), FromBytes(path)));
      });
}

}  // namespace lance_nd::python
