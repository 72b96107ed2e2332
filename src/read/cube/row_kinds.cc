#include <algorithm>
#include <numeric>
#include <set>
#include <unordered_map>

#include <arrow/array/array_binary.h>
#include <arrow/array/concatenate.h>

#include "base/exceptions.h"
#include "lance_nd/cube.h"
#include "model/columns.h"
#include "read/cube/batch_kinds.h"
#include "read/cube/cell_bytes.h"
#include "read/plan/scan_plan.h"
#include "read/rows/row_reader.h"
#include "read/table.h"

namespace lance_nd {
namespace {

using read::ColumnPath;

// Small enough for a batch's columns to stay in the processor's cache.
constexpr int64_t kBatchRows = 2048;
constexpr int64_t kBatchBytes = 4 << 20;

void KeepSharedAttributes(const read::Kind& kind, Dataset& sample) {
  // A global attribute has no owner.
  std::set<std::pair<std::string_view, std::string_view>> shared;
  for (const read::SharedAttribute& one : kind.shared) {
    const bool is_global = one.column->name == model::kGlobalAttrs;
    shared.emplace(is_global ? std::string_view() : model::LogicalName(*one.column),
                   model::LogicalName(*one.field));
  }
  const auto keep = [&](std::string_view owner, std::vector<Attribute>& attrs) {
    std::erase_if(attrs, [&](const Attribute& one) {
      return !read::DecidesKind(one.name, owner.empty()) && !shared.contains({owner, one.name});
    });
  };
  keep("", sample.attrs);
  for (Variable& variable : sample.variables) keep(variable.name, variable.attrs);
}

}  // namespace

class RowKinds::Impl {
 public:
  Status Open(const Table& table, const RowSelection& selection, Records records) {
    snapshot_ = read::SnapshotOf(table);
    ARROW_ASSIGN_OR_RAISE(plan_, read::ScanPlan::Make(snapshot_, selection));
    std::vector<Ranges> rows(snapshot_->manifest().fragments.size());
    ARROW_RETURN_NOT_OK(plan_->Settle([&](size_t fragment, const read::Selected& selected) {
      rows[fragment] = selected.rows;
      return Status::OK();
    }));
    for (int64_t fragment = 0; fragment < std::ssize(rows); ++fragment) {
      first_rows_.push_back(std::ssize(addresses_));
      for (const Range& range : rows[fragment]) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          addresses_.push_back({fragment, row});
        }
      }
    }
    by_source_.resize(addresses_.size());
    std::iota(by_source_.begin(), by_source_.end(), 0);
    if (addresses_.size() == 1) {
      kinds_ = {0};
      ARROW_RETURN_NOT_OK(ReadSamples(addresses_));
    } else {
      ARROW_RETURN_NOT_OK(FindKinds(records, selection.stop));
      ARROW_RETURN_NOT_OK(SortBySource(selection.stop));
    }
    plan_->StopOn({});  // Each later call brings its own.
    return Status::OK();
  }

  Result<arrow::ArrayVector> ReadAttribute(std::string_view name,
                                           const arrow::StopToken& stop) const {
    std::vector<ColumnPath> paths;
    if (const file::Field* attrs = snapshot_->FindColumn(model::kGlobalAttrs)) {
      for (const file::Field& field : attrs->children) {
        if (model::LogicalName(field) == name) paths.push_back({attrs->name, field.name});
      }
    }
    if (paths.empty() || addresses_.empty()) return arrow::ArrayVector();
    std::vector<arrow::ArrayVector> by_fragment(first_rows_.size());
    ARROW_RETURN_NOT_OK(plan_->ForEachSelected([&](size_t fragment, const read::Selected& some) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      return some.columns->Read(paths, some.rows).Value(&by_fragment[fragment]);
    }));
    arrow::ArrayVector fields;
    for (size_t field = 0; field < paths.size(); ++field) {
      arrow::ArrayVector parts;
      for (const arrow::ArrayVector& arrays : by_fragment) {
        if (!arrays.empty()) parts.push_back(arrays[field]);
      }
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(),
                            parts.size() == 1 ? parts[0] : arrow::Concatenate(parts));
    }
    return fields;
  }

  Result<std::vector<int64_t>> NumberCells(const std::string& variable,
                                           const arrow::StopToken& stop) const {
    ARROW_ASSIGN_OR_RAISE(const auto columns, read::ColumnsOfVariables(*snapshot_, {&variable, 1}));
    std::vector<int64_t> numbers(addresses_.size(), -1);
    std::mutex mutex;
    std::unordered_map<std::string, int64_t> known;
    const auto number = [&](const arrow::Array& cells, const std::string& column, int64_t first) {
      std::vector<int64_t> ends = read::FindChanges(cells);
      ends.push_back(cells.length());
      for (int64_t i = 0, begin = 0; i < std::ssize(ends); begin = ends[i++]) {
        if (cells.IsNull(begin)) continue;
        std::string key = column + '\0';
        read::AppendItem(cells, begin, key);
        const std::scoped_lock lock(mutex);
        std::fill_n(numbers.begin() + first + begin, ends[i] - begin,
                    known.emplace(std::move(key), known.size()).first->second);
      }
    };
    ARROW_RETURN_NOT_OK(plan_->ForEachSelected([&](size_t fragment, const read::Selected& some) {
      for (const file::Field* column : columns) {
        const ColumnPath path = {column->name, std::string(model::kValues)};
        if (!some.columns->Holds(path)) continue;
        ARROW_RETURN_NOT_OK(ForEachBatch(
            fragment, some, {&path, 1}, stop, [&](RangeSpan rows, int64_t first) -> Status {
              ARROW_ASSIGN_OR_RAISE(const auto cells, some.columns->Read({&path, 1}, rows));
              number(*cells[0], column->name, first);
              return Status::OK();
            }));
        // These rows have the same stand-in, whatever their values.
        ARROW_ASSIGN_OR_RAISE(const auto split, some.columns->SplitAmong(some.rows, *column));
        for (const auto& [row, unused] : split) {
          const int64_t place = first_rows_[fragment] + Count(Clip(some.rows, {0, row}));
          numbers[place] = std::ssize(numbers) + place;
        }
      }
      return Status::OK();
    }));
    return numbers;
  }

 private:
  friend class RowKinds;

  /// Calls `visit` side by side, with a batch and the place of its first row among all rows.
  Status ForEachBatch(size_t fragment, const read::Selected& selected,
                      std::span<const ColumnPath> paths, const arrow::StopToken& stop,
                      const std::function<Status(RangeSpan, int64_t)>& visit) const {
    ARROW_ASSIGN_OR_RAISE(const table::RowWeights weights, selected.columns->Weigh(paths));
    // On an object store each batch costs round trips.
    const int64_t scale = snapshot_->store().is_remote() ? 16 : 1;
    const auto batches = weights.Batches(selected.rows, scale * kBatchRows, scale * kBatchBytes);
    std::vector<int64_t> firsts = {first_rows_[fragment]};
    for (const Ranges& batch : batches) firsts.push_back(firsts.back() + Count(batch));
    return ParallelFor(batches.size(), [&](size_t index) {
      ARROW_RETURN_NOT_OK(stop.Poll());
      return visit(batches[index], firsts[index]);
    });
  }

  Status FindKinds(Records records, const arrow::StopToken& stop) {
    std::mutex mutex;
    std::map<int64_t, read::BatchKinds> batches;
    ARROW_RETURN_NOT_OK(plan_->ForEachSelected([&](size_t fragment, const read::Selected& some) {
      auto fields = read::OutlineFields::Of(*some.columns);
      if (Count(some.rows) > kBatchRows && !snapshot_->store().is_remote()) {
        ARROW_RETURN_NOT_OK(fields.DropVarying(*some.columns, some.rows));
      }
      std::vector<ColumnPath> paths(fields.deciding.size());
      std::ranges::transform(fields.deciding, paths.begin(), &read::OutlineField::path);
      return ForEachBatch(fragment, some, paths, stop, [&](RangeSpan rows, int64_t first) {
        ARROW_ASSIGN_OR_RAISE(auto batch,
                              read::BatchKinds::Find(*some.columns, fields, rows, records));
        const std::scoped_lock lock(mutex);
        batches.emplace(first, std::move(batch));
        return Status::OK();
      });
    }));
    read::KindNumbers numbers;
    std::vector<read::Kind*> kinds;
    std::vector<RowAddress> sampled;
    for (auto& [first, batch] : batches) {
      std::vector<int64_t> place_of;
      for (read::Kind& kind : batch.kinds) {
        const int64_t place = place_of.emplace_back(numbers.Of(kind.key, kind.codings));
        if (place == std::ssize(kinds)) {
          kinds.push_back(&kind);
          sampled.push_back({addresses_[first].fragment, kind.first_row});
          continue;
        }
        std::erase_if(kinds[place]->shared, [&](const read::SharedAttribute& one) {
          return !std::ranges::binary_search(kind.shared, one);
        });
      }
      for (const int64_t kind : batch.kind_of_row) kinds_.push_back(place_of[kind]);
    }
    ARROW_RETURN_NOT_OK(ReadSamples(sampled));
    for (size_t i = 0; i < kinds.size(); ++i) KeepSharedAttributes(*kinds[i], samples_[i]);
    return Status::OK();
  }

  /// The rows must ascend.
  Status ReadSamples(const std::vector<RowAddress>& rows) {
    std::vector<Ranges> wanted(first_rows_.size());
    for (const auto& [fragment, row] : rows) Extend(wanted[fragment], {row, row + 1});
    std::vector<std::vector<Dataset>> found(wanted.size());
    ARROW_RETURN_NOT_OK(plan_->ForEachSelected([&](size_t fragment, const read::Selected& some) {
      if (wanted[fragment].empty()) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(const auto reader,
                            read::RowReader::Open(*snapshot_, some.columns->reader(), {}, false));
      return reader.Read(wanted[fragment]).Value(&found[fragment]);
    }));
    for (std::vector<Dataset>& some : found) std::ranges::move(some, std::back_inserter(samples_));
    return Status::OK();
  }

  Status SortBySource(const arrow::StopToken& stop) {
    std::vector<std::string_view> paths(addresses_.size());
    arrow::ArrayVector held;
    for (const std::string_view name : {model::kSourceUri, model::kSourceFile}) {
      if (std::ranges::none_of(paths, &std::string_view::empty)) break;
      ARROW_ASSIGN_OR_RAISE(const auto fields, ReadAttribute(name, stop));
      for (const auto& field : fields) {
        if (field->type_id() != arrow::Type::STRING) continue;
        const auto& texts = static_cast<const arrow::StringArray&>(*held.emplace_back(field));
        for (int64_t row = 0; row < texts.length(); ++row) {
          if (paths[row].empty() && texts.IsValid(row)) paths[row] = texts.GetView(row);
        }
      }
    }
    const auto path_of = [&](int64_t row) { return std::pair(paths[row].empty(), paths[row]); };
    if (!std::ranges::is_sorted(by_source_, {}, path_of)) {
      std::ranges::stable_sort(by_source_, {}, path_of);
    }
    return Status::OK();
  }

  table::SnapshotPointer snapshot_;
  std::optional<read::ScanPlan> plan_;
  /// For each fragment, how many rows come before it.
  std::vector<int64_t> first_rows_;
  std::vector<RowAddress> addresses_;
  std::vector<int64_t> kinds_, by_source_;
  std::vector<Dataset> samples_;
};

Result<RowKinds> RowKinds::Open(const Table& table, const RowSelection& selection,
                                Records records) try {
  auto impl = std::make_shared<Impl>();
  ARROW_RETURN_NOT_OK(impl->Open(table, selection, records));
  RowKinds kinds;
  kinds.impl_ = std::move(impl);
  return kinds;
} catch (...) {
  return CaughtError();
}

const std::vector<RowAddress>& RowKinds::addresses() const { return impl_->addresses_; }

const std::vector<int64_t>& RowKinds::kinds() const { return impl_->kinds_; }

const std::vector<Dataset>& RowKinds::samples() const { return impl_->samples_; }

const std::vector<int64_t>& RowKinds::by_source() const { return impl_->by_source_; }

Result<arrow::ArrayVector> RowKinds::ReadAttribute(std::string_view name,
                                                   const arrow::StopToken& stop) const try {
  return impl_->ReadAttribute(name, stop);
} catch (...) {
  return CaughtError();
}

Result<std::vector<int64_t>> RowKinds::NumberCells(std::string_view variable,
                                                   const arrow::StopToken& stop) const try {
  return impl_->NumberCells(std::string(variable), stop);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
