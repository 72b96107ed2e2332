#include "table/commit/note.h"

#include <cstdlib>

#include "base/limits.h"
#include "base/text.h"
#include "file/proto.h"

namespace lance_nd::table {
namespace {

// The field holds the message, the author, the size of each, a checksum of all that, and the mark.
constexpr uint32_t kNoteField = 2002;
constexpr std::string_view kNoteMark = "LND-NOTE";
constexpr size_t kNoteChecksumEnd = 8 + kNoteMark.size();
constexpr size_t kNoteTrailerBytes = 4 + 4 + kNoteChecksumEnd;

Status CheckNoteText(std::string_view what, std::string_view text) {
  if (text.size() > limits::kNoteBytes) {
    return InvalidArgument("the {} has {} bytes, and the limit is {}; shorten it", what,
                           text.size(), limits::kNoteBytes);
  }
  if (IsUtf8(text)) return Status::OK();
  return InvalidArgument("the {} is not valid UTF-8; convert it, or leave it out", what);
}

size_t NoteTextBytes(ByteSpan before_seal, size_t which) {
  const ByteSpan trailer = before_seal.last(kNoteTrailerBytes);
  return std::min<size_t>(Load<uint32_t>(&trailer[4 * which]), limits::kNoteBytes);
}

}  // namespace

Result<CommitNote> CompleteNote(CommitNote note) {
  const char* const usual_author = std::getenv("LANCE_ND_AUTHOR");
  if (note.author.empty() && usual_author != nullptr) note.author = usual_author;
  ARROW_RETURN_NOT_OK(CheckNoteText("message", note.message));
  ARROW_RETURN_NOT_OK(CheckNoteText("author", note.author));
  return note;
}

std::string NoteField(const CommitNote& note) {
  if (note == CommitNote()) return "";
  Bytes content(AsBytes(note.message));
  content.Append(AsBytes(note.author));
  content.Put(static_cast<uint32_t>(note.message.size()));
  content.Put(static_cast<uint32_t>(note.author.size()));
  content.Put(Checksum(content.span()));
  content.Append(AsBytes(kNoteMark));
  std::string field;
  proto::Writer writer(field);
  proto::WriteText(writer, kNoteField, AsText(content.span()));
  return field;
}

size_t NoteFieldBytes(ByteSpan before_seal) {
  if (before_seal.size() < kNoteTrailerBytes || !AsText(before_seal).ends_with(kNoteMark)) return 0;
  return NoteTextBytes(before_seal, 0) + NoteTextBytes(before_seal, 1) + kNoteTrailerBytes;
}

Result<CommitNote> ParseNoteField(ByteSpan before_seal) {
  const size_t size = NoteFieldBytes(before_seal);
  if (size == 0) return CommitNote();
  if (size > before_seal.size()) return Corrupt("the version's message is cut short");
  const ByteSpan field = before_seal.last(size);
  if (Checksum(field.first(size - kNoteChecksumEnd)) !=
      Load<uint64_t>(field.last(kNoteChecksumEnd).data())) {
    return Corrupt("the version's message does not match its checksum");
  }
  const std::string_view texts = AsText(field.first(size - kNoteTrailerBytes));
  const size_t author_start = NoteTextBytes(field, 0);
  return CommitNote{EscapeInvalidUtf8(texts.substr(0, author_start)),
                    EscapeInvalidUtf8(texts.substr(author_start))};
}

}  // namespace lance_nd::table
