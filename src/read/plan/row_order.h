#pragma once

#include <string>
#include <variant>
#include <vector>

#include "read/plan/scan_plan.h"
#include "sql/sort_key.h"

namespace lance_nd::read {

/// Numbers sort before times, those before texts, and missing values last. Times of all calendars
/// count in one that has every date.
using KeyValue = std::variant<model::Number, model::Int128, std::string, std::monostate>;

KeyValue KeyValueAt(const sql::DatumView& values, int64_t index);

/// Calls `visit` for each of the rows that has the key, with its position among them and the index
/// of its value. Threads may call it at once.
using KeyVisit =
    std::function<Status(int64_t position, const sql::DatumView& values, int64_t index)>;
Status VisitKeys(FragmentColumns& columns, RangeSpan rows, const sql::SortKey& key,
                 sql::Notes& notes, const arrow::StopToken& stop, const KeyVisit& visit);

/// Fills in `values`, which has one for each of the rows.
Status ReadKeys(FragmentColumns& columns, RangeSpan rows, const sql::SortKey& key,
                sql::Notes& notes, const arrow::StopToken& stop, std::span<KeyValue> values);

/// For each row, how many come before it. Equal keys have the same rank.
std::vector<int64_t> Ranks(const std::vector<KeyValue>& keys, bool is_descending);

/// The selected rows, by the first key and then by the next. Equal rows keep their order. The sets
/// are fragments. It settles the plan.
Result<std::vector<sql::RowPlace>> OrderRows(ScanPlan& plan, const std::vector<std::string>& keys);

}  // namespace lance_nd::read
