#include "read/points/groups.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>

#include <arrow/acero/exec_plan.h>
#include <arrow/acero/options.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_aggregate.h>
#include <arrow/util/byte_size.h>

#include "base/memory.h"
#include "base/tasks.h"
#include "base/wording.h"
#include "read/points/key_runs.h"
#include "sql/limits.h"

namespace lance_nd::read {
namespace {

using arrow::compute::Aggregate;
using Call = sql::Grouping::Call;
using Summary = std::shared_ptr<arrow::Table>;

/// A merge takes several times the memory of its groups.
constexpr int64_t kMemoryPerGroupByte = 8;

/// Groups by the first columns, on this thread.
Result<Summary> RunAcero(Summary table, int num_keys, std::vector<Aggregate> aggregates) {
  namespace acero = arrow::acero;
  ARROW_RETURN_NOT_OK(sql::LoadArrowFunctions());
  std::vector<arrow::FieldRef> keys(num_keys);
  std::iota(keys.begin(), keys.end(), 0);
  for (Aggregate& aggregate : aggregates) {
    if (num_keys > 0) aggregate.function.insert(0, "hash_");
  }
  acero::QueryOptions options;
  options.use_threads = false;
  options.unaligned_buffer_handling = acero::UnalignedBufferHandling::kReallocate;
  return acero::DeclarationToTable(
      acero::Declaration::Sequence(
          {{"table_source", acero::TableSourceNodeOptions(std::move(table))},
           {"aggregate", acero::AggregateNodeOptions(std::move(aggregates), std::move(keys))}}),
      std::move(options));
}

Result<Summary> WithColumn(const arrow::Table& table, int place, const model::ArrayPtr& values) {
  return table.AddColumn(place, arrow::field("", values->type()),
                         std::make_shared<arrow::ChunkedArray>(values));
}

/// Acero has no least or greatest of durations, so it gets their numbers.
std::shared_ptr<arrow::Schema> WithoutDurations(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  for (auto& field : fields) {
    if (field->type()->id() == arrow::Type::DURATION) field = field->WithType(arrow::int64());
  }
  return arrow::schema(std::move(fields));
}

template <typename Value>
Result<model::ArrayPtr> DoublesOf(int64_t length, const Value& value_at) {
  arrow::DoubleBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(length));
  for (int64_t i = 0; i < length; ++i) {
    const std::optional<double> value = value_at(i);
    value ? builder.UnsafeAppend(*value) : builder.UnsafeAppendNull();
  }
  return builder.Finish();
}

}  // namespace

/// Which running aggregates the calls need, and how those are made, merged and finished. A summary
/// has the keys, or a constant if there are none, and then a column for each measure.
class Groups::Recipe {
 public:
  Recipe(const sql::Grouping& grouping, std::shared_ptr<arrow::Schema> points)
      : calls_(grouping.calls()),
        points_(std::move(points)),
        inputs_(WithoutDurations(*points_)),
        num_keys_(static_cast<int>(grouping.num_keys())),
        first_measure_(std::max(num_keys_, 1)) {
    for (const Call& call : calls_) {
      for (const std::string_view function : FunctionsFor(call)) {
        const Measure measure{function, call.input};
        if (std::ranges::count(measures_, measure) == 0) measures_.push_back(measure);
      }
    }
  }

  /// The summary of no points. It comes before any other.
  Result<Summary> Start() {
    ARROW_ASSIGN_OR_RAISE(Summary none, HashAndAggregate({}));
    summary_ = none->schema();
    return none;
  }

  /// A key may be in several of their lines.
  Result<std::vector<Summary>> Summarise(std::vector<sql::PointColumns> all) const {
    for (sql::PointColumns& points : all) {
      for (model::ArrayPtr& column : points.columns) {
        if (column->type_id() == arrow::Type::DURATION)
          ARROW_RETURN_NOT_OK(column->View(arrow::int64()).Value(&column));
      }
    }
    std::vector<Summary> partials;
    if (num_keys_ > 0) {
      ARROW_ASSIGN_OR_RAISE(auto runs, AggregateKeyRuns(all, num_keys_, AggregatesOfPoints()));
      if (!runs.empty()) partials.push_back(arrow::Table::Make(summary_, std::move(runs)));
    }
    if (!all.empty()) ARROW_RETURN_NOT_OK(HashAndAggregate(all).Value(&partials.emplace_back()));
    return partials;
  }

