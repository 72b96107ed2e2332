#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include <arrow/array/array_base.h>
#include <arrow/scalar.h>

#include "base/bytes.h"
#include "base/exceptions.h"
#include "base/tasks.h"
#include "lance_nd/versions.h"
#include "maintenance/history/row_digest.h"
#include "maintenance/row_sources.h"
#include "model/columns.h"
#include "read/plan/row_order.h"
#include "read/rows/fragment_rows.h"
#include "read/table.h"
#include "sql/functions/casts.h"
#include "table/deletions.h"

namespace lance_nd {
namespace {

using maintenance::RowDigest;
using table::Fragment;
using table::Snapshot;

struct Row {
  int64_t position = 0;
  RowKey key;
  /// Checksums of the key, and of the source's location and content. 0 if the row has none.
  uint64_t identity = 0;
  uint64_t location = 0;
  uint64_t content = 0;
  int64_t size = 0;
  bool needs_digest = false;
  const Row* partner = nullptr;
  RowDigest digest;
};

// The same for 5, 5.0 and '5', and for a float32 1.1 in whatever type it is stored.
uint64_t IdentityOf(const read::KeyValue& key) {
  if (const auto* text = std::get_if<std::string>(&key)) return Checksum(AsBytes(*text));
  if (const auto* time = std::get_if<model::Int128>(&key))
    return Checksum(AsBytes(fmt::format("@{}", *time)));
  const model::Number number = std::get<model::Number>(key);
  if (number == std::trunc(number)) return IdentityOf(fmt::format("{:.0f}", number + 0));
  const auto narrow = static_cast<float>(number);
  return IdentityOf(narrow == number ? fmt::format("{}", narrow)
                                     : fmt::format("{}", static_cast<double>(number)));
}

// A time of a model calendar is given as text.
Result<RowKey> KeyToShow(const sql::DatumView& values, int64_t index) {
  sql::CellWriter cell(values.type());
  cell.Copy(values, index);
  ARROW_ASSIGN_OR_RAISE(sql::NodePtr key, sql::Constant(std::move(cell)));
  if (model::CalendarOf(*key->type) != model::Calendar::kProleptic) {
    ARROW_ASSIGN_OR_RAISE(key, sql::Cast(key, arrow::utf8()));
  }
  return key->value;
}

Result<sql::SortKey> ParseKeyOf(const Snapshot& snapshot, std::string_view text) {
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
  return sql::SortKey::Parse(text, schema, sql::SortKey::Manner::kLenient);
}

using FieldNamesById = std::unordered_map<int32_t, std::string_view>;

// A rename or a drop can change rows through the schema alone.
std::unordered_set<int32_t> LeavesOfOtherNames(const file::Schema& one, const file::Schema& other) {
  std::unordered_set<int32_t> leaves;
  for (const auto& [from, to] : {std::pair(&one, &other), std::pair(&other, &one)}) {
    FieldNamesById names;
    file::ForEachField(
        to->fields, [&](const file::Field& field) { names[field.id] = model::LogicalName(field); });
    file::ForEachField(from->fields, [&](const file::Field& field) {
      if (names[field.id] == model::LogicalName(field)) return;
      file::ForEachLeaf(field, [&](const file::Field& leaf) { leaves.insert(leaf.id); });
    });
  }
  return leaves;
}

bool HoldsAnyOf(const Fragment& fragment, const std::unordered_set<int32_t>& leaves) {
  return !leaves.empty() && std::ranges::any_of(fragment.files, [&](const table::DataFile& file) {
    return std::ranges::any_of(file.fields, [&](int32_t id) { return leaves.contains(id); });
  });
}

// The rows of one version that the other does not have in the same place.
class Side {
 public:
  Side(const Snapshot& snapshot, std::string_view key)
      : snapshot_(snapshot), fragments_(snapshot.manifest().fragments), rows_(fragments_.size()) {
    const auto attribute = [](std::string_view name) {
      return fmt::format("{}.{}", model::kGlobalAttrs, name);
    };
    is_by_source_ = key == model::kSourceFile || key == attribute(model::kSourceFile);
    key_ = ParseKeyOf(snapshot, is_by_source_ ? attribute(model::kSourceFile) : key);
  }

  bool is_by_source() const { return is_by_source_; }
  Status key_status() const { return is_by_source_ ? Status::OK() : key_.status(); }

  Status FindRows(const Snapshot& other, const DiffOptions& options) {
    std::unordered_map<std::string_view, const Fragment*> others;
    for (const Fragment& fragment : other.manifest().fragments) {
      others.emplace(fragment.files[0].path, &fragment);
    }
    const auto renamed = LeavesOfOtherNames(snapshot_.schema(), other.schema());
    return ForEachFragment([&](const Fragment& fragment, std::vector<Row>& rows) -> Status {
      ARROW_RETURN_NOT_OK(options.control.stop.Poll());
      const auto found = others.find(fragment.files[0].path);
      const bool is_shared = found != others.end() && found->second->files == fragment.files &&
                             !HoldsAnyOf(fragment, renamed);
      ARROW_ASSIGN_OR_RAISE(const Ranges heads,
                            is_shared ? HeadsOfOtherParts(fragment, other) : Ranges());
      if (is_shared && found->second->deletions == fragment.deletions && heads.empty())
        return Status::OK();
      ARROW_ASSIGN_OR_RAISE(Ranges own, table::ReadLeadingRows(snapshot_, fragment));
      if (is_shared) {
        ARROW_ASSIGN_OR_RAISE(const Ranges gone,
                              other.Explain(table::ReadDeletedRows(other.store(), *found->second)));
        own = Intersection(own, Union(gone, heads));
      }
      return ReadKeys(fragment, own, options.control.stop, rows);
    });
  }

