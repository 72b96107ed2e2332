#include "table/holds.h"

#include <charconv>

#include <nlohmann/json.hpp>

#include "base/random.h"
#include "table/history.h"

namespace lance_nd::table {

Result<Tags> ReadTags(store::Store& store) {
  constexpr std::string_view kSuffix = ".json";
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List("_refs/tags"));
  Tags tags;
  for (const std::string& name : names) {
    if (!name.ends_with(kSuffix)) continue;
    const auto content = store::ReadFile(store, "_refs/tags/" + name);
    if (store::IsNotFound(content.status())) continue;
    ARROW_RETURN_NOT_OK(content);
    const auto tag = nlohmann::json::parse(AsText(content->span()), nullptr, false);
    if (!tag.is_object() || !tag.contains("version") || !tag["version"].is_number_unsigned()) {
      return Corrupt("{}/_refs/tags/{} does not name a version", store.uri(), name);
    }
    if (tag.contains("branch") && !tag["branch"].is_null()) continue;
    tags[name.substr(0, name.size() - kSuffix.size())] = tag["version"].get<uint64_t>();
  }
  return tags;
}

Result<bool> HasBranches(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List("_refs/branches"));
  return !names.empty();
}

Result<std::unique_ptr<Pin>> Pin::Take(const Snapshot& snapshot, std::chrono::seconds lifetime) {
  const auto expires =
      std::chrono::ceil<std::chrono::seconds>(snapshot.environment().now() + lifetime);
  const std::string name = fmt::format("{}/{}-{}-{}.pin", kPinFolder, snapshot.version(),
                                       expires.time_since_epoch().count(), RandomUuid());
  auto pin = std::make_unique<Pin>(snapshot.environment(), name, expires);
  ARROW_RETURN_NOT_OK(
      snapshot.store().PutIfAbsent(name, SerializeManifest(snapshot.manifest()).span()));
  ARROW_ASSIGN_OR_RAISE(const History history, History::List(snapshot.store()));
  if (!history.Has(snapshot.version())) return history.NotFound(snapshot.version());
  return pin;
}

Pin::~Pin() {
  // One that cannot be removed expires.
  ARROW_UNUSED(environment_.store->Remove({name_}));
  environment_.store->RemoveUnusedFolders();
}

Result<std::vector<PinFile>> ListPins(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List(kPinFolder));
  std::vector<PinFile> pins;
  for (const std::string& name : names) {
    if (!name.ends_with(".pin")) continue;
    const char* end = name.data() + name.size();
    uint64_t version = 0;
    uint32_t seconds = 0;
    const auto first = std::from_chars(name.data(), end, version);
    if (first.ec != std::errc() || std::from_chars(first.ptr + 1, end, seconds).ec != std::errc()) {
      continue;
    }
    pins.push_back({fmt::format("{}/{}", kPinFolder, name), version,
                    TimePoint(std::chrono::seconds(seconds))});
  }
  return pins;
}

}  // namespace lance_nd::table
