#pragma once

#include <span>
#include <string_view>

#include "reliability/actor.h"

namespace lance_nd::reliability {

struct Operation {
  std::string_view name;
  /// Draws its arguments, tells the model what it may do, and checks what it reports.
  Status (*run)(Actor& actor);
  /// How often a schedule has it, relative to the others.
  int weight = 1;
  /// Whether it may keep finished steps when it fails.
  bool has_steps = false;
};

std::span<const Operation> Operations();
const Operation& OperationNamed(std::string_view name);

/// Runs it, and holds its outcome against what the store saw.
Status Perform(Actor& actor, const Operation& operation);

/// Makes a table with several fragments, deleted rows, and files that only old versions need.
void MakeHistory(Simulation& simulation);

}  // namespace lance_nd::reliability
