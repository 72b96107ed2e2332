#include "table/commit/lease.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <tuple>

#include <arrow/util/string.h>

#include "base/random.h"
#include "base/text.h"
#include "table/folders.h"
#include "table/versions/history.h"

namespace lance_nd::table {
namespace {

using std::chrono::seconds;

constexpr std::string_view kLeaseSuffix = ".lease";
constexpr std::array<std::string_view, 5> kKindNames = {"pin", "writer", "cleanup", "restore",
                                                        "copy"};

// About an hour of pauses.
constexpr int kMaxWaits = 60'000;

// "<kind>-<version>-<lifetime>-<id>.lease"
std::optional<LeaseFile> ParseLease(const store::ListedFile& file) {
  if (!file.name.ends_with(kLeaseSuffix)) return std::nullopt;
  const auto parts = arrow::internal::SplitString(
      std::string_view(file.name).substr(0, file.name.size() - kLeaseSuffix.size()), '-');
  const auto* const kind = std::ranges::find(kKindNames, parts[0]);
  if (parts.size() != 4 || kind == kKindNames.end()) return std::nullopt;
  const auto version = ParseNumber<uint64_t>(parts[1]);
  const auto lifetime = ParseNumber<uint32_t>(parts[2]);
  if (!version || !lifetime) return std::nullopt;
  return LeaseFile{fmt::format("{}/{}", kLeaseFolder, file.name),
                   static_cast<LeaseKind>(kind - kKindNames.begin()),
                   *version,
                   std::string(parts[3]),
                   seconds(*lifetime),
                   file.modified};
}

// By the store's clock. The earliest time if it cannot be told.
Result<TimePoint> TimeOfLastCommit(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const History history, History::List(store, History::kLatestOnly));
  ARROW_ASSIGN_OR_RAISE(const auto manifest, store.Stat(history.ManifestName(history.latest())));
  return manifest ? manifest->modified : TimePoint();
}

Result<LeaseListing> Judge(store::Store& store, TimePoint now, std::vector<LeaseFile> leases) {
  std::optional<TimePoint> last_commit;
  for (LeaseFile& lease : leases) {
    if (now - lease.renewed < lease.lifetime) continue;
    const bool is_dead = lease.kind == LeaseKind::kPin || lease.kind == LeaseKind::kCopy ||
                         now - lease.renewed > kLongestStall;
    lease.state = is_dead ? LeaseState::kDead : LeaseState::kInDoubt;
    if (is_dead || !lease.is_for_commit()) continue;
    // A commit since then has taken the version that a frozen holder was about to create.
    if (!last_commit) {
      ARROW_ASSIGN_OR_RAISE(last_commit, TimeOfLastCommit(store));
    }
    if (*last_commit - lease.renewed >= lease.lifetime) lease.state = LeaseState::kDead;
  }
  return LeaseListing{now, std::move(leases)};
}

}  // namespace

Result<std::vector<LeaseFile>> ListLeases(store::Store& store) {
  ARROW_ASSIGN_OR_RAISE(const auto files, store.ListFiles(kLeaseFolder));
  std::vector<LeaseFile> leases;
  for (const store::ListedFile& file : files) {
    if (auto lease = ParseLease(file)) leases.push_back(std::move(*lease));
  }
  return leases;
}

Result<LeaseListing> GuessLeases(const Environment& environment) {
  ARROW_ASSIGN_OR_RAISE(auto leases, ListLeases(*environment.store));
  return Judge(*environment.store, environment.now(), std::move(leases));
}

Result<std::unique_ptr<Lease>> Lease::Take(const Environment& environment, LeaseKind kind,
                                           uint64_t version, seconds lifetime) {
  LeaseFile file{.kind = kind,
                 .version = version,
                 .id = fmt::format("{:016x}", RandomNumber()),
                 .lifetime = std::clamp(lifetime, seconds(1), seconds(UINT32_MAX))};
  file.name = fmt::format("{}/{}-{}-{}-{}{}", kLeaseFolder, kKindNames[static_cast<size_t>(kind)],
                          version, file.lifetime.count(), file.id, kLeaseSuffix);
  auto lease = std::make_unique<Lease>(environment, std::move(file));
  ARROW_RETURN_NOT_OK(lease->Renew());
  lease->heartbeat_ = std::make_unique<Heartbeat>();
  lease->heartbeat_->thread = std::thread(&Lease::Beat, lease.get());
  return lease;
}

