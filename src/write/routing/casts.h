#pragma once

#include <memory>

#include <arrow/type_fwd.h>

#include "file/leaf.h"

/// Which types convert to which. Lists convert as their items do.
namespace lance_nd::write {

using TypePointer = std::shared_ptr<arrow::DataType>;

/// NumPy's "safe". It includes 64-bit integers to double, which holds only some of them.
bool IsSafeCast(const arrow::DataType& from, const arrow::DataType& to);

/// Safe whatever the values.
bool IsExactCast(const arrow::DataType& from, const arrow::DataType& to);

/// To the same or a later kind of: bool, unsigned, signed, float.
bool IsSameKindCast(const arrow::DataType& from, const arrow::DataType& to);

/// Two layouts of text.
bool IsSameText(const arrow::DataType& first, const arrow::DataType& second);

/// The smallest type that both safely cast to, or null.
TypePointer PromotedType(const TypePointer& first, const TypePointer& second);

enum class Rounding { kRefuse, kAllow };

/// A value that is out of range, or would be rounded against the rule, is a `SchemaMismatch`.
Result<std::shared_ptr<arrow::Array>> Cast(const arrow::Array& values, const TypePointer& to,
                                           Rounding rounding);

/// The same for the values of a leaf, between leaf types.
Result<file::Values> Cast(const file::Values& values, const TypePointer& from,
                          const TypePointer& to, Rounding rounding);

/// Whether the array has 64-bit integers that a double would round.
bool HasLargeIntegers(const arrow::ArrayData& values);

/// The type with its lists taken off.
TypePointer ItemType(const TypePointer& type);

}  // namespace lance_nd::write
