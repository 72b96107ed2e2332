#pragma once

#include <mutex>
#include <string>
#include <unordered_map>

#include "lance_nd/dataset.h"
#include "model/values/rows.h"

namespace lance_nd::edit {

/// A dataset in memory, as the only row of a table.
class DatasetRows final : public model::StoredRows {
 public:
  explicit DatasetRows(Dataset row) : row_(std::move(row)) {}

  const Dataset& row() const { return row_; }
  std::shared_ptr<const arrow::Schema> Schema() const;
  /// The same for datasets that have the same schema, and far quicker to work out.
  std::string Signature() const;

  int64_t size() const override { return 1; }
  bool Holds(const model::ColumnPath& path) const override { return ValueAt(path) != nullptr; }
  Result<arrow::ArrayVector> Read(std::span<const model::ColumnPath> paths,
                                  RangeSpan positions) const override;

 private:
  model::ScalarPtr ValueAt(const model::ColumnPath& path) const;

  const Dataset row_;
};

/// What is made from a schema, kept for the next dataset of that structure. Safe to share between
/// threads.
template <typename Made>
class PerSchema {
 public:
  template <typename Make>
  Result<Made> For(const DatasetRows& rows, const Make& make) const {
    constexpr size_t kMostKept = 64;
    std::string signature = rows.Signature();
    const std::scoped_lock lock(*mutex_);
    if (const auto known = made_.find(signature); known != made_.end()) return known->second;
    ARROW_ASSIGN_OR_RAISE(Made made, make(rows.Schema()));
    if (made_.size() == kMostKept) made_.clear();
    return made_.emplace(std::move(signature), std::move(made)).first->second;
  }

 private:
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  mutable std::unordered_map<std::string, Made> made_;
};

}  // namespace lance_nd::edit
