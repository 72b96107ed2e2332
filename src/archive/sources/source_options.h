#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "lance_nd/storage_options.h"

/// One map of options serves a table and its sources. This keeps each server from getting the
/// secrets of the other.
namespace lance_nd::archive {

/// Those that `WithSourceOptions` has put in, or else all.
StorageOptions OptionsOfSources(const StorageOptions& storage);

/// The same, tied to the cloud of the sources, and of the table if that shares them. The code that
/// finds and reads files expects these in `write.storage`.
Result<StorageOptions> OptionsOfSources(const StorageOptions& storage,
                                        const std::vector<std::string>& sources,
                                        std::string_view table);

}  // namespace lance_nd::archive
