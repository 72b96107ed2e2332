#include <algorithm>
#include <numeric>

#include "file/file_bytes.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {
namespace {

// Goes through a file once, and holds a window of it at a time.
class Stream {
 public:
  Stream(const FileBytes& file, int64_t end) : file_(file), end_(end) {}

  int64_t position() const { return position_; }

  // Passes the bytes up to `target` to `take`, in pieces.
  template <typename Take>
  Status AdvanceTo(int64_t target, const Take& take) {
    constexpr int64_t kWindowBytes = 8 << 20;
    if (target < position_ || target > end_) return Corrupt("the pages overlap");
    while (position_ < target) {
      if (unread_.empty()) {
        const Range next{position_, std::min(end_, position_ + kWindowBytes)};
        ARROW_ASSIGN_OR_RAISE(window_, file_.With({next}));
        unread_ = window_.At(next);
      }
      const int64_t count = std::min(target - position_, std::ssize(unread_));
      take(unread_.first(count));
      unread_ = unread_.subspan(count);
      position_ += count;
    }
    return Status::OK();
  }

 private:
  const FileBytes& file_;
  const int64_t end_;
  int64_t position_ = 0;
  FileBytes window_;
  ByteSpan unread_;
};

}  // namespace

Status CheckStretches(
    const FileBytes& file, int64_t end, std::span<const CheckedStretch> stretches,
    const std::function<void(std::optional<size_t> stretch, const Status& problem)>& on_damage) {
  std::vector<size_t> order(stretches.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t index) {
    return std::pair(stretches[index].bytes.begin, stretches[index].bytes.end);
  });
  Stream stream(file, end);
  const auto check_padding = [&](int64_t target) {
    const int64_t start = stream.position();
    return stream.AdvanceTo(target, [&](ByteSpan bytes) {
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
          stream.AdvanceTo(stretch.bytes.end, [&](ByteSpan bytes) { checksum.Add(bytes); }));
      found = checksum.value();
    }
    if ((found & stretch.mask) != stretch.checksum) {
      on_damage(index, ChecksumMismatch(stretch.bytes));
    }
  }
  return check_padding(end);
}

}  // namespace lance_nd::file
