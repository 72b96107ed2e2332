#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "file/encodings/compression.h"

/// What a page is made of, and the protocol buffer messages that say so.
namespace lance_nd::file {

/// How a sequence of values becomes bytes: Lance's `CompressiveEncoding`, flattened.
struct Codec {
  /// The numbers are those of the message's fields.
  enum class Kind {
    kAbsent = 0,
    kFlat = 1,
    kVariable = 2,
    kOutOfLineBitPacking = 4,
    kInlineBitPacking = 5,
    kRunLength = 8,
    kByteStreamSplit = 9,
  };

  Kind kind = Kind::kAbsent;
  /// Of a decoded value; for `kVariable`, of an offset.
  int bits = 0;
  /// Applied last, to the first buffer.
  Scheme scheme = Scheme::kNone;
  /// Of a packed value or a run length.
  int inner_bits = 8;
  /// If not empty, each decoded value is FSST-coded with this table.
  std::string_view fsst_table;
  /// If not 0, a value is a fixed-size list of this many flat items of `bits` each.
  int list_size = 0;
  bool has_item_validity = false;
  /// For the encoder only, and not stored.
  Texture texture;

  explicit operator bool() const { return kind != Kind::kAbsent; }
  bool is_compressed() const { return scheme != Scheme::kNone; }
  int buffer_count() const { return kind == Kind::kRunLength || has_item_validity ? 2 : 1; }
};

/// Lance's `RepDefLayer`.
enum class LayerKind : uint8_t {
  kAllValidItem = 1,
  kAllValidList = 2,
  kNullableItem = 3,
  kNullableList = 4,
  kEmptyableList = 5,
  kNullAndEmptyList = 6,
};

/// Lance's `PageLayout`. Its texts point into the message that it was parsed from.
struct PageLayout {
  /// A constant page without a value holds only nulls and empty lists.
  enum class Kind { kMiniBlock = 1, kConstant = 2, kFullZip = 3 };

  Kind kind = Kind::kMiniBlock;
  /// Innermost first.
  std::vector<LayerKind> layers;
  Codec rep, def, values, dictionary;
  int64_t dictionary_size = 0;
  int64_t slots = 0;

  /// Mini-block only.
  int repetition_index_depth = 0;
  bool large_chunks = false;

  /// Constant and full-zip only.
  int64_t levels = 0;
  std::optional<std::string_view> constant;

  /// Full-zip only. `length_bits` is 0 for values of a fixed width.
  int rep_bits = 0, def_bits = 0, value_bits = 0, length_bits = 0;

  static Result<PageLayout> Parse(std::string_view message);
  std::string Serialize() const;
};

/// What a layout says of its page's size. Far cheaper to get than the whole layout.
struct PageExtent {
  bool is_constant = false;
  /// 0 if unknown. A constant page tells only its levels, which may be more.
  int64_t slots = 0;

  static PageExtent Of(std::string_view layout);
};

/// A page outside a file. It holds no positions, so it can move between files as it is.
struct EncodedPage {
  /// A serialised `PageLayout`.
  std::string layout;
  std::vector<Bytes> buffers;
  /// One a buffer; none in a page of another writer. A mini-block page of several chunks that has
  /// them also ends each chunk with a checksum, so that a chunk can be checked alone.
  std::vector<uint32_t> checksums;
  int64_t rows = 0;
  /// Its size in memory once decoded, or 0 if unknown.
  int64_t decoded_bytes = 0;
};

inline uint32_t BufferChecksum(ByteSpan buffer) { return static_cast<uint32_t>(Checksum(buffer)); }

}  // namespace lance_nd::file
