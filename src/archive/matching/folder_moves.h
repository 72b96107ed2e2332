#pragma once

#include "archive/matching/matching.h"

namespace lance_nd::archive {

/// A folder has moved if most of its rows have, each to the same path below one other folder. A few
/// equal files, such as the grid of two model runs, prove nothing, unless the folder is gone and
/// their stamps show that they went along with it.
FolderMoves FindFolderMoves(const std::vector<KnownRow>& rows);

/// Empty if it lies in none of the folders.
std::string AfterMoves(const FolderMoves& moves, std::string_view uri);

}  // namespace lance_nd::archive
