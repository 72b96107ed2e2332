#pragma once

#include <span>
#include <string>
#include <vector>

#include "table/versions/history.h"

/// A web server lists no folders. So a copy has a listing: a file with the names that no manifest
/// gives. Commits leave it alone, since readers look for the versions after it.
namespace lance_nd::table {

/// `Store::List`, or what the listing says if the store cannot list. Without a listing,
/// `store::CannotList` holds for the error.
Result<std::vector<std::string>> ListFolder(store::Store& store, const std::string& folder);

/// `store::IsNotFound`, or a web server's refusal, which is how some answer for a missing file.
bool IsAbsent(const store::Store& store, const Status& status);

/// The versions after `known`, found by asking for their manifests. If `known` is empty, this fails
/// unless it finds some, and can tell that they are all.
Result<std::vector<uint64_t>> ProbeLaterVersions(store::Store& store, const History& known);

Status WriteListing(store::Store& store);

/// Brings the listing up to date, if the table has one.
Status RenewListing(store::Store& store);

/// Tells readers who cannot list that these versions of `history`, ascending, are about to go.
Status ListWithout(store::Store& store, const History& history, std::span<const uint64_t> versions);

}  // namespace lance_nd::table
