#include "archive/ingest/load.h"

#include <algorithm>
#include <future>
#include <map>

#include <arrow/scalar.h>

#include "archive/ingest/admit_split_file.h"
#include "archive/ingest/split_file.h"
#include "archive/sources/fetcher.h"
#include "archive/sources/source_options.h"
#include "base/memory.h"
#include "base/tasks.h"
#include "base/text.h"
#include "model/columns.h"
#include "write/routing/validate.h"
#include "write/shared_write.h"

namespace lance_nd::archive {
namespace {

using model::Source;
using netcdf::SourceFile;

constexpr std::string_view kRulesChanged = "the standing rules were changed meanwhile";

Result<std::vector<std::string>> AttrsToAdd(const IngestOptions& options) {
  const std::string& name = options.file_attribute;
  if (name.empty()) return std::vector<std::string>();
  std::vector<std::string> names(std::begin(model::kSourceAttributes),
                                 std::end(model::kSourceAttributes));
  names[0] = name;
  if (std::ranges::count(names, name) == 1 && name != model::kEncodingAttribute) return names;
  return InvalidArgument("'{}' is taken; choose another name for the file attribute", name);
}

Result<netcdf::ReadOptions> HowToRead(const IngestOptions& options, bool is_raw) {
  constexpr int64_t kLeastDefaultMemory = int64_t{768} << 20U;
  constexpr int64_t kDefaultMemoryPerCore = int64_t{128} << 20U;
  // A whole file is held twice, and files have half of the memory; the rest is for tiles.
  constexpr int64_t kSplitSizesInMemory = 6;
  constexpr int64_t kDefaultSplitBytes = kLeastDefaultMemory / kSplitSizesInMemory;
  if (options.memory_limit < 0 || options.split_bytes < 0)
    return InvalidArgument("the memory limit and the split size must not be negative");
  netcdf::ReadOptions read{.raw = is_raw, .jobs = options.jobs, .stop = options.control.stop};
  ARROW_ASSIGN_OR_RAISE(read.displaced_attrs, AttrsToAdd(options));
  read.memory_limit =
      std::min(MemoryCeiling() / 2,
               options.memory_limit > 0
                   ? options.memory_limit
                   : std::max(kLeastDefaultMemory, CoreCount() * kDefaultMemoryPerCore));
  read.split_bytes = options.split_bytes > 0
                         ? options.split_bytes
                         : std::min(kDefaultSplitBytes, read.memory_limit / kSplitSizesInMemory);
  return read;
}

Source AddSource(const FoundFile& found, const IngestOptions& options, SourceFile& file) {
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
  return source;
}

// The further parts go first, into fragments of their own, so that a file which fails leaves no
// row. With `postponed`, they may be left to the caller.
Status WriteSplit(SourceFile& file, uint64_t stamp, const netcdf::ReadOptions& read,
                  write::WriterState& writer, std::optional<FurtherParts>* postponed) {
  LabelHead(file);
  ARROW_ASSIGN_OR_RAISE(FurtherParts parts, FurtherParts::Of(file, stamp));
  std::vector<write::NewFragment> fragments;
  if (postponed == nullptr || file.tiles.scratch) {
    const auto fill = [&](write::WriterState& apart) {
      return parts.Write({0, parts.count()}, read, apart);
    };
    ARROW_ASSIGN_OR_RAISE(fragments, writer.WriteApart(fill));
  } else {
    *postponed = std::move(parts);
  }
  Status written = writer.Write({&file.dataset, 1}, stamp);
  for (write::NewFragment& fragment : fragments) {
    if (written.ok()) {
      writer.Adopt(std::move(fragment));
    } else {
      ARROW_RETURN_NOT_OK(writer.files().Discard(fragment.fragment));
    }
  }
  return written;
}

bool IsTheFilesFault(const Status& status) {
  const ErrorKind kind = KindOf(status);
  return kind == ErrorKind::kInvalidArgument || kind == ErrorKind::kSchemaMismatch;
}

// A reader's message names the path that it was given.
Status Renamed(const Status& status, const std::string& copy, const std::string& path) {
  std::string message = status.message();
  const size_t at = message.find(copy);
  if (at == std::string::npos) return status;
  return status.WithMessage(message.replace(at, copy.size(), path));
}

Status LoadHere(std::span<const FoundFile> files, const IngestOptions& options,
                const edit::Admission& admission, Writer& writer, const OnLoaded& on_loaded,
                std::optional<FurtherParts>* postponed = nullptr) {
  ARROW_ASSIGN_OR_RAISE(const netcdf::ReadOptions read, HowToRead(options, writer.is_raw()));
  write::WriterState& state = *write::WriterState::Of(writer);
  edit::Gate gate(admission, options.control.stop);
  const auto admit = [&](SourceFile& file, uint64_t stamp) -> Result<bool> {
    ARROW_RETURN_NOT_OK(write::CheckIsNoPart(file.dataset));
    if (file.tiles.variables.empty()) {
      ARROW_ASSIGN_OR_RAISE(const bool stays, gate.Pass(file.dataset));
      if (stays) ARROW_RETURN_NOT_OK(state.Write({&file.dataset, 1}, stamp));
      return stays;
    }
    if (!admission.empty()) return AdmitSplitFile(file, stamp, read, gate, state);
    ARROW_RETURN_NOT_OK(WriteSplit(file, stamp, read, state, postponed));
    return true;
  };
  const auto write = [&](const FoundFile& found, SourceFile& file) -> Result<Loaded> {
    Source source = AddSource(found, options, file);
    const Result<bool> stays = admit(file, options.file_attribute.empty() ? 0 : source.stamp);
    if (stays.ok()) return Loaded{std::move(source), !*stays};
    const Status& fault = stays.status();
    return writer.failed() || !IsTheFilesFault(fault) ? fault : At(found.path, fault);
  };
  return DecodeFiles(files, options, writer.is_raw(), [&](size_t index, Result<SourceFile> file) {
    Result<Loaded> outcome = file.ok() ? write(files[index], *file) : file.status();
    if (!outcome.ok() && (writer.failed() || !IsTheFilesFault(outcome.status())))
      return outcome.status();
    return on_loaded(index, std::move(outcome));
  });
}

// Into tasks of about a fragment's worth each, unless the cluster would then stand idle. A larger
// file is alone in its task, so that its parts can spread.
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
      if (end > first && files[end].size > most_bytes) break;
      bytes += files[end++].size;
    }
    shares.push_back(files.subspan(first, end - first));
  }
  return shares;
}

