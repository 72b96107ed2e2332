#include "archive/sources/sources.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <deque>
#include <filesystem>
#include <memory>
#include <set>
#include <span>
#include <unordered_set>

#include "archive/sources/source_names.h"
#include "archive/sources/source_options.h"
#include "archive/sources/zarr_stores.h"
#include "base/exceptions.h"
#include "base/tasks.h"
#include "store/remote.h"

namespace lance_nd {
namespace archive {
namespace {

namespace fs = std::filesystem;

bool IsFolder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

void InspectFileOrStore(FoundFile& file, FileInspector& inspector) {
  if (inspector.Inspect(file) != S_IFDIR || !IsZarrStore(file.path)) return;
  const auto members = ListMembers(file, {});
  file.fault = members.status();
  if (members.ok()) SumUpStore(*members, file);
}

Status InspectLocalFiles(std::span<FoundFile> files, const arrow::StopToken& stop) {
  const size_t batch = std::clamp<size_t>(files.size() / (4 * size_t(CoreCount())), 1, 512);
  return ParallelFor((files.size() + batch - 1) / batch, [&](size_t index) {
    FileInspector inspector;
    const std::span<FoundFile> rest = files.subspan(index * batch);
    for (FoundFile& file : rest.first(std::min(batch, rest.size()))) {
      if (!file.is_remote()) InspectFileOrStore(file, inspector);
      ARROW_RETURN_NOT_OK(stop.Poll());
    }
    return Status::OK();
  });
}

std::string WithSlash(std::string folder) {
  if (!folder.ends_with('/')) folder += '/';
  return folder;
}

// In one allocation, where `+` takes two.
std::string Joined(std::string_view start, std::string_view end) {
  std::string joined;
  joined.reserve(start.size() + end.size());
  joined.append(start).append(end);
  return joined;
}

// The files of one source.
class Search {
 public:
  // `passed_over` gets the locations of the files that it meets and does not take.
  Search(const Pattern& pattern, const Exclusions& exclusions, std::string_view engine,
         Listing& listing, std::unordered_set<std::string>& passed_over)
      : pattern_(pattern),
        root_(SourceUri(pattern.root)),
        exclusions_(exclusions),
        engine_(engine),
        listing_(listing),
        passed_over_(passed_over) {}

  // Returns whether it met anything, if only to exclude it.
  Result<bool> Run(const std::string& source, const StorageOptions& storage) {
    if (store::IsRemoteUri(source)) {
      ARROW_RETURN_NOT_OK(InBucket(source.ends_with('/'), storage));
    } else if (!pattern_.parts.empty()) {
      // The paths keep the spelling of the source.
      ByPattern(source.substr(0, source.rfind('/', source.find_first_of("*?[")) + 1),
                pattern_.parts);
    } else if (IsStore(source)) {
      Add({source.substr(0, source.find_last_not_of('/') + 1)});
    } else if (IsFolder(source)) {
      for (linked_ = {source}; !linked_.empty(); linked_.pop_front()) InFolder(linked_.front());
    } else {
      Add({source});  // If it cannot be read, its reader will say why.
    }
    return has_met_any_;
  }

 private:
  bool IsStore(const fs::path& path) const {
    return engine_ == kZarrEngine && IsFolder(path) && IsZarrStore(path);
  }

  bool IsExcluded(const std::string& uri) {
    const bool is_excluded = exclusions_.Cover(uri, root_);
    has_met_any_ |= is_excluded;
    return is_excluded;
  }

  void Add(FoundFile file) {
    if (file.uri.empty()) file.uri = SourceUri(file.path);
    has_met_any_ = true;
    if (IsExcluded(file.uri)) {
      PassOver(std::move(file.uri));
    } else {
      listing_.files.push_back(std::move(file));
    }
  }

  // A bucket lists the files of an excluded folder, but on a disk they are never seen.
  void PassOver(std::string uri) {
    const std::string folder = uri.substr(0, uri.rfind('/'));
    if (folder.size() <= root_.size() || !exclusions_.Cover(folder, root_))
      passed_over_.insert(std::move(uri));
  }

