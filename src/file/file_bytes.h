#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "store/store.h"

namespace lance_nd::file {

/// A file, of which some stretches are held in memory. Layers of these let a caller fetch in one
/// round trip what the code that it calls will ask for piece by piece. Safe to share between
/// threads.
class FileBytes {
 public:
  FileBytes() = default;
  /// `file` must outlive this. It may be null once a layer holds all of it.
  FileBytes(const store::InputFile* file, int64_t size, bool is_remote)
      : file_(file), size_(size), is_remote_(is_remote) {}

  int64_t size() const { return size_; }
  bool is_remote() const { return is_remote_; }

  /// A layer that also holds `wanted`, which may come in any order. It must not outlive this one.
  Result<FileBytes> With(Ranges wanted) const;

  /// Makes this layer hold the file from `start` to its end, and nothing else.
  Status HoldTail(int64_t start);
  void LetGoOfFile() { file_ = nullptr; }

  /// Empty unless this layer or one below holds all of `range`.
  std::optional<ByteSpan> Find(Range range) const;

  /// `range` must be held.
  ByteSpan At(Range range) const { return Find(range).value(); }  // NOLINT(*-optional-access)

  /// Bytes for the caller to keep, one for each range.
  Result<std::vector<Bytes>> Copy(RangeSpan ranges) const;

 private:
  struct Piece {
    int64_t start;
    Bytes bytes;
  };

  Result<std::vector<Bytes>> Fetch(RangeSpan ranges) const;

  const store::InputFile* file_ = nullptr;
  int64_t size_ = 0;
  bool is_remote_ = false;
  const FileBytes* below_ = nullptr;
  /// Ascending and apart.
  std::vector<Piece> pieces_;
};

struct CheckedStretch {
  Range bytes;
  uint64_t checksum = 0;
  /// The bits of the checksum that were stored.
  uint64_t mask = 0;
};

/// Streams the bytes of `file` up to `end`. The stretches, in any order and perhaps repeated, must
/// match their checksums and all else must be zero. `on_damage` gets the index of a stretch, or
/// none for padding. `sink`, if set, gets all those bytes in order.
Status CheckStretches(
    const FileBytes& file, int64_t end, std::span<const CheckedStretch> stretches,
    const std::function<void(std::optional<size_t> stretch, const Status& problem)>& on_damage,
    store::OutputFile* sink = nullptr);

}  // namespace lance_nd::file
