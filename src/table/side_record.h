#pragma once

#include <array>
#include <functional>

#include "table/commit/new_files.h"

/// A set of entries that a version carries beside its rows; a higher layer gives them their
/// meaning. They stand in a list in the manifest's metadata, and in at most one file. Lance knows
/// nothing of them, so this layer keeps its restores and clones from losing any unnoticed.
namespace lance_nd::table::side_record {

using Entry = std::array<uint64_t, 4>;

/// Stands for entries that were lost.
inline constexpr Entry kGap = {0, 0, 0, uint64_t{5} << 32};

inline constexpr std::string_view kListKey = "lance_nd:bans";
inline constexpr std::string_view kFileEnding = ".bans";

Result<std::string> ReadList(const Manifest& manifest, std::string_view key = kListKey);
void SetList(ByteSpan entries, Manifest& manifest);

std::optional<std::string> FileName(const Manifest& manifest);
/// Empty if the version has no file.
Result<Bytes> ReadFile(store::Store& store, const Manifest& manifest);
/// Without entries, the version has no file any more.
Status SetFile(ByteSpan entries, NewFiles& files, Manifest& manifest);

/// A checkpoint is a copy of some entries outside all versions, where they outlast a restore by
/// Lance. A commit marks its version, and the copy is saved afterwards. It replaces all before it.
void MarkCheckpoint(uint64_t version, Manifest& next);
/// The version of the last mark, or 0.
uint64_t CheckpointOf(const Manifest& manifest);
bool IsSoundCheckpoint(std::string_view name, ByteSpan content);
void CarryCheckpointMark(const Manifest& latest, Manifest& next);
Status SaveCheckpoint(store::Store& store, const Manifest& latest,
                      const std::function<Result<Bytes>()>& make_entries);

/// Mends a version that Lance has made, in memory. It gets the checkpoint that it lacks, and a gap
/// if it is a clone that was made without the file.
Status CatchUp(store::Store& store, Manifest& manifest);

}  // namespace lance_nd::table::side_record