struct LoadTask {
  struct Reply {
    /// One for each file.
    std::vector<Result<Loaded>> outcomes;
    std::vector<write::NewFragment> fragments;
    /// Of a task's only file, if it is split and other workers can read it too.
    std::optional<FurtherParts> postponed;
  };

  static constexpr std::string_view kName = "load";
  write::SharedWrite writer;
  std::string file_attribute;
  int jobs = 0;
  int64_t split_bytes = 0;
  int64_t memory_limit = 0;
  std::vector<FoundFile> files;
  std::string engine;
  std::map<std::string, std::string> engine_options;
  edit::Admission admission;

  auto Fields() {
    return std::tie(writer, file_attribute, jobs, split_bytes, memory_limit, files, engine,
                    engine_options, admission);
  }

  Result<Reply> Run(const task::Context& context) const {
    IngestOptions options{.write = {.storage = OptionsOfSources(context.storage)},
                          .control = {context.stop}};
    options.file_attribute = file_attribute;
    options.engine = engine;
    options.engine_options = engine_options;
    options.jobs = std::max(jobs, 1);  // A worker has other tasks for its other cores.
    options.split_bytes = split_bytes;
    options.memory_limit = memory_limit;
    Reply reply;
    // Other workers cannot read a download or a conversion.
    const bool can_spread = files.size() == 1 && !files[0].is_remote() && engine.empty();
    const auto note = [&](size_t, Result<Loaded> outcome) {
      reply.outcomes.push_back(std::move(outcome));
      return Status::OK();
    };
    const auto fill = [&](Writer& own) {
      return LoadHere(files, options, admission, own, note,
                      can_spread ? &reply.postponed : nullptr);
    };
    ARROW_ASSIGN_OR_RAISE(reply.fragments, writer.Write(context, fill));
    return reply;
  }
};

