#include "maintenance/delete/part_search.h"

#include <algorithm>

#include "table/deletions.h"

namespace lance_nd::maintenance {
namespace {

void AddRow(int64_t row, Ranges& rows) { rows = Union(rows, Ranges{{row, row + 1}}); }

// The fragments of one group, as if none of their rows were deleted.
table::Manifest Undeleted(const table::Snapshot& version, const table::Snapshot& schema,
                          const std::multimap<int64_t, table::PartPlace>& group) {
  table::Manifest view{.version = version.version(), .schema = schema.manifest().schema};
  std::set<size_t> positions;
  for (const auto& [number, place] : group) positions.insert(place.fragment);
  for (const size_t position : positions)
    view.fragments.emplace_back(version.manifest().fragments[position]).deletions.reset();
  return view;
}

}  // namespace

Result<PartSearch::Groups> PartSearch::GroupsIn(const table::Snapshot& version) {
  Groups groups;
  if (!table::CanHaveParts(version.schema())) return groups;
  const std::vector<table::Fragment>& fragments = version.manifest().fragments;
  for (size_t position = 0; position < fragments.size(); ++position) {
    const std::string key = fragments[position].DataKey();
    if (!labels_.contains(key)) {
      ARROW_ASSIGN_OR_RAISE(
          auto read, table::ReadPartLabels(version.store(), version.schema(), fragments[position]));
      labels_[key] = std::move(read);
    }
    for (const auto& [row, label] : labels_[key]) {
      groups.places[label.group].emplace(label.number, table::PartPlace{position, row});
      groups.counts[label.group] = label.count;
    }
  }
  return groups;
}

PartSearch::Verdicts& PartSearch::VerdictsOf(const table::Fragment& fragment,
                                             const Question& question) {
  return verdicts_[question.key + fragment.DataKey()];
}

Result<bool> PartSearch::Judge(const table::Snapshot& view, const table::Fragment& fragment,
                               int64_t row, const Question& question) {
  auto& [judged, matches] = VerdictsOf(fragment, question);
  if (!Contains(judged, row)) {
    read::FragmentColumns columns(view, fragment);
    ARROW_ASSIGN_OR_RAISE(const Ranges found,
                          read::MatchRows(columns, question.predicate, Ranges{{row, row + 1}},
                                          &matches.notes, question.stop));
    matches.rows = Union(matches.rows, found);
    AddRow(row, judged);
  }
  return Contains(matches.rows, row);
}

Status PartSearch::JudgeWhole(const table::Snapshot& version, const Question& question) {
  ARROW_ASSIGN_OR_RAISE(const Groups groups, GroupsIn(version));
  for (const auto& [id, group] : groups.places) {
    int64_t next = 0;
    for (const auto& [number, place] : group) next += number == next ? 1 : 0;
    if (next < groups.counts.at(id)) continue;
    const table::PartPlace head = group.begin()->second;
    const table::Fragment& fragment = version.manifest().fragments[head.fragment];
    if (Contains(VerdictsOf(fragment, question).judged, head.row)) continue;
    const table::Snapshot view(version.environment(), Undeleted(version, question.schema, group));
    ARROW_ASSIGN_OR_RAISE(const bool matches, Judge(view, fragment, head.row, question));
    if (matches) matched_.insert(id);
  }
  return Status::OK();
}

Result<bool> PartSearch::Matches(const table::Snapshot& version, const Group& group,
                                 const Question& question) {
  const std::vector<table::Fragment>& fragments = version.manifest().fragments;
  const auto& [number, leader] = *group.begin();
  const table::Fragment& home = fragments[leader.fragment];
  const Verdicts& known = VerdictsOf(home, question);
  if (number == 0 && Contains(known.judged, leader.row))
    return Contains(known.matches.rows, leader.row);
  // A live row that lacks parts is refused wherever the answer needs those.
  ARROW_ASSIGN_OR_RAISE(const Ranges deleted, table::ReadDeletedRows(version.store(), home));
  if (!Contains(deleted, leader.row)) {
    const table::Snapshot view(version.environment(), Undeleted(version, question.schema, group));
    return Judge(view, home, leader.row, question);
  }
  for (const auto& [other, place] : group) {
    ARROW_ASSIGN_OR_RAISE(const bool matches,
                          Judge(question.schema, fragments[place.fragment], place.row, question));
    if (!matches) continue;
    AddRow(leader.row, VerdictsOf(home, question).matches.rows);
    return true;
  }
  return false;
}

Result<std::vector<PartSearch::Found>> PartSearch::Find(const table::Snapshot& version,
                                                        const Question& question) {
  const std::vector<table::Fragment>& fragments = version.manifest().fragments;
  std::vector<Found> found(fragments.size());
  ARROW_RETURN_NOT_OK(JudgeWhole(version, question));
  ARROW_ASSIGN_OR_RAISE(const Groups groups, GroupsIn(version));
  for (const auto& [id, group] : groups.places) {
    const auto& [number, leader] = *group.begin();
    ARROW_ASSIGN_OR_RAISE(const bool matches, number > 0 && matched_.contains(id)
                                                  ? Result<bool>(true)
                                                  : Matches(version, group, question));
    if (matches) AddRow(leader.row, found[leader.fragment].leaders);
    found[leader.fragment].notes = VerdictsOf(fragments[leader.fragment], question).matches.notes;
    for (const auto& [other, place] : group) {
      AddRow(place.row, found[place.fragment].parts);
      if (matches) AddRow(place.row, found[place.fragment].matches);
    }
  }
  return found;
}

}  // namespace lance_nd::maintenance
