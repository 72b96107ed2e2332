#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <arrow/stl_allocator.h>

#include "table/commit/new_files.h"

namespace lance_nd::table {

inline constexpr const char* kWithheldFolder = "_nd/withheld";
inline constexpr const char* kPurgedFolder = "_nd/purged";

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

/// What users have deleted or purged, so that nothing brings it back unasked. The record is part of
/// a version: a few entries stand in the manifest's metadata, and the rest in one file.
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
Result<Bans> Read(store::Store& store, const Manifest& manifest);

/// A part that is missing or damaged gives an entry that says so.
Result<Bans> Salvage(store::Store& store, const Manifest& manifest);

Status Write(Bans all, NewFiles& files, Manifest& manifest);

/// Does not read the file while the manifest has room.
Status Add(Bans bans, NewFiles& files, Manifest& manifest);

/// Lance's restore goes back to a manifest that knows nothing of later purges. So a purge marks its
/// version, and then keeps a copy of its entries outside all versions.
void MarkPurge(uint64_t version, Manifest& next);
void CarryPurgeMark(const Manifest& latest, Manifest& next);
Status KeepCopyOfPurges(store::Store& store, const Manifest& latest);

/// Mends a version that Lance has made, in memory. It gets the purges that it lacks, and if it is a
/// clone that was made without our file, an entry that says so.
Status CatchUp(store::Store& store, Manifest& manifest);

/// The file that the version needs for this, if any.
std::optional<std::string> FileName(const Manifest& manifest);

}  // namespace withheld
}  // namespace lance_nd::table