Lease::Lease(Environment environment, LeaseFile file)
    : environment_(std::move(environment)),
      file_(std::move(file)),
      process_(getpid()),
      taken_(environment_.now()),
      renewed_(taken_) {}

Lease::~Lease() {
  // In a forked child, the file and the thread are the parent's.
  if (getpid() != process_) {
    std::ignore = heartbeat_.release();
    return;
  }
  if (heartbeat_ && heartbeat_->thread.joinable()) {
    {
      const std::scoped_lock lock(mutex_);
      is_released_ = true;
    }
    heartbeat_->wake.notify_one();
    heartbeat_->thread.join();
  }
  if (!is_left_) ARROW_UNUSED(environment_.store->Remove({file_.name}));  // One that stays expires.
}

// The last quarter is a margin for coarse file times, and for what the holder does next.
bool Lease::IsOverdue() const { return 4 * (environment_.now() - renewed_) / 3 > file_.lifetime; }

bool Lease::has_lapsed() const {
  const std::scoped_lock lock(mutex_);
  return has_lapsed_ || IsOverdue();
}

Status Lease::Renew() {
  const TimePoint start = environment_.now();
  ARROW_RETURN_NOT_OK(environment_.store->Touch(file_.name));
  const std::scoped_lock lock(mutex_);
  has_lapsed_ |= IsOverdue();
  renewed_ = start;
  return Status::OK();
}

void Lease::Beat() {
  const auto pause = std::chrono::milliseconds(file_.lifetime) / 5;
  std::unique_lock lock(mutex_);
  while (!heartbeat_->wake.wait_for(lock, pause, [this] { return is_released_; })) {
    lock.unlock();
    ARROW_UNUSED(Renew());  // If it keeps failing, the lease lapses.
    lock.lock();
  }
}

Result<LeaseListing> Lease::ListOthers() {
  ARROW_ASSIGN_OR_RAISE(auto leases, ListLeases(*environment_.store));
  const auto own = std::ranges::find(leases, file_.name, &LeaseFile::name);
  if (own == leases.end()) {
    return Error(ErrorKind::kCommitConflict, "{}/{} was removed while in use; try again",
                 environment_.store->uri(), file_.name);
  }
  const TimePoint now = own->renewed;
  leases.erase(own);
  return Judge(*environment_.store, now, std::move(leases));
}

Status Lease::WaitForCleanups(uint64_t version, const arrow::StopToken& stop,
                              SilentCleanups silent) {
  const bool had_lapsed = has_lapsed();
  if (had_lapsed) {
    ARROW_RETURN_NOT_OK(Renew());
    const std::scoped_lock lock(mutex_);
    has_lapsed_ = false;
  }
  std::set<std::string> awaited;
  for (int attempt = 0; attempt < kMaxWaits; ++attempt) {
    ARROW_ASSIGN_OR_RAISE(const LeaseListing listing, ListOthers());
    std::set<std::string> running;
    for (const LeaseFile& lease : listing.leases) {
      if (lease.kind != LeaseKind::kCleanup || lease.state == LeaseState::kDead) continue;
      const bool is_covered = lease.version >= version;
      if (lease.state == LeaseState::kLive) {
        const bool may_matter = is_covered || had_lapsed;
        if (may_matter && (attempt == 0 || awaited.contains(lease.id))) running.insert(lease.id);
        continue;
      }
      const bool saw_us_expired =
          had_lapsed && listing.now - lease.renewed < environment_.now() - taken_;
      if (!saw_us_expired && !(is_covered && silent == SilentCleanups::kRefuse)) continue;
      return Error(
          ErrorKind::kCommitConflict,
          "a cleanup of {0} has stopped midway, and may yet go on; let it finish, or if it "
          "is dead remove {0}/{1}, and try again",
          environment_.store->uri(), lease.name);
    }
    if (running.empty()) return Status::OK();
    awaited = std::move(running);
    ARROW_RETURN_NOT_OK(stop.Poll());
    environment_.before_retry(attempt);
    // This moves our view of the store's time on, so that a cleanup that died is seen to expire.
    if (attempt % 16 == 15) ARROW_RETURN_NOT_OK(Renew());
  }
  return Error(ErrorKind::kCommitConflict, "a cleanup of {} is still running; try again after it",
               environment_.store->uri());
}

}  // namespace lance_nd::table
