#pragma once

#include <mutex>

#include "lance_nd/copy.h"
#include "maintenance/copy/copy_record.h"
#include "maintenance/copy/wanted_files.h"
#include "table/commit/lease.h"
#include "table/versions/tags.h"

namespace lance_nd::maintenance {

/// Files that could not be sent since they are damaged or missing in the source, and why.
using LostFiles = std::map<std::string, Status>;

/// The table that a copy writes to, for one try. In a dry run it counts, and writes nothing.
class Destination {
 public:
  static Result<std::unique_ptr<Destination>> Open(const table::Environment& environment,
                                                   const CopyOptions& options, CopyResult& result);

  Destination(table::Environment environment, const CopyOptions& options, CopyResult& result,
              table::History history)
      : environment_(std::move(environment)),
        options_(options),
        result_(result),
        history_(std::move(history)) {}

  const table::Environment& environment() const { return environment_; }
  store::Store& store() const { return *environment_.store; }
  const CopyOptions& options() const { return options_; }
  CopyResult& result() { return result_; }
  CopyRecord& record() { return record_; }

  /// These two are as it was opened.
  const table::History& history() const { return history_; }
  const table::Tags& tags() const { return tags_; }

  /// The refusal of a destination that is no copy of `source`, or has been changed.
  Status HasOwnHistory(const store::Store& source, std::string_view sign) const;

  /// Those of `tags` that have to be written. It refuses if one would replace a tag made here.
  Result<table::Tags> PlanTags(const table::Tags& tags);

  /// The first step that writes. It refuses a folder that holds something other than a table, or
  /// the start of one with these files. It keeps cleanups away, and saves the record.
  Status Claim(const store::Store& source, const WantedFiles& files);

  /// Sends what is lacking. Afterwards all files but the lost ones are there, and on disk.
  Result<LostFiles> Receive(const table::Environment& source, const WantedFiles& files);

  /// How many files to send at once. 0 for one a core.
  int FilesAtOnce() const;

  /// Safe to call from several threads.
  void CountFile(int64_t bytes);

 private:
  Status CheckIsVacant(const WantedFiles& files) const;
  Status RemoveDebris(const WantedFiles& files);
  Result<std::vector<const WantedFiles::value_type*>> FindLacking(const table::Environment& source,
                                                                  const WantedFiles& files) const;
  Status CheckStillThere(const WantedFiles& files, const std::set<std::string>& excused);

  const table::Environment environment_;
  const CopyOptions& options_;
  CopyResult& result_;
  const table::History history_;
  table::Tags tags_;
  CopyRecord record_;
  std::unique_ptr<table::Lease> lease_;
  std::mutex mutex_;
};

}  // namespace lance_nd::maintenance
