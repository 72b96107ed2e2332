#include "maintenance/delete/row_search.h"

#include <algorithm>
#include <mutex>

#include "base/tasks.h"
#include "read/plan/row_names.h"
#include "table/commit/transaction.h"
#include "table/deletions.h"
#include "table/features.h"
#include "table/versions/side_versions.h"

namespace lance_nd::maintenance {

using file::Field;

Status RowSearch::Bind(const std::shared_ptr<const file::Schema>& schema) {
  if (bound_schema_ && *bound_schema_ == *schema) return Status::OK();
  std::vector<Binding> bindings;
  for (file::Schema& reading : names_.ReadingsOf(*schema)) {
    Binding& next = bindings.emplace_back(Binding{std::make_shared<table::Snapshot>(
        environment_,
        table::Manifest{.schema = std::make_shared<file::Schema>(std::move(reading))})});
    ARROW_ASSIGN_OR_RAISE(const auto arrow_schema, next.widened->ArrowSchema());
    ARROW_ASSIGN_OR_RAISE(next.predicate, sql::Predicate::Parse(predicate_, arrow_schema));
    for (const model::ColumnPath& path : next.predicate->columns()) {
      const table::FieldPath field = read::FindField(*next.widened, path);
      if (field.empty()) continue;
      file::ForEachLeaf(*field.back(),
                        [&](const Field& leaf) { next.leaves += fmt::format("{} ", leaf.id); });
    }
  }
  bindings_ = std::move(bindings);
  bound_schema_ = schema;
  return Status::OK();
}

Result<std::vector<Ranges>> RowSearch::Search(const table::Snapshot& version) {
  ARROW_RETURN_NOT_OK(table::CheckWritable(version.manifest()));
  ARROW_RETURN_NOT_OK(Bind(version.manifest().schema));
  std::vector<Ranges> rows(version.manifest().fragments.size());
  for (const Binding& binding : bindings_) {
    ARROW_ASSIGN_OR_RAISE(const auto found, Search(version, binding));
    ARROW_RETURN_NOT_OK(Judge(version, binding));
    for (size_t position = 0; position < rows.size(); ++position)
      rows[position] = Union(rows[position], found[position]);
  }
  return rows;
}

Result<std::vector<Ranges>> RowSearch::Search(const table::Snapshot& version,
                                              const Binding& binding) {
  const std::vector<table::Fragment>& fragments = version.manifest().fragments;
  std::vector<Ranges> rows(fragments.size());
  std::vector<size_t> fresh;
  for (size_t position = 0; position < fragments.size(); ++position) {
    const auto known = searched_.find(binding.leaves + fragments[position].DataKey());
    if (known == searched_.end()) {
      fresh.push_back(position);
    } else {
      rows[position] = known->second.matches.rows;
    }
  }
  ARROW_ASSIGN_OR_RAISE(const auto split, parts_.Find(version, QuestionOf(binding)));
  const auto search = [&](size_t index) -> Status {
    const table::Fragment& fragment = fragments[fresh[index]];
    const PartSearch::Found& of_parts = split[fresh[index]];
    Ranges& found = rows[fresh[index]];
    read::FragmentColumns columns(*binding.widened, fragment);
    sql::Notes notes = of_parts.notes;
    ARROW_ASSIGN_OR_RAISE(found, read::MatchRows(columns, *binding.predicate,
                                                 Complement(of_parts.parts, fragment.physical_rows),
                                                 &notes, control_.stop));
    ARROW_RETURN_NOT_OK(Record(version, fragment, Union(found, of_parts.leaders), !found.empty()));
    const std::scoped_lock lock(mutex_);
    searched_[binding.leaves + fragment.DataKey()] = {{found, std::move(notes)}};
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(table::OverlapCalls(version.store(), fresh.size(), search));
  // Whether a part matches depends on its head, which may differ between the versions.
  for (size_t position = 0; position < fragments.size(); ++position) {
    if (split[position].matches.empty()) continue;
    rows[position] = Union(rows[position], split[position].matches);
    ARROW_RETURN_NOT_OK(Record(version, fragments[position], {}, true));
  }
  return rows;
}

// What no version shows refuses nothing, like a row that all have deleted.
Status RowSearch::SearchReplaced(const table::Snapshot& version) {
  ARROW_ASSIGN_OR_RAISE(std::vector<table::Manifest> uncovered, replaced_.Uncover(version));
  for (table::Manifest& manifest : uncovered) {
    const table::Snapshot earlier(environment_, std::move(manifest));
    ARROW_RETURN_NOT_OK(Bind(earlier.manifest().schema));
    for (Binding binding : bindings_) {
      binding.leaves += fmt::format("uncovered {} ", ++uncovered_count_);
      ARROW_RETURN_NOT_OK(Search(earlier, binding));
    }
  }
  return Status::OK();
}

Status RowSearch::SearchAllReplaced(const VersionWalk& walk) {
  return walk.OldestFirst([&](table::Manifest manifest) {
    const table::Snapshot version(environment_, std::move(manifest));
    Status status = version.Explain(SearchReplaced(version));
    if (status.ok() || KindOf(status) == ErrorKind::kVersionNotFound || status.IsCancelled())
      return status;
    return At(fmt::format("cannot search the replaced values of version {}; a compaction with a "
                          "deleted fraction of 0 and a cleanup can remove them unread",
                          version.version()),
              status);
  });
}

Status RowSearch::Record(const table::Snapshot& version, const table::Fragment& fragment,
                         RangeSpan named, bool is_tainted) {
  if (named.empty() && !is_tainted) return Status::OK();
  table::FragmentReader reader(version.store(), fragment);
  ARROW_ASSIGN_OR_RAISE(auto sources, SourceList::Read(version, reader, named));
  const std::scoped_lock lock(mutex_);
  std::erase_if(sources.bans, [&](const Ban& ban) {
    return ban.content != 0 &&
           found_in_.try_emplace(ban.content, version.version()).first->second > version.version();
  });
  sources_.Add(std::move(sources));
  if (!is_tainted) return Status::OK();
  for (const table::DataFile& file : fragment.files) tainted_files_.insert(file.name());
  return Status::OK();
}

PartSearch::Question RowSearch::QuestionOf(const Binding& binding) const {
  return {*binding.widened, *binding.predicate, binding.leaves, control_.stop};
}

Status RowSearch::JudgeSplitRows(const table::Snapshot& version) {
  if (!table::CanHaveParts(version.schema())) return Status::OK();
  ARROW_RETURN_NOT_OK(Bind(version.manifest().schema));
  for (const Binding& binding : bindings_)
    ARROW_RETURN_NOT_OK(parts_.JudgeWhole(version, QuestionOf(binding)));
  return Status::OK();
}

Status RowSearch::Judge(const table::Snapshot& version, const Binding& binding) {
  const std::vector<table::Fragment>& fragments = version.manifest().fragments;
  const size_t known_sets = sets_.size();
  for (size_t position = 0; position < fragments.size(); ++position) {
    const table::Fragment& fragment = fragments[position];
    auto& [matches, judged] = searched_.at(binding.leaves + fragment.DataKey());
    if (matches.notes.empty() || Count(judged) == fragment.physical_rows) continue;
    ARROW_ASSIGN_OR_RAISE(const Ranges live, table::ReadLiveRows(version.store(), fragment));
    const Ranges fresh = Intersection(live, Complement(judged, fragment.physical_rows));
    if (fresh.empty()) continue;
    judged = Union(judged, fresh);
    ledger_.Add(std::ssize(sets_), matches.Among(fresh).notes);
    sets_.emplace_back(version.version(), position);
  }
  if (sets_.size() == known_sets) return Status::OK();
  return ledger_.Judge([&](sql::RowPlace place) {
    const auto [number, position] = sets_[place.set];
    const auto home = table::Snapshot::Open(environment_, number);
    const bool is_there = home.ok() && position < (*home)->manifest().fragments.size();
    sql::RowName name =
        is_there ? read::NameOfRow(**home, position, place.row) : sql::RowName{"a row"};
    name.label += fmt::format(" in version {}", number);
    return name;
  });
}

bool RowSearch::IsTainted(const table::Fragment& fragment) const {
  return std::ranges::any_of(fragment.files, [&](const table::DataFile& file) {
    return tainted_files_.contains(file.name());
  });
}

// Lance keeps the text of a delete's predicate. We do not.
Result<bool> RowSearch::MayQuoteRows(const table::Manifest& manifest) const {
  if (manifest.is_ours()) return false;
  ARROW_ASSIGN_OR_RAISE(const auto operation, table::ReadOperation(*environment_.store, manifest));
  return operation == table::Operation::kDelete;
}

Result<std::vector<uint64_t>> RowSearch::FindVersions(const table::History& history) {
  ProgressMeter meter(control_, 3 * std::ssize(history.versions()));
  bound_schema_.reset();
  bool has_parts = false, has_replaced = false;
  const auto has_later_file = [](const table::Fragment& one) { return one.files.size() > 1; };
  const auto count_prefix = [&](uint64_t, size_t) { return meter.Advance(1); };
  const auto survey = [&](table::Manifest manifest) {
    has_parts = has_parts || table::CanHaveParts(*manifest.schema);
    has_replaced = has_replaced || std::ranges::any_of(manifest.fragments, has_later_file);
    names_.Add(std::move(manifest));
    return meter.Advance(1);
  };
  VersionWalk walk(history);
  ARROW_RETURN_NOT_OK(walk.Survey(survey, count_prefix));
  ARROW_RETURN_NOT_OK(table::ForEachSideVersion(
      *environment_.store, history, table::SchemaUse::kParse, [&](table::SideVersion side) {
        names_.Add(std::move(side.manifest));
        return Status::OK();
      }));
  // The search below meets any other error again, and explains it.
  const auto judge_whole = [&](table::Manifest manifest) {
    const Status status = JudgeSplitRows(table::Snapshot(environment_, std::move(manifest)));
    return status.IsCancelled() ? status : Status::OK();
  };
  if (has_parts) ARROW_RETURN_NOT_OK(walk.NewestFirst(judge_whole));
  const auto search = [&](table::Manifest manifest) {
    const table::Snapshot version(environment_, std::move(manifest));
    Status status = version.Explain(Search(version).status());
    const bool is_latest = version.version() == history.latest();
    if (status.ok() || KindOf(status) == ErrorKind::kVersionNotFound)
      return meter.Advance(1) & status;
    if (is_latest || status.IsCancelled()) return status;
    return At(
        fmt::format("cannot search version {}; a cleanup can remove it unread", version.version()),
        status);
  };
  ARROW_RETURN_NOT_OK(walk.NewestFirst(search, count_prefix));
  if (has_replaced) ARROW_RETURN_NOT_OK(SearchAllReplaced(walk));
  ARROW_ASSIGN_OR_RAISE(std::vector<uint64_t> holding, FindHolding(walk, meter));
  ARROW_RETURN_NOT_OK(FindSideHolders(history));
  return holding;
}

Result<std::vector<uint64_t>> RowSearch::FindHolding(const VersionWalk& walk,
                                                     ProgressMeter& meter) {
  std::set<uint64_t> holding;
  // The version after the one being looked at, if its transaction may quote that one's rows.
  uint64_t quoting = 0;
  const auto note = [&](const table::Manifest& manifest, bool holds) -> Status {
    ARROW_RETURN_NOT_OK(indices_.Add(manifest, holds));
    if (holds) {
      if (quoting == manifest.version + 1) holding.insert(quoting);
      holding.insert(manifest.version);
    }
    ARROW_ASSIGN_OR_RAISE(const bool may_quote,
                          holds || tainted_files_.empty() ? false : MayQuoteRows(manifest));
    quoting = may_quote ? manifest.version : 0;
    return meter.Advance(1);
  };
  // How many fragments of the last whole version come before the first with such a row.
  size_t clean = 0;
  const auto note_whole = [&](const table::Manifest& manifest) {
    const auto has_rows = [&](const table::Fragment& one) { return IsTainted(one); };
    clean = std::ranges::find_if(manifest.fragments, has_rows) - manifest.fragments.begin();
    return note(manifest, clean < manifest.fragments.size());
  };
  const auto note_prefix = [&](uint64_t version, size_t fragments) {
    // Any operation marks it as ours.
    return note({.version = version, .operation = table::Operation::kAppend}, clean < fragments);
  };
  ARROW_RETURN_NOT_OK(walk.NewestFirst(note_whole, note_prefix));
  ARROW_ASSIGN_OR_RAISE(std::set<uint64_t> with_indices, indices_.Settle());
  holding.merge(with_indices);
  return std::vector(holding.begin(), holding.end());
}

Status RowSearch::FindSideHolders(const table::History& history) {
  side_holders_.clear();
  const auto search = [&](table::SideVersion side) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto suspects, indices_.Drop(side.manifest));
    const table::Snapshot version(environment_, std::move(side.manifest));
    ARROW_RETURN_NOT_OK(At("cannot search " + side.label, Search(version).status()));
    const auto has_rows = [&](const table::Fragment& one) { return IsTainted(one); };
    if (!suspects.empty() || std::ranges::any_of(version.manifest().fragments, has_rows))
      side_holders_.insert(side.label);
    return Status::OK();
  };
  return table::ForEachSideVersion(*environment_.store, history, table::SchemaUse::kParse, search);
}

}  // namespace lance_nd::maintenance
