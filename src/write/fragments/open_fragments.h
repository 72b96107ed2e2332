#pragma once

#include <list>
#include <optional>
#include <span>
#include <vector>

#include "file/parallel_writes.h"
#include "write/fragments/fragment_builder.h"

namespace lance_nd::write {

/// Decides which fragment each row goes to, and when a fragment ends. One is open at a time, unless
/// rows are grouped by their variables.
class OpenFragments {
 public:
  /// The arguments must outlive this object.
  OpenFragments(Router& router, table::NewFiles& files, const WriteOptions& options,
                int minor_version);

  Status Append(std::span<const RoutedRow> rows);
  /// After this, all finished fragments survive a power loss.
  Status EndAll();

  const std::vector<NewFragment>& finished() const { return finished_; }

 private:
  using Builders = std::list<FragmentBuilder>;

  Result<FragmentBuilder*> Choose(const RoutedRow& row);
  Status End(Builders::iterator builder);

  Router& router_;
  table::NewFiles& files_;
  const WriteOptions& options_;
  const int minor_version_;
  size_t max_open_ = 1;
  size_t memory_budget_;
  /// Empty without a `write_parallelism`. It outlives the open fragments.
  std::optional<file::ParallelWrites> parallel_;
  Builders open_;
  std::vector<NewFragment> finished_;
};

}  // namespace lance_nd::write
