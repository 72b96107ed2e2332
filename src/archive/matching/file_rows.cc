#include "archive/matching/file_rows.h"

#include "base/text.h"
#include "maintenance/row_sources.h"
#include "model/values/rows.h"

namespace lance_nd::archive {
namespace {

Result<Ranges> ReadCorrectedRows(const table::Snapshot& snapshot, table::FragmentReader& fragment) {
  const file::Field* marks = snapshot.FindColumn(model::kCorrectedColumn);
  if (marks == nullptr || !fragment.Has(*marks)) return Ranges();
  ARROW_ASSIGN_OR_RAISE(const table::FieldReader field, fragment.OpenField({marks}));
  ARROW_ASSIGN_OR_RAISE(const auto values,
                        field.Read(Complement({}, fragment.fragment().physical_rows)));
  return model::TruePositions(*values);
}

}  // namespace

std::string FileRows::PlaceOf(const std::string& uri) {
  // A row spells bytes that are not UTF-8 otherwise than the disk does, so both go by the row's
  // way.
  return EscapeInvalidUtf8(places_.Of(EscapeInvalidUtf8(uri)));
}

Result<std::vector<FileRow>> FileRows::In(const table::Snapshot& snapshot) {
  const std::vector<table::Fragment>& fragments = snapshot.manifest().fragments;
  std::vector<std::vector<Stored>*> known;
  known.reserve(fragments.size());
  for (const table::Fragment& fragment : fragments)
    known.push_back(&by_fragment_[fragment.DataKey()]);
  std::vector<Ranges> live(fragments.size());
  const auto read = [&](size_t index) -> Status {
    const table::Fragment& fragment = fragments[index];
    ARROW_ASSIGN_OR_RAISE(live[index], table::ReadLeadingRows(snapshot, fragment));
    if (!known[index]->empty() || live[index].empty()) return Status::OK();
    table::FragmentReader reader(snapshot.store(), fragment);
    ARROW_ASSIGN_OR_RAISE(
        auto sources,
        maintenance::ReadSources(snapshot, reader, Complement({}, fragment.physical_rows)));
    ARROW_ASSIGN_OR_RAISE(const Ranges corrected, ReadCorrectedRows(snapshot, reader));
    known[index]->reserve(sources.size());
    for (model::Source& source : sources) {
      Stored& row = known[index]->emplace_back(Stored{std::move(source)});
      row.is_corrected = Contains(corrected, std::ssize(*known[index]) - 1);
      if (row.source.name().empty()) continue;
      if (row.source.uri.empty()) row.location = SourceUri(row.source.file);
      std::string place = PlaceOf(row.location.empty() ? row.source.uri : row.location);
      if (place != row.source.uri) row.place = std::move(place);
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(table::OverlapCalls(snapshot.store(), fragments.size(), read));
  std::vector<FileRow> rows;
  for (size_t index = 0; index < fragments.size(); ++index) {
    ARROW_ASSIGN_OR_RAISE(const auto* parts, table::PartsIn(snapshot, fragments[index]));
    for (const Range& range : live[index]) {
      for (int64_t position = range.begin; position < range.end; ++position) {
        const auto& [source, location, place, is_corrected] = (*known[index])[position];
        if (source.name().empty()) continue;
        rows.push_back({&source, location.empty() ? &source.uri : &location,
                        place.empty() ? &source.uri : &place, index, position, nullptr,
                        is_corrected});
        const auto leader = parts->leaders.find(position);
        if (leader == parts->leaders.end()) continue;
        rows.back().parts = leader->second;
        if (leader->second->missing == 0) continue;
        // No file has these bytes, so a sync writes the row again.
        model::Source& incomplete = incomplete_.emplace_back(source);
        incomplete.checksum = "incomplete";
        incomplete.stamp = 0;
        rows.back().source = &incomplete;
      }
    }
  }
  return rows;
}

}  // namespace lance_nd::archive
