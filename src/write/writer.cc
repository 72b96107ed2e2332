#include "lance_nd/writer.h"

#include <algorithm>
#include <cerrno>
#include <tuple>

#include <arrow/util/io_util.h>

#include "base/exceptions.h"
#include "model/columns.h"
#include "read/table.h"
#include "table/commit/note.h"
#include "table/features.h"
#include "write/merge.h"
#include "write/routing/row_routing.h"
#include "write/routing/validate.h"
#include "write/settings.h"
#include "write/writer.h"

namespace lance_nd {
namespace {

using table::SnapshotPointer;

Status CheckIsOpen(const write::WriterState* writer) {
  if (writer == nullptr) return InvalidArgument("writer is closed");
  if (!writer->is_inherited()) return Status::OK();
  return InvalidArgument("this writer belongs to the process that opened it; open another here");
}

Status Exists(const store::Store& store) {
  return Error(ErrorKind::kTableExists,
               "there is a table at {} already; append to it, or overwrite it", store.uri());
}

// What a create that crashed may have left is fine. Anything else is someone's own.
Status CheckFolderIsFree(store::Store& store) {
  const auto names = store.List("");
  if (arrow::internal::ErrnoFromStatus(names.status()) == ENOTDIR) {
    return InvalidArgument("{}; a table needs a folder of its own", names.status().message());
  }
  ARROW_RETURN_NOT_OK(names);
  for (const std::string& name : *names) {
    bool is_ours = name == table::kVersionFolder || name == table::kTransactionFolder ||
                   name == table::kOwnFolder || name == "lost+found" ||
                   (name.starts_with('.') && name.ends_with(".draft"));
    if (name == table::kDataFolder) {
      ARROW_ASSIGN_OR_RAISE(const auto files, store.List(name));
      ARROW_ASSIGN_OR_RAISE(const auto as_file, store.Stat(name));
      is_ours = !as_file && std::ranges::all_of(files, [](const std::string& file) {
        return file.ends_with(".lance");
      });
    }
    if (is_ours) continue;
    return Error(ErrorKind::kInvalidTable,
                 "{} is not a table, and holds '{}'; choose a folder that is empty or new",
                 store.uri(), name);
  }
  return Status::OK();
}

Result<write::Router::Settings> SettingsFor(const WriteOptions& options,
                                            const file::Schema& schema) {
  write::Router::Settings settings{.casting = options.casting};
  ARROW_ASSIGN_OR_RAISE(settings.column_defaults, model::ColumnDefaults(schema));
  ARROW_ASSIGN_OR_RAISE(const auto wanted, write::EncodingKeys(options.column_defaults));
  if (!wanted.empty() && wanted != settings.column_defaults) {
    return InvalidArgument(
        "compression and other column defaults are set when a table is created; "
        "leave them out to append");
  }
  for (const auto& [name, column] : options.column_options) {
    ColumnOptions complete = column;
    // A level may go with the table's own zstd.
    const std::string* inherited = proto::Get(settings.column_defaults, file::kCompressionKey);
    if (!complete.compression && inherited != nullptr) complete.compression = *inherited;
    ARROW_ASSIGN_OR_RAISE(settings.column_options[name], At(name, write::EncodingKeys(complete)));
  }
  return settings;
}

// What a new or overwritten table is built on: no rows, no columns, and the ids that are left.
table::Manifest EmptyManifest(std::shared_ptr<const file::Schema> schema,
                              const SnapshotPointer& latest) {
  table::Manifest manifest{.schema = std::move(schema)};
  if (!latest) return manifest;
  manifest.writer_flags = latest->manifest().writer_flags;
  manifest.max_fragment_id = latest->manifest().max_fragment_id;
  manifest.table_metadata = latest->manifest().table_metadata;
  manifest.other = latest->manifest().other;
  return manifest;
}

}  // namespace

write::WriterState::WriterState(SnapshotPointer base, WriteOptions options,
                                write::Router::Settings settings)
    : base_(std::move(base)),
      is_raw_(model::IsRawTable(base_->schema())),
      options_(std::move(options)),
      settings_(std::move(settings)),
      files_(base_->environment(), options_.executor),
      router_(
          base_->manifest().schema, base_->manifest().NextFieldId(), settings_,
          [this](const write::Destination& destination, const write::TypePointer& to) {
            return base_->Explain(write::BaseValuesFit(*base_, files_, router_, destination, to));
          }),
      fragments_(router_, files_, options_, table::FileMinorVersion(base_->manifest())) {}

Status write::WriterState::Write(std::span<const Dataset> datasets, uint64_t stamp) {
  ARROW_RETURN_NOT_OK(failure_);
  ARROW_RETURN_NOT_OK(options_.stop.Poll());
  std::deque<Dataset> normalized;
  std::vector<const Dataset*> valid;
  for (const Dataset& dataset : datasets) {
    ARROW_RETURN_NOT_OK(write::Validate(dataset));
    ARROW_RETURN_NOT_OK(write::CheckDecoding(dataset, is_raw_));
    ARROW_ASSIGN_OR_RAISE(auto turned, write::Normalize(dataset));
    valid.push_back(turned ? &normalized.emplace_back(std::move(*turned)) : &dataset);
  }
  const auto rounding =
      options_.casting == Casting::kSameKind ? write::Rounding::kAllow : write::Rounding::kRefuse;
  ARROW_ASSIGN_OR_RAISE(auto rows, write::RouteRows(router_, valid, rounding, records_));
  for (write::RoutedRow& row : rows) row.stamp = stamp;
  // If this throws, the columns are out of step, and the writer must not go on.
  failure_ = Status::OutOfMemory("the writer ran out of memory");
  failure_ = fragments_.Append(rows);
  return failure_;
}

Result<std::vector<write::NewFragment>> write::WriterState::WriteApart(
    const std::function<Status(WriterState&)>& fill) {
  ARROW_RETURN_NOT_OK(failure_);
  WriterState apart(base_, options_, settings_);
  ARROW_ASSIGN_OR_RAISE(std::string lease, files_.LeaseId());
  return apart.FillFor(std::move(lease), [&] { return fill(apart); });
}

Result<std::vector<write::NewFragment>> write::WriterState::FillFor(
    std::string lease, const std::function<Status()>& fill) {
  files_.Borrow(std::move(lease));
  ARROW_RETURN_NOT_OK(fill());
  ARROW_ASSIGN_OR_RAISE(const auto written, EndFragments());
  std::vector<NewFragment> fragments;
  fragments.reserve(written.size());
  for (const NewFragment* fragment : written) fragments.push_back(*fragment);
  files_.HandOverAll();
  return fragments;
}

void write::WriterState::Adopt(write::NewFragment fragment) {
  files_.Adopt(fragment.fragment.files[0]);
  adopted_.push_back(std::move(fragment));
}

Result<std::vector<const write::NewFragment*>> write::WriterState::EndFragments() {
  ARROW_RETURN_NOT_OK(failure_);
  ARROW_RETURN_NOT_OK(fragments_.EndAll());
  std::vector<const write::NewFragment*> all;
  all.reserve(fragments_.finished().size() + adopted_.size());
  for (const write::NewFragment& fragment : fragments_.finished()) all.push_back(&fragment);
  for (const write::NewFragment& fragment : adopted_) all.push_back(&fragment);
  return all;
}

Result<write::WrittenRows> write::WrittenRows::TakeFrom(Writer& writer) {
  ARROW_RETURN_NOT_OK(CheckIsOpen(WriterState::Of(writer).get()));
  WrittenRows rows;
  rows.writer_ = std::move(WriterState::Of(writer));
  ARROW_ASSIGN_OR_RAISE(rows.fragments_, rows.writer_->EndFragments());
  if (!rows.empty() || rows.writer_->options().mode == WriteMode::kAppend) return rows;
  return InvalidArgument("{}: a new table needs at least one row", rows.files().store().uri());
}

table::CommitOptions write::WrittenRows::commit_options() const {
  const WriteOptions& options = writer_->options();
  return {.base = options.mode == WriteMode::kAppend ? writer_->base() : nullptr,
          .stop = options.stop,
          .note = options.note};
}

Result<table::Proposal> write::WrittenRows::ProposeOn(const SnapshotPointer& latest) const {
  const table::Snapshot& base = *writer_->base();
  const WriteOptions& options = writer_->options();
  if (latest && options.mode == WriteMode::kCreate) return Exists(base.store());
  if (latest) ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
  const bool is_append = options.mode == WriteMode::kAppend;
  const SnapshotPointer onto =
      is_append ? latest
                : std::make_shared<table::Snapshot>(base.environment(),
                                                    EmptyManifest(base.manifest().schema, latest));
  // The overwrite that did this may have been cleaned up already, and so passed unseen.
  if (model::IsRawTable(onto->schema()) != writer_->is_raw() ||
      onto->manifest().file_version != base.manifest().file_version) {
    return Error(ErrorKind::kCommitConflict, "{} was overwritten meanwhile; nothing has changed",
                 base.store().uri());
  }
  write::Merge merge(*onto, files(), writer_->settings(), options.stop);
  for (const write::NewFragment* fragment : fragments_) ARROW_RETURN_NOT_OK(merge.Add(*fragment));
  ARROW_ASSIGN_OR_RAISE(table::Proposal proposal, merge.Finish());
  proposal.manifest.operation = is_append ? table::Operation::kAppend
                                : latest  ? table::Operation::kOverwrite
                                          : table::Operation::kCreate;
  if (is_append) return proposal;
  write::RememberTarget(options.target_fragment_bytes, proposal.manifest);
  proposal.transaction = table::Transaction::Overwrite(proposal.manifest);
  if (latest) proposal.rows_replaced = latest->manifest().CountRows();
  return proposal;
}

namespace {

Result<Writer> StartWriter(const table::Environment& environment, SnapshotPointer latest,
                           WriteOptions options) {
  const std::string& uri = environment.store->uri();
  if (options.write_parallelism < 0)
    return InvalidArgument("write_parallelism must not be negative");
  ARROW_RETURN_NOT_OK(table::CompleteNote(options.note));
  if (latest && options.mode == WriteMode::kCreate) return Exists(*environment.store);
  if (latest) ARROW_RETURN_NOT_OK(At(uri, table::CheckWritable(latest->manifest())));
  const table::Manifest none;
  options.target_fragment_bytes =
      write::TargetBytes(latest ? latest->manifest() : none, options.target_fragment_bytes);
  SnapshotPointer base = std::move(latest);
  if (options.mode != WriteMode::kAppend) {
    ARROW_ASSIGN_OR_RAISE(auto schema, write::NewTableSchema(options));
    base = std::make_shared<table::Snapshot>(
        environment, EmptyManifest(std::make_shared<file::Schema>(std::move(schema)), nullptr));
  } else if (options.raw && !model::IsRawTable(base->schema())) {
    return InvalidArgument("{} holds decoded values; raw is chosen when a table is created", uri);
  }
  ARROW_ASSIGN_OR_RAISE(auto settings, SettingsFor(options, base->schema()));
  return write::WriterState::Start(std::move(base), std::move(options), std::move(settings));
}

}  // namespace

Result<Writer> write::OpenWriter(const table::Environment& environment,
                                 const WriteOptions& options) {
  const Result<Table> existing = read::OpenTable(environment);
  if (existing.ok()) return StartWriter(environment, read::SnapshotOf(*existing), options);
  if (KindOf(existing.status()) != ErrorKind::kTableNotFound ||
      options.mode == WriteMode::kAppend) {
    return existing.status();
  }
  ARROW_RETURN_NOT_OK(CheckFolderIsFree(*environment.store));
  return StartWriter(environment, nullptr, options);
}

Result<Casting> ParseCasting(std::string_view name) try {
  constexpr std::array<std::string_view, 5> kNames = {"no", "safe", "same_kind", "promote", "auto"};
  const auto* const found = std::ranges::find(kNames, name);
  if (found != kNames.end()) return static_cast<Casting>(found - kNames.begin());
  return InvalidArgument("casting must be no, safe, same_kind, promote or auto, not '{}'", name);
} catch (...) {
  return CaughtError();
}

Result<Writer> Writer::Open(std::string_view uri, const WriteOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(auto store, store::OpenStore(uri, options.storage));
  ARROW_RETURN_NOT_OK(store::CheckIsWritable(*store));
  return write::OpenWriter({std::move(store)}, options);
} catch (...) {
  return CaughtError();
}

Result<Writer> Writer::Open(const Table& table, const WriteOptions& options) try {
  ARROW_ASSIGN_OR_RAISE(const SnapshotPointer snapshot, read::SnapshotToChange(table));
  return StartWriter(snapshot->environment(), snapshot, options);
} catch (...) {
  return CaughtError();
}

Writer::Writer(std::unique_ptr<write::WriterState> state) : state_(std::move(state)) {}
Writer::Writer(Writer&&) noexcept = default;

Writer& Writer::operator=(Writer&& other) noexcept {
  if (this != &other) Abort();
  state_ = std::move(other.state_);
  return *this;
}

Writer::~Writer() { Abort(); }

Status Writer::Write(std::span<const Dataset> rows) try {
  ARROW_RETURN_NOT_OK(CheckIsOpen(state_.get()));
  for (const Dataset& row : rows) ARROW_RETURN_NOT_OK(write::CheckIsNoPart(row));
  return state_->Write(rows);
} catch (...) {
  return CaughtError();
}

bool Writer::failed() const { return state_ && !state_->failure().ok(); }

bool Writer::is_raw() const { return state_ && state_->is_raw(); }

Result<Table> Writer::Finish() try {
  ARROW_ASSIGN_OR_RAISE(const auto rows, write::WrittenRows::TakeFrom(*this));
  if (rows.empty()) return read::HandleOn(rows.commit_options().base);
  const auto propose = [&](const SnapshotPointer& latest) { return rows.ProposeOn(latest); };
  ARROW_ASSIGN_OR_RAISE(auto committed,
                        table::Commit(rows.files(), rows.commit_options(), propose));
  return read::HandleOn(std::move(committed));
} catch (...) {
  return CaughtError();
}

void Writer::Abort() {
  if (state_ && state_->is_inherited()) std::ignore = state_.release();
  state_.reset();
}

}  // namespace lance_nd
