#pragma once

#include <chrono>
#include <memory>
#include <string>

#include "hooked_store.h"
#include "reliability/model.h"

namespace lance_nd::reliability {

class Simulation;

struct Fault {
  enum Kind {
    kNone,
    /// One call fails and has no effect.
    kError,
    /// One call has its effect, and is reported as failed.
    kLostReply,
    /// The same, but a put has its effect only some time later.
    kLateArrival,
    /// From then on, nothing can be written.
    kFullDisk,
    /// From then on, no call has an effect: the process is dead.
    kCrash,
  };
  Kind kind = kNone;
  /// Counts the actor's store calls from 1.
  int call = 0;
};

/// One process: its own clock, and its own way to the store, on which each call is a step.
class Actor {
 public:
  Actor(Simulation& simulation, std::string name, std::chrono::seconds clock_error, Fault fault);
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;

  const table::Environment& environment() const { return environment_; }
  Simulation& simulation() const { return simulation_; }

  /// Starts an operation. The store's changes count as that one's from here on.
  Intent& Begin(std::string name);
  Intent& intent() const { return *intent_; }

  bool has_met_fault() const { return fault_.kind != Fault::kNone && calls_ >= fault_.call; }
  bool has_crashed() const { return fault_.kind == Fault::kCrash && has_met_fault(); }

 private:
  Status BeforeCall(std::string_view call, const std::string& name);
  Status AfterChange(std::string_view call, const std::string& name);
  Status ActLikeTheStore(std::string_view call, const std::string& name);
  void DelayPut(const std::string& name);
  bool Exists(const std::string& name) const;

  Simulation& simulation_;
  const std::string name_;
  const Fault fault_;
  table::Environment environment_;
  std::shared_ptr<Intent> intent_;
  int calls_ = 0;
  /// Whether the file that the current call is about was there before it.
  bool existed_ = false;
};

}  // namespace lance_nd::reliability
