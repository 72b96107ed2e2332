#pragma once

#include <functional>
#include <string>
#include <vector>

#include "maintenance/withheld.h"
#include "model/source.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

/// The files that rows came from, as their global attributes tell.
namespace lance_nd::maintenance {

enum class OnDamage { kFail, kLeaveEmpty };

/// One for each of the rows.
Result<std::vector<model::Source>> ReadSources(const table::Snapshot& snapshot,
                                               table::FragmentReader& fragment, RangeSpan rows,
                                               OnDamage on_damage = OnDamage::kFail);

/// What tells whether a row's file has changed. It points into the decoded columns.
struct SourceState {
  std::string_view uri;
  std::optional<int64_t> mtime, size;
  uint64_t stamp = 0;
  bool has_checksum = false;
};

/// Whether `test` holds for each of the rows. Far cheaper than `ReadSources`, as it copies no text.
Result<bool> AllSourcesAre(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                           RangeSpan rows, const std::function<bool(const SourceState&)>& test);

/// The names of the sources of some rows, and the entries that would keep them away as deleted.
struct SourceList {
  std::vector<std::string> names;
  withheld::Bans bans;

  enum class Names { kWith, kWithout };
  static Result<SourceList> Read(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                                 RangeSpan rows, Names with_names = Names::kWith,
                                 OnDamage on_damage = OnDamage::kFail);

  void Add(SourceList more);
};

}  // namespace lance_nd::maintenance
