#include "reliability/simulation.h"

#include <cstdio>

#include "reliability/seeded_random.h"
#include "store/memory_store.h"

namespace lance_nd::reliability {

using std::chrono::milliseconds;

Simulation::Simulation(uint64_t seed, Weather weather)
    : weather_(weather),
      random_(seed),
      store_(store::MakeMemoryStore([this] { return now_; })),
      model_({store_, [this] { return now_; }, [this](int) { Pass(std::chrono::seconds(1)); }}),
      scheduler_([this](size_t count) { return Below(static_cast<int64_t>(count)); }) {
  SeedFileNames(seed);
}

void Simulation::Run(const std::vector<std::function<void()>>& jobs) {
  scheduler_.Run(jobs);
  RunEvents();
}

void Simulation::RunEvents() {
  for (const auto& event : std::exchange(events_, {})) event();
}

void Simulation::Step(std::string_view call, const std::string& name) {
  constexpr int kStepsOfAHang = 200'000;
  if (++steps_ > kStepsOfAHang) {
    std::fprintf(stderr, "%.20000s\nThis schedule does not end.\n", log_.c_str());
    std::abort();
  }
  Pass(milliseconds(1));
  if (!events_.empty() && Below(60) == 0) RunEvents();
  // The windows that matter most lie right before a commit or a removal.
  const bool decides = call == "PutIfAbsent" || (call == "Remove" && !name.ends_with(".lease"));
  if (Below(decides ? 2 : weather_.steps_per_turn) != 0) return;
  if (weather_.has_stalls && Below(decides ? 2 : 6) == 0) {
    Log("all freeze for two minutes");
    Pass(std::chrono::minutes(2));
  }
  if (Below(2) == 0) return scheduler_.Yield();
  scheduler_.StepBack();
}

void Simulation::Wait() {
  Pass(milliseconds(64));
  scheduler_.StepBack();
}

}  // namespace lance_nd::reliability