  /// The result has one chunk in each column.
  Result<Summary> Merge(std::vector<Summary> partials) const {
    ARROW_ASSIGN_OR_RAISE(Summary all, arrow::ConcatenateTables(std::exchange(partials, {})));
    std::vector<Aggregate> aggregates;
    bool has_variance = false;
    for (int column = first_measure_; const auto& [function, input] : measures_) {
      const bool is_extreme = function == "min" || function == "max";
      aggregates.emplace_back(std::string(is_extreme ? function : "sum"), column++, "");
      has_variance |= function == "variance";
    }
    if (has_variance) {
      std::vector<int32_t> lines(all->num_rows());
      std::iota(lines.begin(), lines.end(), 0);
      aggregates.emplace_back("list", all->num_columns(), "");
      const auto numbers = std::make_shared<arrow::Int32Array>(
          all->num_rows(), arrow::Buffer::FromVector(std::move(lines)));
      ARROW_ASSIGN_OR_RAISE(all, WithColumn(*all, all->num_columns(), numbers));
    }
    ARROW_ASSIGN_OR_RAISE(Summary merged, RunAcero(all, first_measure_, std::move(aggregates)));
    ARROW_ASSIGN_OR_RAISE(merged, merged->CombineChunks());
    arrow::ChunkedArrayVector columns = merged->columns();
    for (size_t i = 0; i < measures_.size() && merged->num_rows() > 0; ++i) {
      if (measures_[i].function != "variance") continue;
      ARROW_ASSIGN_OR_RAISE(auto variances, PoolVariances(*all, *merged, measures_[i].input));
      columns[first_measure_ + i] = std::make_shared<arrow::ChunkedArray>(std::move(variances));
    }
    columns.resize(summary_->num_fields());
    return arrow::Table::Make(summary_, std::move(columns));
  }

