#include "netcdf/sync_plan.h"

#include <algorithm>
#include <filesystem>
#include <unordered_set>

#include "base/tasks.h"
#include "base/text.h"
#include "base/wording.h"
#include "netcdf/load.h"
#include "store/remote.h"
#include "table/deletions.h"

namespace lance_nd::netcdf {
namespace {

namespace fs = std::filesystem;
using maintenance::Source;
using Row = RowFiles::Row;

std::string RealPath(const std::string& uri) {
  if (store::IsRemoteUri(uri)) return uri;
  std::error_code error;
  const std::string real = fs::weakly_canonical(uri, error);
  return error ? uri : real;
}

// Rows of the Rust project have only the path as it was given.
std::string LocationOf(const Source& source) {
  return source.uri.empty() ? SourceUri(source.file) : source.uri;
}

// The rows that a source answers for, whether or not their files are still there.
class Scope {
 public:
  explicit Scope(Pattern pattern)
      : pattern_(std::move(pattern)),
        root_(EscapeInvalidUtf8(SourceUri(pattern_.root))),
        real_root_(RealPath(root_)) {}

  const std::string& root() const { return root_; }
  const std::string& real_root() const { return real_root_; }

  bool Covers(const std::string& root, std::string_view path) const {
    path.remove_prefix(std::min(path.size(), root.size() + (root.ends_with('/') ? 0 : 1)));
    return pattern_.Covers(path);
  }

 private:
  Pattern pattern_;
  std::string root_, real_root_;
};

class Planner {
 public:
  Planner(const table::Snapshot* latest, const SyncOptions& options, RowFiles& rows)
      : latest_(latest), options_(options), rows_(rows) {}

  Result<SyncPlan> Plan(const std::vector<std::string>& sources) {
    ARROW_ASSIGN_OR_RAISE(auto found, FindFiles(sources, options_.write.storage, IfEmpty::kGoOn));
    for (const std::string& source : sources) {
      ARROW_ASSIGN_OR_RAISE(Pattern pattern, Pattern::Of(source));
      const auto scope = std::make_shared<Scope>(std::move(pattern));
      scopes_.emplace(scope->root(), scope);
      if (scope->real_root() != scope->root()) scopes_.emplace(scope->real_root(), scope);
    }
    if (latest_ != nullptr) ARROW_RETURN_NOT_OK(latest_->Explain(ReadTable()));
    std::vector<Result<store::FileInfo>> infos(found.size());
    ARROW_RETURN_NOT_OK(ParallelFor(found.size(), [&](size_t index) {
      infos[index] = Inspect(found[index]);
      return options_.control.stop.Poll();
    }));
    std::vector<SkippedFile> missing;
    for (size_t index = 0; index < found.size(); ++index) {
      if (infos[index].ok()) {
        Judge(std::move(found[index]), *infos[index]);
      } else {
        (store::IsNotFound(infos[index].status()) ? missing : plan_.result.failed)
            .push_back({found[index].path, infos[index].status().message()});
      }
    }
    ARROW_RETURN_NOT_OK(FindRemoved());
    // A path at which nothing is, and from which the table has nothing, is likely a mistake.
    for (SkippedFile& file : missing) {
      const std::string uri = EscapeInvalidUtf8(SourceUri(file.file));
      if (!roots_with_rows_.contains(uri) && !by_place_.contains(rows_.PlaceOf({.uri = uri}))) {
        plan_.result.failed.push_back(std::move(file));
      }
    }
    if (seen_.empty() && options_.on_warning) options_.on_warning("no NetCDF file was found");
    return std::move(plan_);
  }

 private:
  Status ReadTable() {
    ARROW_ASSIGN_OR_RAISE(withheld_, table::Withheld::Read(latest_->store(), latest_->manifest()));
    const auto keep = [&](const Row& row) {
      in_order_.push_back(&row);
      by_place_[row.place].push_back(&row);
      return false;
    };
    return rows_.Select(*latest_, keep).status();
  }

  void Judge(FoundFile found, const store::FileInfo& info) {
    Row file{Describe(found, info.modified.time_since_epoch().count(), info.size)};
    file.place = rows_.PlaceOf(file.source);
    if (!seen_.insert(file.place).second) return;
    SyncResult& result = plan_.result;
    const auto known = by_place_.find(file.place);
    const std::span rows = known == by_place_.end() ? std::span<const Row*>() : known->second;
    const auto is_current = [&](const Row* row) { return StateOf(*row) == StateOf(file); };
    if (std::ranges::any_of(rows, is_current)) {
      for (const Row* row : rows) {
        if (!is_current(row)) plan_.obsolete.insert(StateOf(*row));
      }
      if (std::ranges::all_of(rows, is_current)) {
        ++result.unchanged;
      } else {
        result.changed.push_back(file.source.file);
      }
    } else if (!options_.bring_back && IsWithheld(file)) {
      ++result.withheld;
    } else if (options_.min_age.count() > 0 && now_ - info.modified < options_.min_age) {
      ++result.waiting;
    } else {
      plan_.files.push_back(std::move(found));
      plan_.has_row.push_back(!rows.empty());
    }
  }

  bool IsWithheld(const Row& file) const {
    return std::ranges::any_of(FingerprintsOf(file),
                               [&](uint64_t fingerprint) { return withheld_.Has(fingerprint); });
  }

