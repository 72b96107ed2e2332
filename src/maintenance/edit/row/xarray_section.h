#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "maintenance/edit/edit.h"

/// Changes to the part of a record by which Python rebuilds a dataset that was written from xarray.
/// Each does nothing to an empty section. See docs/encoding-record.md.
namespace lance_nd::edit::xarray_section {

/// `dtype` is NumPy's name for the type of its numbers, and empty for text.
Status SetAttribute(const Target& target, std::string_view dtype, std::string& section);
/// With an empty name, it is dropped.
Status Rename(const Target& target, const std::string& name, std::string& section);
Status RenameDimension(const std::string& before, const std::string& now, std::string& section);

/// Replaces each text in a variable's `.encoding` by what `rewrite` makes of its key and itself.
using Rewrite = std::function<std::string(std::string_view key, const std::string& text)>;
Status RewriteEncodings(const Rewrite& rewrite, std::string& section);

Status SetNumberType(const std::string& variable, std::string_view dtype, std::string& section);
/// Takes out of its `.encoding` all that would round or cut its values when they are saved.
Status ForgetPacking(const std::string& variable, std::string& section);
/// Its texts become Python objects, unless they have no null and the dtype is wide enough.
Status FitTexts(const std::string& variable, size_t longest, bool has_nulls, std::string& section);

}  // namespace lance_nd::edit::xarray_section
