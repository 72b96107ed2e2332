#pragma once

#include <map>
#include <optional>
#include <vector>

#include "archive/matching/bans.h"
#include "archive/matching/file_rows.h"
#include "table/commit/commit.h"

namespace lance_nd::archive {

/// What a commit does to the rows that are there, besides adding some. It names rows by what they
/// record, so that it holds on top of whatever rivals have committed since it was planned.
struct RowChanges {
  /// For the first row that records the key, the second, and so on: what it is to record, or
  /// nothing if it goes.
  std::map<model::Source, std::vector<std::optional<model::Source>>> rows;
  BanChanges bans;

  /// What the added rows record.
  std::vector<model::Source> written;
  /// Files that a rule has deleted. They replace the rows of their places too.
  std::vector<model::Source> withheld;
  enum class Replaces {
    kNothing,
    /// Rows of the same place and bytes, which a rival has added meanwhile.
    kEqualRows,
    kRowsOfPlace,
  };
  Replaces replaces = Replaces::kNothing;
  /// Bans that were known, or do not count. Any other on a written file is a conflict.
  std::function<bool(const Ban&)> may_lift;
  /// If set, it gets the files of those replaced rows that had a one-off correction.
  std::set<std::string>* corrections_lost = nullptr;
};

/// Makes the changes in a writer's proposal. Returns whether that changed anything.
Result<bool> AmendProposal(const table::Snapshot& latest, const RowChanges& changes,
                           const std::string& file_attribute, FileRows& file_rows,
                           table::NewFiles& files, table::Proposal& proposal);

}  // namespace lance_nd::archive
