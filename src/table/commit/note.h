#pragma once

#include <string>
#include <string_view>

#include "base/bytes.h"
#include "base/errors.h"
#include "lance_nd/control.h"

/// A version's note lies in its transaction, where Lance looks for it. Our manifests repeat it just
/// before their seal, so that a list of versions needs only the end of each.
namespace lance_nd::table {

/// The note as it is stored: without an author, it gets `LANCE_ND_AUTHOR`. Refuses text that is too
/// long or not UTF-8.
Result<CommitNote> CompleteNote(CommitNote note);

/// The manifest's field, which Lance skips and does not hand on. Empty for an empty note.
std::string NoteField(const CommitNote& note);

/// How many bytes before the seal `ParseNoteField` needs. 0 if there is no note.
size_t NoteFieldBytes(ByteSpan before_seal);
Result<CommitNote> ParseNoteField(ByteSpan before_seal);

}  // namespace lance_nd::table
