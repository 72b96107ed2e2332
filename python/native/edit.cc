#include "bindings.h"
#include "calls.h"
#include "report/edits.h"

namespace lance_nd::python {
namespace {

/// Gives the new handle, and the result as JSON.
template <typename Options, typename Change>
std::pair<Table, std::string> Edited(Table table, Options options, const Change& change) {
  const EditResult result = Call([&](arrow::StopToken stop) {
    options.control.stop = std::move(stop);
    return change(table, options);
  });
  return {table, report::AsJson(result)};
}

EditOptions HowToEdit(bool dry_run, const CommitNote& note, const Runner& runner = {}) {
  return {{}, dry_run, note, ToExecutor(runner)};
}

}  // namespace

void BindEdit(nb::class_<Table>& type) {
  type.def("update",
           [](const Table& table, const std::vector<std::string>& set, const std::string& filter,
              const std::string& where, bool standing, bool dry_run, const CommitNote& note,
              const Runner& runner) {
             return Edited(
                 table, UpdateOptions{HowToEdit(dry_run, note, runner), filter, where, standing},
                 [&](Table& own, const auto& options) { return Update(own, set, options); });
           })
      .def("rename",
           [](const Table& table, const std::string& name, const std::string& new_name,
              bool dry_run, const CommitNote& note, const Runner& runner) {
             return Edited(table, HowToEdit(dry_run, note, runner),
                           [&](Table& own, const auto& options) {
                             return Rename(own, name, new_name, options);
                           });
           })
      .def("drop",
           [](const Table& table, const std::vector<std::string>& names, bool dry_run,
              const CommitNote& note, const Runner& runner) {
             return Edited(
                 table, HowToEdit(dry_run, note, runner),
                 [&](Table& own, const auto& options) { return Drop(own, names, options); });
           })
      .def("replace",
           [](const Table& table, const std::string& filter, const Dataset& row, bool dry_run,
              const CommitNote& note) {
             return Edited(table, HowToEdit(dry_run, note), [&](Table& own, const auto& options) {
               return Replace(own, filter, row, options);
             });
           })
      .def("delete_rule",
           [](const Table& table, int64_t id, bool dry_run, const CommitNote& note) {
             return Edited(table, HowToEdit(dry_run, note), [&](Table& own, const auto& options) {
               return DeleteRule(own, id, options);
             });
           })
      .def("rules", [](const Table& table) { return report::AsJson(Check(Rules(table))); });
}

}  // namespace lance_nd::python
