#pragma once

#include <string>
#include <vector>

#include "lance_nd/edit.h"

namespace lance_nd::report {

std::string AsJson(const EditResult& result);
std::string AsJson(const std::vector<RuleInfo>& rules);

}  // namespace lance_nd::report
