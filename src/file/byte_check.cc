#include <algorithm>
#include <numeric>

#include "file/file_bytes.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {

Status CheckStretches(
    const FileBytes& file, int64_t end, std::span<const CheckedStretch> stretches,
    const std::function<void(std::optional<size_t> stretch, const Status& problem)>& on_damage,
    store::OutputFile* sink) {
  std::vector<size_t> order(stretches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(stretches[index].bytes.begin, stretches[index].bytes.end);
  });
  int64_t position = 0;
  FileBytes window;
  ByteSpan unread;
  // Passes the bytes up to `target` to `take`, in pieces.
  const auto advance_to = [&](int64_t target, const auto& take) -> Status {
    constexpr int64_t kWindowBytes = 8 << 20;
    if (target < position || target > end) return Corrupt("the pages overlap");
    while (position < target) {
      if (unread.empty()) {
        const Range next{position, std::min(end, position + kWindowBytes)};
        ARROW_ASSIGN_OR_RAISE(window, file.With({next}));
        unread = window.At(next);
        if (sink != nullptr) ARROW_RETURN_NOT_OK(sink->Append(unread));
      }
      const int64_t count = std::min(target - position, std::ssize(unread));
      take(unread.first(count));
      unread = unread.subspan(count);
      position += count;
    }
    return Status::OK();
  };
  const auto check_padding = [&](int64_t target) {
    const int64_t start = position;
    return advance_to(target, [&](ByteSpan bytes) {
      if (std::ranges::count(bytes, 0) == std::ssize(bytes)) return;
      on_damage({}, Corrupt("the padding from byte {} to {} is not zero", start, target));
    });
  };
  std::optional<Range> last;
  uint64_t found = 0;
  for (const size_t index : order) {
    const CheckedStretch& stretch = stretches[index];
    if (std::exchange(last, stretch.bytes) != stretch.bytes) {
      ARROW_RETURN_NOT_OK(check_padding(stretch.bytes.begin));
      RunningChecksum checksum;
      ARROW_RETURN_NOT_OK(
          advance_to(stretch.bytes.end, [&](ByteSpan bytes) { checksum.Add(bytes); }));
      found = checksum.value();
    }
    if ((found & stretch.mask) != stretch.checksum) {
      on_damage(index, ChecksumMismatch(stretch.bytes));
    }
  }
  return check_padding(end);
}

}  // namespace lance_nd::file
