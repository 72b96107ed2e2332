#pragma once

#include <optional>

#include "file/leaf.h"

namespace lance_nd::file {

/// Rows of a leaf that wait for their page in little memory. Attributes and shapes hardly change
/// from row to row, and would otherwise crowd the values out into small pages.
class SqueezedRows {
 public:
  /// Empty if they do not shrink to a small share.
  static std::optional<SqueezedRows> Of(const LeafData& data);

  size_t memory() const { return runs_.size() + values_.size() + lengths_.size(); }

  Status AppendTo(LeafData& out) const;

 private:
  Bytes runs_, values_, lengths_;
  int64_t rows_ = 0;
};

}  // namespace lance_nd::file
