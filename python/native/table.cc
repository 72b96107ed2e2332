
#include <arrow/array/array_base.h>

#include "bindings.h"
#include "calls.h"
#include "report/results.h"

namespace lance_nd::python {
namespace {

using arrow::StopToken;
using Address = std::pair<int64_t, int64_t>;
using Names = std::optional<std::vector<std::string>>;

Table OpenTable(const nb::bytes& uri, const StorageOptions& storage, nb::handle at) {
  const std::string path = FromBytes(uri);
  if (at.is_none()) {
    return CallUnwatched([&](const StopToken&) { return Table::Open(path, storage); });
  }
  const VersionRef version = ToVersionRef(at);
  return CallUnwatched([&](const StopToken&) { return Table::Open(path, version, storage); });
}

class RowStream {
 public:
  RowStream(const Table& table, ScanOptions options)
      : scanner_(Call(stop_, [&](StopToken stop) {
          options.stop = std::move(stop);
          return Scanner::Open(table, options);
        })) {}

  /// Empty at the end. Rows come a few at a time, since a call costs more than a small row.
  std::vector<std::pair<Address, Dataset>> NextRows() {
    constexpr size_t kMaxRows = 2048;
    constexpr int64_t kMaxValues = int64_t{1} << 20;
    constexpr int64_t kValuesLikeAVariable = 64;
    std::vector<std::pair<Address, Dataset>> rows;
    Call(stop_, [&](const StopToken& stop) {
      // An interrupted call has lost rows, so the scan must not go on.
      ARROW_RETURN_NOT_OK(stop.Poll());
      for (int64_t values = 0; rows.size() < kMaxRows && values < kMaxValues;) {
        auto row = scanner_.Next();
        // The next call meets the error again, after the good rows have been handed out.
        if (!row.ok()) return rows.empty() ? row.status() : arrow::Status::OK();
        if (!*row) break;
        for (const Variable& variable : (*row)->variables)
          values += kValuesLikeAVariable + variable.values->length();
        const RowAddress address = scanner_.address();
        rows.emplace_back(Address{address.fragment, address.row}, std::move(**row));
      }
      return arrow::Status::OK();
    });
    return rows;
  }

 private:
  arrow::StopSource stop_;
  Scanner scanner_;
};

std::unique_ptr<RowStream> Scan(const Table& table, Names project, std::string filter,
                                std::string prune, std::optional<int64_t> limit, bool values,
                                std::optional<int64_t> batch_size,
                                std::optional<int64_t> batch_size_bytes,
                                std::vector<std::string> order_by) {
  ScanOptions options{std::move(filter), std::move(prune), std::move(project), limit, values};
  options.batch_size = batch_size.value_or(options.batch_size);
  options.batch_size_bytes = batch_size_bytes.value_or(options.batch_size_bytes);
  options.order_by = std::move(order_by);
  return std::make_unique<RowStream>(table, std::move(options));
}

}  // namespace

VersionRef ToVersionRef(nb::handle at) {
  if (nb::isinstance<nb::str>(at)) return nb::cast<std::string>(at);
  return nb::cast<uint64_t>(at);
}

void BindTable(nb::module_& module) {
  nb::class_<RowStream>(module, "RowStream").def("next_rows", &RowStream::NextRows);

  nb::class_<Table> type(module, "Table");
  type.def_static("open", OpenTable, nb::arg(), nb::arg(), nb::arg().none())
      .def_prop_ro("uri", [](const Table& table) { return ToBytes(table.uri()); })
      .def_prop_ro("version", &Table::version)
      .def_prop_ro("timestamp_ns", [](const Table& table) { return Nanos(table.timestamp()); })
      .def_prop_ro("num_fragments", &Table::num_fragments)
      .def_prop_ro("num_rows", &Table::num_rows)
      .def_prop_ro("has_stats", &Table::has_stats)
      .def_prop_ro("is_raw", &Table::is_raw)
      .def_prop_ro("is_checked_out", &Table::is_checked_out)
      .def("variables", &Table::variables)
      .def("changeable", &Table::Changeable)
      .def("checkout",
           [](const Table& table, nb::handle at) {
             const VersionRef version = ToVersionRef(at);
             return CallUnwatched([&](const StopToken&) { return Checkout(table, version); });
           })
      .def("latest",
           [](Table table) {
             CallUnwatched([&](const StopToken&) { return table.Refresh(); });
             return table;
           })
      .def("column_defaults", [](const Table& table) { return Check(ColumnDefaults(table)); })
      .def("set_column_defaults",
           [](Table table, const ColumnOptions& defaults, const CommitNote& note) {
             Call([&](const StopToken& stop) {
               return SetColumnDefaults(table, defaults, stop, note);
             });
             return table;
           })
      .def("count_rows",
           [](const Table& table, const std::string& filter, const std::string& prune) {
             return Call(
                 [&](const StopToken& stop) { return CountRows(table, {filter, prune, stop}); });
           })
      .def("scan", Scan)
      .def("export", [](const Table& table, const nb::bytes& folder, const std::string& filter,
                        const Names& project, int jobs, const StorageOptions& storage,
                        const Runner& runner, bool skip_errors) {
        const Executor executor = ToExecutor(runner);
        const std::string path = FromBytes(folder);
        return report::AsJson(Call([&](const StopToken& stop) {
          return Export(table, path,
                        {filter, project, jobs, {stop}, storage, executor, skip_errors});
        }));
      });
  BindEdit(type);
  BindMaintenance(module, type);
}

}  // namespace lance_nd::python
