#pragma once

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

}  // namespace lance_nd::file
