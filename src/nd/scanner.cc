#include "lance_nd/scanner.h"

#include <algorithm>
#include <deque>

#include "base/tasks.h"
#include "nd/layout.h"
#include "nd/row_reader.h"
#include "nd/selection.h"

namespace lance_nd {

class Scanner::Impl {
 public:
  Impl(table::SnapshotPointer snapshot, ScanOptions options, nd::Selector selector,
       std::optional<std::vector<const file::Field*>> projection)
      : snapshot_(std::move(snapshot)),
        options_(std::move(options)),
        selector_(std::move(selector)),
        projection_(std::move(projection)),
        rows_to_plan_(options_.limit.value_or(INT64_MAX)) {}

  Result<std::optional<Dataset>> Next() {
    // A scan that has failed must not go on as if those rows did not exist.
    if (failure_.ok() && ready_.empty()) failure_ = snapshot_->Explain(DecodeMore());
    ARROW_RETURN_NOT_OK(failure_);
    if (ready_.empty()) return std::nullopt;
    address_ = ready_.front().first;
    Dataset dataset = std::move(ready_.front().second);
    ready_.pop_front();
    return dataset;
  }

  RowAddress address() const { return address_; }

 private:
  struct Batch : nd::RowBatch {
    int64_t fragment;
    std::shared_ptr<const nd::RowReader> reader;
  };

  bool IsWanted(const file::Field& column) const {
    if (!nd::IsVariable(column)) return column.name == nd::kGlobalAttrs;
    return !projection_ || std::ranges::binary_search(*projection_, &column);
  }

  Result<std::vector<Batch>> PlanFragment(int64_t index) const {
    const table::Fragment& fragment = snapshot_->manifest().fragments[index];
    table::FragmentReader source(snapshot_->store(), fragment);
    ARROW_ASSIGN_OR_RAISE(const Ranges rows, selector_.Select(source));
    std::vector<Batch> batches;
    if (rows.empty()) return batches;
    std::vector<const file::Field*> columns;
    for (const size_t position : snapshot_->ColumnsOf(fragment)) {
      const file::Field& column = snapshot_->schema().fields[position];
      if (IsWanted(column)) columns.push_back(&column);
    }
    ARROW_ASSIGN_OR_RAISE(auto opened, nd::RowReader::Open(source, columns, options_.values));
    const auto reader = std::make_shared<const nd::RowReader>(std::move(opened));
    table::RowWeights weights(fragment.physical_rows);
    reader->AddWeights(weights);
    for (nd::RowBatch& batch :
         nd::CutIntoBatches(weights, rows, options_.batch_size, options_.batch_size_bytes)) {
      batches.push_back({std::move(batch), index, reader});
    }
    return batches;
  }

  // Plans fragments until there is enough to keep the cores, or the network, busy.
  Status PlanMore() {
    const int64_t fragments = std::ssize(snapshot_->manifest().fragments);
    const int threads = ThreadsFor(snapshot_->store().is_remote());
    while (std::ssize(planned_) < nd::BatchesAtOnce(snapshot_->store()) &&
           next_fragment_ < fragments && rows_to_plan_ > 0) {
      ARROW_RETURN_NOT_OK(options_.stop.Poll());
      // The first fragments may well be enough for a limit.
      const int64_t wanted = options_.limit ? 3 * next_fragment_ + 1 : threads;
      std::vector<std::vector<Batch>> plans(
          std::min<int64_t>({wanted, threads, fragments - next_fragment_}));
      const auto plan_one = [&](size_t index) {
        return PlanFragment(next_fragment_ + static_cast<int64_t>(index)).Value(&plans[index]);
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
    ARROW_RETURN_NOT_OK(options_.stop.Poll());
    std::vector<std::vector<Dataset>> decoded(nd::CountToStart(snapshot_->store(), planned_));
    const auto decode = [&](size_t index) {
      return planned_[index].reader->Read(planned_[index].rows).Value(&decoded[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(decoded.size(), decode, static_cast<int>(decoded.size())));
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
  const nd::Selector selector_;
  const std::optional<std::vector<const file::Field*>> projection_;
  int64_t rows_to_plan_;
  int64_t next_fragment_ = 0;
  std::deque<Batch> planned_;
  std::deque<std::pair<RowAddress, Dataset>> ready_;
  RowAddress address_;
  Status failure_;
};

Result<Scanner> Scanner::Open(const Table& table, const ScanOptions& options) {
  if (options.limit && *options.limit < 0) return InvalidArgument("the limit must not be negative");
  const RowSelection selection{options.filter, options.prune, options.stop};
  ARROW_ASSIGN_OR_RAISE(auto selector, nd::Selector::Make(table.snapshot(), selection));
  std::optional<std::vector<const file::Field*>> projection;
  if (options.project) {
    ARROW_ASSIGN_OR_RAISE(projection, nd::ColumnsOfVariables(*table.snapshot(), *options.project));
  }
  return Scanner(std::make_unique<Impl>(table.snapshot(), options, std::move(selector),
                                        std::move(projection)));
}

Scanner::Scanner(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Scanner::Scanner(Scanner&&) noexcept = default;
Scanner& Scanner::operator=(Scanner&&) noexcept = default;
Scanner::~Scanner() = default;

Result<std::optional<Dataset>> Scanner::Next() { return impl_->Next(); }

RowAddress Scanner::address() const { return impl_->address(); }

}  // namespace lance_nd
