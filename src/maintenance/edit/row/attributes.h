#pragma once

#include "maintenance/edit/edit.h"
#include "maintenance/edit/row/record_draft.h"
#include "model/values/attributes.h"

/// Changes to the attributes of one row, and to what its record says of them.
namespace lance_nd::edit {

using model::ScalarPtr;

/// Null if the row lacks it.
ScalarPtr ValueOf(const Dataset& row, const Target& attribute);

/// Sets it as users mean it, or with null removes it. A number keeps the attribute's type if that
/// holds it, and with `is_literal` if it is a float. Returns whether anything has changed.
Result<bool> SetAttribute(RowDraft& draft, const Target& target, ScalarPtr value, bool is_literal);

/// Stores exactly this value, without any check.
Status PutAttribute(RowDraft& draft, const Target& target, const ScalarPtr& value);

/// Refuses an attribute by which the row's values were decoded. `value` is the one that it is to
/// get, if any.
Status CheckIsNotForDecoding(RowDraft& draft, const Target& target, const ScalarPtr& value);

/// In the record only. With an empty name, it is dropped.
Status RenameInRecord(RowDraft& draft, const Target& attribute, const std::string& name);

inline constexpr std::string_view kLimitAttributes[] = {"valid_min", "valid_max", "valid_range",
                                                        "actual_range"};

/// A limit of a variable in the units of its values, whether it is packed or not.
Result<std::vector<model::Number>> LimitOf(RowDraft& draft, const Target& limit);

}  // namespace lance_nd::edit
