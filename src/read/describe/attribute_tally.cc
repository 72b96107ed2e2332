#include "read/describe/attribute_tally.h"

#include <cmath>

#include <arrow/scalar.h>

#include "model/values/values.h"

namespace lance_nd::read {
namespace {

constexpr size_t kCommonValues = 10;

Ranges RowsWithValue(const model::Part& part) {
  Ranges having = Intersection(part.rows, model::ValidPositions(*part.values));
  if (!arrow::is_floating(part.values->type_id())) return having;
  return model::RowsWhere(
      having, [&](int64_t row) { return !std::isnan(*model::NumberAt(*part.values, row)); });
}

}  // namespace

AttributeTally::AttributeTally(model::Names& names, model::Fields fields)
    : fields_(std::move(fields)), reader_(model::MakeAttributeReader(names, {.fields = fields_})) {}

Status AttributeTally::Add(SurveyedBatch& batch) {
  model::Parts parts;
  ARROW_RETURN_NOT_OK(
      reader_->Read(batch.rows, Complement({}, batch.rows.size()), model::Depth::kValues, parts));
  std::vector<Run> runs;
  std::string key;
  for (const model::Part& part : parts) {
    const Ranges having = RowsWithValue(part);
    for (const Range& range : having) {
      const bool is_uniform = model::IsSameInAll(*part.values, {&range, 1});
      const int64_t step = is_uniform ? range.size() : 1;
      for (int64_t row = range.begin; row < range.end; row += step) {
        key.clear();
        AppendValueKey(*part.values, row, key);
        const uint64_t hash = Checksum(AsBytes(key));
        if (runs.empty() || runs.back().hash != hash) runs.push_back({hash});
        runs.back().seen.Add({step, batch.locations[row]});
        runs.back().last = batch.locations[row + step - 1];
      }
    }
  }
  const std::scoped_lock lock(mutex_);
  runs_.insert(runs_.end(), runs.begin(), runs.end());
  return Status::OK();
}

void AttributeTally::MergeRuns() {
  std::ranges::sort(runs_, {}, &Run::hash);
  size_t kept = 0;
  for (const Run& run : runs_) {
    if (kept == 0 || runs_[kept - 1].hash != run.hash) {
      runs_[kept++] = run;
      continue;
    }
    runs_[kept - 1].seen.Add(run.seen);
    runs_[kept - 1].last = std::max(runs_[kept - 1].last, run.last);
  }
  runs_.resize(kept);
}

Result<model::ScalarPtr> AttributeTally::ValueIn(FragmentColumns& columns,
                                                 model::RecordCache& records,
                                                 RowLocation row) const {
  const StoredBatch stored(columns, {{row.row, int64_t{row.row} + 1}});
  model::Rows rows(stored, records);
  model::Parts parts;
  ARROW_RETURN_NOT_OK(reader_->Read(rows, Complement({}, 1), model::Depth::kValues, parts));
  if (parts.empty()) return Corrupt("the attribute '{}' changed while it was read", name());
  return parts[0].values->GetScalar(0);
}

Result<AttributeSummary> AttributeTally::Finish(const OpenFragment& open,
                                                model::RecordCache& records) {
  MergeRuns();
  AttributeSummary summary{.name = name(), .distinct = std::ssize(runs_)};
  for (const Run& run : runs_) summary.rows += run.seen.rows;
  const size_t count = std::min(kCommonValues, runs_.size());
  std::ranges::partial_sort(runs_, runs_.begin() + count, {}, [](const Run& run) {
    return std::pair(-run.seen.rows, run.seen.first);
  });
  for (const Run& run : std::span(runs_).first(count)) {
    ARROW_ASSIGN_OR_RAISE(auto value,
                          ValueIn(*open(run.seen.first.fragment), records, run.seen.first));
    summary.common.push_back({std::move(value), run.seen.rows});
  }
  if (count > 0) repeats_ = {summary.rows - summary.distinct, runs_[0].seen.first, runs_[0].last};
  runs_ = {};
  return summary;
}

}  // namespace lance_nd::read
