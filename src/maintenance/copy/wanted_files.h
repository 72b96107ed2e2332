#pragma once

#include <functional>
#include <map>
#include <string>

#include "base/tasks.h"
#include "table/environment.h"
#include "table/versions/history.h"

/// The files that versions need, and how each gets from one store to another without damage.
namespace lance_nd::maintenance {

struct WantedFile {
  /// 0 if it is not known.
  int64_t size = 0;
  /// What is not streamed is small, and is checked in memory.
  bool is_streamed = false;
  /// No version is the worse for its absence.
  bool is_optional = false;
  /// A version of the destination names it, so a file of the right size there is taken as whole.
  bool is_trusted = false;
  /// Checks the file in that store. Our data files need none, since their bytes have checksums.
  std::function<Status(const table::Environment&)> check;
};

/// By their names in the store.
using WantedFiles = std::map<std::string, WantedFile>;

/// Adds all that a version of `history` needs but for its manifest, which may lack its schema.
Status AddWantedFiles(store::Store& store, const table::History& history,
                      const table::Manifest& manifest, WantedFiles& files);

void AddWantedDataFiles(const table::Fragment& fragment,
                        const std::shared_ptr<const file::Schema>& schema, WantedFiles& files);
void AddWantedSideRecord(const table::Manifest& manifest, WantedFiles& files);
Status AddWantedCheckpoints(store::Store& store, WantedFiles& files);
WantedFile WantedTag(std::string name);

/// Returns the file's size. If `IsDamage` holds for the error, the fault is in `from`, and `to` is
/// as it was. Without `to`, this only checks. The caller must flush the file's folder.
Result<int64_t> SendFile(const table::Environment& from, const std::string& name,
                         const WantedFile& file, store::Store* to, ProgressMeter& meter);

inline std::string FolderOfFile(const std::string& name) { return name.substr(0, name.rfind('/')); }

}  // namespace lance_nd::maintenance
