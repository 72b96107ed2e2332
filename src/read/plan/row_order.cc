#include "read/plan/row_order.h"

#include <algorithm>
#include <numeric>

#include "read/plan/row_names.h"
#include "sql/functions/times.h"

namespace lance_nd::read {

KeyValue KeyValueAt(const sql::DatumView& values, int64_t index) {
  switch (values.family()) {
    case sql::Family::kFloat:
      return model::Number{values.Real(index)};
    case sql::Family::kText:
    case sql::Family::kBytes:
      return std::string(values.Text(index));
    case sql::Family::kInstant:
      return *SameFields(InstantAt(values, index), model::CalendarOf(*values.type()),
                         model::Calendar::kAnyDate);
    case sql::Family::kDuration:
      return static_cast<model::Number>(InstantAt(values, index));
    default:
      return static_cast<model::Number>(values.Integer(index));
  }
}

Status VisitKeys(FragmentColumns& columns, RangeSpan rows, const sql::SortKey& key,
                 sql::Notes& notes, const arrow::StopToken& stop, const KeyVisit& visit) {
  Ranges open(rows.begin(), rows.end());
  for (const sql::Depth depth : {sql::Depth::kOutline, sql::Depth::kValues}) {
    const auto read = [&](const StoredBatch& batch, sql::Notes* own) {
      std::vector<int64_t> positions;
      for (const Range& range : PositionsIn(rows, batch.rows())) {
        for (int64_t position = range.begin; position < range.end; ++position)
          positions.push_back(position);
      }
      return key.Read(batch, depth, own, stop, [&](RangeSpan told, const sql::DatumView& values) {
        return model::ForEachRow(told, [&](int64_t i) { return visit(positions[i], values, i); });
      });
    };
    ARROW_ASSIGN_OR_RAISE(open, TestInBatches(columns, key.columns(depth), open, &notes, read));
  }
  return Status::OK();
}

Status ReadKeys(FragmentColumns& columns, RangeSpan rows, const sql::SortKey& key,
                sql::Notes& notes, const arrow::StopToken& stop, std::span<KeyValue> values) {
  std::ranges::fill(values, std::monostate());
  return VisitKeys(columns, rows, key, notes, stop,
                   [&](int64_t position, const sql::DatumView& cells, int64_t index) {
                     values[position] = KeyValueAt(cells, index);
                     return Status::OK();
                   });
}

std::vector<int64_t> Ranks(const std::vector<KeyValue>& keys, bool is_descending) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](int64_t a, int64_t b) {
    return is_descending && keys[a].index() == keys[b].index() ? keys[b] < keys[a]
                                                               : keys[a] < keys[b];
  });
  std::vector<int64_t> ranks(keys.size());
  for (int64_t i = 1; i < std::ssize(order); ++i) {
    ranks[order[i]] = keys[order[i]] == keys[order[i - 1]] ? ranks[order[i - 1]] : i;
  }
  return ranks;
}

Result<std::vector<sql::RowPlace>> OrderRows(ScanPlan& plan,
                                             const std::vector<std::string>& texts) {
  const table::Snapshot& snapshot = *plan.snapshot();
  ARROW_ASSIGN_OR_RAISE(const auto schema, snapshot.ArrowSchema());
  std::vector<sql::SortKey> keys;
  for (const std::string& text : texts) {
    ARROW_ASSIGN_OR_RAISE(auto key,
                          sql::SortKey::Parse(text, schema, sql::SortKey::Manner::kStrict));
    keys.push_back(std::move(key));
  }
  struct Found {
    Ranges rows;
    std::vector<std::vector<KeyValue>> values;
  };
  std::vector<Found> found(snapshot.manifest().fragments.size());
  std::vector<sql::Ledger> ledgers(keys.size());
  ARROW_RETURN_NOT_OK(plan.Settle([&](size_t fragment, const Selected& selected) -> Status {
    found[fragment] = {selected.rows,
                       std::vector(keys.size(), std::vector<KeyValue>(Count(selected.rows)))};
    for (size_t i = 0; i < keys.size(); ++i) {
      sql::Notes notes;
      ARROW_RETURN_NOT_OK(ReadKeys(*selected.columns, selected.rows, keys[i], notes, plan.stop(),
                                   found[fragment].values[i]));
      ledgers[i].Add(fragment, notes);
    }
    return Status::OK();
  }));

  // Each row with its ranks before it.
  std::vector<std::pair<std::vector<int64_t>, sql::RowPlace>> rows;
  for (int64_t fragment = 0; fragment < std::ssize(found); ++fragment) {
    for (const Range& range : found[fragment].rows) {
      for (int64_t row = range.begin; row < range.end; ++row) rows.push_back({{}, {fragment, row}});
    }
  }
  for (size_t i = 0; i < keys.size(); ++i) {
    ARROW_RETURN_NOT_OK(ledgers[i].Judge(NamerOf(snapshot)));
    std::vector<KeyValue> all;
    for (Found& some : found) {
      if (some.rows.empty()) continue;
      std::ranges::move(std::exchange(some.values[i], {}), std::back_inserter(all));
    }
    const std::vector<int64_t> ranks = Ranks(all, keys[i].is_descending());
    for (size_t row = 0; row < rows.size(); ++row) rows[row].first.push_back(ranks[row]);
  }
  std::ranges::sort(rows);
  std::vector<sql::RowPlace> places(rows.size());
  std::ranges::transform(rows, places.begin(), [](const auto& row) { return row.second; });
  return places;
}

}  // namespace lance_nd::read
