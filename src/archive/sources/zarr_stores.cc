#include "archive/sources/zarr_stores.h"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <set>

#include "archive/sources/source_names.h"

namespace lance_nd::archive {
namespace {

namespace fs = std::filesystem;

constexpr std::array<std::string_view, 4> kMetadataNames = {"zarr.json", ".zgroup", ".zmetadata",
                                                            ".zarray"};

bool HasStoreName(std::string_view path) { return HasSourceName(path, kZarrEngine); }

// `above` has the real paths of the folders on the way, since links may lead in a circle.
Status AddMembersIn(const fs::path& top, const std::string& folder, std::vector<std::string> above,
                    StoreMembers& members) {
  const std::string path = folder.empty() ? top : top / folder;
  above.push_back(RealPath(path));
  if (std::ranges::count(above, above.back()) > 1)
    return InvalidArgument("{} is a link to a folder above it", path);
  std::error_code error;
  for (fs::directory_iterator entry(path, error), end; !error && entry != end;
       entry.increment(error)) {
    const std::string name = fs::path(folder) / entry->path().filename();
    FoundFile member{entry->path(), entry->path()};
    const int type = Inspect(member);
    // A missing member must not look like a missing store, whose row would go.
    if (type == 0) return InvalidArgument("{}", member.fault.message());
    if (type == S_IFDIR) {
      ARROW_RETURN_NOT_OK(AddMembersIn(top, name, above, members));
    } else if (type == S_IFREG) {
      members[name] = std::move(member);
    } else {
      return InvalidArgument("{} is neither a file nor a folder", member.path);
    }
  }
  return error ? InvalidArgument("cannot list {}: {}", path, error.message()) : Status::OK();
}

}  // namespace

bool IsZarrStore(const fs::path& folder) {
  return HasStoreName(SourceUri(folder)) ||
         std::ranges::any_of(kMetadataNames, [&](std::string_view name) {
           std::error_code ignored;
           return fs::exists(folder / name, ignored);
         });
}

Result<std::map<std::string, StoreMembers>> GroupIntoStores(
    const Pattern& pattern, std::vector<store::ListedFile>& objects) {
  ARROW_ASSIGN_OR_RAISE(const store::RemoteUri root, store::ParseRemoteUri(pattern.root));
  std::set<std::string> with_metadata;
  for (const store::ListedFile& object : objects) {
    const fs::path path = object.name;
    if (std::ranges::count(kMetadataNames, path.filename().native()) > 0)
      with_metadata.insert(path.parent_path());
  }
  const auto is_store = [&](const std::string& folder) {
    return (with_metadata.contains(folder) || HasStoreName(folder.empty() ? root.path : folder)) &&
           pattern.Covers(NamesIn(folder));
  };
  std::map<std::string, StoreMembers> stores;
  for (const store::ListedFile& object : std::exchange(objects, {})) {
    // The groups of a store have metadata too, so the outermost folder wins.
    size_t end = 0;
    while (end != std::string::npos && !is_store(object.name.substr(0, end)))
      end = object.name.find('/', end + 1);
    if (end == std::string::npos) {
      objects.push_back(object);
    } else {
      stores[object.name.substr(0, end)][object.name.substr(end == 0 ? 0 : end + 1)] =
          ObjectAt(UriBelow(root, object.name), object);
    }
  }
  return stores;
}

Result<StoreMembers> ListMembers(const FoundFile& store, const StorageOptions& storage) {
  StoreMembers members;
  if (!store.is_remote()) {
    ARROW_RETURN_NOT_OK(AddMembersIn(store.uri, "", {}, members));
    return members;
  }
  ARROW_ASSIGN_OR_RAISE(const store::RemoteUri top, store::ParseRemoteUri(store.uri));
  ARROW_ASSIGN_OR_RAISE(
      const auto bucket,
      store::OpenRemoteStore(store::FormatRemoteUri({top.scheme, top.bucket}), storage));
  ARROW_ASSIGN_OR_RAISE(const auto objects, bucket->ListTree(top.path));
  for (const store::ListedFile& object : objects)
    members[object.name] = ObjectAt(UriBelow(top, object.name), object);
  if (members.empty()) return SystemError(ENOENT, "read", store.uri);
  return members;
}

void SumUpStore(const StoreMembers& members, FoundFile& store) {
  store.is_zarr_store = true;
  store.size = 0;
  store.modified = store.changed = TimePoint();
  RunningChecksum stamps;
  bool has_all_stamps = true;
  for (const auto& [name, member] : members) {
    store.size += member.size;
    store.modified = std::max(store.modified, member.modified);
    store.changed = std::max(store.changed, member.changed);
    stamps.Add(AsBytes(fmt::format("{}{}{:016x}", name, '\0', member.stamp)));
    has_all_stamps &= member.stamp != 0;
  }
  store.stamp = has_all_stamps ? stamps.value() : 0;
}

}  // namespace lance_nd::archive
