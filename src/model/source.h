#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

/// The file that a row came from. A file is known by its content; its path only says where to look.
namespace lance_nd::model {

struct Source {
  /// Empty if the row does not say. Rows of the Rust project have no `uri`.
  std::string file;
  std::string uri;
  std::optional<int64_t> mtime;
  std::optional<int64_t> size;
  /// Of the file's bytes. Rows of 0.1 and of the Rust project have none.
  std::string checksum;
  /// Changes whenever the file may have. 0 if that cannot be told.
  uint64_t stamp = 0;

  const std::string& name() const { return file.empty() ? uri : file; }
  auto operator<=>(const Source&) const = default;
};

/// The fingerprints stand for a file without giving its name away. 0 means that there is none.
uint64_t ContentFingerprint(std::string_view checksum);

/// It is built name by name, so that one folder's can be put in the place of another's.
uint64_t PlaceFingerprint(std::string_view path);
uint64_t PlaceFingerprint(uint64_t folder, std::string_view name);

/// The same for many paths, which mostly lie in the folder of the one before.
class PlaceFinder {
 public:
  uint64_t Of(std::string_view path);

 private:
  std::string folder_;
  uint64_t place_ = PlaceFingerprint("");
};

/// Of the path, time and size: all that is known of a file without a checksum. Only the upper 63
/// bits are set.
uint64_t TimeFingerprint(std::string_view path, std::optional<int64_t> mtime,
                         std::optional<int64_t> size);

/// The path by which a row without a `uri` is fingerprinted.
std::string NormalPath(std::string_view file);

}  // namespace lance_nd::model