  Result<Summary> Finish(const arrow::Table& merged) const {
    arrow::ArrayVector columns;
    arrow::FieldVector fields;
    for (int i = 0; i < num_keys_; ++i) {
      ARROW_ASSIGN_OR_RAISE(const auto keys, WholeColumn(merged, i));
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), keys->View(points_->field(i)->type()));
    }
    for (const Call& call : calls_) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), FinishCall(merged, call));
    }
    for (const auto& column : columns) fields.push_back(arrow::field("", column->type()));
    return arrow::Table::Make(arrow::schema(std::move(fields)), columns);
  }

  std::atomic<bool> is_over_limit = false;

 private:
  /// The count, sum and variance of each group's values of one input.
  struct Moments {
    sql::DatumView counts, sums, variances;

    double Mean(int64_t i) const { return sums.Real(i) / counts.Real(i); }
  };

  struct Measure {
    /// One of Acero's.
    std::string_view function;
    std::optional<size_t> input;

    bool operator==(const Measure&) const = default;
  };

  static std::vector<std::string_view> FunctionsFor(const Call& call) {
    switch (call.aggregate) {
      case sql::Aggregate::kCount:
        return {"count"};
      case sql::Aggregate::kSum:
        return {"sum"};
      case sql::Aggregate::kMin:
        return {"min"};
      case sql::Aggregate::kMax:
        return {"max"};
      case sql::Aggregate::kAvg:
        return {"count", "sum"};
      default:
        return {"count", "sum", "variance", "min", "max"};
    }
  }

  std::vector<Aggregate> AggregatesOfPoints() const {
    std::vector<Aggregate> aggregates;
    aggregates.reserve(measures_.size());
    for (const auto& [function, input] : measures_) {
      aggregates.push_back(input ? Aggregate(std::string(function), static_cast<int>(*input), "")
                                 : Aggregate("count_all", ""));
    }
    return aggregates;
  }

  Result<Summary> HashAndAggregate(std::span<const sql::PointColumns> all) const {
    arrow::RecordBatchVector batches;
    for (const sql::PointColumns& points : all)
      batches.push_back(arrow::RecordBatch::Make(inputs_, points.length, points.columns));
    ARROW_ASSIGN_OR_RAISE(Summary table, arrow::Table::FromRecordBatches(inputs_, batches));
    ARROW_ASSIGN_OR_RAISE(table, RunAcero(std::move(table), num_keys_, AggregatesOfPoints()));
    if (num_keys_ > 0) return table;
    ARROW_ASSIGN_OR_RAISE(const auto constant, arrow::MakeArrayOfNull(arrow::int8(), 1));
    return WithColumn(*table, 0, constant);
  }

  static Result<model::ArrayPtr> WholeColumn(const arrow::Table& table, int column) {
    const auto& chunks = table.column(column)->chunks();
    if (chunks.empty()) return arrow::MakeEmptyArray(table.field(column)->type());
    return chunks.size() == 1 ? chunks[0] : arrow::Concatenate(chunks);
  }

  Result<model::ArrayPtr> ColumnOf(const arrow::Table& summary, const Measure& measure) const {
    const auto index = std::ranges::find(measures_, measure) - measures_.begin();
    return WholeColumn(summary, first_measure_ + static_cast<int>(index));
  }

  Result<Moments> MomentsOf(const arrow::Table& summary, std::optional<size_t> input) const {
    ARROW_ASSIGN_OR_RAISE(const auto counts, ColumnOf(summary, {"count", input}));
    ARROW_ASSIGN_OR_RAISE(const auto sums, ColumnOf(summary, {"sum", input}));
    ARROW_ASSIGN_OR_RAISE(const auto variances, ColumnOf(summary, {"variance", input}));
    return Moments{sql::DatumView(counts), sql::DatumView(sums), sql::DatumView(variances)};
  }

  /// From deviations alone, since a sum of squares loses its digits where the mean is large. The
  /// last column of `merged` lists each group's lines in `all`.
  Result<model::ArrayPtr> PoolVariances(const arrow::Table& all, const arrow::Table& merged,
                                        std::optional<size_t> input) const {
    ARROW_ASSIGN_OR_RAISE(const Moments parts, MomentsOf(all, input));
    ARROW_ASSIGN_OR_RAISE(const Moments wholes, MomentsOf(merged, input));
    const sql::DatumView lists(merged.columns().back()->chunk(0));
    const sql::DatumView lines(lists.Items());
    return DoublesOf(merged.num_rows(), [&](int64_t group) {
      double variance = 0;
      for (auto [i, end] = lists.Span(group); i < end; ++i) {
        const auto line = static_cast<int64_t>(lines.Integer(i));
        if (parts.counts.Integer(line) == 0) continue;
        const double distance = parts.Mean(line) - wholes.Mean(group);
        variance += (parts.variances.Real(line) + distance * distance) * parts.counts.Real(line) /
                    wholes.counts.Real(group);
      }
      return variance;
    });
  }

  Result<model::ArrayPtr> FinishCall(const arrow::Table& merged, const Call& call) const {
    std::vector<sql::DatumView> in;
    for (const std::string_view function : FunctionsFor(call)) {
      ARROW_ASSIGN_OR_RAISE(model::ArrayPtr values, ColumnOf(merged, {function, call.input}));
      if (call.aggregate == sql::Aggregate::kCount || call.aggregate == sql::Aggregate::kSum)
        return values;
      if (call.aggregate == sql::Aggregate::kMin || call.aggregate == sql::Aggregate::kMax)
        return values->View(points_->field(static_cast<int>(*call.input))->type());
      in.emplace_back(values);
    }
    return DoublesOf(merged.num_rows(), [&](int64_t i) -> std::optional<double> {
      const double count = in[0].Real(i);
      if (call.aggregate == sql::Aggregate::kAvg)
        return count > 0 ? std::optional(in[1].Real(i) / count) : std::nullopt;
      if (count < 2) return std::nullopt;
      // Rounding must not give equal values a spread.
      return in[3].Real(i) < in[4].Real(i) ? std::sqrt(in[2].Real(i) * count / (count - 1)) : 0;
    });
  }

  const std::vector<Call> calls_;
  const std::shared_ptr<arrow::Schema> points_;
  const std::shared_ptr<arrow::Schema> inputs_;
  const int num_keys_;
  const int first_measure_;
  std::vector<Measure> measures_;
  std::shared_ptr<arrow::Schema> summary_;
};

