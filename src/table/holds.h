#pragma once

#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "table/snapshot.h"

/// What keeps a version from being cleaned up: tags, which Lance shares, and pins, which are ours.
namespace lance_nd::table {

using Tags = std::map<std::string, uint64_t>;

Result<Tags> ReadTags(store::Store& store);

/// A branch borrows files of this table without saying so in any of its manifests.
Result<bool> HasBranches(store::Store& store);

/// Holds one version against any cleanup of ours until it is destroyed or expires.
///
/// A pin is written before it looks for its version, and a cleanup removes manifests before it
/// looks for pins. So either the pin fails, or the cleanup sees it. The pin is a copy of the
/// manifest, which tells that cleanup which files to spare.
class Pin {
 public:
  static Result<std::unique_ptr<Pin>> Take(const Snapshot& snapshot, std::chrono::seconds lifetime);

  Pin(Environment environment, std::string name, TimePoint expires)
      : environment_(std::move(environment)), name_(std::move(name)), expires_(expires) {}
  Pin(const Pin&) = delete;
  Pin& operator=(const Pin&) = delete;
  ~Pin();

  TimePoint expires() const { return expires_; }

 private:
  Environment environment_;
  std::string name_;
  TimePoint expires_;
};

struct PinFile {
  std::string name;
  uint64_t version = 0;
  TimePoint expires;
};

inline constexpr const char* kPinFolder = "_nd/pins";

/// Those that have expired too.
Result<std::vector<PinFile>> ListPins(store::Store& store);

}  // namespace lance_nd::table
