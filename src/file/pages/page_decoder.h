#pragma once

#include <memory>

#include "file/leaf.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {

class OpenPage;

/// Keeps the page that it last read open, with its dictionary, for a read that goes on there.
class PageCursor {
 public:
  PageCursor();
  PageCursor(PageCursor&&) noexcept;
  ~PageCursor();

  /// Appends these rows, counted from the start of the page. The first three arguments must
  /// outlive the cursor, and `file` and `shape` must be the same in each call.
  Status DecodeRows(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                    RangeSpan rows, LeafData& out);

 private:
  std::unique_ptr<OpenPage> open_;
};

/// Appends one row that holds these elements of the list in `row`. `elements` must not be empty,
/// and the leaf must lie in exactly one list.
Status DecodeElements(const FileBytes& file, const StoredPage& page, const LeafShape& shape,
                      int64_t row, RangeSpan elements, LeafData& out);

/// Appends all levels and values of a full-zip page.
Status DecodeFullZip(const LeafShape& shape, const PageLayout& layout, ByteSpan zipped,
                     LeafData& out);

}  // namespace lance_nd::file
