#pragma once

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include <arrow/util/cancel.h>

#include "table/environment.h"

/// How running work and cleanups learn of each other. See docs/architecture.md.
namespace lance_nd::table {

inline constexpr const char* kLeaseFolder = "_nd/leases";

enum class LeaseKind {
  /// Holds `version`.
  kPin,
  /// Holds the data files whose names start with its id.
  kWriter,
  /// May remove versions up to `version`, and files in no version.
  kCleanup,
};

struct LeaseFile {
  std::string name;
  LeaseKind kind = LeaseKind::kPin;
  uint64_t version = 0;
  std::string id;
  std::chrono::seconds lifetime{};
  /// By the store's clock.
  TimePoint renewed;

  bool IsLiveAt(TimePoint now) const { return now - renewed < lifetime; }
};

/// Those that have expired too.
Result<std::vector<LeaseFile>> ListLeases(store::Store& store);

/// An empty file that a thread renews for as long as this object lives, so that it expires only
/// if its holder dies or stalls. Safe to share between threads.
class Lease {
 public:
  static Result<std::unique_ptr<Lease>> Take(const Environment& environment, LeaseKind kind,
                                             uint64_t version, std::chrono::seconds lifetime);

  Lease(Environment environment, LeaseFile file);
  Lease(const Lease&) = delete;
  Lease& operator=(const Lease&) = delete;
  ~Lease();

  const std::string& id() const { return file_.id; }

  /// Whether others may have seen it expired at some time, or may do so soon.
  bool has_lapsed() const;

  struct Census {
    /// The store's time, or a little before. Judging by it makes the machines' clocks irrelevant.
    TimePoint now;
    std::vector<LeaseFile> leases;
  };
  Result<Census> LookAround();

  /// Waits for the cleanups that may have missed this lease and can remove `version`. Every later
  /// one sees the lease, so whatever exists after this call stays.
  Status OutwaitCleanups(uint64_t version, const arrow::StopToken& stop);

 private:
  struct Heartbeat {
    std::condition_variable wake;
    std::thread thread;
  };

  Status Renew();
  void Beat();
  bool IsOverdue() const;

  const Environment environment_;
  const LeaseFile file_;
  const int process_;
  mutable std::mutex mutex_;
  TimePoint renewed_;
  bool has_lapsed_ = false;
  bool is_released_ = false;
  std::unique_ptr<Heartbeat> heartbeat_;
};

}  // namespace lance_nd::table
