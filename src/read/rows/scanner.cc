#include "lance_nd/scanner.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <set>

#include "base/tasks.h"
#include "model/columns.h"
#include "read/plan/row_batches.h"
#include "read/plan/row_order.h"
#include "read/plan/stats_link.h"
#include "read/rows/row_reader.h"
#include "read/table.h"

namespace lance_nd {
namespace {

Status CheckFragmentPositions(const Table& table, std::span<const int64_t> positions) {
  std::set<int64_t> seen;
  for (const int64_t position : positions) {
    if (position < 0 || position >= table.num_fragments()) {
      return InvalidArgument("there is no fragment {}; the table has {}, counted from 0", position,
                             table.num_fragments());
    }
    if (!seen.insert(position).second)
      return InvalidArgument("fragment {} is given twice", position);
  }
  return Status::OK();
}

}  // namespace

class Scanner::Impl {
 public:
  Impl(table::SnapshotPointer snapshot, ScanOptions options, read::Selector selector,
       std::optional<std::vector<const file::Field*>> projection)
      : snapshot_(std::move(snapshot)),
        options_(std::move(options)),
        selector_(std::move(selector)),
        projection_(std::move(projection)),
        rows_to_plan_(options_.limit.value_or(INT64_MAX)) {}

  Result<std::optional<Dataset>> Next() {
    // A scan that has failed must not go on as if those rows did not exist.
    if (failure_.ok() && ready_.empty())
      failure_ = selector_.Explain(order_ ? DecodeInOrder() : DecodeMore());
    ARROW_RETURN_NOT_OK(failure_);
    if (ready_.empty()) return std::nullopt;
    address_ = ready_.front().first;
    Dataset dataset = std::move(ready_.front().second);
    ready_.pop_front();
    return dataset;
  }

  RowAddress address() const { return address_; }

  Status FindOrder() {
    ARROW_ASSIGN_OR_RAISE(auto order, read::OrderRows(selector_, options_.order_by));
    if (options_.fragments) {
      const std::set<int64_t> wanted(options_.fragments->begin(), options_.fragments->end());
      std::erase_if(order, [&](const sql::RowPlace& place) { return !wanted.contains(place.set); });
    }
    order_.emplace(order.begin(), order.begin() + std::min(std::ssize(order), rows_to_plan_));
    return Status::OK();
  }

 private:
  struct Batch : read::RowBatch {
    int64_t fragment;
    std::shared_ptr<const read::RowReader> reader;
  };

  bool IsWanted(const file::Field& column) const {
    if (!model::IsVariable(column)) return column.name == model::kGlobalAttrs;
    return !projection_ || std::ranges::binary_search(*projection_, &column);
  }

  struct Opened {
    std::shared_ptr<const read::RowReader> reader;
    table::RowWeights weights{0};
  };

  Result<Opened> Open(table::FragmentReader& source) const {
    std::vector<const file::Field*> columns;
    for (const size_t position : snapshot_->ColumnsOf(source.fragment())) {
      const file::Field& column = snapshot_->schema().fields[position];
      if (IsWanted(column)) columns.push_back(&column);
    }
    ARROW_ASSIGN_OR_RAISE(auto reader, read::RowReader::Open(source, columns, options_.values));
    reader.FollowRenames(read::RenamesIn(*snapshot_, source.fragment()));
    table::RowWeights weights(source.fragment().physical_rows);
    reader.AddWeights(weights);
    return Opened{std::make_shared<const read::RowReader>(std::move(reader)), std::move(weights)};
  }

  Result<std::vector<Batch>> PlanFragment(int64_t index) const {
    ARROW_ASSIGN_OR_RAISE(const read::Selected selected, selector_.Select(index));
    std::vector<Batch> batches;
    if (selected.rows.empty()) return batches;
    ARROW_ASSIGN_OR_RAISE(const Opened opened, Open(selected.columns->reader()));
    for (read::RowBatch& batch : read::CutIntoBatches(
             opened.weights, selected.rows, options_.batch_size, options_.batch_size_bytes)) {
      batches.push_back({std::move(batch), index, opened.reader});
    }
    return batches;
  }

