#include "maintenance/copy/wanted_files.h"

#include <algorithm>

#include "file/file_reader.h"
#include "maintenance/verify/fragment_check.h"
#include "store/memory_store.h"
#include "table/deletions.h"
#include "table/indices.h"
#include "table/side_record.h"
#include "table/versions/listing.h"
#include "table/versions/tags.h"

namespace lance_nd::maintenance {
namespace {

using table::Environment;

bool IsOfOtherWriter(const table::DataFile& file) { return table::WriterOf(file.path).empty(); }

// Counts what passes. It goes nowhere if there is no store.
class Delivery : public store::OutputFile {
 public:
  Delivery(store::Store* to, const std::string& name, ProgressMeter& meter)
      : to_(to), name_(name), meter_(meter) {}

  int64_t size() const { return size_; }

  Status Append(ByteSpan bytes) override {
    size_ += std::ssize(bytes);
    if (to_ == nullptr) return meter_.Advance(0);
    if (!output_) ARROW_RETURN_NOT_OK(NotAsDamage(to_->Overwrite(name_).Value(&output_)));
    ARROW_RETURN_NOT_OK(NotAsDamage(output_->Append(bytes)));
    return meter_.Advance(std::ssize(bytes));
  }

  Status Finish() override {
    ARROW_RETURN_NOT_OK(Append({}));
    return output_ ? NotAsDamage(output_->Finish()) : Status::OK();
  }

 private:
  // Another copy has taken the draft for one that a crash left.
  static Status NotAsDamage(const Status& status) {
    if (!store::IsDamage(status)) return status;
    return Error(ErrorKind::kCommitConflict, "{}; is another copy running?", status.message());
  }

  store::Store* to_;
  const std::string& name_;
  ProgressMeter& meter_;
  std::unique_ptr<store::OutputFile> output_;
  int64_t size_ = 0;
};

Status StreamUnchecked(store::Store& from, const std::string& name, int64_t size,
                       Delivery& delivery) {
  constexpr int64_t kPieceBytes = 8 << 20;
  ARROW_ASSIGN_OR_RAISE(const auto input, from.Open(name, size));
  for (int64_t start = 0; start < input->size(); start += kPieceBytes) {
    ARROW_ASSIGN_OR_RAISE(const Bytes piece,
                          input->Read({start, std::min(start + kPieceBytes, input->size())}));
    ARROW_RETURN_NOT_OK(delivery.Append(piece.span()));
  }
  return Status::OK();
}

Status StreamSealed(store::Store& from, const std::string& name, int64_t size, Delivery& delivery) {
  ARROW_ASSIGN_OR_RAISE(const auto reader, file::FileReader::Open(from, name, size));
  if (!reader->is_sealed()) return Corrupt("{} has lost its seal", reader->place());
  Status pages;
  const Status rest = reader->CheckEveryByte(
      [&](int32_t /*column*/, Range /*rows*/, const Status& problem) { pages &= problem; },
      &delivery);
  return rest & pages;
}

// The check reads the very bytes that go on, and not the source's once more.
Status SendWhole(store::Store& from, const std::string& name, const WantedFile& file,
                 Delivery& delivery) {
  ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(from, name));
  const Environment in_memory{store::MakeMemoryStore(table::SystemTime)};
  ARROW_RETURN_NOT_OK(in_memory.store->PutIfAbsent(name, content.span()));
  const Status checked = file.check(in_memory);
  if (store::IsDamage(checked)) return Corrupt("{}/{} is damaged", from.uri(), name);
  ARROW_RETURN_NOT_OK(checked);
  return delivery.Append(content.span());
}

// Another writer's file has no checksums, but must decode.
Status CheckDecodes(const table::Snapshot& snapshot, const table::Fragment& fragment,
                    const std::string& name) {
  ARROW_ASSIGN_OR_RAISE(const Findings findings, CheckDataFiles(snapshot, fragment, {}, {}));
  const auto damage = std::ranges::find(findings.damage, name, &Damage::file);
  return damage == findings.damage.end() ? Status::OK() : Corrupt("{}", damage->message);
}

void AddDeletionFile(const table::Fragment& fragment, WantedFiles& files) {
  if (!fragment.has_deletion_file()) return;
  const table::Fragment bare{
      .id = fragment.id, .deletions = fragment.deletions, .physical_rows = fragment.physical_rows};
  files[bare.deletions->name(bare.id)].check = [bare](const Environment& place) {
    return table::ReadDeletedRows(*place.store, bare).status();
  };
}

void AddTransactionFile(const table::Manifest& manifest, WantedFiles& files) {
  if (manifest.transaction_file.empty()) return;
  WantedFile& file = files[TransactionName(manifest)];
  file.is_optional = !manifest.is_ours();
  const table::Manifest bare{.operation = manifest.operation,
                             .transaction_file = manifest.transaction_file};
  file.check = [bare](const Environment& place) { return CheckTransaction(*place.store, bare); };
}

Status AddIndexFiles(store::Store& store, const table::Manifest& manifest, WantedFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto indices, table::ReadIndices(manifest));
  for (const table::Index& index : indices) {
    const auto known = files.lower_bound(index.folder);
    if (known != files.end() && known->first.starts_with(index.folder)) continue;
    ARROW_ASSIGN_OR_RAISE(const auto names, table::ListFolder(store, index.folder));
    for (const std::string& name : names) {
      if (!store::IsDraft(name)) files[fmt::format("{}/{}", index.folder, name)].is_streamed = true;
    }
  }
  return Status::OK();
}

}  // namespace

