#include "maintenance/copy/kinship.h"

#include <algorithm>
#include <ranges>

#include "table/versions/lineage.h"

namespace lance_nd::maintenance {
namespace {

using table::History;
using table::Manifest;

// The first of these versions that can be read.
template <typename Versions>
Result<std::optional<Manifest>> FirstReadable(const History& history, const Versions& versions) {
  for (const uint64_t version : versions) {
    auto manifest = history.Read(version, table::SchemaUse::kSkip);
    if (store::IsDamage(manifest.status())) continue;
    ARROW_RETURN_NOT_OK(manifest);
    return manifest.MoveValueUnsafe();
  }
  return std::nullopt;
}

// For a version of the destination that the source does not have any more.
Result<bool> IsAncestor(const Manifest& here, bool was_copied, const History& history,
                        const WantedFiles& files) {
  const auto after = std::ranges::upper_bound(history.versions(), here.version);
  ARROW_ASSIGN_OR_RAISE(const auto next,
                        FirstReadable(history, std::span(after, history.versions().end())));
  if (!next) return false;
  const table::Descent descent = here.is_ours() ? DescentOf(*next, here) : table::Descent::kUnknown;
  if (descent == table::Descent::kDescends) return true;
  if (descent == table::Descent::kFromRival || !was_copied) return false;
  const auto is_shared = [&](const table::Fragment& one) {
    return files.contains(one.files[0].name());
  };
  const std::string origin = table::OriginOf(here);
  return (!origin.empty() && origin == table::OriginOf(*next)) ||
         std::ranges::any_of(here.fragments, is_shared);
}

// For a destination that has nothing left but what its own purges have made.
Result<bool> WasCopiedFrom(store::Store& source, const History& history, Destination& destination) {
  const VersionMarks& copied = destination.record().copied;
  for (const auto& [version, mark] : copied | std::views::reverse) {
    ARROW_ASSIGN_OR_RAISE(const auto marks, ReadVersionMarks(source, history, {&version, 1}));
    if (!marks.empty()) return HasMark(marks, version, mark);
  }
  const History& here = destination.history();
  ARROW_ASSIGN_OR_RAISE(const auto ours, FirstReadable(here, here.versions()));
  ARROW_ASSIGN_OR_RAISE(const auto theirs, FirstReadable(history, history.versions()));
  return ours && theirs && table::OriginOf(*ours) == table::OriginOf(*theirs);
}

}  // namespace

Result<std::vector<uint64_t>> FindOwnPurges(const VersionMarks& marks, Destination& destination) {
  const CopyRecord& record = destination.record();
  std::vector<uint64_t> own;
  for (const auto& [version, mark] : marks | std::views::reverse) {
    if (HasMark(record.superseded, version, mark)) continue;
    if (record.copied.empty() || HasMark(record.copied, version, mark)) break;
    const auto summary = destination.history().ReadSummary(version);
    if (store::IsDamage(summary.status())) break;
    ARROW_RETURN_NOT_OK(summary);
    if (summary->operation != table::Operation::kPurge) break;
    own.insert(own.begin(), version);
  }
  return own;
}

Status CheckKinship(store::Store& source, const History& history, const SourceSurvey& survey,
                    const VersionMarks& marks, const VersionMarks& own, Destination& destination) {
  const auto refuse = [&](uint64_t version) {
    return destination.HasOwnHistory(source,
                                     fmt::format("its version {} is not from there", version));
  };
  bool is_proven = false;
  for (const auto& [version, mark] : marks | std::views::reverse) {
    if (own.contains(version)) continue;
    const auto shared = survey.versions.find(version);
    const bool is_shared = shared != survey.versions.end();
    if (is_shared && shared->second.mark == mark) is_proven = true;
    if (is_shared ? shared->second.mark == mark : is_proven) continue;
    const auto here = destination.history().Read(version, table::SchemaUse::kSkip);
    if (store::IsDamage(here.status())) continue;
    ARROW_RETURN_NOT_OK(here);
    if (is_shared) return refuse(version);
    const bool was_copied = HasMark(destination.record().copied, version, mark);
    ARROW_ASSIGN_OR_RAISE(is_proven, IsAncestor(*here, was_copied, history, survey.files));
    if (!is_proven) return refuse(version);
  }
  if (is_proven || marks.empty()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(is_proven, WasCopiedFrom(source, history, destination));
  return is_proven ? Status::OK() : refuse(marks.rbegin()->first);
}

}  // namespace lance_nd::maintenance
