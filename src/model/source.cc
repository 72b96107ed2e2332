#include "model/source.h"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/bytes.h"

namespace lance_nd::model {

uint64_t ContentFingerprint(std::string_view checksum) {
  return checksum.empty() ? 0 : Checksum(AsBytes(checksum));
}

uint64_t PlaceFingerprint(uint64_t folder, std::string_view name) {
  return Checksum(AsBytes(name), folder);
}

uint64_t PlaceFingerprint(std::string_view path) {
  uint64_t place = 0;
  for (size_t start = 0, end = 0; start <= path.size(); start = end + 1) {
    end = std::min(path.find('/', start), path.size());
    place = PlaceFingerprint(place, path.substr(start, end - start));
  }
  return place;
}

uint64_t PlaceFinder::Of(std::string_view path) {
  const size_t slash = path.rfind('/');
  if (slash == std::string_view::npos) return PlaceFingerprint(path);
  if (const std::string_view folder = path.substr(0, slash); folder != folder_) {
    folder_ = folder;
    place_ = PlaceFingerprint(folder);
  }
  return PlaceFingerprint(place_, path.substr(slash + 1));
}

uint64_t TimeFingerprint(std::string_view path, std::optional<int64_t> mtime,
                         std::optional<int64_t> size) {
  if (path.empty() || !mtime || !size) return 0;
  const std::array<int64_t, 2> state = {*mtime, *size};
  const uint64_t seed = Checksum({reinterpret_cast<const uint8_t*>(state.data()), sizeof(state)});
  return Checksum(AsBytes(path), seed) & ~uint64_t{1};
}

std::string NormalPath(std::string_view file) {
  return std::filesystem::path(file).lexically_normal();
}

}  // namespace lance_nd::model
