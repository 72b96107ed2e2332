#include "lance_nd/scanner.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>

#include "base/exceptions.h"
#include "base/tasks.h"
#include "read/plan/batch_queue.h"
#include "read/plan/row_order.h"
#include "read/rows/row_reader.h"
#include "read/table.h"

namespace lance_nd {

class Scanner::Impl {
 public:
  Impl(ScanOptions options, read::ScanPlan plan, read::Projection projection)
      : options_(std::move(options)),
        plan_(std::move(plan)),
        projection_(std::move(projection)),
        queue_(plan_, [this](size_t fragment) { return Cut(fragment); }, options_.limit) {}

  Result<std::optional<Dataset>> Next() {
    // A scan that has failed must not go on as if those rows did not exist.
    if (failure_.ok() && ready_.empty())
      failure_ =
          RunCatching([&] { return plan_.Explain(order_ ? DecodeInOrder() : DecodeMore()); });
    ARROW_RETURN_NOT_OK(failure_);
    if (ready_.empty()) return std::nullopt;
    address_ = ready_.front().first;
    Dataset dataset = std::move(ready_.front().second);
    ready_.pop_front();
    if (options_.values) failure_ = RunCatching([&] { return Join(dataset); });
    ARROW_RETURN_NOT_OK(failure_);
    return dataset;
  }

  RowAddress address() const { return address_; }

  Status FindOrder() {
    ARROW_ASSIGN_OR_RAISE(auto order, read::OrderRows(plan_, options_.order_by));
    const int64_t count = std::min(std::ssize(order), options_.limit.value_or(INT64_MAX));
    order_.emplace(order.begin(), order.begin() + count);
    return Status::OK();
  }

 private:
  struct Batch : read::RowBatch {
    int64_t fragment;
    std::shared_ptr<const read::RowReader> reader;
  };

  Result<std::shared_ptr<const read::RowReader>> Open(read::FragmentColumns& columns) const {
    ARROW_ASSIGN_OR_RAISE(auto reader, read::RowReader::Open(columns.snapshot(), columns.reader(),
                                                             projection_, options_.values));
    return std::make_shared<const read::RowReader>(std::move(reader));
  }

  // Only as a row leaves, so that a scan holds one large row at a time.
  Status Join(Dataset& dataset) const {
    const table::Snapshot& snapshot = *plan_.snapshot();
    const table::Fragment& fragment = snapshot.manifest().fragments[address_.fragment];
    ARROW_ASSIGN_OR_RAISE(const auto all,
                          read::FindSplitVariables(snapshot, fragment, address_.row));
    for (const read::SplitVariable& split : all) {
      ARROW_RETURN_NOT_OK(options_.stop.Poll());
      ARROW_RETURN_NOT_OK(snapshot.Explain(read::JoinInto(split, dataset)));
    }
    return Status::OK();
  }

  Result<std::vector<Batch>> Cut(size_t index) const {
    ARROW_ASSIGN_OR_RAISE(const read::Selected selected, plan_.Select(index));
    std::vector<Batch> batches;
    if (selected.rows.empty()) return batches;
    ARROW_ASSIGN_OR_RAISE(const auto reader, Open(*selected.columns));
    for (read::RowBatch& batch : read::CutIntoBatches(
             reader->Weigh(), selected.rows, options_.batch_size, options_.batch_size_bytes)) {
      batches.push_back({std::move(batch), static_cast<int64_t>(index), reader});
    }
    return batches;
  }

  Status DecodeMore() {
    ARROW_ASSIGN_OR_RAISE(const std::vector<Batch> batches, queue_.Next());
    return Decode(batches);
  }

  // Takes the next rows that fill the batches, reads them fragment by fragment, and puts them back
  // in order.
  Status DecodeInOrder() {
    if (std::ssize(open_) >= read::kMostOpenFragments) open_.clear();
    std::map<sql::RowPlace, size_t> window;
    double room = static_cast<double>(options_.batch_size_bytes) *
                  read::BatchesAtOnce(plan_.snapshot()->store());
    while (!order_->empty() &&
           (window.empty() || (room > 0 && std::ssize(window) < options_.batch_size))) {
      const sql::RowPlace next = order_->front();
      if (!open_.contains(next.set)) {
        if (std::ssize(open_) >= read::kMostOpenFragments) break;
        ARROW_RETURN_NOT_OK(OpenAhead());
      }
      room -= open_[next.set].second[next.row];
      window.emplace(next, window.size());
      order_->pop_front();
    }
    std::vector<Batch> batches;
    for (const auto& [place, position] : window) {
      if (batches.empty() || batches.back().fragment != place.set)
        batches.push_back({{}, place.set, open_[place.set].first});
      Extend(batches.back().rows, {place.row, place.row + 1});
    }
    ARROW_RETURN_NOT_OK(Decode(batches));
    std::ranges::sort(ready_, {},
                      [&](const auto& row) { return window[{row.first.fragment, row.first.row}]; });
    return Status::OK();
  }

