#pragma once

#include <mutex>

#include "lance_nd/describe.h"
#include "model/values/subject.h"
#include "read/describe/sightings.h"
#include "read/plan/fragment_columns.h"

namespace lance_nd::read {

/// Counts the values of one global attribute. It keeps a hash of each, and in the end reads the
/// most common ones again. Threads may add to it at once.
class AttributeTally {
 public:
  /// The fields are the attribute's siblings.
  AttributeTally(model::Names& names, model::Fields fields);

  const std::string& name() const { return fields_[0].name; }
  const model::Fields& fields() const { return fields_; }

  Status Add(SurveyedBatch& batch);

  /// Call it once, after the last `Add`.
  using OpenFragment = std::function<std::shared_ptr<FragmentColumns>(size_t fragment)>;
  Result<AttributeSummary> Finish(const OpenFragment& open, model::RecordCache& records);

  /// After `Finish`: the rows whose value an earlier row has too, and one such pair.
  struct Repeats {
    int64_t rows = 0;
    RowLocation original, repeat;
  };
  const Repeats& repeats() const { return repeats_; }

 private:
  /// Rows that follow each other, and have one value.
  struct Run {
    uint64_t hash;
    Sightings seen;
    RowLocation last;
  };

  void MergeRuns();
  Result<model::ScalarPtr> ValueIn(FragmentColumns& columns, model::RecordCache& records,
                                   RowLocation row) const;

  const model::Fields fields_;
  const std::shared_ptr<const model::PartReader> reader_;
  std::mutex mutex_;
  std::vector<Run> runs_;
  Repeats repeats_;
};

}  // namespace lance_nd::read
