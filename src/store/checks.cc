#include "store/checks.h"

namespace lance_nd::store {

Status CheckRange(Range range, int64_t size, std::string_view path) {
  if (range.begin >= 0 && range.begin <= range.end && range.end <= size) return Status::OK();
  return Corrupt("{} has {} bytes, but should reach to byte {}", path, size, range.end);
}

Status CheckName(std::string_view name, std::string_view store_uri) {
  if (IsSafeName(name)) return Status::OK();
  return Corrupt("{}: the name '{}' leads outside the table", store_uri, name);
}

Result<std::string> Keys::OfFile(const std::string& name) const {
  ARROW_RETURN_NOT_OK(CheckName(name, uri_));
  return prefix_ + name;
}

Result<std::string> Keys::OfFolder(const std::string& folder) const {
  if (folder.empty()) return prefix_;
  ARROW_RETURN_NOT_OK(CheckName(folder, uri_));
  return prefix_ + folder + "/";
}

}  // namespace lance_nd::store
