#pragma once

#include <span>

#include <arrow/util/cancel.h>

#include "table/commit/new_files.h"
#include "table/fragment_reader.h"
#include "task/task.h"
#include "write/routing/casts.h"

/// Converts what a fragment already holds to another type, in one more data file. Where the
/// `NewFiles` have an executor, a task does the work.
namespace lance_nd::write {

/// Follows lists down to their one leaf.
table::FieldPath ToLeaf(table::FieldPath path);

/// Whether all that the fragment stores under `path`, deleted rows too, converts without rounding.
Result<bool> StoredValuesFit(const table::NewFiles& files, const table::Fragment& fragment,
                             const table::FieldPath& path, const TypePointer& to);

struct Conversion {
  /// Both lead to a leaf, and nest alike. If they have the same type, only the stats are written.
  table::FieldPath from;
  table::FieldPath to;
  /// If set, this stats column is computed anew from the converted values.
  const file::Field* stats = nullptr;
};

struct ConvertOptions {
  int minor_version = 2;
  Rounding rounding = Rounding::kRefuse;
  arrow::StopToken stop;
};

Result<table::DataFile> WriteConverted(table::NewFiles& files, const table::Fragment& fragment,
                                       std::span<const Conversion> conversions,
                                       const ConvertOptions& options);

extern const task::Kind kFitTask;
extern const task::Kind kConvertTask;

}  // namespace lance_nd::write
