#pragma once

#include <optional>

#include "file/arrow_bridge.h"
#include "file/file_writer.h"
#include "table/fragment_reader.h"

namespace lance_nd::edit {

/// Copies a leaf of a fragment into a new file, but for the rows that the caller writes there.
class LeafCopy {
 public:
  using Column = file::FileWriter::Column;

  /// Where the fragment lacks the leaf, the field at `depth` is null in the rows that have its
  /// column. `present` tells those, and must be kept up to date.
  LeafCopy(table::LeafReader source, file::FileWriter& writer, Column& column, size_t depth,
           const Ranges& present)
      : source_(std::move(source)),
        writer_(writer),
        column_(column),
        depth_(depth),
        present_(present) {}

  Column& column() const { return column_; }
  file::LeafSlot slot() const { return {&column_.shape(), &column_.pending()}; }

  /// Copies all that the column still lacks before this row.
  Status CatchUp(int64_t row);

 private:
  /// Some decoded rows of the source, and how far they are used up.
  struct Window {
    file::LeafData data;
    Range left;
    size_t run = 0;
    uint32_t levels_of_run = 0;
    int64_t value = 0;

    void Take(int64_t rows, uint16_t max_rep, file::LeafData* out);
  };

  void FillNulls(int64_t end);
  Status CopySome(int64_t end);

  const table::LeafReader source_;
  file::FileWriter& writer_;
  Column& column_;
  const size_t depth_;
  const Ranges& present_;
  std::optional<Window> window_;
};

}  // namespace lance_nd::edit
