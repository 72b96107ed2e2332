#pragma once

#include <vector>

#include <arrow/stl_allocator.h>

#include "table/side_record.h"

namespace lance_nd::maintenance {

/// One entry of the record of what stays away, as it is stored. See docs/format.md.
struct Ban {
  enum Flags : uint32_t {
    /// Nothing may come in at its place, and a restore does not lift it.
    kPurged = 1,
    /// Its content is welcome at other places.
    kOnlyHere = 2,
    /// No file: it stands for entries that were lost to damage.
    kLost = 4,
    /// No file: the folder at `place` was once at the place that `content` holds.
    kMovedFolder = 8,
    /// A standing rule keeps it away, and it may come back once that is deleted.
    kByRule = 16,
  };

  /// Fingerprints; 0 for none.
  uint64_t place = 0;
  uint64_t content = 0;
  /// The file's stamp, which spares reading it. Without `content`, its time fingerprint.
  uint64_t state = 0;
  /// The low bits of its size. Files of other sizes need not be read.
  uint32_t size = 0;
  uint32_t flags = 0;

  bool Is(Flags flag) const { return (flags & flag) != 0; }
  bool outlasts_restore() const { return Is(kPurged) || Is(kMovedFolder); }
  auto operator<=>(const Ban&) const = default;
};

/// What users have deleted or purged, so that nothing brings it back unasked. It is kept in a
/// version's side record.
namespace withheld {

/// In Arrow's pool, the many entries of a large delete cost no page faults.
template <typename T>
struct InPool : arrow::stl::allocator<T> {
  // NOLINTBEGIN(readability-identifier-naming): the standard sets these names.
  using is_always_equal = std::true_type;
  template <typename Other>
  struct rebind {
    using other = InPool<Other>;
  };
  // NOLINTEND(readability-identifier-naming)
};

using Bans = std::vector<Ban, InPool<Ban>>;

/// Ascending.
Result<Bans> Read(store::Store& store, const table::Manifest& manifest);

/// A part that is missing or damaged gives an entry that says so.
Result<Bans> Salvage(store::Store& store, const table::Manifest& manifest);

Status Write(Bans all, table::NewFiles& files, table::Manifest& manifest);

/// Does not read the file while the manifest has room.
Status Add(Bans bans, table::NewFiles& files, table::Manifest& manifest);

/// Going back undoes deletes, but must not let a sync bring back what was purged.
Status CarryPurges(const table::Manifest& latest, table::NewFiles& files, table::Manifest& next);

/// Saves the checkpoint that a purge has marked, since Lance's restore carries nothing along.
Status KeepCopyOfPurges(store::Store& store, const table::Manifest& latest);

}  // namespace withheld
}  // namespace lance_nd::maintenance
