#include "lance_nd/query.h"

#include <arrow/array/array_nested.h>
#include <arrow/record_batch.h>

#include "bindings.h"
#include "calls.h"

namespace lance_nd::python {
namespace {

Array AsStructs(const std::shared_ptr<arrow::RecordBatch>& batch) {
  return {Check(batch->ToStructArray())};
}

class PointStream {
 public:
  PointStream(const Table& table, std::vector<std::string> select, std::string where,
              std::string filter)
      : reader_(Call(stop_, [&](arrow::StopToken stop) {
          return Query(table, {{.filter = std::move(filter), .stop = std::move(stop)},
                               std::move(select),
                               std::move(where)});
        })) {}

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

}  // namespace

void BindQuery(nb::module_& module) {
  nb::class_<PointStream>(module, "PointStream")
      .def(nb::init<const Table&, std::vector<std::string>, std::string, std::string>())
      .def("empty_batch", &PointStream::EmptyBatch)
      .def("next_batch", &PointStream::NextBatch);
}

}  // namespace lance_nd::python
