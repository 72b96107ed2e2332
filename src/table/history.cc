#include "table/history.h"

#include <algorithm>
#include <charconv>

#include "table/transaction.h"

namespace lance_nd::table {
namespace {

constexpr std::string_view kSuffix = ".manifest";

// Lance's newer scheme counts down from the largest number, so that the latest sorts first.
constexpr size_t kCountdownDigits = 20;

}  // namespace

Result<History> History::List(store::Store& store) {
  History history(store);
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List("_versions"));
  bool counts_down = false;
  for (const std::string& name : names) {
    uint64_t number = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
    if (error != std::errc() || end != kSuffix) continue;
    const bool is_countdown = end - name.data() == kCountdownDigits;
    (is_countdown ? counts_down : history.counts_up_) = true;
    history.versions_.push_back(is_countdown ? UINT64_MAX - number : number);
  }
  if (counts_down && history.counts_up_) {
    return Error(ErrorKind::kInvalidTable,
                 "{}/_versions mixes two naming schemes; finish the migration with Lance",
                 store.uri());
  }
  std::ranges::sort(history.versions_);
  return history;
}

bool History::Has(uint64_t version) const { return std::ranges::binary_search(versions_, version); }

std::string History::ManifestName(uint64_t version) const {
  return counts_up_ ? fmt::format("_versions/{}{}", version, kSuffix)
                    : fmt::format("_versions/{:020}{}", UINT64_MAX - version, kSuffix);
}

Result<Manifest> History::Read(uint64_t version, SchemaUse schema_use) const {
  const std::string name = ManifestName(version);
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(*store_, name));
  auto manifest = ParseManifest(content.span(), schema_use);
  if (manifest.ok() && manifest->version != version) {
    manifest = Corrupt("it calls itself version {}", manifest->version);
  }
  if (manifest.ok()) return manifest;
  return At(fmt::format("{}/{} (version {})", store_->uri(), name, version), manifest.status());
}

Result<Summary> History::ReadSummary(uint64_t version) const {
  ARROW_ASSIGN_OR_RAISE(const auto file, store_->Open(ManifestName(version)));
  const int64_t start = std::max<int64_t>(0, file->size() - int64_t{kManifestTailBytes});
  ARROW_ASSIGN_OR_RAISE(const Bytes tail, file->Read({start, file->size()}));
  if (const auto summary = ParseSummary(tail.span())) return *summary;
  ARROW_ASSIGN_OR_RAISE(const Manifest manifest, Read(version, SchemaUse::kSkip));
  ARROW_ASSIGN_OR_RAISE(const Operation operation, ReadOperation(*store_, manifest));
  return Summary{manifest.timestamp, manifest.CountRows(), operation};
}

Status History::NotFound(uint64_t version) const {
  if (empty()) {
    return Error(ErrorKind::kTableNotFound,
                 "there is no table at {}; check the path, or create one", store_->uri());
  }
  if (version == 0 || version > latest()) {
    return Error(ErrorKind::kVersionNotFound, "{} has no version {}; its versions go from {} to {}",
                 store_->uri(), version, versions_.front(), latest());
  }
  return Error(ErrorKind::kVersionNotFound,
               "version {} of {} was removed by a cleanup; the oldest version left is {}", version,
               store_->uri(), versions_.front());
}

}  // namespace lance_nd::table
