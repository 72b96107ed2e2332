#pragma once

#include <string>
#include <vector>

#include <arrow/type_fwd.h>

/// Compares the items of an array in a working type by their bytes, so a NaN equals itself.
namespace lance_nd::read {

bool AreSameItems(const arrow::Array& array, int64_t first, int64_t second);

/// A quick test that all items are the same. False if in doubt.
bool IsConstant(const arrow::Array& array);

/// The items that differ from the one before them.
std::vector<int64_t> FindChanges(const arrow::Array& array);

/// Appends bytes that no other item of that type gives.
void AppendItem(const arrow::Array& array, int64_t index, std::string& out);

}  // namespace lance_nd::read
