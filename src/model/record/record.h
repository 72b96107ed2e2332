#pragma once

#include <span>
#include <string>
#include <string_view>

#include <nlohmann/json_fwd.hpp>

#include "base/errors.h"
#include "model/record/file.h"

/// The encoding record, a stored format: docs/encoding-record.md.
namespace lance_nd::netcdf {

inline constexpr int kRecordVersion = 1;

// The words for the enums of the model, in their order.
inline constexpr std::string_view kFormatWords[] = {"cdf1", "cdf2", "cdf5", "netcdf4",
                                                    "netcdf4-classic"};
inline constexpr std::string_view kPlaceWords[] = {"row", "encoding", "record", "hidden"};
inline constexpr std::string_view kClassWords[] = {"enum", "opaque", "vlen", "compound"};

std::string WriteRecord(const File& file);

/// The file without what the row holds: values, most attribute values and most sizes. Every
/// reference in it is checked. Safe on any text.
Result<File> ReadRecord(std::string_view record);
/// For a caller that has parsed the JSON already.
Result<File> ReadParsedRecord(const nlohmann::json& record);

/// For readers of a record's JSON, which throw at the first fault. An absent list is an empty one.
std::span<const nlohmann::json> ListAt(const nlohmann::json& object, std::string_view key);
std::string BytesFromHex(const nlohmann::json& json);

/// Whether the row was made without CF decoding. Parses nothing.
bool IsRawRecord(std::string_view record);

}  // namespace lance_nd::netcdf