  // Plans fragments until there is enough to keep the cores, or the network, busy.
  Status PlanMore() {
    const auto& chosen = options_.fragments;
    const int64_t fragments =
        chosen ? std::ssize(*chosen) : std::ssize(snapshot_->manifest().fragments);
    const int threads = ThreadsFor(snapshot_->store().is_remote());
    while (std::ssize(planned_) < read::BatchesAtOnce(snapshot_->store()) &&
           next_fragment_ < fragments && rows_to_plan_ > 0) {
      ARROW_RETURN_NOT_OK(options_.stop.Poll());
      // The first fragments may well be enough for a limit.
      const int64_t wanted = options_.limit ? 3 * next_fragment_ + 1 : threads;
      std::vector<std::vector<Batch>> plans(
          std::min<int64_t>({wanted, threads, fragments - next_fragment_}));
      const auto plan_one = [&](size_t index) {
        const int64_t turn = next_fragment_ + static_cast<int64_t>(index);
        return PlanFragment(chosen ? (*chosen)[turn] : turn).Value(&plans[index]);
      };
      ARROW_RETURN_NOT_OK(ParallelFor(plans.size(), plan_one, threads));
      next_fragment_ += std::ssize(plans);
      for (std::vector<Batch>& plan : plans) {
        for (Batch& batch : plan) {
          if (rows_to_plan_ == 0) break;
          const Range allowed{0, rows_to_plan_};
          batch.rows = Pick(batch.rows, {&allowed, 1});
          rows_to_plan_ -= Count(batch.rows);
          planned_.push_back(std::move(batch));
        }
      }
    }
    return Status::OK();
  }

  Status DecodeMore() {
    ARROW_RETURN_NOT_OK(PlanMore());
    return DecodePlanned(read::CountToStart(snapshot_->store(), planned_));
  }

  // Takes the next rows that fill the batches, reads them fragment by fragment, and puts them back
  // in order.
  Status DecodeInOrder() {
    const int threads = ThreadsFor(snapshot_->store().is_remote());
    if (std::ssize(open_) >= read::kMostOpenFragments) open_.clear();
    std::map<sql::RowPlace, size_t> window;
    double room =
        static_cast<double>(options_.batch_size_bytes) * read::BatchesAtOnce(snapshot_->store());
    while (!order_->empty() &&
           (window.empty() || (room > 0 && std::ssize(window) < options_.batch_size))) {
      const sql::RowPlace next = order_->front();
      if (!open_.contains(next.set)) {
        if (std::ssize(open_) >= read::kMostOpenFragments) break;
        ARROW_RETURN_NOT_OK(OpenAhead(threads));
      }
      room -= open_[next.set].second[next.row];
      window.emplace(next, window.size());
      order_->pop_front();
    }
    for (const auto& [place, position] : window) {
      if (planned_.empty() || planned_.back().fragment != place.set) {
        planned_.push_back({{}, place.set, open_[place.set].first});
      }
      Extend(planned_.back().rows, {place.row, place.row + 1});
    }
    ARROW_RETURN_NOT_OK(DecodePlanned(planned_.size()));
    std::ranges::sort(ready_, {},
                      [&](const auto& row) { return window[{row.first.fragment, row.first.row}]; });
    return Status::OK();
  }

