#include "table/snapshot.h"

#include <algorithm>

#include <arrow/type.h>

#include "table/features.h"
#include "table/side_record.h"
#include "table/versions/history.h"
#include "table/versions/lineage.h"

namespace lance_nd::table {

Result<SnapshotPointer> Snapshot::Open(const Environment& environment,
                                       std::optional<uint64_t> version, SchemaUse schema_use) {
  for (uint64_t vanished = 0;;) {
    ARROW_ASSIGN_OR_RAISE(const History history,
                          History::List(*environment.store, History::kLatestOnly));
    const uint64_t wanted = version.value_or(history.latest());
    if (wanted == 0 || wanted > history.latest()) return history.NotFound(wanted);
    auto manifest = history.Read(wanted, schema_use);
    if (store::IsNotFound(manifest.status())) {
      if (!history.Has(wanted)) return history.NotFound(wanted);
      // A cleanup came between the listing and the read.
      if (std::exchange(vanished, wanted) != wanted) continue;
    }
    ARROW_RETURN_NOT_OK(manifest);
    ARROW_RETURN_NOT_OK(CheckIsNoStray(*environment.store, history, *manifest));
    ARROW_RETURN_NOT_OK(At(environment.store->uri(), CheckReadable(*manifest)));
    return Of(environment, manifest.MoveValueUnsafe());
  }
}

Result<SnapshotPointer> Snapshot::Of(const Environment& environment, Manifest stored) {
  ARROW_RETURN_NOT_OK(side_record::CatchUp(*environment.store, stored));
  if (!stored.is_ours())
    ARROW_RETURN_NOT_OK(CountFurtherParts(*environment.store, nullptr, stored));
  return std::make_shared<Snapshot>(environment, std::move(stored));
}

Result<std::shared_ptr<arrow::Schema>> Snapshot::ArrowSchema() const {
  ARROW_RETURN_NOT_OK(manifest_.schema.Load());
  const auto convert = [this]() -> Result<std::shared_ptr<arrow::Schema>> {
    arrow::FieldVector fields;
    for (const file::Field& field : schema().fields) {
      ARROW_ASSIGN_OR_RAISE(fields.emplace_back(), file::ToArrow(field));
    }
    return arrow::schema(std::move(fields));
  };
  std::call_once(arrow_schema_built_, [&] { arrow_schema_ = convert(); });
  return arrow_schema_;
}

const file::Field* Snapshot::FindColumn(std::string_view name) const {
  const std::vector<file::Field>& fields = schema().fields;
  std::call_once(names_indexed_, [&] {
    column_by_name_.reserve(fields.size());
    for (size_t column = 0; column < fields.size(); ++column)
      column_by_name_.emplace(fields[column].name, column);
  });
  const auto found = column_by_name_.find(name);
  return found == column_by_name_.end() ? nullptr : &fields[found->second];
}

std::vector<size_t> Snapshot::ColumnsOf(const Fragment& fragment) const {
  const std::vector<file::Field>& fields = schema().fields;
  std::call_once(leaves_indexed_, [&] {
    for (size_t column = 0; column < fields.size(); ++column) {
      file::ForEachLeaf(fields[column],
                        [&](const file::Field& leaf) { column_by_leaf_.emplace(leaf.id, column); });
    }
  });
  std::vector<size_t> columns;
  for (const DataFile& file : fragment.files) {
    for (const int32_t id : file.fields) {
      const auto found = column_by_leaf_.find(id);
      if (found == column_by_leaf_.end()) continue;
      if (columns.empty() || columns.back() != found->second) columns.push_back(found->second);
    }
  }
  std::ranges::sort(columns);
  columns.erase(std::ranges::unique(columns).begin(), columns.end());
  return columns;
}

Result<const PartIndex*> Snapshot::Parts() const {
  const std::scoped_lock lock(parts_mutex_);
  if (!parts_) {
    auto index = std::make_unique<PartIndex>();
    ARROW_RETURN_NOT_OK(index->Build(*this));
    parts_ = std::move(index);
  }
  return parts_.get();
}

Result<int64_t> Snapshot::DataBytes(const Fragment& fragment) const {
  int64_t bytes = 0;
  for (const DataFile& file : fragment.files) {
    bytes += file.size;
    if (file.size > 0) continue;
    ARROW_ASSIGN_OR_RAISE(const auto input, Explain(store().Open(file.name())));
    bytes += input->size();
  }
  return bytes;
}

Status Snapshot::CheckStillListed() const {
  ARROW_ASSIGN_OR_RAISE(const History history, History::List(store(), version()));
  if (!history.Has(version())) return history.NotFound(version());
  if (version() == history.latest()) return Status::OK();
  const auto listed = history.Read(version(), SchemaUse::kSkip);
  if (KindOf(listed.status()) == ErrorKind::kCorrupt) return Status::OK();
  if (!listed.ok() && !store::IsNotFound(listed.status())) return listed.status();
  if (!listed.ok() || !IsSameCommit(manifest_, *listed)) return history.NotFound(version());
  return CheckIsNoStray(store(), history, manifest_);
}

Status Snapshot::Explain(const Status& status) const {
  if (!store::IsNotFound(status)) return status;
  ARROW_RETURN_NOT_OK(CheckStillListed());
  return Corrupt("version {} of {} lacks a file: {}", version(), store().uri(), status.message());
}

}  // namespace lance_nd::table
