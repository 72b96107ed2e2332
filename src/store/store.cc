#include "store/store.h"

#include <cerrno>

#include <arrow/util/io_util.h>
#include <arrow/util/uri.h>

#include "store/local_store.h"

namespace lance_nd::store {

Result<std::shared_ptr<Store>> OpenStore(std::string_view uri) {
  constexpr std::string_view kFileScheme = "file://";
  if (uri.empty() || uri.find('\0') != std::string_view::npos) {
    return InvalidArgument("a table's path must not be empty or hold a NUL character");
  }
  if (uri.starts_with(kFileScheme)) {
    return OpenLocalStore(arrow::util::UriUnescape(uri.substr(kFileScheme.size())), uri);
  }
  if (const size_t colon = uri.find("://"); colon < uri.find('/')) {
    return InvalidArgument("{}: {}:// is not supported; give a path on a local or mounted disk",
                           uri, uri.substr(0, colon));
  }
  return OpenLocalStore(uri, uri);
}

bool IsNotFound(const Status& status) { return arrow::internal::ErrnoFromStatus(status) == ENOENT; }

bool IsSafeName(std::string_view name) {
  if (name.find('\0') != std::string_view::npos) return false;
  for (size_t start = 0; start <= name.size();) {
    const size_t end = std::min(name.find('/', start), name.size());
    const std::string_view part = name.substr(start, end - start);
    if (part.empty() || part == "." || part == "..") return false;
    start = end + 1;
  }
  return true;
}

Result<Bytes> ReadFile(Store& store, const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(auto file, store.Open(name));
  return file->Read({0, file->size()});
}

}  // namespace lance_nd::store
