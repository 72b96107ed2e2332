#include "table/versions/history.h"

#include <algorithm>
#include <charconv>

#include "table/commit/note.h"
#include "table/commit/transaction.h"
#include "table/parts.h"
#include "table/versions/listing.h"

namespace lance_nd::table {
namespace {

// Lance's newer scheme counts down from the largest number, so that the latest sorts first.
bool IsCountdown(std::string_view name) {
  constexpr size_t kDigits = 20;
  return name.size() == kDigits + kManifestSuffix.size();
}

// Reads again only if the note is longer than most.
Result<CommitNote> NoteInTail(store::Store& store, const std::string& name, Bytes tail) {
  const auto before_seal = [&] { return tail.span().first(tail.size() - kManifestTailBytes); };
  const size_t needed = NoteFieldBytes(before_seal()) + kManifestTailBytes;
  if (needed > tail.size()) {
    ARROW_ASSIGN_OR_RAISE(tail, store.ReadTail(name, needed));
    if (tail.size() < needed) return Corrupt("the version's message is cut short");
  }
  return ParseNoteField(before_seal());
}

}  // namespace

Result<History> History::List(store::Store& store, uint64_t since) {
  constexpr size_t kFirstNames = 64;
  if (store.is_read_only()) return Discover(store);
  if (since > 0) {
    History newest(store);
    ARROW_ASSIGN_OR_RAISE(const auto names, store.ListFirst(kVersionFolder, kFirstNames));
    ARROW_RETURN_NOT_OK(newest.Add(names));
    newest.is_complete_ = names.size() < kFirstNames;
    const bool reaches = !newest.empty() && !newest.counts_up_ && newest.versions_[0] <= since;
    if (newest.is_complete_ || reaches) return newest;
  }
  History history(store);
  ARROW_ASSIGN_OR_RAISE(const auto names, store.List(kVersionFolder));
  ARROW_RETURN_NOT_OK(history.Add(names));
  return history;
}

Result<History> History::Discover(store::Store& store) {
  History history(store);
  const auto names = ListFolder(store, kVersionFolder);
  if (!store::CannotList(names.status())) ARROW_RETURN_NOT_OK(names);
  if (names.ok()) ARROW_RETURN_NOT_OK(history.Add(*names));
  ARROW_ASSIGN_OR_RAISE(const auto later, ProbeLaterVersions(store, history));
  history.versions_.insert(history.versions_.end(), later.begin(), later.end());
  return history;
}

Status History::Add(const std::vector<std::string>& names) {
  bool counts_down = false;
  for (const std::string& name : names) {
    if (name.starts_with('d') && name.ends_with(kManifestSuffix))
      detached_.push_back(fmt::format("{}/{}", kVersionFolder, name));
    const uint64_t version = VersionOf(name);
    if (version == 0) continue;
    (IsCountdown(name) ? counts_down : counts_up_) = true;
    versions_.push_back(version);
  }
  if (counts_down && counts_up_) {
    return Error(ErrorKind::kInvalidTable,
                 "{}/{} mixes two naming schemes; finish the migration with Lance", store_->uri(),
                 kVersionFolder);
  }
  std::ranges::sort(versions_);
  return Status::OK();
}

uint64_t History::VersionOf(std::string_view file_name) {
  uint64_t number = 0;
  const auto [end, error] = std::from_chars(file_name.begin(), file_name.end(), number);
  if (error != std::errc() || std::string_view(end, file_name.end()) != kManifestSuffix) return 0;
  return IsCountdown(file_name) ? UINT64_MAX - number : number;
}

bool History::Has(uint64_t version) const { return std::ranges::binary_search(versions_, version); }

std::string History::ManifestName(uint64_t version) const {
  return counts_up_
             ? fmt::format("{}/{}{}", kVersionFolder, version, kManifestSuffix)
             : fmt::format("{}/{:020}{}", kVersionFolder, UINT64_MAX - version, kManifestSuffix);
}

Result<Manifest> History::Checked(uint64_t version, Result<Manifest> manifest) const {
  if (manifest.ok() && manifest->version != version) {
    manifest = Corrupt("it calls itself version {}", manifest->version);
  }
  if (manifest.ok() && manifest->schema.stored_fields() == nullptr) return manifest;
  std::string place =
      fmt::format("{}/{} (version {})", store_->uri(), ManifestName(version), version);
  if (!manifest.ok()) return At(place, manifest.status());
  manifest->schema.SetPlace(std::move(place));
  return manifest;
}

Result<Manifest> History::Read(uint64_t version, SchemaUse schema_use) const {
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(*store_, ManifestName(version)));
  return Checked(version, ParseManifest(content.span(), schema_use));
}

Result<Manifest> History::ReadChanges(uint64_t version, Bytes& previous,
                                      SchemaUse schema_use) const {
  ARROW_ASSIGN_OR_RAISE(Bytes content, store::ReadFile(*store_, ManifestName(version)));
  auto manifest = Checked(version, ParseManifest(content.span(), schema_use, previous.span()));
  if (manifest.ok()) previous = std::move(content);
  return manifest;
}

Result<Summary> History::ReadSummary(uint64_t version) const {
  constexpr size_t kUsualTailBytes = 512;
  const std::string name = ManifestName(version);
  ARROW_ASSIGN_OR_RAISE(Bytes tail, store_->ReadTail(name, kUsualTailBytes));
  if (auto summary = ParseSummary(tail.span())) {
    const Status read = NoteInTail(*store_, name, std::move(tail)).Value(&summary->note);
    if (!read.ok()) return At(fmt::format("{}/{}", store_->uri(), name), read);
    return std::move(*summary);
  }
  ARROW_ASSIGN_OR_RAISE(Manifest manifest, Read(version));
  ARROW_RETURN_NOT_OK(CountFurtherParts(*store_, nullptr, manifest));
  ARROW_ASSIGN_OR_RAISE(const Operation operation, ReadOperation(*store_, manifest));
  ARROW_ASSIGN_OR_RAISE(CommitNote note, ReadTransactionNote(*store_, manifest));
  return Summary{manifest.timestamp, manifest.CountRows(), operation, {}, std::move(note)};
}

Status History::NotFound(uint64_t version) const {
  if (!is_complete_) {
    ARROW_ASSIGN_OR_RAISE(const History all, List(*store_));
    return all.NotFound(version);
  }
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
