#pragma once

#include <deque>
#include <string>
#include <unordered_map>
#include <vector>

#include "archive/sources/sources.h"
#include "table/snapshot.h"

namespace lance_nd::archive {

/// A live row that names a source.
struct FileRow {
  const model::Source* source;
  /// Its `uri`, or what its `file` stands for in the working folder.
  const std::string* location;
  /// See `Places`.
  const std::string* place;
  size_t fragment;
  int64_t position;
  /// Set if the file is split. It lives as long as the snapshot.
  const table::PartGroup* parts = nullptr;
  /// It has a correction that no rule repeats.
  bool is_corrected = false;
};

/// Which file each row of a table came from. It reads each fragment once, in however many versions.
class FileRows {
 public:
  /// In row order. They are valid as long as this object is.
  Result<std::vector<FileRow>> In(const table::Snapshot& snapshot);

  /// As rows spell it.
  std::string PlaceOf(const std::string& uri);

 private:
  struct Stored {
    model::Source source;
    /// Empty where they equal the `uri`.
    std::string location, place;
    bool is_corrected = false;
  };

  Places places_;
  std::unordered_map<std::string, std::vector<Stored>> by_fragment_;
  std::deque<model::Source> incomplete_;
};

}  // namespace lance_nd::archive