// If the file is at fault, the reply loses its head too.
Status AddPostponed(const FoundFile& file, const netcdf::ReadOptions& read,
                    write::WriterState& writer, LoadTask::Reply& reply) {
  if (!reply.postponed || !reply.outcomes[0].ok()) return Status::OK();
  auto written = reply.postponed->WriteElsewhere(read, writer);
  if (written.ok()) std::ranges::move(*written, std::back_inserter(reply.fragments));
  if (!IsTheFilesFault(written.status())) return written.status();
  reply = {.outcomes = {At(file.path, written.status())}};
  return Status::OK();
}

Status LoadElsewhere(std::span<const FoundFile> files, const IngestOptions& options,
                     const edit::Admission& admission, Writer& writer, const OnLoaded& on_loaded) {
  ARROW_ASSIGN_OR_RAISE(netcdf::ReadOptions read, HowToRead(options, writer.is_raw()));
  read.jobs = std::max(read.jobs, 1);
  write::WriterState& state = *write::WriterState::Of(writer);
  const auto shares = Share(files, state.options());
  std::mutex mutex;
  std::map<size_t, LoadTask::Reply> early;
  size_t next_share = 0;
  size_t next_file = 0;
  return task::ForEachTask(options.write.executor, shares.size(), [&](size_t index) -> Status {
    const LoadTask task{write::SharedWrite::Of(state),
                        options.file_attribute,
                        options.jobs,
                        options.split_bytes,
                        options.memory_limit,
                        {shares[index].begin(), shares[index].end()},
                        options.engine,
                        options.engine_options,
                        admission};
    ARROW_ASSIGN_OR_RAISE(auto reply, task::Delegate(state.files(), task, options.control.stop));
    if (reply.outcomes.size() != task.files.size()) return GarbledMessage();
    ARROW_RETURN_NOT_OK(AddPostponed(task.files[0], read, state, reply));
    const std::scoped_lock lock(mutex);
    early[index] = std::move(reply);
    for (; const auto ready = early.extract(next_share); ++next_share) {
      for (write::NewFragment& fragment : ready.mapped().fragments)
        state.Adopt(std::move(fragment));
      for (Result<Loaded>& outcome : ready.mapped().outcomes)
        ARROW_RETURN_NOT_OK(on_loaded(next_file++, std::move(outcome)));
    }
    return Status::OK();
  });
}

}  // namespace

Status DecodeFiles(std::span<const FoundFile> files, const IngestOptions& options, bool is_raw,
                   const std::function<Status(size_t index, Result<SourceFile>)>& consume) {
  ARROW_ASSIGN_OR_RAISE(const netcdf::ReadOptions read, HowToRead(options, is_raw));
  Fetcher fetcher(options);
  const auto fetch_from = [&](size_t first) { return fetcher.FetchSome(files.subspan(first)); };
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
      if (const auto* original = downloads.original(index); original != nullptr && file.ok())
        std::tie(file->mtime_ns, file->size, file->checksum) =
            std::tie(original->mtime_ns, original->size, original->checksum);
      return consume(first + index, std::move(file));
    }));
    first = end;
  }
  return Status::OK();
}

Status LoadFiles(std::span<const FoundFile> files, const IngestOptions& options,
                 const edit::Admission& admission, Writer& writer, const OnLoaded& on_loaded) {
  for (const FoundFile& file : files) {
    if (IsUtf8(file.path) || options.file_attribute.empty() || !options.on_warning) continue;
    options.on_warning(EscapeInvalidUtf8(file.path) +
                       ": the path is not UTF-8, and is recorded like this");
  }
  return options.write.executor ? LoadElsewhere(files, options, admission, writer, on_loaded)
                                : LoadHere(files, options, admission, writer, on_loaded);
}

Status CheckSameRules(const table::Snapshot* loaded_on, const table::Snapshot* latest) {
  const table::Manifest none;
  if (latest == nullptr ||
      edit::HaveSameRules(loaded_on ? loaded_on->manifest() : none, latest->manifest()))
    return Status::OK();
  return Error(ErrorKind::kCommitConflict, "{}; try again", kRulesChanged);
}

Status RetryIfRulesChange(const std::function<Status()>& run) {
  constexpr int kMostTries = 5;
  for (int tries = 1;; ++tries) {
    Status status = run();
    if (tries == kMostTries || KindOf(status) != ErrorKind::kCommitConflict ||
        !status.message().starts_with(kRulesChanged))
      return status;
  }
}

const task::Kind kLoadTask = task::Kind::Of<LoadTask>();

}  // namespace lance_nd::archive
