#pragma once

#include "archive/matching/matching.h"

namespace lance_nd::archive {

/// Stops a sync that would remove rows because a disk is not mounted. `gone` are the rows whose
/// files are not there.
Status GuardSources(const std::vector<std::string>& sources, const SearchArea& area,
                    Matching& matching, const std::vector<const KnownRow*>& gone,
                    bool keeps_missing);

}  // namespace lance_nd::archive
