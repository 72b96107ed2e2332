#pragma once

#include <memory>
#include <vector>

#include <arrow/type_fwd.h>

#include "file/file_reader.h"
#include "table/manifest.h"

namespace lance_nd::table {

/// Fields from a top-level one downwards.
using FieldPath = std::vector<const file::Field*>;

/// Calls `visit` with the path of each leaf at or below the end of `path`, depth first.
template <typename Visit>
Status ForEachLeafPath(FieldPath& path, const Visit& visit) {
  if (path.back()->is_leaf()) return visit(std::as_const(path));
  for (const file::Field& child : path.back()->children) {
    path.push_back(&child);
    ARROW_RETURN_NOT_OK(ForEachLeafPath(path, visit));
    path.pop_back();
  }
  return Status::OK();
}

class Prefetch;

/// One leaf in one fragment.
struct LeafReader {
  file::LeafShape shape;
  /// Null if the fragment lacks the leaf.
  std::shared_ptr<const file::FileReader> file;
  file::ColumnPages pages;

  Result<file::LeafData> Read(RangeSpan rows, const Prefetch* prefetch = nullptr,
                              file::PageCursor* cursor = nullptr) const;
};

/// One field, whose parents are structs, in one fragment. Safe to share between threads.
struct FieldReader {
  std::shared_ptr<arrow::DataType> type;
  size_t depth = 0;
  std::vector<LeafReader> leaves;

  /// Null wherever a parent is, and where the fragment lacks the field. `cursors`, one for each
  /// leaf, must come with the same `prefetch` each time.
  Result<std::shared_ptr<arrow::Array>> Read(RangeSpan rows, const Prefetch* prefetch = nullptr,
                                             std::span<file::PageCursor> cursors = {}) const;
};

/// Fetches the pages of many leaves from an object store in one round trip for each data file. It
/// does nothing on a disk. The leaves must outlive it.
class Prefetch {
 public:
  void Add(const LeafReader& leaf, RangeSpan rows);
  void Add(const FieldReader& field, RangeSpan rows);
  /// For slices of these rows. Their chunks are left for a second round trip.
  void AddForSlices(const FieldReader& field, std::span<const int64_t> rows);
  Status Fetch();

  /// Null if nothing of that file was fetched.
  const file::FileBytes* Of(const file::FileReader& file) const;

 private:
  struct Part {
    const file::FileReader* file;
    Ranges wanted;
    file::FileBytes bytes;
  };

  /// Null unless the leaf lies in an object store.
  Ranges* WantedOf(const LeafReader& leaf);

  std::vector<Part> parts_;
};

/// Finds leaves in the data files of a fragment, and opens each file when it is first needed.
/// Use it from one thread at a time.
class FragmentReader {
 public:
  /// The arguments must outlive the reader.
  FragmentReader(store::Store& store, const Fragment& fragment,
                 file::SealUse seal_use = file::SealUse::kCheck);

  const Fragment& fragment() const { return fragment_; }
  bool is_remote() const { return store_.is_remote(); }

  /// Whether the fragment holds any leaf of the field.
  bool Has(const file::Field& field) const;

  /// Null if the fragment lacks the leaf.
  const DataFile* FileOf(const file::Field& leaf) const;

  Result<LeafReader> OpenLeaf(const FieldPath& path);
  Result<FieldReader> OpenField(FieldPath path);

 private:
  struct Location {
    int32_t id;
    int32_t file;
    int32_t column;
  };

  const Location* Find(int32_t id) const;

  store::Store& store_;
  const Fragment& fragment_;
  file::SealUse seal_use_;
  std::vector<Location> locations_;
  std::vector<std::shared_ptr<const file::FileReader>> files_;
};

}  // namespace lance_nd::table
