#pragma once

#include <deque>
#include <optional>

#include "read/plan/row_batches.h"
#include "read/plan/scan_plan.h"

namespace lance_nd::read {

/// The batches of a streaming read, each a `RowBatch`. It goes through the fragments of a plan only
/// as far ahead as keeps the cores, or the network, busy.
template <typename Batch>
class BatchQueue {
 public:
  /// Is called side by side, once for each fragment.
  using Cut = std::function<Result<std::vector<Batch>>(size_t fragment)>;

  /// `plan` must outlive this object. `limit` counts rows.
  BatchQueue(const ScanPlan& plan, Cut cut, std::optional<int64_t> limit = {})
      : plan_(plan), cut_(std::move(cut)), rows_left_(limit) {}

  /// As many as to work on at once. None at the end.
  Result<std::vector<Batch>> Next() {
    const int at_once = BatchesAtOnce(plan_.snapshot()->store());
    while (std::ssize(waiting_) < at_once && done_ < plan_.fragments().size() && rows_left_ != 0)
      ARROW_RETURN_NOT_OK(CutMore());
    std::vector<Batch> next;
    for (double held = 0; !waiting_.empty() && std::ssize(next) < plan_.threads() && held < at_once;
         waiting_.pop_front()) {
      held += std::min(next.emplace_back(std::move(waiting_.front())).share, 1.0);
    }
    return next;
  }

 private:
  Status CutMore() {
    ARROW_RETURN_NOT_OK(plan_.stop().Poll());
    const size_t threads = plan_.threads();
    // The first fragments may well be enough for a limit.
    const size_t wanted = rows_left_ ? 3 * done_ + 1 : threads;
    std::vector<std::vector<Batch>> cut(
        std::min({wanted, threads, plan_.fragments().size() - done_}));
    const auto cut_one = [&](size_t index) {
      return cut_(plan_.fragments()[done_ + index]).Value(&cut[index]);
    };
    ARROW_RETURN_NOT_OK(ParallelFor(cut.size(), cut_one, plan_.threads()));
    done_ += cut.size();
    for (std::vector<Batch>& batches : cut) {
      for (Batch& batch : batches) {
        if (rows_left_ == 0) break;
        if (rows_left_) {
          batch.rows = Pick(batch.rows, Ranges{{0, *rows_left_}});
          *rows_left_ -= Count(batch.rows);
        }
        waiting_.push_back(std::move(batch));
      }
    }
    return Status::OK();
  }

  const ScanPlan& plan_;
  const Cut cut_;
  std::optional<int64_t> rows_left_;
  size_t done_ = 0;
  std::deque<Batch> waiting_;
};

}  // namespace lance_nd::read