  // Opens some of the fragments that the next rows lie in.
  Status OpenAhead(int threads) {
    std::vector<int64_t> fresh;
    for (int64_t i = 0; i < std::min<int64_t>(std::ssize(*order_), read::kMostOpenFragments) &&
                        std::ssize(fresh) < threads;
         ++i) {
      if (open_.try_emplace((*order_)[i].set).second) fresh.push_back((*order_)[i].set);
    }
    const auto open_one = [&](size_t index) -> Status {
      table::FragmentReader source(snapshot_->store(),
                                   snapshot_->manifest().fragments[fresh[index]]);
      ARROW_ASSIGN_OR_RAISE(const Opened opened, Open(source));
      open_.at(fresh[index]) = {opened.reader, opened.weights.PerRow()};
      return Status::OK();
    };
    return ParallelFor(fresh.size(), open_one, threads);
  }

  Status DecodePlanned(size_t count) {
    ARROW_RETURN_NOT_OK(options_.stop.Poll());
    std::vector<std::vector<Dataset>> decoded(count);
    const auto decode = [&](size_t index) {
      return planned_[index].reader->Read(planned_[index].rows).Value(&decoded[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(count, decode, ThreadsFor(snapshot_->store().is_remote())));
    for (std::vector<Dataset>& datasets : decoded) {
      auto next = datasets.begin();
      for (const Range& range : planned_.front().rows) {
        for (int64_t row = range.begin; row < range.end; ++row) {
          ready_.emplace_back(RowAddress{planned_.front().fragment, row}, std::move(*next++));
        }
      }
      planned_.pop_front();
    }
    return Status::OK();
  }

  const table::SnapshotPointer snapshot_;
  const ScanOptions options_;
  const read::Selector selector_;
  const std::optional<std::vector<const file::Field*>> projection_;
  int64_t rows_to_plan_;
  int64_t next_fragment_ = 0;
  /// For `order_by`: the rows still to come, and some fragments with the weights of their rows.
  std::optional<std::deque<sql::RowPlace>> order_;
  std::map<int64_t, std::pair<std::shared_ptr<const read::RowReader>, std::vector<double>>> open_;
  std::deque<Batch> planned_;
  std::deque<std::pair<RowAddress, Dataset>> ready_;
  RowAddress address_;
  Status failure_;
};

Result<Scanner> Scanner::Open(const Table& table, const ScanOptions& options) {
  if (options.limit && *options.limit < 0) return InvalidArgument("the limit must not be negative");
  if (options.fragments) ARROW_RETURN_NOT_OK(CheckFragmentPositions(table, *options.fragments));
  std::optional<std::vector<const file::Field*>> projection;
  if (options.project) {
    ARROW_ASSIGN_OR_RAISE(projection,
                          read::ColumnsOfVariables(*read::SnapshotOf(table), *options.project));
  }
  ARROW_ASSIGN_OR_RAISE(auto selector, read::Selector::Make(read::SnapshotOf(table), options));
  auto impl = std::make_unique<Impl>(read::SnapshotOf(table), options, std::move(selector),
                                     std::move(projection));
  if (!options.order_by.empty()) ARROW_RETURN_NOT_OK(impl->FindOrder());
  return Scanner(std::move(impl));
}

Scanner::Scanner(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Scanner::Scanner(Scanner&&) noexcept = default;
Scanner& Scanner::operator=(Scanner&&) noexcept = default;
Scanner::~Scanner() = default;

Result<std::optional<Dataset>> Scanner::Next() { return impl_->Next(); }

RowAddress Scanner::address() const { return impl_->address(); }

Result<int64_t> CountRows(const Table& table, const RowSelection& selection) {
  ARROW_ASSIGN_OR_RAISE(const auto selector,
                        read::Selector::Make(read::SnapshotOf(table), selection));
  if (selector.selects_all()) return table.num_rows();
  std::atomic<int64_t> count = 0;
  const auto count_in = [&](size_t fragment) -> Status {
    ARROW_ASSIGN_OR_RAISE(const read::Selected selected, selector.Select(fragment));
    count += Count(selected.rows);
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(
      selector.Explain(read::ForEachFragment(*read::SnapshotOf(table), selection.stop, count_in)));
  return count.load();
}

}  // namespace lance_nd
