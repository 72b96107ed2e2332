#pragma once

#include <string>
#include <string_view>
#include <vector>

/// The names under which a row is stored. See docs/format.md.
namespace lance_nd::model {

inline constexpr std::string_view kGlobalAttrs = "__global_attrs__";
inline constexpr std::string_view kStatsPrefix = "__stats__";
inline constexpr std::string_view kStatsOfPrefix = "__stats__:";
inline constexpr std::string_view kMemoryColumn = "__stats__memory";
inline constexpr std::string_view kPlainColumn = "__stats__plain";
inline constexpr std::string_view kStampColumn = "__stats__stamp";
inline constexpr std::string_view kCorrectedColumn = "__stats__corrected";
inline constexpr std::string_view kEncodingAttribute = "lance_nd_encoding";
inline constexpr std::string_view kSourceFile = "source_file";
inline constexpr std::string_view kSourceUri = "source_uri";
inline constexpr std::string_view kSourceMtime = "source_mtime";
inline constexpr std::string_view kSourceSize = "source_size";
inline constexpr std::string_view kSourceChecksum = "source_checksum";
inline constexpr std::string_view kSourceAttributes[] = {kSourceFile, kSourceMtime, kSourceSize,
                                                         kSourceUri, kSourceChecksum};

inline constexpr std::string_view kValues = "values";
inline constexpr std::string_view kDimNames = "dim_names";
inline constexpr std::string_view kDimSizes = "dim_sizes";
inline constexpr std::string_view kAttrs = "attrs";

inline constexpr std::string_view kNameKey = "lance_nd:name";
inline constexpr std::string_view kRawKey = "lance_nd:raw";
inline constexpr std::string_view kWidenedKey = "lance_nd:widened";
inline constexpr std::string_view kStatsOfKey = "lance_nd:stats_of";
inline constexpr std::string_view kFormerNamePrefix = "lance_nd:former_name.";
inline constexpr std::string_view kRenamedFromPrefix = "lance_nd:renamed_from.";
inline constexpr std::string_view kExtensionNameKey = "ARROW:extension:name";
inline constexpr std::string_view kVariableExtension = "nd_arrow.array";
inline constexpr std::string_view kGlobalAttrsExtension = "nd_arrow.global_attributes";
inline constexpr std::string_view kExtensionMetadataKey = "ARROW:extension:metadata";
inline constexpr std::string_view kExtensionMetadata = R"({"version":1})";

inline std::string StatsColumnName(std::string_view column) {
  return std::string(kStatsOfPrefix).append(column);
}

/// Field names from a top-level column down through structs, such as {"sst", "attrs", "units"}.
using ColumnPath = std::vector<std::string>;

}  // namespace lance_nd::model