  void NoteUnlisted(const std::string& folder, const Status& reason) {
    has_met_any_ = true;
    if (std::ranges::count(listing_.unlisted_folders, folder, &SkippedFile::file) == 0) {
      listing_.unlisted_folders.push_back({folder, reason.message()});
    }
  }

  Status InBucket(bool is_folder, const StorageOptions& storage) {
    ARROW_ASSIGN_OR_RAISE(const store::RemoteUri root, store::ParseRemoteUri(pattern_.root));
    ARROW_ASSIGN_OR_RAISE(
        const auto bucket,
        store::OpenRemoteStore(store::FormatRemoteUri({root.scheme, root.bucket}), storage));
    Status refusal;
    if (pattern_.parts.empty() && !root.path.empty() && !is_folder) {
      const auto info = bucket->Stat(root.path);
      if (!info.ok() && !store::IsRefusal(info.status())) return info.status();
      if (info.ok() && *info) {
        Add(ObjectAt(pattern_.root, **info));
        return Status::OK();
      }
      // It may still be a prefix, with rights only to what lies below it.
      refusal = info.status();
    }
    auto files = bucket->ListTree(root.path);
    if (!files.ok() && !store::IsRefusal(files.status())) return files.status();
    if (!refusal.ok() && (files.ok() ? files->empty() : HasSourceName(root.path, engine_))) {
      Add({.path = pattern_.root, .fault = refusal});
      return Status::OK();
    }
    if (!files.ok()) {
      NoteUnlisted(pattern_.root, files.status());
      return Status::OK();
    }
    return AmongObjects(root, files.MoveValueUnsafe());
  }

  Status AmongObjects(const store::RemoteUri& root, std::vector<store::ListedFile> objects) {
    if (engine_ == kZarrEngine) {
      ARROW_ASSIGN_OR_RAISE(const auto stores, GroupIntoStores(pattern_, objects));
      for (const auto& [name, members] : stores) {
        FoundFile store{UriBelow(root, name)};
        SumUpStore(members, store);
        Add(std::move(store));
      }
    }
    for (const store::ListedFile& object : objects) {
      const std::vector<std::string> names = NamesIn(object.name);
      const bool is_search = pattern_.parts.empty();
      if (pattern_.Covers(names) && (!is_search || HasSourceName(object.name, engine_))) {
        Add(ObjectAt(UriBelow(root, object.name), object));
      } else if (is_search && !names.empty() &&
                 pattern_.Covers(std::span(names).first(names.size() - 1))) {
        PassOver(UriBelow(root, object.name));
      }
    }
    return Status::OK();
  }

  // Links wait, so that a folder is found under its own name if it has one here.
  void InFolder(const fs::path& folder) {
    if (!IsFirstVisit(folder)) return;
    // As plain text, since parsing each file's path would take longer than listing it.
    const std::string path = WithSlash(folder);
    const std::string uri = WithSlash(SourceUri(folder));
    for (const auto& [name, is_folder, is_link] : EntriesOf(folder)) {
      if (!is_folder) {
        if (!IsHiddenName(name) && (HasSourceName(name, engine_) || IsStore(folder / name))) {
          Add({Joined(path, name), Joined(uri, name)});
        } else {
          PassOver(Joined(uri, name));
        }
      } else if (IsHiddenName(name)) {
        continue;
      } else if (is_link) {
        linked_.push_back(folder / name);
      } else {
        InFolder(folder / name);
      }
    }
  }

