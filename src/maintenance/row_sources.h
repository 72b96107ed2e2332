#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/layout.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"
#include "table/withheld.h"

/// The files that rows came from, as their global attributes tell.
namespace lance_nd::maintenance {

using model::kSourceFile;
using model::kSourceUri;
inline constexpr const char* kSourceMtime = "source_mtime";
inline constexpr const char* kSourceSize = "source_size";

using Fingerprint = table::Withheld::Fingerprint;

struct Source {
  /// Empty if the row does not say. Rows of the Rust project have no `uri`.
  std::string file;
  std::string uri;
  std::optional<int64_t> mtime;
  std::optional<int64_t> size;

  const std::string& name() const { return file.empty() ? uri : file; }

  /// Stands for this state of the file, and does not give its name away.
  std::optional<Fingerprint> fingerprint() const;
};

enum class OnDamage { kFail, kLeaveEmpty };

/// One for each of the rows.
Result<std::vector<Source>> ReadSources(const table::Snapshot& snapshot,
                                        table::FragmentReader& fragment, RangeSpan rows);

/// The names and fingerprints of the sources of some rows.
struct SourceList {
  std::vector<std::string> names;
  std::vector<Fingerprint> fingerprints;

  enum class Names { kWith, kWithout };
  static Result<SourceList> Read(const table::Snapshot& snapshot, table::FragmentReader& fragment,
                                 RangeSpan rows, Names with_names = Names::kWith,
                                 OnDamage on_damage = OnDamage::kFail);

  void Add(SourceList more);
};

}  // namespace lance_nd::maintenance
