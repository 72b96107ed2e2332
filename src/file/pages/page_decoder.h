#pragma once

#include "file/leaf.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {

/// Appends these rows, counted from the start of the page.
Status DecodeRows(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                  RangeSpan rows, LeafData& out);

/// Appends one row that holds these elements of the list in `row`. `elements` must not be empty,
/// and the leaf must lie in exactly one list.
Status DecodeElements(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                      int64_t row, RangeSpan elements, LeafData& out);

/// Appends all levels and values of a full-zip page.
Status DecodeFullZip(const LeafShape& shape, const PageLayout& layout, ByteSpan zipped,
                     LeafData& out);

}  // namespace lance_nd::file
