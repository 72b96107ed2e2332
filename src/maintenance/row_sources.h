#pragma once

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
