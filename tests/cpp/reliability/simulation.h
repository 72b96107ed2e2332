#pragma once

#include <functional>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "reliability/model.h"
#include "reliability/scheduler.h"

namespace lance_nd::reliability {

struct Weather {
  /// Otherwise the store behaves like a bucket.
  bool is_disk = true;
  /// Before a call, another actor takes over with a chance of one in so many.
  int steps_per_turn = 10;
  /// Whether actors may freeze between two calls for longer than their leases last.
  bool has_stalls = false;
};

/// A store, its clock and the model. All that happens in it follows from the seed.
class Simulation {
 public:
  Simulation(uint64_t seed, Weather weather);

  const Weather& weather() const { return weather_; }
  void EndStalls() { weather_.has_stalls = false; }
  const std::shared_ptr<store::Store>& store() const { return store_; }
  Model& model() { return model_; }
  TimePoint now() const { return now_; }
  void Pass(std::chrono::milliseconds time) { now_ += time; }

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }
  int64_t NewId() { return next_id_++; }

  /// Interleaves the jobs, and returns when all have ended and nothing is on its way any more.
  void Run(const std::vector<std::function<void()>>& jobs);

  /// The points at which another actor may take over: before a store call, and in a pause.
  void Step(std::string_view call, const std::string& name);
  void Wait();
  /// Runs `event` at some later step.
  void Later(std::function<void()> event) { events_.push_back(std::move(event)); }

  void Log(const std::string& line) { log_ += line + "\n"; }
  const std::string& log() const { return log_; }

 private:
  void RunEvents();

  Weather weather_;
  std::mt19937_64 random_;
  TimePoint now_{std::chrono::years(50)};
  const std::shared_ptr<store::Store> store_;
  Model model_;
  Scheduler scheduler_;
  std::vector<std::function<void()>> events_;
  int64_t next_id_ = 100;
  int steps_ = 0;
  std::string log_;
};

}  // namespace lance_nd::reliability
