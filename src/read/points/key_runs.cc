#include "read/points/key_runs.h"

#include <algorithm>

#include <arrow/compute/exec.h>
#include <arrow/compute/function.h>
#include <arrow/compute/kernel.h>
#include <arrow/compute/registry.h>

#include "sql/evaluation/arrow_functions.h"
#include "sql/evaluation/datum_view.h"

namespace lance_nd::read {
namespace {

namespace compute = arrow::compute;

struct NumberedPoints {
  std::shared_ptr<arrow::RecordBatch> points;
  /// The position of each run's first point, and the number of each point's run.
  arrow::Datum firsts, numbers;
};

arrow::Datum AsArray(Bytes numbers) {
  const auto length = static_cast<int64_t>(numbers.size() / sizeof(uint32_t));
  return arrow::ArrayData::Make(arrow::uint32(), length, {nullptr, std::move(numbers).ToBuffer()},
                                /*null_count=*/0);
}

/// Counts on from `runs`. Empty as soon as that passes `most_runs`.
std::optional<NumberedPoints> NumberRuns(std::shared_ptr<arrow::RecordBatch> points, int num_keys,
                                         int64_t most_runs, int64_t& runs) {
  const int64_t length = points->num_rows();
  const std::vector<sql::DatumView> keys(points->columns().begin(),
                                         points->columns().begin() + num_keys);
  std::vector<int64_t> ends(num_keys);
  Bytes firsts;
  Bytes numbers;
  auto* out = reinterpret_cast<uint32_t*>(numbers.Extend(length * sizeof(uint32_t)));
  for (int64_t first = 0; first < length; ++runs) {
    if (runs == most_runs) return std::nullopt;
    for (int key = 0; key < num_keys; ++key) {
      if (ends[key] == first) ends[key] = keys[key].EndOfRun(first, length);
    }
    const int64_t end = std::ranges::min(ends);
    firsts.Put(static_cast<uint32_t>(first));
    std::fill(out + first, out + end, static_cast<uint32_t>(runs));
    first = end;
  }
  return NumberedPoints{std::move(points), AsArray(std::move(firsts)), AsArray(std::move(numbers))};
}

compute::ExecBatch ArgumentsOf(const compute::Aggregate& aggregate, const NumberedPoints& some) {
  std::vector<arrow::Datum> arguments;
  arguments.reserve(aggregate.target.size() + 1);
  for (const arrow::FieldRef& column : aggregate.target)
    arguments.emplace_back(some.points->column(column.field_path()->indices()[0]));
  arguments.push_back(some.numbers);
  return {std::move(arguments), some.points->num_rows()};
}

/// Runs the kernel that Acero would, with the numbers of the runs in the place of hashed groups.
Result<arrow::Datum> AggregateRuns(const compute::Aggregate& aggregate,
                                   std::span<const NumberedPoints> all, int64_t runs) {
  ARROW_ASSIGN_OR_RAISE(const auto function,
                        compute::GetFunctionRegistry()->GetFunction("hash_" + aggregate.function));
  const std::vector<arrow::TypeHolder> types = ArgumentsOf(aggregate, all[0]).GetTypes();
  ARROW_ASSIGN_OR_RAISE(const compute::Kernel* found, function->DispatchExact(types));
  const auto& kernel = static_cast<const compute::HashAggregateKernel&>(*found);
  compute::KernelContext context(compute::default_exec_context());
  ARROW_ASSIGN_OR_RAISE(const auto state,
                        kernel.init(&context, {&kernel, types, function->default_options()}));
  context.SetState(state.get());
  ARROW_RETURN_NOT_OK(kernel.resize(&context, runs));
  for (const NumberedPoints& some : all) {
    const compute::ExecBatch arguments = ArgumentsOf(aggregate, some);
    ARROW_RETURN_NOT_OK(kernel.consume(&context, compute::ExecSpan(arguments)));
  }
  arrow::Datum result;
  ARROW_RETURN_NOT_OK(kernel.finalize(&context, &result));
  return result;
}

}  // namespace

Result<std::optional<arrow::ChunkedArrayVector>> AggregateKeyRuns(
    const arrow::Table& points, int num_keys, std::span<const compute::Aggregate> aggregates) {
  constexpr int64_t kShortestMeanRun = 8;
  std::vector<NumberedPoints> all;
  int64_t runs = 0;
  for (const auto& batch : arrow::TableBatchReader(points)) {
    ARROW_RETURN_NOT_OK(batch);
    auto some = NumberRuns(*batch, num_keys, points.num_rows() / kShortestMeanRun, runs);
    if (!some) return std::nullopt;
    all.push_back(std::move(*some));
  }
  if (runs == 0) return std::nullopt;
  ARROW_RETURN_NOT_OK(sql::LoadArrowFunctions());
  arrow::ChunkedArrayVector columns;
  for (int key = 0; key < num_keys; ++key) {
    arrow::ArrayVector chunks;
    for (const NumberedPoints& some : all) {
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum keys,
                            sql::CallArrow("array_take", {some.points->column(key), some.firsts}));
      chunks.push_back(keys.make_array());
    }
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks)));
  }
  for (const compute::Aggregate& aggregate : aggregates) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum values, AggregateRuns(aggregate, all, runs));
    columns.push_back(std::make_shared<arrow::ChunkedArray>(values.make_array()));
  }
  return columns;
}

}  // namespace lance_nd::read
