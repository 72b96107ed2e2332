// LANCE_ND_SCHEDULES sets how many schedules run, and LANCE_ND_FIRST_SEED where they start.

#include <deque>

#include <fmt/ranges.h>

#include "lance_nd/maintenance.h"
#include "read/table.h"
#include "reliability/operations.h"
#include "reliability/simulation.h"

namespace lance_nd::reliability {
namespace {

using std::chrono::days;
using std::chrono::hours;

int Setting(const char* name, int otherwise) {
  const char* text = std::getenv(name);
  return text == nullptr ? otherwise : std::stoi(text);
}

::testing::AssertionResult KeptItsPromises(Simulation& simulation) {
  const std::vector<std::string>& violations = simulation.model().violations();
  if (violations.empty()) return ::testing::AssertionSuccess();
  const std::string& log = simulation.log();
  return ::testing::AssertionFailure() << log.substr(log.rfind("founder") + 1)
                                       << fmt::format("BROKEN: {}", fmt::join(violations, "\n"));
}

// A week after the last fault, a cleanup must work and leave only what the versions need.
void CheckAftermath(Simulation& simulation) {
  Model& model = simulation.model();
  model.CheckAllVersions();
  if (!model.violations().empty()) return;
  simulation.Pass(days(8));
  simulation.EndStalls();
  Actor heir(simulation, "heir", {}, {});
  heir.Begin("cleanup").keeps = 1;
  Status status;
  simulation.Run({[&] {
    const Result<Table> table = read::OpenTable(heir.environment());
    status = table.ok() ? CleanupOldVersions(*table, hours(0)).status() : table.status();
  }});
  model.Expect(status.ok(), "the last cleanup fails: " + status.message());
  for (const std::string& name : model.UnneededFiles()) model.Expect(false, name + " is left over");
}

const Operation& DrawOperation(Simulation& simulation) {
  int64_t total = 0;
  for (const Operation& operation : Operations()) total += operation.weight;
  int64_t drawn = simulation.Below(total);
  return *std::ranges::find_if(
      Operations(), [&](const Operation& operation) { return (drawn -= operation.weight) < 0; });
}

// Two or three processes with one to three operations each. In most, one ends by removing files.
void RunSchedule(Simulation& simulation, bool has_faults) {
  const bool starts_empty = simulation.Below(50) == 0;
  if (!starts_empty) MakeHistory(simulation);
  // Files that are older than a week have no grace.
  simulation.Pass(days(8 * simulation.Below(2)));
  std::deque<Actor> actors;
  std::vector<std::function<void()>> jobs;
  for (int64_t left = 2 + simulation.Below(2); left > 0; --left) {
    const auto clock_error = std::array{0, 0, 2, -2, 24 * 30, -24 * 30}[simulation.Below(6)];
    const Fault fault{static_cast<Fault::Kind>(has_faults ? simulation.Below(6) : 0),
                      static_cast<int>(1 + simulation.Below(70))};
    Actor& actor = actors.emplace_back(simulation, std::string(1, 'A' + actors.size()),
                                       hours(clock_error), fault);
    std::vector<const Operation*> script(1 + simulation.Below(3) * simulation.Below(2));
    for (const Operation*& operation : script) operation = &DrawOperation(simulation);
    if (left == 1 && simulation.Below(5) > 0) {
      script.back() = &OperationNamed(simulation.Below(4) == 0 ? "purge" : "cleanup");
    }
    if (starts_empty) script = {&OperationNamed(left == 3 ? "overwrite" : "create")};
    jobs.emplace_back([&actor, script] {
      for (const Operation* operation : script) {
        if (!actor.has_crashed()) ARROW_UNUSED(Perform(actor, *operation));
      }
    });
  }
  simulation.Run(jobs);
  if (simulation.model().latest() > 0) CheckAftermath(simulation);
}

TEST(Schedules, KeepThePromises) {
  const int first = Setting("LANCE_ND_FIRST_SEED", 0);
  const int count = Setting("LANCE_ND_SCHEDULES", 1000);
  int broken = 0;
  for (int seed = first; seed < first + count && broken < Setting("LANCE_ND_MOST_BROKEN", 1);
       ++seed) {
    const Weather weather{.is_disk = seed % 2 == 0,
                          .steps_per_turn = std::array{3, 15, 80, 1000, 1000}[seed % 5],
                          .has_stalls = seed % 3 == 0};
    Simulation simulation(seed, weather);
    RunSchedule(simulation, /*has_faults=*/seed % 7 < 3);
    EXPECT_TRUE(KeptItsPromises(simulation)) << "\nseed " << seed;
    broken += simulation.model().violations().empty() ? 0 : 1;
  }
  RecordProperty("schedules", count);
}

TEST(Schedules, RepeatWithTheirSeed) {
  const auto log_of = [](uint64_t seed) {
    Simulation simulation(seed, {.has_stalls = true});
    RunSchedule(simulation, /*has_faults=*/true);
    return simulation.log();
  };
  EXPECT_EQ(log_of(1), log_of(1));
  EXPECT_NE(log_of(1), log_of(2));
}

class StoreFaults : public ::testing::TestWithParam<std::string_view> {
 protected:
  // Returns false if the operation has fewer calls than it takes to meet the fault.
  static bool RunWith(const Fault& fault, bool is_disk) {
    const Operation& operation = OperationNamed(GetParam());
    Simulation simulation(1, {.is_disk = is_disk});
    if (operation.name != "create") MakeHistory(simulation);
    const uint64_t before = simulation.model().latest();
    Actor victim(simulation, "victim", {}, fault);
    simulation.Run({[&] { ARROW_UNUSED(Perform(victim, operation)); }});
    if (!victim.has_met_fault()) return false;
    simulation.model().CheckAllVersions();

    simulation.Pass(std::chrono::minutes(2));
    Actor heir(simulation, "heir", {}, {});
    Status retry;
    const bool is_done_for_good =
        (operation.name == "create" || operation.name == "rename" || operation.name == "drop") &&
        simulation.model().latest() > before;
    simulation.Run(
        {[&] { retry = Perform(heir, is_done_for_good ? OperationNamed("append") : operation); }});
    simulation.model().Expect(retry.ok(), "the retry fails: " + retry.message());
    CheckAftermath(simulation);
    EXPECT_TRUE(KeptItsPromises(simulation)) << "\nfault " << fault.kind << " at " << fault.call;
    return true;
  }
};

TEST_P(StoreFaults, LeaveTheTableBeforeOrAfter) {
  const int stride = Setting("LANCE_ND_SOAK", 0) == 1 ? 1 : 11;
  int points = 0;
  for (const Fault::Kind kind :
       {Fault::kError, Fault::kLostReply, Fault::kLateArrival, Fault::kFullDisk, Fault::kCrash}) {
    const bool is_disk = kind == Fault::kLostReply || kind == Fault::kFullDisk;
    for (int call = 1 + 2 * kind % stride; !HasFailure() && RunWith({kind, call}, is_disk);
         call += stride) {
      ++points;
    }
  }
  EXPECT_GT(points, 0);
  RecordProperty("store_faults", points);
}

INSTANTIATE_TEST_SUITE_P(Changes, StoreFaults,
                         ::testing::Values("create", "append", "overwrite", "delete", "compact",
                                           "sort", "cluster", "widen", "add_stats", "set_defaults",
                                           "restore", "cleanup", "purge", "sync", "tag", "copy",
                                           "update", "rename", "drop", "replace"),
                         [](const auto& info) { return std::string(info.param); });

}  // namespace
}  // namespace lance_nd::reliability
