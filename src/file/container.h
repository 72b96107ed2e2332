#pragma once

#include <cstdint>
#include <string_view>

/// The framing of a data file, shared by its writer and reader. See docs/format.md.
namespace lance_nd::file {

inline constexpr std::string_view kMagic = "LANC";
inline constexpr int kMajorVersion = 2;
inline constexpr size_t kFooterBytes = 40;
inline constexpr size_t kBufferAlignment = 64;

inline constexpr std::string_view kColumnEncodingUrl = "/lance.encodings.ColumnEncoding";
inline constexpr std::string_view kPageLayoutUrl = "/lance.encodings21.PageLayout";

/// Our own fields of a `Page` message, which Lance skips.
inline constexpr uint32_t kPageChecksumsField = 2001;
inline constexpr uint32_t kPageDecodedBytesField = 2002;

/// Global buffer 1 is this mark and two checksums: of global buffer 0, and of all that follows.
inline constexpr std::string_view kSealMark = "lance-nd";
inline constexpr size_t kSealBytes = 24;

}  // namespace lance_nd::file
