#include "base/message.h"

#include <cerrno>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/io_util.h>

namespace lance_nd {
namespace {

constexpr int64_t kLargeBuffer = 16 * 1024;

uint64_t PaddingBefore(uint64_t position, uint64_t buffer_size) {
  const uint64_t alignment = buffer_size < kLargeBuffer ? 8 : 64;
  return -position & (alignment - 1);
}

}  // namespace

void MessageWriter::PutBuffer(const std::shared_ptr<arrow::Buffer>& buffer, int64_t offset,
                              int64_t size) {
  Put<uint64_t>(size);
  bytes_.append(PaddingBefore(this->size(), size), '\0');
  if (size == 0) return;
  const std::string_view range(buffer->data_as<char>() + offset, size);
  if (size < kLargeBuffer) {
    bytes_.append(range);
    return;
  }
  borrowed_.push_back({bytes_.size(), range, buffer});
  borrowed_bytes_ += size;
}

void MessageWriter::PutMessage(const MessageWriter& inner) {
  if (inner.borrowed_.empty()) return Put(inner.bytes_);
  Put<uint64_t>(inner.size());
  for (const std::string_view piece : inner.Pieces()) bytes_.append(piece);
}

std::vector<std::string_view> MessageWriter::Pieces() const {
  const std::string_view own = bytes_;
  std::vector<std::string_view> pieces;
  size_t position = 0;
  for (const Borrowed& borrowed : borrowed_) {
    pieces.push_back(own.substr(position, borrowed.position - position));
    pieces.push_back(borrowed.bytes);
    position = borrowed.position;
  }
  pieces.push_back(own.substr(position));
  return pieces;
}

void MessageWriter::Clear() {
  bytes_.clear();
  borrowed_.clear();
  borrowed_bytes_ = 0;
}

MessageReader::MessageReader(std::shared_ptr<arrow::Buffer> message)
    : message_(std::move(message)), rest_(*message_) {}

std::shared_ptr<arrow::Buffer> MessageReader::GetBuffer() {
  const auto size = Get<uint64_t>();
  Take(PaddingBefore(message_->size() - rest_.size(), size));
  const int64_t position = message_->size() - rest_.size();
  return std::make_shared<arrow::Buffer>(message_, position, Take(size).size());
}

uint32_t MessageReader::GetCount() {
  const auto count = Get<uint32_t>();
  ok_ = ok_ && count <= rest_.size();
  return ok_ ? count : 0;
}

Status GarbledMessage() { return Status::IOError("a message between processes is garbled"); }

void MessageWriter::Put(const Status& status) {
  Put(status.code());
  if (status.ok()) return;
  Put(KindOf(status));
  Put(arrow::internal::ErrnoFromStatus(status) == ENOENT);
  Put(status.message());
}

void MessageReader::Get(Status& status) {
  const auto code = Get<arrow::StatusCode>();
  if (code == arrow::StatusCode::OK) return;
  const auto kind = Get<ErrorKind>();
  const bool is_missing_file = Get<bool>();
  const auto text = Get<std::string>();
  status = kind == ErrorKind::kOther ? Status(code, text) : MakeError(kind, text);
  if (is_missing_file) status = status.WithDetail(arrow::internal::StatusDetailFromErrno(ENOENT));
}

}  // namespace lance_nd
