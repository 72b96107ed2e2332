#include "lance_nd/query.h"

#include <arrow/array/array_nested.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/util/key_value_metadata.h>
#include <nanobind/ndarray.h>

#include "base/user_text.h"
#include "bindings.h"
#include "calls.h"
#include "lance_nd/stack.h"
#include "lance_nd/subsets.h"

namespace lance_nd::python {
namespace {

Array AsStructs(const std::shared_ptr<arrow::RecordBatch>& batch) {
  return {Check(batch->ToStructArray())};
}

class PointStream {
 public:
  PointStream(const Table& table, std::vector<std::string> select, std::string where,
              std::string filter, std::string prune, std::vector<std::string> order_by,
              std::vector<std::string> group_by, std::optional<int64_t> limit)
      : reader_(Call(stop_, [&](arrow::StopToken stop) {
          return Query(table, {.select = std::move(select),
                               .where = std::move(where),
                               .filter = std::move(filter),
                               .prune = std::move(prune),
                               .stop = std::move(stop),
                               .order_by = std::move(order_by),
                               .group_by = std::move(group_by),
                               .limit = limit});
        })) {}

  /// `filter` is a serialised expression of Arrow's.
  PointStream(const PointSet& points, const std::vector<std::string>& columns,
              const nb::bytes& filter) {
    const auto expression =
        Check(arrow::compute::Deserialize(arrow::Buffer::FromString(FromBytes(filter))));
    reader_ = Call(stop_, [&](const auto& stop) { return points.Read(columns, expression, stop); });
  }

  /// Of the schema. An array of structs carries only that of the fields.
  std::vector<std::pair<std::string, std::string>> Metadata() const {
    return reader_->schema()->metadata()->sorted_pairs();
  }

  Array EmptyBatch() const {
    return AsStructs(Check(arrow::RecordBatch::MakeEmpty(reader_->schema())));
  }

  std::optional<Array> NextBatch() {
    const auto batch = Call(stop_, [&](const auto&) { return reader_->Next(); });
    return batch ? std::optional(AsStructs(batch)) : std::nullopt;
  }

 private:
  arrow::StopSource stop_;
  std::shared_ptr<arrow::RecordBatchReader> reader_;
};

PointSet OpenPointSet(const Table& table, const std::vector<std::string>& select,
                      const std::string& where, const std::string& filter) {
  return Call([&](const arrow::StopToken& stop) {
    return PointSet::Open(table,
                          {.select = select, .where = where, .filter = filter, .stop = stop});
  });
}

Stack OpenStack(const Table& table, const std::string& variable, const std::string& filter,
                const std::vector<std::string>& order_by) {
  return Call([&](const arrow::StopToken& stop) {
    return Stack::Open(table, variable, {.filter = filter, .stop = stop, .order_by = order_by});
  });
}

bool ReadInto(const Stack& stack, const std::vector<std::array<int64_t, 3>>& runs,
              const nb::ndarray<uint8_t, nb::c_contig, nb::device::cpu>& out) {
  std::vector<Slice> slices(runs.size());
  std::ranges::transform(runs, slices.begin(),
                         std::make_from_tuple<Slice, const std::array<int64_t, 3>&>);
  return Call([&](const arrow::StopToken& stop) {
    return stack.ReadInto(slices, {out.data(), out.size()}, stop);
  });
}

}  // namespace

void BindQuery(nb::module_& module) {
  module.def("sql_name", [](const std::string& name) { return SqlName(name); });
  nb::class_<PointStream>(module, "PointStream")
      .def(nb::init<const Table&, std::vector<std::string>, std::string, std::string, std::string,
                    std::vector<std::string>, std::vector<std::string>, std::optional<int64_t>>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg().none())
      .def("metadata", &PointStream::Metadata)
      .def("empty_batch", &PointStream::EmptyBatch)
      .def("next_batch", &PointStream::NextBatch);

  nb::class_<PointSet>(module, "PointSet")
      .def_static("open", OpenPointSet)
      .def("empty_batch",
           [](const PointSet& points) {
             return AsStructs(Check(arrow::RecordBatch::MakeEmpty(points.schema())));
           })
      .def("metadata",
           [](const PointSet& points) { return points.schema()->metadata()->sorted_pairs(); })
      .def("read", [](const PointSet& points, const std::vector<std::string>& columns,
                      const nb::bytes& filter) {
        return std::make_unique<PointStream>(points, columns, filter);
      });

  nb::class_<Stack>(module, "Stack")
      .def_static("open", OpenStack)
      .def_prop_ro("rows", &Stack::rows)
      .def_prop_ro("is_uniform", &Stack::is_uniform)
      .def_prop_ro("samples", &Stack::samples)
      .def_prop_ro("shapes", &Stack::shapes)
      .def("read_into", ReadInto, nb::arg(), nb::arg().noconvert());
}

}  // namespace lance_nd::python
