#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/exceptions.h"
#include "base/text.h"
#include "file/encodings/encoding_options.h"
#include "lance_nd/writer.h"
#include "model/columns.h"
#include "read/table.h"
#include "write/merge.h"
#include "write/settings.h"
#include "write/stats/stats_renewal.h"

namespace lance_nd {
namespace {

using Alteration =
    std::function<table::Proposed(const table::SnapshotPointer& latest, table::NewFiles& files)>;

Status Alter(Table& table, const arrow::StopToken& stop, const CommitNote& note,
             const Alteration& alter) {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  table::NewFiles files(base->environment());
  const auto propose = [&](const table::SnapshotPointer& latest) -> table::Proposed {
    ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
    ARROW_ASSIGN_OR_RAISE(auto proposal, alter(latest, files));
    if (proposal) proposal->manifest.operation = table::Operation::kAlter;
    return proposal;
  };
  ARROW_ASSIGN_OR_RAISE(auto committed,
                        table::Commit(files, {.base = base, .stop = stop, .note = note}, propose));
  table = read::HandleOn(std::move(committed));
  return Status::OK();
}

Status CheckHolds(const table::Snapshot& latest, const table::NewFiles& files,
                  const write::Router& router, const write::Destination& destination,
                  const write::TypePointer& to, std::string_view variable) {
  bool is_safe = write::IsSafeCast(*destination.type, *to);
  if (is_safe && !write::IsExactCast(*destination.type, *to)) {
    ARROW_ASSIGN_OR_RAISE(is_safe, write::BaseValuesFit(latest, files, router, destination, to));
  }
  if (is_safe) return Status::OK();
  return InvalidArgument("cannot widen '{}' from {} to {}, which does not hold all its values",
                         variable, destination.type->ToString(), to->ToString());
}

// Returns whether any of the variable's columns has changed.
Result<bool> Retype(const table::Snapshot& latest, const table::NewFiles& files,
                    write::Router& router, std::string_view variable,
                    const write::TypePointer& to) {
  ARROW_ASSIGN_OR_RAISE(const auto destinations, router.FindVariable(std::string(variable)));
  if (destinations.empty())
    return InvalidArgument("{} has no variable '{}'", latest.store().uri(), variable);
  std::vector<write::Destination*> numbers = destinations;
  std::erase_if(numbers, [](const write::Destination* destination) {
    return destination->raw || !arrow::is_numeric(write::ItemType(destination->type)->id());
  });
  if (numbers.empty()) numbers = {destinations.front()};
  bool is_changed = false;
  for (write::Destination* destination : numbers) {
    if (destination->type->Equals(to)) continue;
    ARROW_RETURN_NOT_OK(CheckHolds(latest, files, router, *destination, to, variable));
    ARROW_RETURN_NOT_OK(router.Retype(*destination, to));
    is_changed = true;
  }
  return is_changed;
}

table::SnapshotPointer MarkedAsHavingStats(const table::SnapshotPointer& snapshot) {
  if (model::HasStats(snapshot->schema())) return snapshot;
  auto schema = std::make_shared<file::Schema>(snapshot->schema());
  model::MarkHasStats(*schema);
  table::Manifest manifest = snapshot->manifest();
  manifest.schema = std::move(schema);
  return std::make_shared<table::Snapshot>(snapshot->environment(), std::move(manifest));
}

}  // namespace

Status Widen(Table& table, std::string_view variable, const std::shared_ptr<arrow::DataType>& to,
             const arrow::StopToken& stop, const CommitNote& note) try {
  const auto widen = [&](const table::SnapshotPointer& latest,
                         table::NewFiles& files) -> table::Proposed {
    write::Merge merge(*latest, files, {}, stop);
    ARROW_ASSIGN_OR_RAISE(const bool is_changed,
                          Retype(*latest, files, merge.router(), variable, to));
    if (!is_changed) return std::nullopt;
    return merge.Finish();
  };
  return Alter(table, stop, note, widen);
} catch (...) {
  return CaughtError();
}

Result<ColumnOptions> ColumnDefaults(const Table& table) try {
  ARROW_ASSIGN_OR_RAISE(const auto keys, model::ColumnDefaults(read::SnapshotOf(table)->schema()));
  ColumnOptions options;
  for (const auto& [key, value] : keys) {
    if (key == file::kCompressionKey) options.compression = value;
    if (key == file::kCompressionLevelKey) options.compression_level = ParseNumber<int>(value);
    if (key == file::kByteStreamSplitKey) options.byte_stream_split = value;
    if (key == file::kRleThresholdKey) options.rle_threshold = ParseNumber<double>(value);
    if (key == file::kStructuralEncodingKey) options.structural_encoding = value;
  }
  return options;
} catch (...) {
  return CaughtError();
}

Status SetColumnDefaults(Table& table, const ColumnOptions& defaults, const arrow::StopToken& stop,
                         const CommitNote& note) try {
  ARROW_ASSIGN_OR_RAISE(const auto keys, write::EncodingKeys(defaults));
  const auto replace = [&](const table::SnapshotPointer& latest,
                           table::NewFiles&) -> table::Proposed {
    // Defaults that cannot be parsed are replaced like any others.
    const auto stored = model::ColumnDefaults(latest->schema());
    if (stored.ok() && *stored == keys) return std::nullopt;
    const auto schema = std::make_shared<file::Schema>(latest->schema());
    model::ReplaceColumnDefaults(keys, *schema);
    table::Manifest next = latest->manifest();
    next.schema = schema;
    return table::Proposal{next, table::Transaction::Merge(next)};
  };
  return Alter(table, stop, note, replace);
} catch (...) {
  return CaughtError();
}

Status AddStats(Table& table, const arrow::StopToken& stop, const CommitNote& note) try {
  const auto add = [&](const table::SnapshotPointer& latest,
                       table::NewFiles& files) -> table::Proposed {
    ARROW_ASSIGN_OR_RAISE(const auto next,
                          write::WithTrueStats(MarkedAsHavingStats(latest), {&files, stop}));
    if (next == latest) return std::nullopt;
    return table::Proposal{next->manifest(), table::Transaction::Merge(next->manifest())};
  };
  return Alter(table, stop, note, add);
} catch (...) {
  return CaughtError();
}

Result<uint64_t> PreviewAddStats(const Table& table) try {
  ARROW_ASSIGN_OR_RAISE(const auto base, read::SnapshotToChange(table));
  ARROW_ASSIGN_OR_RAISE(const auto latest,
                        table::LatestToChange(base->environment(), {.base = base}));
  ARROW_RETURN_NOT_OK(read::CheckLayout(*latest));
  ARROW_ASSIGN_OR_RAISE(const auto next, write::WithTrueStats(MarkedAsHavingStats(latest), {}));
  return latest->version() + (next == latest ? 0 : 1);
} catch (...) {
  return CaughtError();
}

}  // namespace lance_nd
