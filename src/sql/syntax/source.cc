#include "sql/syntax/source.h"

#include <algorithm>

namespace lance_nd::sql {

bool IsUsersError(const Status& status) {
  const ErrorKind kind = KindOf(status);
  return kind == ErrorKind::kInvalidArgument ||
         (kind == ErrorKind::kOther &&
          (status.IsInvalid() || status.IsTypeError() || status.IsNotImplemented()));
}

Status Locate(const Status& status, std::string_view source, size_t offset) {
  constexpr size_t kContextBytes = 60;
  // User text in a message is escaped, so only this function puts a line break there.
  if (status.ok() || status.message().find('\n') != std::string::npos) return status;
  if (!IsUsersError(status)) return status;
  const std::string_view head = source.substr(0, offset);
  std::string_view before = head.substr(head.rfind('\n') + 1);
  std::string_view after = source.substr(head.size());
  after = after.substr(0, after.find_first_of("\r\n"));
  std::string left;
  if (before.size() > kContextBytes) {
    before.remove_prefix(Clipped(before, before.size() - kContextBytes).size());
    left = "...";
  }
  left += Escape(before);
  std::string right = Escape(Clipped(after, kContextBytes));
  if (after.size() > kContextBytes) right += "...";
  std::string line;
  if (source.find('\n') != std::string_view::npos) {
    line = fmt::format(" (line {})", std::ranges::count(head, '\n') + 1);
  }
  const size_t column = left.size() - std::ranges::count_if(left, IsContinuationByte);
  return InvalidArgument("{}{}\n  {}{}\n  {}^", status.message(), line, left, right,
                         std::string(column, ' '));
}

}  // namespace lance_nd::sql
