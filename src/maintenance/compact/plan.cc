#include "maintenance/compact/plan.h"

#include <algorithm>
#include <cmath>
#include <unordered_set>

#include "base/bytes.h"
#include "base/limits.h"
#include "file/file_reader.h"

namespace lance_nd::maintenance {
namespace {

double TargetBytes(const CompactOptions& options) {
  return static_cast<double>(std::max<int64_t>(options.target_fragment_bytes, 1));
}

// However little rows take on disk, a fragment is full well before it has too many.
double LeastRowBytes(const CompactOptions& options) {
  return 4 * TargetBytes(options) / limits::kFragmentRows;
}

// Whether it is rewritten even without a neighbour to merge with.
bool IsForced(const FragmentSize& fragment, const CompactOptions& options) {
  return MustBeWrittenAnew(fragment, options) || IsLarge(fragment, options) ||
         (fragment.deleted_rows > 0 && DeletedShare(fragment) >= options.deleted_fraction);
}

// It opens only files that may have a column which no field of the schema uses.
Result<int64_t> UnusedBytes(store::Store& store, const table::Fragment& fragment,
                            const std::unordered_set<int32_t>& ids) {
  constexpr int64_t kMetadataOfColumn = 100;
  int64_t bytes = 0;
  for (const table::DataFile& file : fragment.files) {
    std::vector<int32_t> used;
    for (size_t i = 0; i < std::min(file.fields.size(), file.columns.size()); ++i) {
      if (file.columns[i] >= 0 && ids.contains(file.fields[i])) used.push_back(file.columns[i]);
    }
    // A later file may have taken the place of its last columns, and of that the list shows
    // nothing.
    const int64_t listed = file.columns.empty() ? 0 : int64_t{std::ranges::max(file.columns)} + 1;
    if (std::ssize(used) >= listed && &file == &fragment.files.back()) continue;
    std::ranges::sort(used);
    ARROW_ASSIGN_OR_RAISE(const auto reader, file::FileReader::Open(store, file.name(), file.size,
                                                                    file.fields.size()));
    for (int32_t column = 0; column < reader->num_columns(); ++column) {
      if (std::ranges::binary_search(used, column)) continue;
      ARROW_ASSIGN_OR_RAISE(const auto pages, reader->Pages(column, fragment.physical_rows));
      bytes += kMetadataOfColumn;
      for (const file::StoredPage& page : pages) bytes += page.stored_bytes();
    }
  }
  return bytes;
}

// Sets that share most of their members are likely to share these too.
std::array<uint64_t, 4> MinHash(const std::vector<size_t>& columns) {
  std::array<uint64_t, 4> least{};
  least.fill(UINT64_MAX);
  for (const size_t& column : columns) {
    for (size_t seed = 0; seed < least.size(); ++seed) {
      const ByteSpan bytes(reinterpret_cast<const uint8_t*>(&column), sizeof(column));
      least[seed] = std::min(least[seed], Checksum(bytes, seed));
    }
  }
  return least;
}

std::vector<Group> GroupBySimilarity(std::span<const FragmentSize> fragments, Group candidates,
                                     const CompactOptions& options) {
  constexpr size_t kAlwaysAllowedColumns = 256;
  std::vector<std::array<uint64_t, 4>> hashes(fragments.size());
  for (const size_t position : candidates) hashes[position] = MinHash(fragments[position].columns);
  std::ranges::stable_sort(candidates, {}, [&](size_t position) { return hashes[position]; });
  std::vector<Group> groups;
  std::vector<size_t> columns;
  size_t widest = 0;
  double bytes = 0;
  for (const size_t position : candidates) {
    const FragmentSize& fragment = fragments[position];
    const double live = static_cast<double>(fragment.bytes) * (1 - DeletedShare(fragment));
    std::vector<size_t> joined;
    std::ranges::set_union(columns, fragment.columns, std::back_inserter(joined));
    widest = std::max(widest, fragment.columns.size());
    if (groups.empty() || joined.size() > std::max(kAlwaysAllowedColumns, 4 * widest) ||
        bytes + live > TargetBytes(options)) {
      groups.emplace_back();
      joined = fragment.columns;
      widest = joined.size();
      bytes = 0;
    }
    groups.back().push_back(position);
    columns = std::move(joined);
    bytes += live;
  }
  for (Group& group : groups) std::ranges::sort(group);
  return groups;
}

}  // namespace

bool IsSmall(const FragmentSize& fragment, const CompactOptions& options) {
  const double least = static_cast<double>(fragment.physical_rows) * LeastRowBytes(options);
  return std::max(static_cast<double>(fragment.bytes), least) <
         options.small_fraction * TargetBytes(options);
}

double DeletedShare(const FragmentSize& fragment) {
  return static_cast<double>(fragment.deleted_rows) /
         static_cast<double>(std::max<int64_t>(fragment.physical_rows, 1));
}

bool IsLarge(const FragmentSize& fragment, const CompactOptions& options) {
  return fragment.physical_rows > 1 &&
         static_cast<double>(fragment.bytes) > options.large_factor * TargetBytes(options);
}

std::vector<Group> GroupNeighbours(const Group& candidates) {
  std::vector<Group> groups;
  for (const size_t position : candidates) {
    if (groups.empty() || groups.back().back() + 1 != position) groups.emplace_back();
    groups.back().push_back(position);
  }
  return groups;
}

bool MustBeWrittenAnew(const FragmentSize& fragment, const CompactOptions& options) {
  constexpr double kNegligibleShare = 0.01;
  const double share = std::min(kNegligibleShare, options.deleted_fraction);
  const bool has_dead_columns =
      static_cast<double>(fragment.unused_bytes) > share * static_cast<double>(fragment.bytes);
  return fragment.is_out_of_order || (has_dead_columns && options.deleted_fraction <= 1);
}

Status Validate(const CompactOptions& options) {
  if ((options.target_fragment_bytes < 0 &&
       options.target_fragment_bytes != kTablesFragmentBytes) ||
      options.memory_limit < 0) {
    return InvalidArgument("the target size and the memory limit must not be negative");
  }
  // Beyond these bounds, the result of a compaction would call for the next one.
  if (!(options.small_fraction >= 0 && options.small_fraction <= 0.5)) {
    return InvalidArgument("the small fraction must be from 0 to 0.5");
  }
  if (!(options.large_factor >= 2)) return InvalidArgument("the large factor must be at least 2");
  if (!(options.deleted_fraction >= 0)) return InvalidArgument("the deleted fraction is negative");
  const std::array orders = {options.cluster, !options.sort_by.empty(), !options.order_by.empty(),
                             options.forget_order};
  if (std::ranges::count(orders, true) > 1) {
    return InvalidArgument("the options ask for two different orders; choose one");
  }
  return Status::OK();
}

Result<std::vector<FragmentSize>> SizesOf(const table::Snapshot& snapshot,
                                          std::span<const table::Fragment> fragments,
                                          bool with_columns) {
  std::unordered_set<int32_t> ids;
  file::ForEachField(snapshot.schema().fields,
                     [&](const file::Field& field) { ids.insert(field.id); });
  std::vector<FragmentSize> sizes(fragments.size());
  ARROW_RETURN_NOT_OK(
      table::OverlapCalls(snapshot.store(), fragments.size(), [&](size_t index) -> Status {
        const table::Fragment& fragment = fragments[index];
        ARROW_ASSIGN_OR_RAISE(const int64_t bytes, snapshot.DataBytes(fragment));
        sizes[index] = {bytes, fragment.physical_rows, fragment.deleted_rows()};
        if (with_columns) sizes[index].columns = snapshot.ColumnsOf(fragment);
        // A damaged file is for `verify` to report.
        sizes[index].unused_bytes = UnusedBytes(snapshot.store(), fragment, ids).ValueOr(0);
        return Status::OK();
      }));
  return sizes;
}

std::vector<Group> PlanGroups(std::span<const FragmentSize> fragments,
                              const CompactOptions& options) {
  Group candidates;
  for (size_t i = 0; i < fragments.size(); ++i) {
    if (IsSmall(fragments[i], options) || IsForced(fragments[i], options)) candidates.push_back(i);
  }
  std::vector<Group> groups = options.cluster
                                  ? GroupBySimilarity(fragments, std::move(candidates), options)
                                  : GroupNeighbours(candidates);
  std::erase_if(groups, [&](const Group& group) {
    return group.size() == 1 && !IsForced(fragments[group[0]], options);
  });
  return groups;
}

std::vector<int64_t> PlanCuts(std::span<const double> row_weights, const CompactOptions& options) {
  const double target = TargetBytes(options);
  const double least = LeastRowBytes(options);
  // A row that is as large as a fragment stands alone; the stretches between are cut evenly.
  const auto stands_alone = [&](double weight) { return weight >= target; };
  std::vector<int64_t> counts;
  while (!row_weights.empty()) {
    const size_t length = std::ranges::find_if(row_weights, stands_alone) - row_weights.begin();
    const std::span<const double> stretch = row_weights.first(std::max<size_t>(length, 1));
    row_weights = row_weights.subspan(stretch.size());
    double total = 0;
    for (const double weight : stretch) total += std::max(weight, least);
    const double outputs = std::max(1.0, std::round(total / target));
    double before = 0;
    double current = -1;
    for (const double stored : stretch) {
      const double weight = std::max(stored, least);
      // Each row goes to the output in which its middle lies.
      const double middle = (before + weight / 2) / total;
      const double output = std::clamp(std::floor(middle * outputs), 0.0, outputs - 1);
      if (output > current) counts.push_back(0);
      current = std::max(current, output);
      ++counts.back();
      before += weight;
    }
  }
  return counts;
}

}  // namespace lance_nd::maintenance
