#pragma once

#include <map>
#include <span>

#include "model/source.h"
#include "table/commit/new_files.h"
#include "table/snapshot.h"

namespace lance_nd::archive {

/// By the row's position in its fragment: what it records of its file, and what it is to record.
using SourceUpdates = std::map<int64_t, std::pair<const model::Source*, const model::Source*>>;

/// Makes `updates[i]` in fragment i of `next`. That gets one more data file, with just the
/// attributes that change. No values are written.
Status UpdateSources(std::span<const SourceUpdates> updates, const std::string& file_attribute,
                     table::NewFiles& files, table::Manifest& next);

}  // namespace lance_nd::archive
