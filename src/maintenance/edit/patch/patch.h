#pragma once

#include <memory>
#include <optional>
#include <span>

#include "lance_nd/dataset.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

namespace lance_nd::edit {

/// One more data file for a fragment, with the leaves in which some rows have changed. They take
/// the place of those that it had.
struct Patch {
  /// Of the file. Fields from `first_new_id` on are not in the table yet, and get their ids later.
  file::Schema schema;
  int32_t first_new_id = 0;
  table::DataFile file;
  /// The leaves of stats that were stale, and that must not pass for true beside our values.
  std::vector<int32_t> forgotten;
};

struct RowChange {
  /// These may leave out whatever does not change. Values and attributes count as changed unless
  /// they are the same objects in both. A variable that gets another type must be whole.
  const Dataset& before;
  const Dataset& after;
  /// Set if they change. A null pointer takes the record away.
  std::optional<std::shared_ptr<arrow::Scalar>> record;
  std::optional<bool> is_plain;
  /// The row now differs from its file in a way that no rule repeats.
  bool is_corrected = false;
};

/// Writes a patch from rows as they were and as they are to be. Rows must ascend.
class PatchWriter {
 public:
  /// The arguments must outlive the writer.
  PatchWriter(const table::Snapshot& snapshot, const table::Fragment& fragment,
              int32_t first_new_id, table::NewFiles& files);
  PatchWriter(const PatchWriter&) = delete;
  PatchWriter& operator=(const PatchWriter&) = delete;
  ~PatchWriter();

  Status Change(int64_t row, const RowChange& change);

  /// Makes the last change in so many rows after it too. It must have changed only attributes that
  /// they all have.
  Status Repeat(int64_t rows);

  /// Nothing if no row has changed.
  Result<std::optional<Patch>> Finish();

 private:
  class State;

  const table::Snapshot& snapshot_;
  const table::Fragment& fragment_;
  const int32_t first_new_id_;
  table::NewFiles& files_;
  std::unique_ptr<State> state_;
};

/// `latest` with the patches, one or none for each of its fragments.
Result<table::Manifest> WithPatches(const table::Snapshot& latest,
                                    std::span<const Patch* const> patches);

}  // namespace lance_nd::edit
