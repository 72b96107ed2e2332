#pragma once

#include <map>
#include <span>
#include <vector>

#include "table/commit/new_files.h"
#include "table/fragment_reader.h"
#include "table/snapshot.h"

namespace lance_nd::maintenance {

/// The size for each of the buffers of one output, such that the process grows by at most `memory`.
size_t BufferBudget(size_t memory);

/// A fragment that is being written from the rows of others, and has all their leaves.
class FragmentOutput {
 public:
  struct Leaf {
    table::FieldPath path;
    file::FileWriter::Column* column;
  };

  static Result<std::unique_ptr<FragmentOutput>> Create(
      const table::Snapshot& snapshot, table::NewFiles& files,
      std::span<const table::Fragment* const> sources, size_t budget);

  explicit FragmentOutput(table::NewDataFile file) : file_(std::move(file)) {}

  file::FileWriter& writer() { return file_.writer(); }

  /// By the position of the top-level column in the table's schema.
  const std::map<size_t, std::vector<Leaf>>& columns() const { return columns_; }

  /// The fragment has no id yet.
  Result<table::Fragment> Finish(int64_t rows);

 private:
  table::NewDataFile file_;
  file::Schema schema_;
  std::map<size_t, std::vector<Leaf>> columns_;
};

}  // namespace lance_nd::maintenance