void AddWantedDataFiles(const table::Fragment& fragment,
                        const std::shared_ptr<const file::Schema>& schema, WantedFiles& files) {
  for (const table::DataFile& file : fragment.files) {
    const auto [entry, is_new] = files.try_emplace(file.name(), file.size, /*is_streamed=*/true);
    if (!is_new || !IsOfOtherWriter(file)) continue;
    entry->second.check = [schema, fragment, name = file.name()](const Environment& place) {
      return CheckDecodes(table::Snapshot(place, {.schema = schema}), fragment, name);
    };
  }
}

void AddWantedSideRecord(const table::Manifest& manifest, WantedFiles& files) {
  const auto name = table::side_record::FileName(manifest);
  if (!name || files.contains(*name)) return;
  // A clone that Lance has made lacks it.
  files[*name].is_optional = !manifest.is_ours();
  files[*name].check = [bare = table::Manifest{.table_metadata = manifest.table_metadata}](
                           const Environment& place) {
    return table::side_record::ReadFile(*place.store, bare).status();
  };
}

Status AddWantedFiles(store::Store& store, const table::History& history,
                      const table::Manifest& manifest, WantedFiles& files) {
  std::shared_ptr<const file::Schema> schema = manifest.schema;
  const auto needs_schema = [&](const table::DataFile& file) {
    return IsOfOtherWriter(file) && schema->fields.empty() && !files.contains(file.name());
  };
  for (const table::Fragment& fragment : manifest.fragments) {
    if (std::ranges::any_of(fragment.files, needs_schema)) {
      ARROW_ASSIGN_OR_RAISE(const table::Manifest whole, history.Read(manifest.version));
      schema = whole.schema;
    }
    AddWantedDataFiles(fragment, schema, files);
    AddDeletionFile(fragment, files);
  }
  AddTransactionFile(manifest, files);
  AddWantedSideRecord(manifest, files);
  return AddIndexFiles(store, manifest, files);
}

Status AddWantedCheckpoints(store::Store& store, WantedFiles& files) {
  ARROW_ASSIGN_OR_RAISE(const auto names, table::ListFolder(store, table::kCheckpointFolder));
  for (const std::string& last : names) {
    if (!last.ends_with(table::side_record::kFileEnding)) continue;
    const std::string name = fmt::format("{}/{}", table::kCheckpointFolder, last);
    files[name].is_optional = true;
    files[name].check = [name](const Environment& place) -> Status {
      ARROW_ASSIGN_OR_RAISE(const Bytes content, store::ReadFile(*place.store, name));
      if (table::side_record::IsSoundCheckpoint(name, content.span())) return Status::OK();
      return Corrupt("it does not match its checksum");
    };
  }
  return Status::OK();
}

WantedFile WantedTag(std::string name) {
  return {.is_optional = true, .check = [name = std::move(name)](const Environment& place) {
            return table::ReadTag(*place.store, name).status();
          }};
}

Result<int64_t> SendFile(const Environment& from, const std::string& name, const WantedFile& file,
                         store::Store* to, ProgressMeter& meter) {
  Delivery delivery(to, name, meter);
  if (!file.is_streamed) {
    ARROW_RETURN_NOT_OK(SendWhole(*from.store, name, file, delivery));
  } else if (file.check || FolderOfFile(name).starts_with(table::kIndexFolder)) {
    if (file.check) ARROW_RETURN_NOT_OK(file.check(from));
    ARROW_RETURN_NOT_OK(StreamUnchecked(*from.store, name, file.size, delivery));
  } else {
    ARROW_RETURN_NOT_OK(StreamSealed(*from.store, name, file.size, delivery));
  }
  ARROW_RETURN_NOT_OK(delivery.Finish());
  return delivery.size();
}

}  // namespace lance_nd::maintenance
