#pragma once

#include <atomic>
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

enum class LeaseKind {
  /// Holds `version`.
  kPin,
  /// Holds the data files whose names start with its id.
  kWriter,
  /// May remove versions up to `version`, and files in no version.
  kCleanup,
  /// Holds `version`, whose files it is about to commit.
  kRestore,
  /// Holds all files, since a copy into the table may come to need any of them.
  kCopy,
};

enum class LeaseState {
  kLive,
  /// Expired, but a holder that was frozen between a check and its next step could still do harm,
  /// or come to harm.
  kInDoubt,
  kDead,
};

/// Nothing is taken to stall for longer. Lance has the same rule for the files of its writers.
inline constexpr std::chrono::days kLongestStall{7};

struct LeaseFile {
  std::string name;
  LeaseKind kind = LeaseKind::kPin;
  uint64_t version = 0;
  std::string id;
  std::chrono::seconds lifetime{};
  /// By the store's clock.
  TimePoint renewed;
  /// Set in a `LeaseListing`.
  LeaseState state = LeaseState::kLive;

  bool is_for_commit() const { return kind == LeaseKind::kWriter || kind == LeaseKind::kRestore; }
};

/// Those that have expired too.
Result<std::vector<LeaseFile>> ListLeases(store::Store& store);

struct LeaseListing {
  TimePoint now;
  std::vector<LeaseFile> leases;
};

/// The leases as they look by our own clock. Good enough for a plan, and it writes nothing.
Result<LeaseListing> GuessLeases(const Environment& environment);

/// What to do about a cleanup whose lease is in doubt: it may yet remove some manifests.
enum class SilentCleanups { kPassOver, kRefuse };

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

  /// The other leases, judged by the store's clock, which makes those of the machines irrelevant.
  Result<LeaseListing> ListOthers();

  /// Waits for the cleanups that may have missed this lease and can remove `version`. Every later
  /// one sees the lease, so whatever exists after this call stays.
  Status WaitForCleanups(uint64_t version, const arrow::StopToken& stop,
                         SilentCleanups silent = SilentCleanups::kPassOver);

  /// Lets the file outlast this object, as if its holder had died.
  void Leave() { is_left_ = true; }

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
  const TimePoint taken_;
  std::atomic<bool> is_left_ = false;
  mutable std::mutex mutex_;
  TimePoint renewed_;
  bool has_lapsed_ = false;
  bool is_released_ = false;
  std::unique_ptr<Heartbeat> heartbeat_;
};

}  // namespace lance_nd::table