  // Opens some of the fragments that the next rows lie in.
  Status OpenAhead() {
    std::vector<int64_t> fresh;
    for (int64_t i = 0; i < std::min<int64_t>(std::ssize(*order_), read::kMostOpenFragments) &&
                        std::ssize(fresh) < plan_.threads();
         ++i) {
      if (open_.try_emplace((*order_)[i].set).second) fresh.push_back((*order_)[i].set);
    }
    const auto open_one = [&](size_t index) -> Status {
      ARROW_ASSIGN_OR_RAISE(const auto reader, Open(*plan_.Open(fresh[index])));
      open_.at(fresh[index]) = {reader, reader->Weigh().PerRow()};
      return Status::OK();
    };
    return ParallelFor(fresh.size(), open_one, plan_.threads());
  }

  Status Decode(std::span<const Batch> batches) {
    ARROW_RETURN_NOT_OK(options_.stop.Poll());
    std::vector<std::vector<Dataset>> decoded(batches.size());
    const auto decode = [&](size_t index) {
      return batches[index].reader->Read(batches[index].rows).Value(&decoded[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(batches.size(), decode, plan_.threads()));
    for (size_t index = 0; index < batches.size(); ++index) {
      auto next = decoded[index].begin();
      for (const Range& range : batches[index].rows) {
        for (int64_t row = range.begin; row < range.end; ++row)
          ready_.emplace_back(RowAddress{batches[index].fragment, row}, std::move(*next++));
      }
    }
    return Status::OK();
  }

  const ScanOptions options_;
  read::ScanPlan plan_;
  const read::Projection projection_;
  read::BatchQueue<Batch> queue_;
  /// For `order_by`: the rows still to come, and some fragments with the weights of their rows.
  std::optional<std::deque<sql::RowPlace>> order_;
  std::map<int64_t, std::pair<std::shared_ptr<const read::RowReader>, std::vector<double>>> open_;
  std::deque<std::pair<RowAddress, Dataset>> ready_;
  RowAddress address_;
  Status failure_;
};

Result<Scanner> Scanner::Open(const Table& table, const ScanOptions& options) try {
  if (options.limit && *options.limit < 0) return InvalidArgument("the limit must not be negative");
  ARROW_ASSIGN_OR_RAISE(auto projection, read::Project(*read::SnapshotOf(table), options.project));
  ARROW_ASSIGN_OR_RAISE(auto plan, read::ScanPlan::Make(read::SnapshotOf(table), options));
  if (options.fragments) ARROW_RETURN_NOT_OK(plan.KeepOnly(*options.fragments));
  auto impl = std::make_unique<Impl>(options, std::move(plan), std::move(projection));
  if (!options.order_by.empty()) ARROW_RETURN_NOT_OK(impl->FindOrder());
  return Scanner(std::move(impl));
} catch (...) {
  return CaughtError();
}

Scanner::Scanner(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Scanner::Scanner(Scanner&&) noexcept = default;
Scanner& Scanner::operator=(Scanner&&) noexcept = default;
Scanner::~Scanner() = default;

Result<std::optional<Dataset>> Scanner::Next() try { return impl_->Next(); } catch (...) {
  return CaughtError();
}

RowAddress Scanner::address() const { return impl_->address(); }

Result<int64_t> CountRows(const Table& table, const RowSelection& selection) try {
  // Only a filter needs the schema, and then loads it.
  ARROW_ASSIGN_OR_RAISE(const auto plan,
                        read::ScanPlan::Make(TableAccess::SnapshotOf(table), selection));
  if (plan.selects_all()) return table.num_rows();
  std::atomic<int64_t> count = 0;
  ARROW_RETURN_NOT_OK(plan.ForEachSelected([&](size_t, read::Selected& selected) {
    count += Count(std::exchange(selected.rows, {}));
    return Status::OK();
  }));
  return count.load();
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
