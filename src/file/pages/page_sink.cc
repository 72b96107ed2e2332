#include "file/pages/page_sink.h"

#include "file/container.h"
#include "file/pages/stored_page.h"

namespace lance_nd::file {
namespace {

constexpr int64_t kSmallPageBytes = 64 << 10;
constexpr size_t kTinyPageBytes = 2 << 10;

// Small pages are gathered into writes of about this size.
constexpr size_t kWriteBytes = 256 << 10;

std::string DescribePage(const EncodedPage& page, std::span<const int64_t> sizes,
                         int64_t first_row) {
  std::string description;
  proto::Writer message(description);
  message.add_packed_uint64(2, sizes.begin(), sizes.end());
  message.add_uint64(3, page.rows);
  WriteDirectEncoding(message, 4, kPageLayoutUrl, page.layout);
  if (first_row > 0) message.add_uint64(5, first_row);
  message.add_packed_fixed32(kPageChecksumsField, page.checksums.begin(), page.checksums.end());
  if (page.decoded_bytes > 0) message.add_uint64(kPageDecodedBytesField, page.decoded_bytes);
  return description;
}

}  // namespace

void WriteDirectEncoding(proto::Writer& message, uint32_t number, std::string_view url,
                         std::string_view value) {
  proto::Writer encoding(message, number);
  proto::Writer direct(encoding, 2);
  proto::Writer any(direct, 1);
  proto::WriteText(any, 1, url);
  proto::WriteText(any, 2, value);
}

PageSink::Held PageSink::Join(const EncodedPage& page, size_t left_out, Note& note) {
  Held joined;
  for (size_t i = 0; i < page.buffers.size(); ++i) {
    if (i == left_out) continue;
    note.positions[i] = std::ssize(joined.bytes);
    joined.sizes.push_back(std::ssize(page.buffers[i]));
    joined.bytes += AsText(page.buffers[i].span());
    joined.bytes.resize(RoundUp(joined.bytes.size(), kBufferAlignment));
  }
  return joined;
}

Result<PageSink::Note> PageSink::Take(const EncodedPage& page, int64_t first_row) {
  constexpr int64_t kPositionBytes = 4;
  std::vector<int64_t> sizes;
  int64_t size = 0;
  for (const Bytes& buffer : page.buffers) {
    sizes.push_back(std::ssize(buffer));
    size += static_cast<int64_t>(RoundUp(buffer.size(), kBufferAlignment));
  }
  Note note{DescribePage(page, sizes, first_row), std::vector<int64_t>(sizes.size())};
  size_of_pages_ += std::ssize(note.description) + kPositionBytes * (1 + std::ssize(page.buffers));
  if (page.buffers.empty()) return note;
  if (size <= kSmallPageBytes) {
    // Variables on the same dimensions have equal names and sizes, and a scalar equal stats. Only
    // first pages share their bytes, so that no read of one column asks for the same bytes twice.
    note.held = Hold(Join(page, SIZE_MAX, note), first_row == 0);
    if (note.held != nullptr) return note;
  }
  size_of_pages_ += size;
  const std::scoped_lock lock(mutex_);
  if (sizes.size() > kChunksBuffer && IsSlicedFromAfar(page.rows, sizes[kChunksBuffer], size)) {
    ARROW_RETURN_NOT_OK(TakeLongRow(page, note));
    return note;
  }
  for (size_t i = 0; i < page.buffers.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(note.positions[i], WriteBuffer(page.buffers[i].span()));
  }
  return note;
}

Status PageSink::TakeLongRow(const EncodedPage& page, Note& note) {
  ARROW_ASSIGN_OR_RAISE(note.positions[kChunksBuffer],
                        WriteBuffer(page.buffers[kChunksBuffer].span()));
  note.beside_chunks = &gathered_.emplace_back(Join(page, kChunksBuffer, note));
  gathered_bytes_ += note.beside_chunks->bytes.size();
  return gathered_bytes_ > held_limit_ / 4 ? WriteGathered() : Status::OK();
}

Status PageSink::WriteGathered() {
  for (gathered_bytes_ = 0; first_gathered_ < gathered_.size(); ++first_gathered_) {
    Held& buffers = gathered_[first_gathered_];
    ARROW_ASSIGN_OR_RAISE(buffers.position, WriteBuffer(AsBytes(buffers.bytes)));
    std::string().swap(buffers.bytes);
  }
  return Status::OK();
}

// Null if there is no room. The last eighth is kept for tiny pages, which are the most.
PageSink::Held* PageSink::Hold(Held page, bool may_share) {
  const std::scoped_lock lock(mutex_);
  if (const auto same = may_share ? shared_.find(page.bytes) : shared_.end();
      same != shared_.end() && same->second->sizes == page.sizes) {
    return same->second;
  }
  const size_t size = page.bytes.size();
  if (held_bytes_ + size > (size <= kTinyPageBytes ? held_limit_ : held_limit_ / 8 * 7))
    return nullptr;
  held_bytes_ += size;
  size_of_pages_ += static_cast<int64_t>(size);
  Held& held = held_.emplace_back(std::move(page));
  if (may_share) shared_.emplace(held.bytes, &held);
  return &held;
}

Status PageSink::WriteHeld(std::span<const Note* const> notes) {
  ARROW_RETURN_NOT_OK(WriteGathered());
  for (const bool tiny : {false, true}) {
    for (const Note* note : notes) {
      Held* held = note->held;
      if (held == nullptr || held->position >= 0) continue;
      if ((held->bytes.size() <= kTinyPageBytes) != tiny) continue;
      ARROW_ASSIGN_OR_RAISE(held->position, WriteBuffer(AsBytes(held->bytes)));
    }
  }
  return Status::OK();
}

void PageSink::Describe(const Note& note, Bytes& column) {
  std::vector<int64_t> positions = note.positions;
  for (size_t i = 0; i < positions.size(); ++i) {
    const Held* held = note.held != nullptr || i == kChunksBuffer ? note.held : note.beside_chunks;
    if (held != nullptr) positions[i] += held->position;
  }
  std::string page;
  proto::Writer(page).add_packed_uint64(1, positions.begin(), positions.end());
  std::string field;
  proto::Writer(field).add_bytes(2, page + note.description);
  column.Append(AsBytes(field));
}

Result<int64_t> PageSink::WriteBuffer(ByteSpan bytes) {
  ARROW_RETURN_NOT_OK(Align());
  const int64_t start = position_;
  ARROW_RETURN_NOT_OK(Write(bytes));
  return start;
}

Status PageSink::Write(ByteSpan bytes) {
  position_ += static_cast<int64_t>(bytes.size());
  if (unwritten_.size() + bytes.size() > kWriteBytes) {
    ARROW_RETURN_NOT_OK(output_->Append(unwritten_.span()));
    unwritten_.Truncate(0);
  }
  if (bytes.size() > kWriteBytes) return output_->Append(bytes);
  unwritten_.Append(bytes);
  return Status::OK();
}

Status PageSink::Align() {
  static constexpr std::array<uint8_t, kBufferAlignment> kZeros{};
  return Write(std::span(kZeros).first(RoundUp(position_, kBufferAlignment) - position_));
}

Result<std::unique_ptr<store::OutputFile>> PageSink::End() {
  ARROW_RETURN_NOT_OK(output_->Append(unwritten_.span()));
  return std::move(output_);
}

}  // namespace lance_nd::file
