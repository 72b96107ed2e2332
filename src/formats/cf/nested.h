#pragma once

#include <string>
#include <string_view>

#include "formats/cf/numbers.h"

/// Between packed values of any type and Arrow, with no CF decoding: compound is Struct, vlen and
/// array members are List, opaque is FixedSizeBinary, and the chars of a member are one string.
namespace lance_nd::netcdf {

Result<Values> NestedAsStored(const File& file, TypeId type, std::string_view packed);

/// Numbers in `values` may have been promoted, and struct fields reordered or added.
Result<std::string> RestoreNested(const arrow::ArrayData& values, const File& file, TypeId type);

/// What the values take once they are restored, packed or in libnetcdf's memory, without
/// the bytes of strings. A type can be far wider than the row's values.
int64_t BytesOnceRestored(const arrow::ArrayData& values, const File& file, TypeId type);

}  // namespace lance_nd::netcdf
