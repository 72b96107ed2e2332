#include "write/fragments/open_fragments.h"

#include <algorithm>

namespace lance_nd::write {
namespace {

// For rows that wait for a page, and again for those being encoded.
constexpr int64_t kMemoryBudget = 64 << 20;
constexpr int64_t kLeastMemoryBudget = 1 << 20;

constexpr int64_t kMostOpenFragments = 64;

// A row is of another family if it would make the fragment far wider than any of its rows.
bool IsOfFamily(const FragmentBuilder& builder, const RoutedRow& row) {
  constexpr size_t kAlwaysAllowedColumns = 64;
  const size_t widest = std::max(builder.widest_row(), row.variables.size());
  const size_t added = builder.CountNewVariables(row);
  const bool shares_nothing = added > 0 && added == row.variables.size();
  return !shares_nothing &&
         builder.column_count() + added <= std::max(kAlwaysAllowedColumns, 4 * widest);
}

}  // namespace

OpenFragments::OpenFragments(Router& router, table::NewFiles& files, const WriteOptions& options,
                             int minor_version)
    : router_(router),
      files_(files),
      options_(options),
      minor_version_(minor_version),
      memory_budget_(kMemoryBudget) {
  if (options.write_parallelism > 0) parallel_.emplace(options.write_parallelism);
  if (!options.group_variables) return;
  const int64_t memory = options.group_memory_bytes;
  const int64_t count =
      std::clamp<int64_t>(memory / (2 * kLeastMemoryBudget), 1, kMostOpenFragments);
  max_open_ = count;
  memory_budget_ = std::clamp(memory / (2 * count), kLeastMemoryBudget, kMemoryBudget);
}

Result<FragmentBuilder*> OpenFragments::Choose(const RoutedRow& row) {
  auto best = open_.begin();
  if (max_open_ > 1) {
    best = std::ranges::min_element(
        open_, {}, [&](const FragmentBuilder& builder) { return builder.CountNewVariables(row); });
    if (best != open_.end() && open_.size() < max_open_ && !IsOfFamily(*best, row))
      best = open_.end();
  }
  if (best != open_.end()) {
    if (best->CanTake(row)) return &*best;
    ARROW_RETURN_NOT_OK(End(best));
  }
  ARROW_ASSIGN_OR_RAISE(auto file,
                        table::NewDataFile::Create(files_, minor_version_, memory_budget_));
  if (parallel_) file.writer().Join(*parallel_);
  return &open_.emplace_back(router_, std::move(file));
}

Status OpenFragments::Append(std::span<const RoutedRow> rows) {
  for (const RoutedRow& row : rows) {
    ARROW_RETURN_NOT_OK(options_.stop.Poll());
    ARROW_ASSIGN_OR_RAISE(FragmentBuilder* const builder, Choose(row));
    ARROW_RETURN_NOT_OK(builder->Append(row));
  }
  for (auto next = open_.begin(); next != open_.end();) {
    const auto builder = next++;
    ARROW_ASSIGN_OR_RAISE(const bool is_full, builder->HasReached(options_.target_fragment_bytes));
    if (is_full) ARROW_RETURN_NOT_OK(End(builder));
  }
  return Status::OK();
}

Status OpenFragments::End(Builders::iterator builder) {
  ARROW_ASSIGN_OR_RAISE(finished_.emplace_back(), builder->Finish());
  open_.erase(builder);
  return Status::OK();
}

Status OpenFragments::EndAll() {
  while (!open_.empty()) ARROW_RETURN_NOT_OK(End(open_.begin()));
  return parallel_ ? parallel_->Wait() : Status::OK();
}

}  // namespace lance_nd::write