  Status ReadDigests(maintenance::Digester& digester, ProgressMeter& meter) {
    return ForEachFragment([&](const Fragment& fragment, std::vector<Row>& rows) -> Status {
      Ranges wanted;
      for (const Row& row : rows) {
        if (row.needs_digest) Extend(wanted, {row.position, row.position + 1});
      }
      if (wanted.empty()) return Status::OK();
      ARROW_ASSIGN_OR_RAISE(auto datasets, read::FragmentRows::Open(snapshot_, fragment, wanted));
      for (Row& row : rows) {
        if (!row.needs_digest) continue;
        ARROW_ASSIGN_OR_RAISE(auto stored, datasets.Next());
        ARROW_ASSIGN_OR_RAISE(row.digest, digester.Digest(std::move(stored)));
        ARROW_RETURN_NOT_OK(meter.Advance(1));
      }
      return Status::OK();
    });
  }

  std::vector<Row*> Unpaired() {
    std::vector<Row*> all;
    for (std::vector<Row>& rows : rows_) {
      for (Row& row : rows) {
        if (row.partner == nullptr) all.push_back(&row);
      }
    }
    return all;
  }

 private:
  template <typename Visit>
  Status ForEachFragment(const Visit& visit) {
    return snapshot_.Explain(ParallelFor(
        fragments_.size(), [&](size_t index) { return visit(fragments_[index], rows_[index]); },
        table::FragmentsAtOnce(snapshot_.store())));
  }

  // A head may lie unchanged while its parts do not.
  Result<Ranges> HeadsOfOtherParts(const Fragment& fragment, const Snapshot& other) const {
    ARROW_ASSIGN_OR_RAISE(const auto* ours, table::PartsIn(snapshot_, fragment));
    Ranges heads;
    if (ours->leaders.empty()) return heads;
    ARROW_ASSIGN_OR_RAISE(const auto* theirs, other.Explain(table::PartsIn(other, fragment)));
    const auto is_same = [&](const auto& here, const auto& there) {
      return here.second.row == there.second.row &&
             fragments_[here.second.fragment].files ==
                 other.manifest().fragments[there.second.fragment].files;
    };
    for (const auto& [row, group] : ours->leaders) {
      const auto twin = theirs->leaders.find(row);
      if (twin == theirs->leaders.end() ||
          !std::ranges::equal(group->places, twin->second->places, is_same))
        Extend(heads, {row, row + 1});
    }
    return heads;
  }

  Status ReadKeys(const Fragment& fragment, RangeSpan positions, const arrow::StopToken& stop,
                  std::vector<Row>& rows) const {
    rows.reserve(Count(positions));
    for (const Range& range : positions) {
      for (int64_t row = range.begin; row < range.end; ++row) rows.push_back({row});
    }
    read::FragmentColumns columns(snapshot_, fragment);
    // A row for which the key has no value is matched by its content.
    sql::Notes ignored;
    const auto identify = [&](int64_t position, const sql::DatumView& values, int64_t index) {
      rows[position].identity = IdentityOf(read::KeyValueAt(values, index));
      return KeyToShow(values, index).Value(&rows[position].key);
    };
    if (key_.ok())
      ARROW_RETURN_NOT_OK(read::VisitKeys(columns, positions, *key_, ignored, stop, identify));
    if (!is_by_source_) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto sources,
                          maintenance::ReadSources(snapshot_, columns.reader(), positions));
    for (size_t index = 0; index < rows.size(); ++index) {
      const model::Source& source = sources[index];
      rows[index].location = source.uri.empty() ? 0 : IdentityOf(source.uri);
      rows[index].content = model::ContentFingerprint(source.checksum);
      rows[index].size = source.size.value_or(0);
    }
    return Status::OK();
  }

