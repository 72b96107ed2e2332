#include "sql/refusals.h"

#include <algorithm>

#include <fmt/ranges.h>

#include "base/wording.h"
#include "model/layout.h"

namespace lance_nd::sql {
namespace {

constexpr size_t kMostNamedRows = 20;

std::string CountAndName(int64_t count, const RowName& first) {
  return fmt::format("{}{} {}", Counted(count, "row"), count == 1 ? ":" : ", such as", first.label);
}

/// A condition that is true for all other rows. Empty if these cannot be named.
std::string AllBut(const std::vector<RowPlace>& places, const Ledger::Namer& name) {
  std::string key;
  std::vector<std::string> values;
  for (const RowPlace place : places) {
    const RowName row = name(place);
    if (row.key.empty() || (!key.empty() && row.key != key) || Escape(row.value) != row.value) {
      return "";
    }
    key = row.key;
    values.push_back(SqlText(row.value));
  }
  return fmt::format("coalesce({}.{}, '') NOT IN ({})", model::kGlobalAttrs, key,
                     fmt::join(values, ", "));
}

}  // namespace

void AddNote(Notes& notes, const Note& note, RangeSpan rows) {
  if (rows.empty()) return;
  Ranges& known = notes[note];
  if (!known.empty() && rows[0].begin < known.back().end) {
    known = Union(known, rows);
  } else {
    for (const Range& range : rows) Extend(known, range);
  }
}

void Ledger::Add(int64_t set, const Notes& notes) {
  // A term may refuse one row for several of its values.
  std::map<Term, Ranges> refused;
  const std::scoped_lock lock(mutex_);
  for (auto [note, rows] : notes) {
    const Term term(note.site.text_number, note.site.offset);
    if (note.kind == Note::Kind::kRefused) {
      rows = Intersection(rows, Complement(refused[term], INT64_MAX));
      refused[term] = Union(refused[term], rows);
    }
    if (rows.empty()) continue;
    Entry& entry = terms_[term][{note.kind, note.units}];
    const bool shares_guard = entry.count == 0 || entry.note.guard == note.guard;
    if (entry.count == 0 || RowPlace{set, rows[0].begin} < entry.places[0]) entry.note = note;
    if (!shares_guard) entry.note.guard.clear();
    entry.count += Count(rows);
    const Range first{0, kMostNamedRows};
    for (const Range& range : Pick(rows, {&first, 1})) {
      for (int64_t row = range.begin; row < range.end; ++row) entry.places.push_back({set, row});
    }
    std::ranges::sort(entry.places);
    entry.places.resize(std::min(entry.places.size(), kMostNamedRows));
  }
}

Status Ledger::Refuse(const Entry& entry, const Namer& name) {
  std::string guard = entry.note.guard;
  const bool is_complete = !guard.empty() || entry.count == std::ssize(entry.places);
  if (guard.empty()) guard = AllBut(entry.places, name);
  const std::string which = !is_complete       ? fmt::format("the first {}", entry.places.size())
                            : entry.count == 1 ? "it"
                                               : "them";
  return entry.note.site.Locate(
      InvalidArgument("{} ({}). Leave {} out by --filter or an earlier AND{}{}", entry.note.text,
                      CountAndName(entry.count, name(entry.places[0])), which,
                      guard.empty() ? "" : ", with: ", guard));
}

Result<std::vector<Ledger::Spellings>> Ledger::GroupByMeaning(const Entries& entries) {
  std::vector<Spellings> groups;
  for (const auto& [key, entry] : entries) {
    if (key.first != Note::Kind::kUnits) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_known, AreKnownUnits(key.second));
    if (!is_known) continue;
    auto group = groups.begin();
    for (; group != groups.end(); ++group) {
      ARROW_ASSIGN_OR_RAISE(const auto relation,
                            CompareUnits(group->front()->note.units, key.second));
      if (relation == model::UnitsRelation::kSame) break;
    }
    (group == groups.end() ? groups.emplace_back() : *group).push_back(&entry);
  }
  for (Spellings& group : groups) std::ranges::stable_sort(group, std::greater(), &Entry::count);
  std::ranges::stable_sort(groups, std::greater(), [](const Spellings& group) {
    int64_t count = 0;
    for (const Entry* entry : group) count += entry->count;
    return count;
  });
  return groups;
}

Status Ledger::JudgeUnits(const Entries& entries, const Namer& name) const {
  // One spelling needs no database.
  const auto has_units = [](const auto& entry) { return entry.first.first == Note::Kind::kUnits; };
  if (std::ranges::count_if(entries, has_units) < 2) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const std::vector<Spellings> groups, GroupByMeaning(entries));
  if (groups.size() < 2) return Status::OK();
  const Note& usual = groups[0][0]->note;
  bool converts = advice_ == Advice::kConvertOrLeaveOut;
  std::vector<std::string> others;
  for (const Spellings& group : std::span(groups).subspan(1)) {
    ARROW_ASSIGN_OR_RAISE(const auto converter, FindConverter(group[0]->note.units, usual.units));
    converts &= converter.has_value();
    for (const Entry* entry : group) others.push_back(Escape(SqlText(entry->note.units.spelling)));
  }
  const auto describe = [&](const Entry& entry) {
    return fmt::format("'{}' ({})", Printable(entry.note.units.spelling),
                       CountAndName(entry.count, name(entry.places[0])));
  };
  return usual.site.Locate(
      InvalidArgument("{0} is in different units: {1} and {2}. {3} the others out by --filter or "
                      "an earlier AND, with: "
                      "coalesce(trim({0}.attrs.units), '') NOT IN ({4})",
                      usual.text, describe(*groups[0][0]), describe(*groups[1][0]),
                      converts ? fmt::format("Convert it with in_units({}, {}), or leave",
                                             usual.text, Escape(SqlText(usual.units.spelling)))
                               : "Leave",
                      fmt::join(others, ", ")));
}

Status Ledger::Judge(const Namer& name) const {
  const std::scoped_lock lock(mutex_);
  for (const auto& [term, entries] : terms_) {
    if (const auto refused = entries.find({Note::Kind::kRefused, {}}); refused != entries.end()) {
      return Refuse(refused->second, name);
    }
    // Like a name that no row has, a date that no calendar here has is a typing mistake.
    const auto lacking = entries.find({Note::Kind::kDateLacking, {}});
    if (lacking != entries.end() && !entries.contains({Note::Kind::kDateHeld, {}})) {
      const Note& note = lacking->second.note;
      return note.site.Locate(
          InvalidArgument("there is no day {} in the calendar of any of these rows", note.text));
    }
    ARROW_RETURN_NOT_OK(JudgeUnits(entries, name));
  }
  return Status::OK();
}

}  // namespace lance_nd::sql
