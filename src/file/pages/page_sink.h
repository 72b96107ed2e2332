#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <mutex>
#include <span>
#include <unordered_map>
#include <vector>

#include "file/pages/page.h"
#include "file/proto.h"
#include "store/store.h"

namespace lance_nd::file {

/// Decides where the pages of a data file lie. Large ones are written at once. Small ones wait for
/// the end, where those of neighbouring columns come in one read, and the smallest with the
/// metadata. The small buffers of long rows are gathered, so that a series needs one read for all.
class PageSink {
  struct Held {
    std::string bytes;
    std::vector<int64_t> sizes;
    int64_t position = -1;
  };

 public:
  /// A page that the sink has taken.
  struct Note {
    /// Its `Page` message, apart from the positions.
    std::string description;
    /// Counted from the start of `held`, if there is one.
    std::vector<int64_t> positions;
    Held* held = nullptr;
    /// If set, it has all buffers but the chunks, and their positions count from its start.
    Held* beside_chunks = nullptr;
  };

  /// Small pages wait until they take `held_limit` bytes.
  PageSink(std::unique_ptr<store::OutputFile> output, size_t held_limit)
      : output_(std::move(output)), held_limit_(held_limit) {}

  /// Safe to call from several threads.
  Result<Note> Take(const EncodedPage& page, int64_t first_row);

  /// The bytes of all pages so far, with their metadata.
  int64_t size_of_pages() const { return size_of_pages_; }

  /// Writes those of the pages that have waited, as far as can be in this order.
  Status WriteHeld(std::span<const Note* const> notes);

  /// Appends a written page to the metadata of a column.
  static void Describe(const Note& note, Bytes& column);

  /// Writes a buffer at the next aligned position, and returns that.
  Result<int64_t> WriteBuffer(ByteSpan bytes);
  Status Write(ByteSpan bytes);
  Status Align();
  int64_t position() const { return position_; }
  /// Writes the last bytes, and gives up the file for the caller to finish.
  Result<std::unique_ptr<store::OutputFile>> End();

 private:
  /// Lays out the buffers but the one that is left out, and notes their positions.
  static Held Join(const EncodedPage& page, size_t left_out, Note& note);
  Held* Hold(Held page, bool may_share);
  Status TakeLongRow(const EncodedPage& page, Note& note);
  Status WriteGathered();

  std::unique_ptr<store::OutputFile> output_;
  const size_t held_limit_;
  std::mutex mutex_;
  Bytes unwritten_;
  int64_t position_ = 0;
  std::atomic<int64_t> size_of_pages_ = 0;
  std::deque<Held> held_;
  size_t held_bytes_ = 0;
  std::unordered_map<std::string_view, Held*> shared_;
  /// Of long rows. Those from `first_gathered_` on are still to be written.
  std::deque<Held> gathered_;
  size_t first_gathered_ = 0, gathered_bytes_ = 0;
};

/// Writes an `Encoding` message that holds `value` as an `Any`.
void WriteDirectEncoding(proto::Writer& message, uint32_t number, std::string_view url,
                         std::string_view value);

}  // namespace lance_nd::file
