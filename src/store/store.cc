#include "store/store.h"

#include <algorithm>
#include <cerrno>

#include <arrow/util/io_util.h>

#include "base/exceptions.h"
#include "base/limits.h"
#include "base/wording.h"

namespace lance_nd::store {

Result<std::vector<Bytes>> InputFile::ReadMany(RangeSpan ranges) const {
  std::vector<Bytes> parts(ranges.size());
  for (size_t i = 0; i < ranges.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(parts[i], Read(ranges[i]));
  }
  return parts;
}

Result<Bytes> Store::ReadTail(const std::string& name, int64_t size) {
  ARROW_ASSIGN_OR_RAISE(const auto file, Open(name));
  return file->Read({file->size() - std::min(size, file->size()), file->size()});
}

Result<std::vector<std::string>> Store::ListFirst(const std::string& folder, size_t count) {
  ARROW_ASSIGN_OR_RAISE(auto names, List(folder));
  count = std::min(count, names.size());
  std::ranges::partial_sort(names, names.begin() + static_cast<ptrdiff_t>(count));
  names.resize(count);
  return names;
}

Result<std::vector<ListedFile>> Store::ListFiles(const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(auto names, List(folder));
  std::vector<ListedFile> files;
  for (std::string& name : names) {
    ARROW_ASSIGN_OR_RAISE(const auto info,
                          Stat(folder.empty() ? name : fmt::format("{}/{}", folder, name)));
    if (info) files.push_back({*info, std::move(name)});
  }
  return files;
}

bool IsNotFound(const Status& status) { return arrow::internal::ErrnoFromStatus(status) == ENOENT; }

bool IsDamage(const Status& status) {
  return KindOf(status) == ErrorKind::kCorrupt || IsNotFound(status);
}

Status CheckIsWritable(const Store& store) {
  if (!store.is_read_only()) return Status::OK();
  return InvalidArgument(
      "{} is on a web server, and so is read-only; write to the server's own folder, or make a "
      "copy with 'lance-nd copy' and change that",
      store.uri());
}

bool IsSafeName(std::string_view name) {
  if (name.find('\0') != std::string_view::npos) return false;
  for (size_t start = 0; start <= name.size();) {
    const size_t end = std::min(name.find('/', start), name.size());
    const std::string_view part = name.substr(start, end - start);
    if (part.empty() || part == "." || part == "..") return false;
    // Azure takes a backslash for a slash.
    if (part.starts_with("..\\") || part.ends_with("\\..") ||
        part.find("\\..\\") != std::string_view::npos)
      return false;
    start = end + 1;
  }
  return true;
}

Status CheckName(std::string_view name, std::string_view store_uri) {
  if (IsSafeName(name)) return Status::OK();
  return Corrupt("{}: the name '{}' leads outside the table", store_uri, name);
}

Status CheckRange(Range range, int64_t size, std::string_view path) {
  if (range.begin >= 0 && range.begin <= range.end && range.end <= size) return Status::OK();
  return Corrupt("{} has {} bytes, but should reach to byte {}", path, size, range.end);
}

Result<Bytes> ReadFile(Store& store, const std::string& name) {
  // One request is enough for nearly all files. The size of any other is checked first.
  constexpr int64_t kFirstRead = 64 << 20;
  return RunCatching([&]() -> Result<Bytes> {
    ARROW_ASSIGN_OR_RAISE(Bytes tail, store.ReadTail(name, kFirstRead));
    if (tail.size() < kFirstRead) return tail;
    tail = Bytes();
    ARROW_ASSIGN_OR_RAISE(const auto file, store.Open(name));
    if (file->size() <= limits::kManifestBytes) return file->Read({0, file->size()});
    return Corrupt("{}/{} has {}, and such a file has at most 2 GiB", store.uri(), name,
                   FormatSize(file->size()));
  });
}

Status OverwriteFile(Store& store, const std::string& name, ByteSpan content) {
  ARROW_ASSIGN_OR_RAISE(const auto output, store.Overwrite(name));
  ARROW_RETURN_NOT_OK(output->Append(content));
  return output->Finish();
}

}  // namespace lance_nd::store