  void ByPattern(const fs::path& prefix, std::span<const std::string> parts) {
    std::error_code ignored;
    if (parts.empty()) {
      if (fs::exists(fs::symlink_status(prefix, ignored)) && (!IsFolder(prefix) || IsStore(prefix)))
        Add({prefix});
      return;
    }
    if (!HasWildcard(parts[0])) return ByPattern(prefix / parts[0], parts.subspan(1));
    if (!prefix.empty() && !IsFolder(prefix)) return;
    const bool recurses = parts[0] == "**";
    if (recurses && !IsFirstVisit(prefix, parts.size())) return;
    if (recurses && parts.size() > 1) ByPattern(prefix, parts.subspan(1));
    for (const auto& [name, is_folder, is_link] : EntriesOf(prefix)) {
      if (!MatchesName(parts[0], name)) continue;
      if (recurses && is_folder) {
        ByPattern(prefix / name, parts);
      } else if (!recurses || parts.size() == 1) {
        ByPattern(prefix / name, parts.subspan(1));
      }
    }
  }

  // Links to folders are followed, and may lead in a circle.
  bool IsFirstVisit(const fs::path& folder, size_t parts_left = 0) {
    return visited_.emplace(RealPath(folder / "."), parts_left).second;
  }

  struct Entry {
    std::string name;
    // A store that the engine reads is none.
    bool is_folder = false;
    bool is_link = false;
  };

  Entry Describe(const fs::path& folder, const dirent& entry) const {
    const fs::path path = folder / entry.d_name;
    std::error_code ignored;
    return {
        entry.d_name, (entry.d_type == DT_DIR || IsFolder(path)) && !IsStore(path),
        entry.d_type == DT_LNK || (entry.d_type == DT_UNKNOWN && fs::is_symlink(path, ignored))};
  }

  std::vector<Entry> EntriesOf(const fs::path& folder) {
    const std::string path = folder.empty() ? "." : folder.native();
    if (const std::string uri = SourceUri(path); uri != root_ && IsExcluded(uri)) return {};
    std::vector<Entry> entries;
    const std::unique_ptr<DIR, int (*)(DIR*)> open(opendir(path.c_str()), closedir);
    while (open) {
      errno = 0;
      const dirent* entry = readdir(open.get());  // NOLINT(concurrency-mt-unsafe): it is our own
      if (entry == nullptr) break;
      const std::string_view name = entry->d_name;
      if (name == "." || name == "..") continue;
      entries.push_back(entry->d_type == DT_REG ? Entry{std::string(name)}
                                                : Describe(path, *entry));
    }
    if (const int error = errno; error != 0) {
      NoteUnlisted(path, SystemError(error, "list", path));
      return {};
    }
    std::ranges::sort(entries, {}, &Entry::name);  // So that the same link wins every time.
    return entries;
  }

  const Pattern& pattern_;
  const std::string root_;
  const Exclusions& exclusions_;
  const std::string_view engine_;
  Listing& listing_;
  std::unordered_set<std::string>& passed_over_;
  std::set<std::pair<std::string, size_t>> visited_;
  std::deque<fs::path> linked_;
  bool has_met_any_ = false;
};

// Of the ways to one file, its own name wins over a link, and else the first.
void MergeLinks(std::vector<FoundFile>& files) {
  Places places;
  std::unordered_map<std::string, FoundFile*> by_place;
  by_place.reserve(files.size());
  for (const bool takes_links : {false, true}) {
    for (FoundFile& file : files) {
      if (file.target.empty() == takes_links) continue;
      const auto [first, is_new] =
          by_place.try_emplace(takes_links ? file.target : places.Of(file.uri), &file);
      if (is_new) continue;
      if (takes_links) first->second->links.push_back(file.uri);
      file.path.clear();
    }
  }
  std::erase_if(files, [](const FoundFile& file) { return file.path.empty(); });
}

}  // namespace

FoundFile LookAt(const std::string& uri, const StorageOptions& storage) {
  FoundFile file{uri, uri};
  const auto look_in_bucket = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const store::RemoteUri object, store::ParseRemoteUri(uri));
    ARROW_ASSIGN_OR_RAISE(
        const auto bucket,
        store::OpenStore(store::FormatRemoteUri({object.scheme, object.bucket}), storage));
    ARROW_ASSIGN_OR_RAISE(const auto info, bucket->Stat(object.path));
    if (info) {
      file = ObjectAt(uri, *info);
      return Status::OK();
    }
    if (HasSourceName(uri, "")) return SystemError(ENOENT, "read", uri);
    // A Zarr store is no object, but is there as long as any lies below it.
    const auto members = ListMembers(file, storage);
    if (members.ok()) SumUpStore(*members, file);
    return members.status();
  };
  if (file.is_remote()) {
    file.fault = look_in_bucket();
  } else {
    FileInspector inspector;
    InspectFileOrStore(file, inspector);
  }
  file.is_from_row = true;
  return file;
}

