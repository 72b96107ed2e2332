#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "file/schema.h"
#include "model/layout.h"

/// How datasets are laid out as the columns of a Lance table. See docs/format.md.
namespace lance_nd::model {

/// That of a table that has no columns yet.
file::Schema NewSchema(bool has_stats, bool is_raw);

/// `InvalidTable` unless the schema is in this layout.
Status CheckLayout(const file::Schema& schema, std::string_view uri);

bool HasStats(const file::Schema& schema);
void MarkHasStats(file::Schema& schema);
bool IsRawTable(const file::Schema& schema);

/// As `lance-encoding:` keys.
proto::StringMap EncodingOf(const file::Field& leaf);
Result<proto::StringMap> ColumnDefaults(const file::Schema& schema);
void ReplaceColumnDefaults(const proto::StringMap& keys, file::Schema& schema);

bool IsReservedName(std::string_view name);
/// Any other column that has no reserved name is of another writer, and is only carried along.
bool IsVariable(const file::Field& column);

/// The name under which readers return a variable or attribute. Its field may be named otherwise:
/// escaped, or as a sibling.
const std::string& LogicalName(const file::Field& field);
bool HoldsRawValues(const file::Field& column);
bool IsWidened(const file::Field& column);
bool IsSibling(const file::Field& field);

/// The name of a variable's column: the same, unless Lance forbids or reserves it.
std::string EscapeColumnName(std::string_view name);

/// Records in the field what `LogicalName` and `HoldsRawValues` should say.
void MarkField(file::Field& field, std::string_view logical_name, bool raw);

/// These have no ids yet.
Result<file::Field> NewVariableColumn(std::string name,
                                      const std::shared_ptr<arrow::DataType>& type);
file::Field NewGlobalAttrsColumn();
file::Field NewStatsColumn(const file::Field& variable);
file::Field NewMemoryColumn();
file::Field NewPlainColumn();
file::Field NewCorrectedColumn();
file::Field NewStampColumn();

const file::Field* FindChild(const file::Field& parent, std::string_view name);
file::Field* FindChild(file::Field& parent, std::string_view name);

/// How many values an array of this shape has. Empty if that is above `limits::kValues`.
std::optional<int64_t> CellLength(std::span<const int64_t> shape);

/// The element of a variable's `values`.
const file::Field& ValueField(const file::Field& variable);

}  // namespace lance_nd::model
