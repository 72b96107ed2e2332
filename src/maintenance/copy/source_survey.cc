#include "maintenance/copy/source_survey.h"

#include <mutex>
#include <ranges>

#include "table/features.h"
#include "table/versions/lineage.h"

namespace lance_nd::maintenance {
namespace {

using table::Manifest;

// Goes from the newest down, since only a later version shows that a manifest is a stray.
Result<SourceSurvey> SurveyStretch(store::Store& store, const table::History& history,
                                   std::span<const uint64_t> numbers,
                                   const arrow::StopToken& stop) {
  SourceSurvey survey;
  std::optional<Manifest> later;
  Bytes content;
  const auto visit = [&](uint64_t version) -> Status {
    ARROW_ASSIGN_OR_RAISE(Manifest manifest, history.ReadChanges(version, content));
    if (!later || later->version != version + 1) {
      ARROW_RETURN_NOT_OK(table::CheckIsNoStray(store, history, manifest));
    } else if (manifest.is_ours() && DescentOf(*later, manifest) == table::Descent::kFromRival) {
      return history.NotFound(version);
    }
    ARROW_RETURN_NOT_OK(At(store.uri(), table::CheckReadable(manifest)));
    ARROW_RETURN_NOT_OK(AddWantedFiles(store, history, manifest, survey.files));
    survey.versions[version] = {MarkOfManifest(content.span()), Checksum(content.span())};
    later = std::move(manifest);
    return Status::OK();
  };
  for (const uint64_t version : numbers | std::views::reverse) {
    ARROW_RETURN_NOT_OK(stop.Poll());
    const Status status = visit(version);
    if (status.ok()) continue;
    content = Bytes();
    if (KindOf(status) == ErrorKind::kCorrupt) {
      survey.damaged_versions[version] = status;
    } else if (!store::IsNotFound(status) && KindOf(status) != ErrorKind::kVersionNotFound) {
      return status;
    }
  }
  return survey;
}

}  // namespace

Status SourceSurvey::Add(store::Store& store, const table::History& history,
                         std::span<const uint64_t> numbers, bool are_trusted,
                         const arrow::StopToken& stop) {
  // Neighbouring versions share most fragments, which one reader need then parse only once.
  const size_t stretch = store.is_remote() ? 1 + numbers.size() / 32 : 256;
  std::mutex mutex;
  const auto add = [&](size_t index) -> Status {
    const auto rest = numbers.subspan(index * stretch);
    ARROW_ASSIGN_OR_RAISE(
        SourceSurvey part,
        SurveyStretch(store, history, rest.first(std::min(stretch, rest.size())), stop));
    for (auto& [name, file] : part.files) file.is_trusted = are_trusted;
    const std::scoped_lock lock(mutex);
    versions.merge(part.versions);
    damaged_versions.merge(part.damaged_versions);
    files.merge(part.files);
    return Status::OK();
  };
  return table::OverlapCalls(store, (numbers.size() + stretch - 1) / stretch, add);
}

}  // namespace lance_nd::maintenance