  const Snapshot& snapshot_;
  const std::vector<Fragment>& fragments_;
  std::vector<std::vector<Row>> rows_;
  bool is_by_source_ = false;
  /// An error if this version lacks it.
  Result<sql::SortKey> key_;
};

// Marks the rows that may have a counterpart among `others`, and returns their number.
int64_t MarkCandidates(const std::vector<Row*>& rows, const std::vector<Row*>& others) {
  std::set<uint64_t> identities;
  std::set<uint64_t> sources;
  // Where a row has no checksum, only the size tells whether its file may have moved.
  std::set<int64_t> sizes, sizes_without_content;
  for (const Row* other : others) {
    identities.insert(other->identity);
    sources.insert({other->location, other->content});
    sizes.insert(other->size);
    if (other->content == 0) sizes_without_content.insert(other->size);
  }
  sources.erase(0);
  for (Row* row : rows) {
    row->needs_digest =
        identities.contains(row->identity) || sources.contains(row->location) ||
        sources.contains(row->content) ||
        (row->size > 0 && (row->content == 0 ? sizes : sizes_without_content).contains(row->size));
  }
  return std::ranges::count_if(rows, &Row::needs_digest);
}

// Pairs, in order, rows that have the same label, unless it is 0.
void Pair(Side& from, Side& to, uint64_t (*label)(const Row&),
          bool (*may_pair)(const Row&, const Row&) = nullptr) {
  std::unordered_map<uint64_t, std::vector<Row*>> waiting;
  const std::vector<Row*> rows = from.Unpaired();
  for (Row* row : rows | std::views::reverse) {
    if (label(*row) != 0) waiting[label(*row)].push_back(row);
  }
  for (Row* row : to.Unpaired()) {
    const auto found = waiting.find(label(*row));
    if (found == waiting.end() || found->second.empty()) continue;
    if (may_pair != nullptr && !may_pair(*found->second.back(), *row)) continue;
    row->partner = found->second.back();
    found->second.back()->partner = row;
    found->second.pop_back();
  }
}

uint64_t ContentAnd(uint64_t label, const Row& row) {
  return row.needs_digest ? Checksum(AsBytes(std::to_string(label)), row.digest.whole) : 0;
}

std::vector<std::string> Differing(const RowDigest::Parts& before, const RowDigest::Parts& after) {
  const auto by_name = [](const auto& part) { return std::tie(*part.first, part.second); };
  RowDigest::Parts parts;
  std::ranges::set_symmetric_difference(before, after, std::back_inserter(parts), {}, by_name,
                                        by_name);
  std::vector<std::string> names;
  for (const auto& [name, checksum] : parts) {
    if (names.empty() || names.back() != *name) names.push_back(*name);
  }
  return names;
}

std::vector<RowKey> KeysOf(const std::vector<Row*>& rows) {
  std::vector<RowKey> keys;
  keys.reserve(rows.size());
  for (const Row* row : rows)
    keys.push_back(row->key ? row->key : arrow::MakeNullScalar(arrow::null()));
  return keys;
}

}  // namespace

Result<DiffResult> Diff(const Table& from, const Table& to, const DiffOptions& options) try {
  Side before(*read::SnapshotOf(from), options.key);
  Side after(*read::SnapshotOf(to), options.key);
  if (!before.key_status().ok()) {
    ARROW_RETURN_NOT_OK(
        At(fmt::format("cannot tell the rows of {} apart", to.uri()), after.key_status()));
  }
  ARROW_ASSIGN_OR_RAISE(const Pin from_pin, Pin::Take(from, {.stop = options.control.stop}));
  ARROW_ASSIGN_OR_RAISE(const Pin to_pin, Pin::Take(to, {.stop = options.control.stop}));
  ARROW_RETURN_NOT_OK(before.FindRows(*read::SnapshotOf(to), options));
  ARROW_RETURN_NOT_OK(after.FindRows(*read::SnapshotOf(from), options));
  const std::vector<Row*> old_rows = before.Unpaired();
  const std::vector<Row*> new_rows = after.Unpaired();
  ProgressMeter meter(options.control,
                      MarkCandidates(old_rows, new_rows) + MarkCandidates(new_rows, old_rows));
  maintenance::Digester digester;
  ARROW_RETURN_NOT_OK(before.ReadDigests(digester, meter));
  ARROW_RETURN_NOT_OK(after.ReadDigests(digester, meter));

  Pair(before, after, [](const Row& row) {
    return ContentAnd(row.location != 0 ? row.location : row.identity, row);
  });
  Pair(before, after, [](const Row& row) { return ContentAnd(row.identity, row); });
  if (before.is_by_source()) Pair(before, after, [](const Row& row) { return row.digest.whole; });
  Pair(before, after, [](const Row& row) { return row.location; });
  // One relative path may have stood for two files.
  Pair(
      before, after, [](const Row& row) { return row.identity; },
      [](const Row& one, const Row& other) { return one.location == 0 || other.location == 0; });

  DiffResult result{KeysOf(after.Unpaired()), KeysOf(before.Unpaired())};
  for (Row* row : new_rows) {
    if (row->partner == nullptr) continue;
    if (row->partner->digest.whole == row->digest.whole) {
      const Row& old = *row->partner;
      const bool has_moved = old.location != 0 && row->location != 0
                                 ? old.location != row->location
                                 : old.identity != row->identity;
      if (has_moved) result.moved.push_back(KeysOf({row})[0]);
      continue;
    }
    const RowDigest& old = row->partner->digest;
    result.changed.push_back({KeysOf({row})[0], Differing(old.variables, row->digest.variables),
                              Differing(old.attributes, row->digest.attributes)});
    // The record follows most other changes, and is worth naming only if it is the one.
    ChangedRow& changed = result.changed.back();
    if (changed.variables.size() + changed.attributes.size() > 1)
      std::erase(changed.attributes, model::kEncodingAttribute);
  }
  return result;
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
