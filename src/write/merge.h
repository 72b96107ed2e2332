#pragma once

#include "table/commit/commit.h"
#include "write/fragments/convert.h"
#include "write/fragments/fragment_builder.h"

namespace lance_nd::write {

/// From the ids that leaves have in a new data file to those that they get in the table.
using IdMap = std::unordered_map<int32_t, int32_t>;
void MapLeaves(const file::Field& from, const file::Field& to, IdMap& ids);
/// The file no longer lists a leaf that `ids` lacks.
table::DataFile Renumbered(const table::DataFile& written, const IdMap& ids);

/// Mends what Lance would refuse after leaves have left the schema or the fragments of `next`.
void KeepReadable(const table::Snapshot& base, table::Manifest& next);

/// The path in `base` to the field that `path`, from a schema grown out of it, stands for. Empty if
/// `base` lacks it.
table::FieldPath FindInBase(const table::Snapshot& base, const table::FieldPath& path);

/// Whether all that `base` stores for a destination of `router` converts without rounding.
Result<bool> BaseValuesFit(const table::Snapshot& base, const table::NewFiles& files,
                           const Router& router, const Destination& destination,
                           const TypePointer& to);

/// Works out the version that follows `base` when fragments are added or types widened.
///
/// Each new fragment is routed again by the names and types in its file, and its field ids are
/// assigned anew, so it makes no difference what rivals have committed since it was written. Then
/// each fragment, old or new, that holds a leaf in another type than the final one gets that leaf
/// converted.
class Merge {
 public:
  /// `base` and `files` must outlive the merge.
  Merge(const table::Snapshot& base, table::NewFiles& files, Router::Settings settings,
        arrow::StopToken stop);

  Router& router() { return router_; }

  /// `added` must outlive the merge.
  Status Add(const NewFragment& added);

  /// The manifest has no `operation` yet.
  Result<table::Proposal> Finish();

 private:
  /// A variable's values or an attribute in a new fragment, and where it goes.
  struct Placement {
    table::FieldPath source;
    Destination* destination;
  };

  struct Addition {
    const NewFragment* added;
    std::vector<Placement> placements;
  };

  Status Place(Addition& addition, Destination* owner, table::FieldPath path);
  Status PlaceAttrs(Addition& addition, Destination& owner, const table::FieldPath& attrs);
  Result<bool> StoredFits(const Destination& destination, const TypePointer& to) const;
  Conversion ConversionTo(const Destination& destination, const table::FieldPath& source) const;
  Status ConvertOldFragments(std::vector<table::Fragment>& fragments);
  Status AddNewFragments(table::Manifest& next);
  table::Fragment Renumber(const Addition& addition, std::vector<Conversion>& conversions);

  const table::Snapshot& base_;
  table::NewFiles& files_;
  ConvertOptions convert_options_;
  Router router_;
  std::vector<Addition> additions_;
};

}  // namespace lance_nd::write