  // Looks up the path and each folder above it, so that many sources cost no more than one.
  bool IsInScope(const std::string& path) {
    bool is_covered = false;
    for (size_t end = path.size(); end != std::string::npos && end > 0;) {
      const std::string root = path.substr(0, end);
      for (auto [entry, last] = scopes_.equal_range(root); entry != last; ++entry) {
        if (!entry->second->Covers(root, path)) continue;
        roots_with_rows_.insert(entry->second->root());
        is_covered = true;
      }
      const size_t slash = path.rfind('/', end - 1);
      end = slash == 0 && end > 1 ? 1 : slash;
    }
    return is_covered;
  }

  // The search passes over files of other names, and so proves nothing about those.
  Result<bool> IsGone(const std::string& location) const {
    if (!store::IsRemoteUri(location))
      return store::IsNotFound(Inspect({location, location}).status());
    if (HasNetCdfName(location.substr(location.rfind('/') + 1))) return true;
    ARROW_ASSIGN_OR_RAISE(const auto found,
                          FindFiles({location}, options_.write.storage, IfEmpty::kGoOn));
    return found.empty();
  }

  Status FindRemoved() {
    int64_t covered = 0;
    int64_t removed = 0;
    for (const Row* row : in_order_) {
      const bool is_there = seen_.contains(row->place);
      const std::string location = LocationOf(row->source);
      if (!is_there && !IsInScope(location) && !IsInScope(row->place)) continue;
      ++covered;
      ARROW_ASSIGN_OR_RAISE(const bool is_gone, is_there ? false : IsGone(location));
      if (!is_gone) continue;
      ++removed;
      plan_.obsolete.insert(StateOf(*row));
      if (by_place_[row->place][0] == row) plan_.result.deleted.push_back(row->source.name());
    }
    if (2 * removed <= covered || options_.force_removal) return Status::OK();
    return InvalidArgument(
        "the files of {} of the {} from these paths are gone, such as {}; nothing has changed. If "
        "a disk is not mounted, mount it. To remove the rows, use --force-removal (force_removal)",
        removed, Counted(covered, "row"), plan_.result.deleted.front());
  }

  const table::Snapshot* latest_;
  const SyncOptions& options_;
  RowFiles& rows_;
  const TimePoint now_ = table::SystemTime();
  std::unordered_multimap<std::string, std::shared_ptr<const Scope>> scopes_;
  std::unordered_set<std::string> roots_with_rows_;
  table::Withheld withheld_;
  std::vector<const Row*> in_order_;
  std::unordered_map<std::string_view, std::vector<const Row*>> by_place_;
  /// The places of the files that are there.
  std::unordered_set<std::string> seen_;
  SyncPlan plan_;
};

}  // namespace

std::string RowFiles::PlaceOf(const Source& source) {
  if (source.name().empty()) return "";
  std::string location = LocationOf(source);
  const size_t slash = location.rfind('/');
  if (slash == 0 || slash == std::string::npos) return location;
  const std::scoped_lock lock(mutex_);
  const auto [folder, is_new] = real_folders_.try_emplace(location.substr(0, slash));
  if (is_new) folder->second = RealPath(folder->first);
  return folder->second + location.substr(slash);
}

Result<std::vector<Ranges>> RowFiles::Select(const table::Snapshot& snapshot,
                                             const std::function<bool(const Row&)>& choose) {
  const std::vector<table::Fragment>& fragments = snapshot.manifest().fragments;
  std::vector<std::vector<Row>*> known;
  known.reserve(fragments.size());
  for (const table::Fragment& fragment : fragments) known.push_back(&rows_[fragment.DataKey()]);
  std::vector<Ranges> chosen(fragments.size());
  const auto read = [&](size_t index) -> Status {
    const table::Fragment& fragment = fragments[index];
    ARROW_ASSIGN_OR_RAISE(chosen[index], table::ReadLiveRows(snapshot.store(), fragment));
    if (!known[index]->empty()) return Status::OK();
    table::FragmentReader reader(snapshot.store(), fragment);
    ARROW_ASSIGN_OR_RAISE(
        auto sources,
        maintenance::ReadSources(snapshot, reader, Complement({}, fragment.physical_rows)));
    known[index]->reserve(sources.size());
    for (Source& source : sources) {
      std::string place = PlaceOf(source);
      known[index]->push_back({std::move(source), std::move(place)});
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(table::OverlapCalls(snapshot.store(), fragments.size(), read));
  for (size_t index = 0; index < fragments.size(); ++index) {
    for (const Range& live : std::exchange(chosen[index], {})) {
      for (int64_t position = live.begin; position < live.end; ++position) {
        const Row& row = (*known[index])[position];
        if (!row.place.empty() && choose(row)) Extend(chosen[index], {position, position + 1});
      }
    }
  }
  return chosen;
}

std::vector<maintenance::Fingerprint> FingerprintsOf(const Row& file) {
  const auto& [path, uri, mtime, size] = file.source;
  std::vector<maintenance::Fingerprint> all;
  for (const Source& spelling :
       {file.source, Source{"", file.place, mtime, size}, Source{path, "", mtime, size}}) {
    if (const auto fingerprint = spelling.fingerprint()) all.push_back(*fingerprint);
  }
  return all;
}

Result<SyncPlan> PlanSync(const std::vector<std::string>& sources, const table::Snapshot* latest,
                          const SyncOptions& options, RowFiles& rows) {
  return Planner(latest, options, rows).Plan(sources);
}

}  // namespace lance_nd::netcdf
