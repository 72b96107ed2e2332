#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "base/errors.h"
#include "formats/netcdf/open_file.h"

/// The classic formats CDF-1, CDF-2 and CDF-5. libnetcdf makes up the values that a truncated file
/// lacks, refuses to write some names and attributes that it reads, and takes longer to open a
/// small file than we to decode it. So the reader and the writer are our own.
namespace lance_nd::netcdf {

bool LooksClassic(std::string_view bytes);

/// Safe on any bytes. Refuses a file unless it holds every value that its header declares.
Result<std::unique_ptr<OpenFile>> OpenClassic(
    std::string_view bytes, OnProgress on_progress = [] {});

/// The size of a file that begins with these bytes. None if its header is longer, or does not say.
Result<std::optional<uint64_t>> DeclaredClassicSize(std::string_view start);

/// Writes to the start of an empty file. An error from the system names `path`.
Status WriteClassic(const File& file, int fd, std::string_view path,
                    const NextTile& next_tile = {});

namespace classic {

inline constexpr uint32_t kDimensionsTag = 10, kVariablesTag = 11, kAttributesTag = 12;

inline int64_t Padded(int64_t size) { return SaturatingSum(size, 3) / 4 * 4; }

bool IsRecordVariable(const File& file, const FileVariable& variable);

/// The bytes of one record of a record variable, or of all of another, without padding.
int64_t SlabSize(const File& file, const FileVariable& variable);

/// The distance between records. The slabs of a lone record variable are not padded.
int64_t RecordSize(const File& file);

/// Calls `visit` in order for each stretch of the box that is unbroken in the file: with its offset
/// from the variable's first value there, its offset in the box, and its size, all in bytes.
void ForEachStretch(const File& file, const FileVariable& variable, const Box& box,
                    const RunVisit& visit);

/// Copies `size` bytes, reversing each `width` of them.
void CopySwapped(const char* from, int64_t size, int width, char* to);

}  // namespace classic
}  // namespace lance_nd::netcdf
