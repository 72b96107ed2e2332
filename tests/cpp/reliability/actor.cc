#include "reliability/actor.h"

#include <cerrno>

#include "reliability/simulation.h"

namespace lance_nd::reliability {
namespace {

bool TakesSpace(std::string_view call) {
  return call == "Create" || call == "Append" || call == "Finish" || call == "PutIfAbsent" ||
         call == "Touch";
}

bool HasReplyToLose(std::string_view call) {
  return call == "Finish" || call == "PutIfAbsent" || call == "Touch" || call == "Remove";
}

}  // namespace

Actor::Actor(Simulation& simulation, std::string name, std::chrono::seconds clock_error,
             Fault fault)
    : simulation_(simulation), name_(std::move(name)), fault_(fault) {
  const auto store = std::make_shared<HookedStore>(simulation.store());
  store->hook = [this](std::string_view call, const std::string& file) {
    return call.ends_with("Done") ? AfterChange(call, file) : BeforeCall(call, file);
  };
  environment_ = {store, [&simulation, clock_error] { return simulation.now() + clock_error; },
                  [&simulation](int) { simulation.Wait(); }};
}

Intent& Actor::Begin(std::string name) {
  intent_ = std::make_shared<Intent>(Intent{.name = fmt::format("{}'s {}", name_, name)});
  simulation_.Log(intent_->name + " begins");
  return *intent_;
}

bool Actor::Exists(const std::string& name) const {
  return Must(simulation_.store()->Stat(name)).has_value();
}

Status Actor::BeforeCall(std::string_view call, const std::string& name) {
  if (has_crashed()) return SystemError(EIO, "reach", name);
  simulation_.Step(call, name);
  ++calls_;
  const bool is_failed_afterwards = HasReplyToLose(call) && (fault_.kind == Fault::kLostReply ||
                                                             fault_.kind == Fault::kLateArrival);
  const bool fails = fault_.kind == Fault::kFullDisk
                         ? has_met_fault() && TakesSpace(call)
                         : has_met_fault() && calls_ == fault_.call && !is_failed_afterwards;
  if (call != "Read" && call != "Append") {
    simulation_.Log(fmt::format("  {} {} {}{}", name_, call, name, fails ? " FAILS" : ""));
  }
  if (fails) return SystemError(fault_.kind == Fault::kFullDisk ? ENOSPC : EIO, "reach", name);
  return ActLikeTheStore(call, name);
}

// On a disk, a file is seen while it is written, and stays readable while it is open.
Status Actor::ActLikeTheStore(std::string_view call, const std::string& name) {
  const bool is_disk = simulation_.weather().is_disk;
  if (call == "Read" && !is_disk && !Exists(name)) return SystemError(ENOENT, "read", name);
  if (call == "Create" && is_disk) return simulation_.store()->Touch(name);
  if (HasReplyToLose(call)) existed_ = Exists(name);
  return call == "Finish" ? simulation_.store()->Remove({name}) : Status::OK();
}

Status Actor::AfterChange(std::string_view call, const std::string& name) {
  const bool fails = has_met_fault() && calls_ == fault_.call;
  const bool is_put = call == "PutIfAbsentDone";
  const bool is_disk = simulation_.weather().is_disk;
  if (call == "FinishDone" && is_disk && !existed_) Must(simulation_.store()->Remove({name}));
  if (call == "RemoveDone" && existed_) simulation_.model().NoteRemoval(name, *intent_);
  if (is_put && !existed_) {
    if (fails && fault_.kind == Fault::kLateArrival && !is_disk) {
      DelayPut(name);
    } else {
      simulation_.model().NotePut(name, *intent_);
    }
  }
  if (!fails || fault_.kind == Fault::kFullDisk) return Status::OK();
  simulation_.Log("  ...and the reply is lost");
  if (is_put && !is_disk) return Error(ErrorKind::kCommitUnknown, "no reply for {}", name);
  return SystemError(EIO, "flush", name);
}

void Actor::DelayPut(const std::string& name) {
  const auto content = std::make_shared<Bytes>(Must(store::ReadFile(*simulation_.store(), name)));
  Must(simulation_.store()->Remove({name}));
  simulation_.Later([&simulation = simulation_, name, content, intent = intent_] {
    simulation.Log(fmt::format("the put of {} arrives", name));
    if (Must(simulation.store()->PutIfAbsent(name, content->span()))) {
      simulation.model().NotePut(name, *intent);
    }
  });
}

}  // namespace lance_nd::reliability
