#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "base/user_text.h"

namespace lance_nd::sql {

/// Adds to an error the line of `source` that holds `offset`, and a caret. An error that already
/// has its place keeps it, so the innermost one wins.
Status Locate(const Status& status, std::string_view source, size_t offset);

/// Whether the predicate is to blame for an error, rather than the table or the machine.
bool IsUsersError(const Status& status);

/// A place in one of the texts of a question, such as its `where` or a column that it selects.
struct Site {
  /// Empty for a C++ expression.
  std::shared_ptr<const std::string> source;
  uint32_t text_number = 0;
  uint32_t offset = 0;

  Site At(uint32_t place) const { return {source, text_number, place}; }
  Status Locate(const Status& status) const {
    return source ? sql::Locate(status, *source, offset) : status;
  }
};

}  // namespace lance_nd::sql
