#pragma once

#include <algorithm>
#include <unordered_map>
#include <vector>

#include "table/commit/new_files.h"
#include "table/fragment_reader.h"

namespace lance_nd::write {

/// The schema of a data file with just some leaves, and their columns in its order.
class PartialSchema {
 public:
  using Column = file::FileWriter::Column;

  Result<Column*> Add(const table::FieldPath& path, file::FileWriter& writer) {
    std::vector<file::Field>* level = &schema_.fields;
    for (const file::Field* field : path) {
      auto found = std::ranges::find(*level, field->id, &file::Field::id);
      if (found == level->end()) found = level->insert(found, WithoutChildren(*field));
      level = &found->children;
    }
    ARROW_ASSIGN_OR_RAISE(column_of_[path.back()->id], writer.AddColumn(path));
    return column_of_[path.back()->id];
  }

  const file::Schema& schema() const { return schema_; }

  Result<table::DataFile> Finish(table::NewDataFile& file, int64_t rows) {
    std::vector<Column*> columns;
    for (const file::Field& field : schema_.fields) {
      file::ForEachLeaf(field,
                        [&](const file::Field& leaf) { columns.push_back(column_of_[leaf.id]); });
    }
    return file.Finish(schema_, columns, rows);
  }

 private:
  file::Schema schema_;
  std::unordered_map<int32_t, Column*> column_of_;
};

}  // namespace lance_nd::write
