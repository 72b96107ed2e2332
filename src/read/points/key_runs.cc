#include "read/points/key_runs.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include <arrow/array/builder_primitive.h>
#include <arrow/compute/exec.h>
#include <arrow/compute/function.h>
#include <arrow/compute/kernel.h>
#include <arrow/compute/registry.h>
#include <arrow/util/bit_run_reader.h>

#include "sql/evaluation/arrow_functions.h"
#include "sql/evaluation/datum_view.h"
#include "sql/grid/stretches.h"

namespace lance_nd::read {
namespace {

namespace compute = arrow::compute;

/// A run is summed up from left to right, which loses more digits the longer it is.
constexpr int64_t kLongestRun = 16'384;

struct Runs {
  /// For each run: its first cell in the keys, and the end of its points.
  std::vector<int32_t> firsts, ends;
};

struct PointsInRuns : Runs {
  sql::PointColumns points;

  const std::shared_ptr<arrow::ArrayData>& InputOf(const compute::Aggregate& aggregate) const {
    return points.columns[aggregate.target[0].field_path()->indices()[0]]->data();
  }
};

/// Empty if they are short, which they never are where the keys come in stretches.
std::optional<Runs> FindRuns(const sql::PointColumns& points, int num_keys) {
  const bool has_stretches = !points.key_ends.empty();
  const int64_t cells = points.columns[0]->length();
  const std::vector<sql::DatumView> keys(points.columns.begin(), points.columns.begin() + num_keys);
  std::vector<int64_t> ends(num_keys);
  Runs runs;
  for (int64_t first = 0, done = 0; first < cells;) {
    if (!has_stretches && std::ssize(runs.firsts) >= cells / sql::kShortestMeanStretch)
      return std::nullopt;
    for (int key = 0; key < num_keys; ++key) {
      if (ends[key] == first) ends[key] = keys[key].EndOfRun(first, cells);
    }
    const int64_t next = std::ranges::min(ends);
    const int64_t end = has_stretches ? points.key_ends[next - 1] : next;
    while (done < end) {
      done = std::min(done + kLongestRun, end);
      runs.firsts.push_back(static_cast<int32_t>(first));
      runs.ends.push_back(static_cast<int32_t>(done));
    }
    first = next;
  }
  return runs;
}

/// The number of each point's run, counted from `first`.
arrow::Datum NumbersOfRuns(std::span<const int32_t> ends, uint32_t first) {
  Bytes numbers;
  auto* out = reinterpret_cast<uint32_t*>(numbers.Extend(ends.back() * sizeof(uint32_t)));
  for (int32_t begin = 0; const int32_t end : ends)
    std::fill(out + std::exchange(begin, end), out + end, first++);
  return arrow::ArrayData::Make(arrow::uint32(), ends.back(),
                                {nullptr, std::move(numbers).ToBuffer()}, /*null_count=*/0);
}

/// Runs the kernel that Acero would, with the numbers of the runs in the place of hashed groups.
Result<arrow::Datum> AggregateInArrow(const compute::Aggregate& aggregate,
                                      std::span<const PointsInRuns> all, int64_t runs) {
  ARROW_ASSIGN_OR_RAISE(const auto function,
                        compute::GetFunctionRegistry()->GetFunction("hash_" + aggregate.function));
  const std::vector<arrow::TypeHolder> types = {all[0].InputOf(aggregate)->type, arrow::uint32()};
  ARROW_ASSIGN_OR_RAISE(const compute::Kernel* found, function->DispatchExact(types));
  const auto& kernel = static_cast<const compute::HashAggregateKernel&>(*found);
  compute::KernelContext context(compute::default_exec_context());
  ARROW_ASSIGN_OR_RAISE(const auto state,
                        kernel.init(&context, {&kernel, types, function->default_options()}));
  context.SetState(state.get());
  ARROW_RETURN_NOT_OK(kernel.resize(&context, runs));
  for (uint32_t first = 0; const PointsInRuns& some : all) {
    const compute::ExecBatch arguments({some.InputOf(aggregate), NumbersOfRuns(some.ends, first)},
                                       some.points.length);
    ARROW_RETURN_NOT_OK(kernel.consume(&context, compute::ExecSpan(arguments)));
    first += some.ends.size();
  }
  arrow::Datum result;
  ARROW_RETURN_NOT_OK(kernel.finalize(&context, &result));
  return result;
}

/// Calls `visit(begin, end)` for each stretch of values that are not null within a run, and
/// `finish()` after each run.
template <typename Visit, typename Finish>
void VisitValid(const arrow::ArrayData& values, std::span<const int32_t> ends, const Visit& visit,
                const Finish& finish) {
  auto end = ends.begin();
  const auto visit_stretch = [&](int64_t begin, int64_t length) {
    for (const int64_t stop = begin + length; begin < stop;) {
      for (; *end <= begin; ++end) finish();
      const int64_t next = std::min<int64_t>(stop, *end);
      visit(begin, next);
      begin = next;
    }
  };
  if (values.type->id() != arrow::Type::NA) {
    arrow::internal::VisitSetBitRunsVoid(values.buffers[0], values.offset, values.length,
                                         visit_stretch);
  }
  for (; end != ends.end(); ++end) finish();
}

Result<arrow::Datum> CountRuns(const compute::Aggregate& aggregate,
                               std::span<const PointsInRuns> all, int64_t runs) {
  arrow::Int64Builder counts;
  ARROW_RETURN_NOT_OK(counts.Reserve(runs));
  for (const PointsInRuns& some : all) {
    if (aggregate.target.empty()) {
      for (int32_t begin = 0; const int32_t end : some.ends)
        counts.UnsafeAppend(end - std::exchange(begin, end));
      continue;
    }
    int64_t count = 0;
    const auto add = [&](int64_t begin, int64_t end) { count += end - begin; };
    VisitValid(*some.InputOf(aggregate), some.ends, add,
               [&] { counts.UnsafeAppend(std::exchange(count, 0)); });
  }
  return counts.Finish();
}

template <typename Float>
Result<arrow::Datum> SumRuns(const compute::Aggregate& aggregate, std::span<const PointsInRuns> all,
                             int64_t runs) {
  arrow::DoubleBuilder sums;
  ARROW_RETURN_NOT_OK(sums.Reserve(runs));
  for (const PointsInRuns& some : all) {
    const auto* values = some.InputOf(aggregate)->GetValues<Float>(1);
    std::optional<double> sum;
    const auto add = [&](int64_t begin, int64_t end) {
      sum = std::accumulate(values + begin, values + end, sum.value_or(0));
    };
    VisitValid(*some.InputOf(aggregate), some.ends, add, [&] {
      sum ? sums.UnsafeAppend(*sum) : sums.UnsafeAppendNull();
      sum.reset();
    });
  }
  return sums.Finish();
}

/// Arrow's kernels store a group's total after each point, which is slow within a run.
Result<arrow::Datum> AggregateRuns(const compute::Aggregate& aggregate,
                                   std::span<const PointsInRuns> all, int64_t runs) {
  if (aggregate.function == "count" || aggregate.function == "count_all")
    return CountRuns(aggregate, all, runs);
  if (aggregate.function == "sum") {
    const arrow::Type::type type = all[0].InputOf(aggregate)->type->id();
    if (type == arrow::Type::FLOAT) return SumRuns<float>(aggregate, all, runs);
    if (type == arrow::Type::DOUBLE) return SumRuns<double>(aggregate, all, runs);
  }
  return AggregateInArrow(aggregate, all, runs);
}

}  // namespace

Result<arrow::ChunkedArrayVector> AggregateKeyRuns(std::vector<sql::PointColumns>& all,
                                                   int num_keys,
                                                   std::span<const compute::Aggregate> aggregates) {
  std::vector<PointsInRuns> taken;
  int64_t runs = 0;
  for (sql::PointColumns& points : std::exchange(all, {})) {
    if (std::optional<Runs> found = FindRuns(points, num_keys)) {
      runs += std::ssize(found->ends);
      taken.push_back({std::move(*found), std::move(points)});
    } else {
      all.push_back(std::move(points));
    }
  }
  arrow::ChunkedArrayVector columns;
  if (taken.empty()) return columns;
  ARROW_RETURN_NOT_OK(sql::LoadArrowFunctions());
  for (int key = 0; key < num_keys; ++key) {
    arrow::ArrayVector chunks;
    for (const PointsInRuns& some : taken) {
      const arrow::Int32Array firsts(std::ssize(some.firsts), arrow::Buffer::Wrap(some.firsts));
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum keys,
                            sql::CallArrow("array_take", {some.points.columns[key], firsts}));
      chunks.push_back(keys.make_array());
    }
    columns.push_back(std::make_shared<arrow::ChunkedArray>(std::move(chunks)));
  }
  for (const compute::Aggregate& aggregate : aggregates) {
    ARROW_ASSIGN_OR_RAISE(const arrow::Datum values, AggregateRuns(aggregate, taken, runs));
    columns.push_back(std::make_shared<arrow::ChunkedArray>(values.make_array()));
  }
  return columns;
}

}  // namespace lance_nd::read
