// The steps that plan a cube. What there is for each row crosses as a NumPy array.

#include "lance_nd/cube.h"

#include <nanobind/ndarray.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>

#include "bindings.h"
#include "calls.h"

namespace lance_nd::python {
namespace {

using arrow::StopToken;

template <typename Item>
using Items = nb::ndarray<const Item, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
using Integers = Items<int64_t>;
using Labels = std::variant<Integers, Items<double>>;

/// A row's address as one number that sorts as the rows do.
constexpr int kRowBits = 32;

template <typename Item>
std::span<const Item> SpanOf(const Items<Item>& items) {
  return {items.data(), items.size()};
}

nb::object ToNumpy(std::vector<int64_t> numbers) {
  auto* held = new std::vector<int64_t>(std::move(numbers));
  const nb::capsule owner(
      held, [](void* vector) noexcept { delete static_cast<std::vector<int64_t>*>(vector); });
  return nb::ndarray<nb::numpy, int64_t>(held->data(), {held->size()}, owner).cast();
}

std::vector<Array> ToArrays(const arrow::ArrayVector& arrays) {
  std::vector<Array> wrapped;
  for (const auto& array : arrays) wrapped.push_back({array});
  return wrapped;
}

nb::object AddressesOf(const RowKinds& rows) {
  std::vector<int64_t> numbers;
  numbers.reserve(rows.addresses().size());
  for (const auto& [fragment, row] : rows.addresses())
    numbers.push_back(fragment << kRowBits | row);
  return ToNumpy(std::move(numbers));
}

/// With a record, it gives the numbers that the files store.
std::vector<Array> ReadJoined(const Table& table, const Integers& addresses,
                              const std::string& variable, const std::vector<int64_t>& shape,
                              const std::vector<std::array<int64_t, 3>>& runs,
                              const std::string& record) {
  std::vector<RowAddress> rows;
  rows.reserve(addresses.size());
  for (const int64_t number : SpanOf(addresses)) {
    rows.push_back({number >> kRowBits, number & ((int64_t{1} << kRowBits) - 1)});
  }
  std::vector<Slice> slices;
  slices.reserve(runs.size());
  for (const auto& [start, count, step] : runs) slices.push_back({start, count, step});
  // The library looks for a stop between rows only, so one row gains nothing from being watched.
  const auto read = [&](const StopToken& stop) {
    return record.empty() ? ReadJoinedSlices(table, rows, variable, shape, slices, stop)
                          : ReadStoredSlices(table, rows, variable, shape, slices, record, stop);
  };
  return ToArrays(rows.size() == 1 ? CallUnwatched(read) : Call(read));
}

LabelLists ToLists(const Labels& labels, const Integers& lengths) {
  LabelLists lists{.lengths = SpanOf(lengths)};
  std::visit([&](const auto& items) { lists.labels = std::span(items.data(), items.size()); },
             labels);
  return lists;
}

AxisPlan Merge(const Labels& labels, const Integers& lengths, std::array<double, 3> tolerance) {
  return CallUnwatched([&](const StopToken&) {
    return MergeLabels(ToLists(labels, lengths), std::make_from_tuple<LabelTolerance>(tolerance));
  });
}

AxisPlan Concatenate(const Labels& labels, const Integers& lengths) {
  return CallUnwatched(
      [&](const StopToken&) { return ConcatenateLabels(ToLists(labels, lengths)); });
}

Coverage CoverageOf(int64_t rows,
                    const std::vector<std::tuple<int64_t, Integers, Integers, Integers>>& axes) {
  std::vector<AxisRuns> runs;
  runs.reserve(axes.size());
  for (const auto& [size, owners, begins, ends] : axes) {
    runs.push_back({size, SpanOf(owners), SpanOf(begins), SpanOf(ends)});
  }
  return CallUnwatched([&](const StopToken&) { return FindCoverage(rows, runs); });
}

void BindRowKinds(nb::module_& module) {
  nb::class_<RowKinds>(module, "RowKinds")
      .def_static("open",
                  [](const Table& table, const std::string& filter, bool same_records) {
                    using enum RowKinds::Records;
                    return Call([&](const StopToken& stop) {
                      return RowKinds::Open(table, {.filter = filter, .stop = stop},
                                            same_records ? kAll : kDecoded);
                    });
                  })
      .def_prop_ro("addresses", AddressesOf)
      .def_prop_ro("kinds", [](const RowKinds& self) { return ToNumpy(self.kinds()); })
      .def_prop_ro("by_source", [](const RowKinds& self) { return ToNumpy(self.by_source()); })
      .def_prop_ro("samples", &RowKinds::samples)
      .def("read_attribute",
           [](const RowKinds& self, const std::string& name) {
             return ToArrays(
                 Call([&](const StopToken& stop) { return self.ReadAttribute(name, stop); }));
           })
      .def("number_cells", [](const RowKinds& self, const std::string& variable) {
        return ToNumpy(
            Call([&](const StopToken& stop) { return self.NumberCells(variable, stop); }));
      });
}

}  // namespace

void BindCube(nb::module_& module) {
  BindRowKinds(module);
  nb::class_<AxisPlan>(module, "AxisPlan")
      .def_prop_ro("positions", [](const AxisPlan& self) { return ToNumpy(self.positions); })
      .def_prop_ro("labels", [](const AxisPlan& self) { return ToNumpy(self.labels); })
      .def_ro("tolerance", &AxisPlan::tolerance)
      .def_ro("spread", &AxisPlan::spread)
      .def_ro("farthest", &AxisPlan::farthest);
  nb::class_<Coverage>(module, "Coverage")
      .def_ro("is_complete", &Coverage::is_complete)
      .def_ro("overlap", &Coverage::overlap);
  module.attr("ROW_BITS") = kRowBits;
  module.def("read_joined_slices", ReadJoined)
      .def("merge_labels", Merge, nb::arg().noconvert(), nb::arg(), nb::arg())
      .def("concatenate_labels", Concatenate, nb::arg().noconvert(), nb::arg())
      .def("find_coverage", CoverageOf);
}

}  // namespace lance_nd::python