Result<Groups> Groups::Make(const sql::Grouping& grouping,
                            const std::shared_ptr<arrow::Schema>& points) {
  Groups groups(std::make_shared<Recipe>(grouping, points),
                std::min(sql::kMaxGroupBytes, MemoryCeiling() / kMemoryPerGroupByte));
  ARROW_ASSIGN_OR_RAISE(groups.partials_.emplace_back(), groups.recipe_->Start());
  return groups;
}

bool Groups::is_over_limit() const { return recipe_->is_over_limit; }

Status Groups::AddInOrder(size_t count, const OpenPoints& open, int threads) {
  const int64_t at_once = std::min<int64_t>(threads, static_cast<int64_t>(count));
  const int64_t bytes_of_one =
      std::min(max_bytes_, MemoryCeiling() / kMemoryPerGroupByte / at_once);
  std::vector<std::vector<TablePtr>> partials(count);
  std::vector<std::atomic<bool>> are_done(count);
  std::mutex mutex;
  size_t next = 0;
  const auto add_those_done = [&]() -> Status {
    while (next < count && are_done[next]) {
      for (TablePtr& partial : partials[next++]) ARROW_RETURN_NOT_OK(Add(std::move(partial)));
    }
    return Status::OK();
  };
  const auto add_one = [&](size_t index) -> Status {
    Groups own(recipe_, bytes_of_one);
    {
      ARROW_ASSIGN_OR_RAISE(const auto points, open(index));
      ARROW_RETURN_NOT_OK(own.AddPoints(*points));
    }
    partials[index] = std::move(own.partials_);
    are_done[index] = true;
    // To wait for another thread's merge is worth it only to keep large results from piling up.
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock && own.merged_bytes_ == 0) return Status::OK();
    if (!lock) lock.lock();
    if (is_over_limit()) return Status::OK();  // The thread that found that out tells.
    return add_those_done();
  };
  ARROW_RETURN_NOT_OK(ParallelFor(count, add_one, threads));
  return add_those_done();
}

Status Groups::AddPoints(sql::PointSource& source) {
  constexpr int64_t kBytesAtOnce = 4 << 20;
  std::vector<sql::PointColumns> batches;
  int64_t bytes = 0;
  for (bool has_more = true; has_more;) {
    ARROW_ASSIGN_OR_RAISE(sql::PointColumns points, source.Next());
    has_more = points.length > 0;
    if (has_more) {
      bytes += points.length;
      for (const auto& column : points.columns) bytes += sql::BytesOfCells(column);
      batches.push_back(std::move(points));
    }
    if (batches.empty() || (has_more && bytes < kBytesAtOnce)) continue;
    ARROW_ASSIGN_OR_RAISE(auto partials, recipe_->Summarise(std::exchange(batches, {})));
    for (TablePtr& partial : partials) ARROW_RETURN_NOT_OK(Add(std::move(partial)));
    bytes = 0;
  }
  return Status::OK();
}

Status Groups::Add(TablePtr partial) {
  constexpr int64_t kBytesWorthAMerge = 1 << 20;
  added_bytes_ += arrow::util::TotalBufferSize(*partial);
  partials_.push_back(std::move(partial));
  // Each merge has twice the lines of the one before, so all together take linear time.
  return added_bytes_ > std::max(merged_bytes_, kBytesWorthAMerge) ? Merge() : Status::OK();
}

Status Groups::Merge() {
  ARROW_ASSIGN_OR_RAISE(TablePtr merged, recipe_->Merge(std::exchange(partials_, {})));
  merged_bytes_ = arrow::util::TotalBufferSize(*merged);
  added_bytes_ = 0;
  const bool are_too_many = merged->num_rows() > sql::kMaxGroups;
  partials_ = {std::move(merged)};
  if (!are_too_many && merged_bytes_ <= max_bytes_) return Status::OK();
  recipe_->is_over_limit = true;
  return InvalidArgument(
      "{}; group by coarser values, as in floor(x / 10) * 10 or date_trunc('month', time), or ask "
      "about a part at a time with --where",
      are_too_many
          ? fmt::format("the query has more than {} groups", sql::kMaxGroups)
          : fmt::format("the groups of the query take more than {}", FormatSize(max_bytes_)));
}

Result<std::shared_ptr<arrow::Table>> Groups::Finish() {
  ARROW_RETURN_NOT_OK(Merge());
  return recipe_->Finish(*partials_[0]);
}

}  // namespace lance_nd::read