Result<Listing> FindFiles(const std::vector<std::string>& sources, const IngestOptions& options) {
  if (sources.empty()) return InvalidArgument("no files were given");
  if (options.engine.empty() && !options.engine_options.empty())
    return InvalidArgument("there are options for an engine, but no engine was named");
  ARROW_ASSIGN_OR_RAISE(const Exclusions exclusions, Exclusions::Of(options.exclude));
  Listing listing;
  std::unordered_set<std::string> passed_over;
  for (const std::string& source : sources) {
    ARROW_ASSIGN_OR_RAISE(const Pattern pattern, Pattern::Of(source));
    ARROW_ASSIGN_OR_RAISE(const bool has_met_any,
                          Search(pattern, exclusions, options.engine, listing, passed_over)
                              .Run(source, options.write.storage));
    if (!has_met_any) listing.empty_sources.push_back(source);
  }
  std::vector<FoundFile>& files = listing.files;
  for (const FoundFile& file : files) {
    if (!passed_over.empty()) passed_over.erase(file.uri);  // Another source names it.
  }
  listing.passed_over = std::ssize(passed_over);
  for (const auto& [folder, reason] : listing.unlisted_folders) {
    // With nothing else to read, it is the credentials that are wrong.
    if (files.empty() && store::IsRemoteUri(folder)) return Status::IOError(reason);
  }
  if (!std::ranges::is_sorted(files, {}, &FoundFile::path))
    std::ranges::sort(files, {}, &FoundFile::path);
  ARROW_RETURN_NOT_OK(InspectLocalFiles(files, options.control.stop));
  // The search of one folder meets each real folder once, so only a link can repeat a file.
  const auto is_link = [](const FoundFile& file) { return !file.target.empty(); };
  if (sources.size() > 1 || !IsFolder(sources[0]) || std::ranges::any_of(files, is_link))
    MergeLinks(files);
  return listing;
}

Status NothingIn(const std::string& source, std::string_view engine) {
  if (HasWildcard(source) && !IsFolder(source))
    return InvalidArgument("no file matches {}", source);
  return InvalidArgument("{} holds no {}; name others with a pattern such as '**/*.data'{}", source,
                         DescribeSourceNames(engine),
                         engine.empty() ? ", and other formats with --engine" : "");
}

std::string Places::Of(const std::string& uri) {
  const size_t slash = uri.rfind('/');
  if (slash == 0 || slash == std::string::npos) return uri;
  const std::scoped_lock lock(mutex_);
  const auto [folder, is_new] = real_folders_.try_emplace(uri.substr(0, slash));
  if (is_new) folder->second = RealPath(folder->first);
  return folder->second + uri.substr(slash);
}

}  // namespace archive

Result<std::vector<std::string>> FindNetCdfFiles(const std::vector<std::string>& sources,
                                                 const StorageOptions& storage) try {
  IngestOptions options;
  ARROW_ASSIGN_OR_RAISE(options.write.storage, archive::OptionsOfSources(storage, sources, ""));
  ARROW_ASSIGN_OR_RAISE(auto listing, archive::FindFiles(sources, options));
  if (!listing.empty_sources.empty()) return archive::NothingIn(listing.empty_sources[0], "");
  if (!listing.unlisted_folders.empty()) return Status::IOError(listing.unlisted_folders[0].reason);
  std::vector<std::string> paths;
  paths.reserve(listing.files.size());
  for (archive::FoundFile& file : listing.files) paths.push_back(std::move(file.path));
  return paths;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
