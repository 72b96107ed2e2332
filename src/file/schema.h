#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "file/proto.h"

namespace lance_nd::file {

/// A Lance field. Only leaves, which have no children, are columns of a data file.
struct Field {
  std::string name;
  int32_t id = -1;
  /// Lance's spelling, such as "float", "list" or "timestamp:ns:-".
  std::string type;
  bool nullable = true;
  proto::StringMap metadata;
  std::vector<Field> children;
  /// Parts of the message that we pass on without reading them.
  std::string other;

  bool is_struct() const { return type == "struct"; }
  bool is_list() const { return type.starts_with("list") || type.starts_with("large_list"); }
  bool is_leaf() const { return children.empty() && !is_struct(); }
  bool operator==(const Field&) const = default;
};

inline Field WithoutChildren(const Field& field) {
  return {field.name, field.id, field.type, field.nullable, field.metadata, {}, field.other};
}

struct Schema {
  std::vector<Field> fields;
  proto::StringMap metadata;

  bool operator==(const Schema&) const = default;
};

/// Calls `visit` for each field of the trees, parents first.
template <typename Fields, typename Visit>
void ForEachField(Fields& fields, const Visit& visit) {
  for (auto& field : fields) {
    visit(field);
    ForEachField(field.children, visit);
  }
}

template <typename FieldType, typename Visit>
void ForEachLeaf(FieldType& field, const Visit& visit) {
  if (field.is_leaf()) visit(field);
  for (auto& child : field.children) ForEachLeaf(child, visit);
}

size_t CountFields(const std::vector<Field>& fields);

/// `InvalidTable` if `ParseFields` would refuse them for their number, nesting or ids.
Status CheckLimits(const std::vector<Field>& fields);

/// The result has no ids. A type that Lance cannot store is `InvalidArgument`.
Result<Field> FromArrow(const arrow::Field& field);
Result<std::shared_ptr<arrow::Field>> ToArrow(const Field& field);

/// The Arrow type of a leaf. A dictionary reads as its values.
Result<std::shared_ptr<arrow::DataType>> LeafType(std::string_view lance_type);

/// 0 unless the type is a dictionary.
int DictionaryKeyBits(std::string_view lance_type);

enum class FieldDetail { kAll, kWithoutMetadata };

/// Writes the fields, depth first, as the repeated field `number` of a message.
void WriteFields(proto::Writer& message, uint32_t number, const std::vector<Field>& fields,
                 FieldDetail detail = FieldDetail::kAll);

/// The inverse of `WriteFields`, given the messages that it wrote.
Result<std::vector<Field>> ParseFields(const std::vector<std::string_view>& messages);

}  // namespace lance_nd::file
