#include "netcdf/load.h"

#include <algorithm>
#include <future>

#include <arrow/scalar.h>

#include "base/text.h"
#include "nd/layout.h"
#include "netcdf/codec/workers.h"
#include "netcdf/downloads.h"

namespace lance_nd::netcdf {
namespace {

using maintenance::Source;

Result<std::vector<std::string>> AttrsToAdd(const IngestOptions& options) {
  const std::string& name = options.file_attribute;
  if (name.empty()) return std::vector<std::string>();
  std::vector<std::string> names = {name, maintenance::kSourceMtime, maintenance::kSourceSize,
                                    maintenance::kSourceUri};
  if (std::ranges::count(names, name) == 1 && name != nd::kEncodingAttribute) return names;
  return InvalidArgument("'{}' is taken; choose another name for the file attribute", name);
}

Result<Source> WriteRow(const FoundFile& found, SourceFile& file, const IngestOptions& options,
                        Writer& writer) {
  if (found.listed) file.mtime_ns = found.listed->modified.time_since_epoch().count();
  Source source = Describe(found.path, file.mtime_ns, file.size);
  if (!options.file_attribute.empty()) {
    if (source.file != found.path && options.on_warning) {
      options.on_warning(source.file + ": the path is not UTF-8, and is recorded like this");
    }
    using arrow::Int64Scalar;
    using arrow::StringScalar;
    std::vector<Attribute>& attrs = file.dataset.attrs;
    attrs.push_back({options.file_attribute, std::make_shared<StringScalar>(source.file)});
    attrs.push_back({maintenance::kSourceMtime, std::make_shared<Int64Scalar>(file.mtime_ns)});
    attrs.push_back({maintenance::kSourceSize, std::make_shared<Int64Scalar>(file.size)});
    attrs.push_back({maintenance::kSourceUri, std::make_shared<StringScalar>(source.uri)});
  }
  const Status written = writer.Write(file.dataset);
  if (written.ok()) return source;
  return writer.failed() ? written : At(found.path, written);
}

// A reader's message names the copy that it was given.
Status Renamed(const Status& status, const std::string& copy, const std::string& path) {
  std::string message = status.message();
  const size_t at = message.find(copy);
  if (at == std::string::npos) return status;
  return status.WithMessage(message.replace(at, copy.size(), path));
}

}  // namespace

Source Describe(const std::string& path, int64_t mtime_ns, int64_t size) {
  return {EscapeInvalidUtf8(path), EscapeInvalidUtf8(SourceUri(path)), mtime_ns, size};
}

Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                 const OnLoaded& on_loaded) {
  ReadOptions read{.raw = writer.is_raw(), .jobs = options.jobs, .stop = options.control.stop};
  ARROW_ASSIGN_OR_RAISE(read.displaced_attrs, AttrsToAdd(options));
  const auto fetch_from = [&](size_t first) {
    const auto rest = files.subspan(first);
    return Downloads::Fetch(rest.first(Downloads::CountToTake(rest)), options.write.storage,
                            read.stop);
  };
  // The next objects come in while these are read.
  auto next = std::async(std::launch::deferred, fetch_from, 0);
  for (size_t first = 0; first < files.size();) {
    ARROW_ASSIGN_OR_RAISE(const auto downloads, next.get());
    const std::vector<std::string>& paths = downloads->paths();
    const size_t end = first + paths.size();
    if (end < files.size()) next = std::async(std::launch::async, fetch_from, end);
    ARROW_RETURN_NOT_OK(ReadFiles(paths, read, [&](size_t index, Result<SourceFile> file) {
      const FoundFile& found = files[first + index];
      Result<Source> outcome = file.ok() ? WriteRow(found, *file, options, writer)
                                         : Renamed(file.status(), paths[index], found.path);
      const ErrorKind kind = KindOf(outcome.status());
      const bool is_the_files_fault = !writer.failed() && (kind == ErrorKind::kInvalidArgument ||
                                                           kind == ErrorKind::kSchemaMismatch);
      if (!outcome.ok() && !is_the_files_fault) return outcome.status();
      return on_loaded(first + index, std::move(outcome));
    }));
    first = end;
  }
  return Status::OK();
}

}  // namespace lance_nd::netcdf
