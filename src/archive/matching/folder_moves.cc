#include "archive/matching/folder_moves.h"

namespace lance_nd::archive {
namespace {

using FolderPair = std::pair<std::string_view, std::string_view>;

// The old and the new folders above a row that has moved, for as long as the names below agree.
std::vector<FolderPair> PairsOf(const KnownRow& row) {
  std::vector<FolderPair> pairs;
  if (!row.has_moved) return pairs;
  std::string_view before = *row.stored.location;
  std::string_view now = row.file->source.uri;
  while (NameOf(before) == NameOf(now) && FolderOf(before) != FolderOf(now)) {
    before = FolderOf(before);
    now = FolderOf(now);
    pairs.emplace_back(before, now);
  }
  return pairs;
}

// To move the file itself would have changed its stamp.
bool WentWithItsFolder(const KnownRow& row) {
  const FoundFile& file = *row.file->found;
  return !file.is_remote() && file.target.empty() && file.stamp != 0 &&
         file.stamp == row.source().stamp;
}

}  // namespace

FolderMoves FindFolderMoves(const std::vector<KnownRow>& rows) {
  std::map<FolderPair, int64_t> votes;
  std::set<FolderPair> renamed;
  std::unordered_map<std::string_view, int64_t> rows_below;
  for (const KnownRow& row : rows) {
    for (const FolderPair& pair : PairsOf(row)) {
      ++votes[pair];
      if (WentWithItsFolder(row)) renamed.insert(pair);
      rows_below.try_emplace(pair.first);
    }
  }
  FolderMoves moves;
  if (votes.empty()) return moves;
  for (const KnownRow& row : rows) {
    // Copies that 0.1 took from hidden folders, or twice, have no say.
    if (row.file == nullptr && row.is_old() &&
        (!row.source().checksum.empty() || row.stored.location->find("/.") != std::string::npos))
      continue;
    for (std::string_view folder = *row.stored.location; !folder.empty();) {
      folder = FolderOf(folder);
      if (const auto found = rows_below.find(folder); found != rows_below.end()) ++found->second;
    }
  }
  // Outer folders come first, and stand for those in them.
  for (const auto& [pair, count] : votes) {
    if (AfterMoves(moves, pair.first) == pair.second) continue;
    if (2 * count > rows_below[pair.first] ||
        (renamed.contains(pair) && store::IsNotFound(LookAt(std::string(pair.first), {}).fault))) {
      moves.emplace(pair);
    }
  }
  return moves;
}

std::string AfterMoves(const FolderMoves& moves, std::string_view uri) {
  for (std::string_view folder = uri; !folder.empty();) {
    folder = FolderOf(folder);
    if (const auto found = moves.find(folder); found != moves.end())
      return found->second + std::string(uri.substr(folder.size()));
  }
  return "";
}

}  // namespace lance_nd::archive
