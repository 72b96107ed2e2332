#include "archive/ingest/load.h"

#include <algorithm>
#include <future>
#include <map>

#include <arrow/scalar.h>

#include "archive/sources/source_options.h"
#include "archive/sources/transfers.h"
#include "base/tasks.h"
#include "base/text.h"
#include "model/columns.h"
#include "write/shared_write.h"
#include "write/writer_state.h"

namespace lance_nd::archive {
namespace {

using model::Source;
using netcdf::SourceFile;

Result<std::vector<std::string>> AttrsToAdd(const IngestOptions& options) {
  const std::string& name = options.file_attribute;
  if (name.empty()) return std::vector<std::string>();
  std::vector<std::string> names = {name};
  for (const std::string_view fixed :
       {model::kSourceMtime, model::kSourceSize, model::kSourceUri, model::kSourceChecksum})
    names.emplace_back(fixed);
  if (std::ranges::count(names, name) == 1 && name != model::kEncodingAttribute) return names;
  return InvalidArgument("'{}' is taken; choose another name for the file attribute", name);
}

Result<Source> WriteRow(const FoundFile& found, SourceFile& file, const IngestOptions& options,
                        Writer& writer) {
  // The stamp is from before the read, so a change in between shows at the next sync.
  Source source = found.AsSource();
  if (!found.is_remote()) source.mtime = file.mtime_ns;
  source.size = file.size;
  source.checksum = file.checksum;
  if (!options.file_attribute.empty()) {
    const auto add = [&](std::string_view name, const auto& value) {
      file.dataset.attrs.push_back({std::string(name), arrow::MakeScalar(value)});
    };
    add(options.file_attribute, source.file);
    add(model::kSourceMtime, *source.mtime);
    add(model::kSourceSize, file.size);
    add(model::kSourceUri, source.uri);
    add(model::kSourceChecksum, source.checksum);
  }
  const Status written = write::WriterState::Of(writer)->Write(
      {&file.dataset, 1}, options.file_attribute.empty() ? 0 : source.stamp);
  if (written.ok()) return source;
  return writer.failed() ? written : At(found.path, written);
}

// A reader's message names the path that it was given.
Status Renamed(const Status& status, const std::string& copy, const std::string& path) {
  std::string message = status.message();
  const size_t at = message.find(copy);
  if (at == std::string::npos) return status;
  return status.WithMessage(message.replace(at, copy.size(), path));
}

Status LoadHere(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                const OnLoaded& on_loaded) {
  return DecodeFiles(files, options, writer.is_raw(), [&](size_t index, Result<SourceFile> file) {
    Result<Source> outcome =
        file.ok() ? WriteRow(files[index], *file, options, writer) : file.status();
    const ErrorKind kind = KindOf(outcome.status());
    const bool is_the_files_fault = !writer.failed() && (kind == ErrorKind::kInvalidArgument ||
                                                         kind == ErrorKind::kSchemaMismatch);
    if (!outcome.ok() && !is_the_files_fault) return outcome.status();
    return on_loaded(index, std::move(outcome));
  });
}

// Into tasks of about a fragment's worth each, unless the cluster would then stand idle.
std::vector<std::span<const FoundFile>> Share(std::span<const FoundFile> files,
                                              const WriteOptions& options) {
  constexpr int64_t kMostFiles = 20'000;
  constexpr int64_t kLikelyCompression = 4;
  int64_t total = 0;
  for (const FoundFile& file : files) total += file.size;
  const int64_t even_share = total / (int64_t{2} * std::max(options.executor.slots, 1));
  const int64_t most_bytes =
      std::min(even_share / kLikelyCompression, options.target_fragment_bytes) * kLikelyCompression;
  std::vector<std::span<const FoundFile>> shares;
  for (size_t first = 0, end = 0; first < files.size(); first = end) {
    for (int64_t bytes = 0;
         end < files.size() && end - first < kMostFiles && bytes <= most_bytes;) {
      bytes += files[end++].size;
    }
    shares.push_back(files.subspan(first, end - first));
  }
  return shares;
}

using Outcomes = std::vector<Result<Source>>;

Result<Outcomes> LoadShare(std::span<const FoundFile> files, size_t position,
                           const IngestOptions& options, write::SharedWrite& write) {
  ARROW_ASSIGN_OR_RAISE(task::Message task, write.StartTask(task::TaskKind::kLoad));
  task.Add(options.file_attribute).Add(options.jobs).Add(std::ssize(files));
  for (const FoundFile& file : files) AddFile(file, task);
  const auto read = [&](task::MessageReader& result) -> Result<Outcomes> {
    Outcomes outcomes;
    outcomes.reserve(files.size());
    for (const FoundFile& file : files) {
      const Status outcome = result.Outcome();
      if (outcome.ok()) {
        Source source = file.AsSource();
        source.mtime = result.Number();
        source.size = result.Number();
        source.checksum = result.Text();
        outcomes.emplace_back(std::move(source));
      } else {
        outcomes.emplace_back(outcome);
      }
    }
    ARROW_RETURN_NOT_OK(write.TakeResult(position, result));
    return outcomes;
  };
  return task::Delegate(options.write.executor, task, options.control.stop, read);
}

Status LoadElsewhere(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                     const OnLoaded& on_loaded) {
  ARROW_RETURN_NOT_OK(AttrsToAdd(options));
  const auto shares = Share(files, write::WriterState::Of(writer)->options());
  write::SharedWrite write(writer);
  std::mutex mutex;
  std::map<size_t, Outcomes> early;
  size_t next_share = 0;
  size_t next_file = 0;
  const auto load = [&](size_t index) -> Status {
    ARROW_ASSIGN_OR_RAISE(Outcomes outcomes, LoadShare(shares[index], index, options, write));
    const std::scoped_lock lock(mutex);
    early[index] = std::move(outcomes);
    while (const auto ready = early.extract(next_share)) {
      for (Result<Source>& outcome : ready.mapped()) {
        ARROW_RETURN_NOT_OK(on_loaded(next_file++, std::move(outcome)));
      }
      ++next_share;
    }
    return Status::OK();
  };
  ARROW_RETURN_NOT_OK(task::ForEachTask(options.write.executor, shares.size(), load));
  write.Finish();
  return Status::OK();
}

}  // namespace

Status DecodeFiles(std::span<const FoundFile> files, const IngestOptions& options, bool is_raw,
                   const std::function<Status(size_t index, Result<SourceFile>)>& consume) {
  netcdf::ReadOptions read{.raw = is_raw, .jobs = options.jobs, .stop = options.control.stop};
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
    const std::vector<std::string>& paths = downloads.paths();
    const size_t end = first + paths.size();
    if (end < files.size()) next = std::async(std::launch::async, fetch_from, end);
    ARROW_RETURN_NOT_OK(netcdf::ReadFiles(paths, read, [&](size_t index, Result<SourceFile> file) {
      if (!downloads.fault(index).ok()) return consume(first + index, downloads.fault(index));
      if (!file.ok()) file = Renamed(file.status(), paths[index], files[first + index].path);
      return consume(first + index, std::move(file));
    }));
    first = end;
  }
  return Status::OK();
}

Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options, Writer& writer,
                 const OnLoaded& on_loaded) {
  for (const FoundFile& file : files) {
    if (IsUtf8(file.path) || options.file_attribute.empty() || !options.on_warning) continue;
    options.on_warning(EscapeInvalidUtf8(file.path) +
                       ": the path is not UTF-8, and is recorded like this");
  }
  return (options.write.executor ? LoadElsewhere : LoadHere)(files, options, writer, on_loaded);
}

Status RunLoadTask(const task::TaskCall& call) {
  return write::SharedWrite::RunTask(call, [&](Writer& writer) {
    IngestOptions options{.write = {.storage = OptionsOfSources(call.storage)},
                          .control = {call.stop}};
    options.file_attribute = call.task.Text();
    // A worker has other tasks for its other cores.
    options.jobs = std::max(static_cast<int>(call.task.Number()), 1);
    std::vector<FoundFile> files(call.task.Number());
    for (FoundFile& file : files) file = ReadFile(call.task);
    return LoadHere(files, options, writer, [&](size_t, const Result<Source>& outcome) {
      call.result.AddOutcome(outcome.status());
      if (outcome.ok())
        call.result.Add(outcome->mtime.value_or(0))
            .Add(outcome->size.value_or(0))
            .Add(outcome->checksum);
      return Status::OK();
    });
  });
}

}  // namespace lance_nd::archive
