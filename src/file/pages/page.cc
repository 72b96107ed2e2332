#include "file/pages/page.h"

#include "file/proto.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

constexpr uint32_t kFsstField = 6;
constexpr uint32_t kGeneralField = 10;
constexpr uint32_t kFixedSizeListField = 11;

Status Unsupported(std::string_view what, uint64_t number) {
  return Error(ErrorKind::kInvalidTable, "Lance {} number {} is not supported", what, number);
}

int Bits(uint64_t declared) { return static_cast<int>(std::min<uint64_t>(declared, INT32_MAX)); }

int FlatBits(std::string_view encoding) {
  return Bits(proto::IntegerField(proto::TextField(encoding, 1), 1));
}

Status ParseCodec(std::string_view message, Codec& codec) {
  proto::Reader reader(message);
  if (!reader.Next()) return Corrupt("an encoding is empty");
  const uint32_t number = reader.number();
  const std::string_view body = reader.Text();
  if (number == kGeneralField && !codec.is_compressed() && codec.fsst_table.empty()) {
    const uint64_t scheme = proto::IntegerField(proto::TextField(body, 1), 1);
    if (scheme != 1 && scheme != 2) return Unsupported("compression scheme", scheme);
    codec.scheme = static_cast<Scheme>(scheme);
    return ParseCodec(proto::TextField(body, 3), codec);
  }
  if (number == kFsstField && codec.fsst_table.empty()) {
    codec.fsst_table = proto::TextField(body, 1);
    if (codec.fsst_table.empty()) return Corrupt("an FSST table is missing");
    return ParseCodec(proto::TextField(body, 2), codec);
  }
  if (number == kFixedSizeListField && codec.list_size == 0) {
    codec.list_size = std::max(1, Bits(proto::IntegerField(body, 1)));
    codec.has_item_validity = proto::IntegerField(body, 3) != 0;
    return ParseCodec(proto::TextField(body, 2), codec);
  }
  codec.kind = static_cast<Kind>(number);
  switch (codec.kind) {
    case Kind::kOutOfLineBitPacking:
      codec.inner_bits = FlatBits(proto::TextField(body, 3));
      [[fallthrough]];
    case Kind::kFlat:
    case Kind::kInlineBitPacking:
      codec.bits = Bits(proto::IntegerField(body, 1));
      return Status::OK();
    case Kind::kRunLength:
      codec.inner_bits = FlatBits(proto::TextField(body, 2));
      [[fallthrough]];
    case Kind::kVariable:
    case Kind::kByteStreamSplit:
      codec.bits = FlatBits(proto::TextField(body, 1));
      return Status::OK();
    default:
      return Unsupported("encoding", number);
  }
}

void WriteCodec(proto::Writer& parent, uint32_t number, Codec codec) {
  if (!codec) return;
  proto::Writer message(parent, number);
  if (codec.is_compressed()) {
    proto::Writer general(message, kGeneralField);
    proto::Writer(general, 1).add_enum(1, static_cast<int>(codec.scheme));
    codec.scheme = Scheme::kNone;
    WriteCodec(general, 3, codec);
    return;
  }
  if (codec.list_size > 0) {
    proto::Writer list(message, kFixedSizeListField);
    list.add_uint64(1, codec.list_size);
    WriteCodec(list, 2, {Kind::kFlat, codec.bits});
    list.add_bool(3, codec.has_item_validity);
    return;
  }
  proto::Writer body(message, static_cast<uint32_t>(codec.kind));
  if (codec.kind == Kind::kVariable || codec.kind == Kind::kByteStreamSplit ||
      codec.kind == Kind::kRunLength) {
    WriteCodec(body, 1, {Kind::kFlat, codec.bits});
  } else {
    body.add_uint64(1, codec.bits);
  }
  if (codec.kind == Kind::kRunLength) WriteCodec(body, 2, {Kind::kFlat, codec.inner_bits});
}

void WriteLayers(proto::Writer& message, uint32_t number, const std::vector<LayerKind>& layers) {
  message.add_bytes(number, reinterpret_cast<const char*>(layers.data()), layers.size());
}

constexpr int64_t kMaxCount = int64_t{1} << 48;

Status ParseMiniBlockField(proto::Reader& reader, PageLayout& layout) {
  if (reader.Is(1)) return ParseCodec(reader.Text(), layout.rep);
  if (reader.Is(2)) return ParseCodec(reader.Text(), layout.def);
  if (reader.Is(3)) return ParseCodec(reader.Text(), layout.values);
  if (reader.Is(4)) return ParseCodec(reader.Text(), layout.dictionary);
  if (reader.Is(5)) layout.dictionary_size = reader.Count(kMaxCount);
  if (reader.Is(6)) reader.Integers(layout.layers);
  if (reader.Is(8)) layout.repetition_index_depth = Bits(reader.Integer());
  if (reader.Is(9)) layout.slots = reader.Count(kMaxCount);
  if (reader.Is(10)) layout.large_chunks = reader.Integer() != 0;
  return Status::OK();
}

Status ParseConstantField(proto::Reader& reader, PageLayout& layout) {
  if (reader.Is(5)) reader.Integers(layout.layers);
  if (reader.Is(6)) layout.constant = reader.Text();
  if (reader.Is(7)) return ParseCodec(reader.Text(), layout.rep);
  if (reader.Is(8)) return ParseCodec(reader.Text(), layout.def);
  if (reader.Is(9) || reader.Is(10)) {
    layout.levels = std::max(layout.levels, reader.Count(kMaxCount));
  }
  return Status::OK();
}

Status ParseFullZipField(proto::Reader& reader, PageLayout& layout) {
  if (reader.Is(1)) layout.rep_bits = Bits(reader.Integer());
  if (reader.Is(2)) layout.def_bits = Bits(reader.Integer());
  if (reader.Is(3)) layout.value_bits = Bits(reader.Integer());
  if (reader.Is(4)) layout.length_bits = Bits(reader.Integer());
  if (reader.Is(5)) layout.levels = reader.Count(kMaxCount);
  if (reader.Is(6)) layout.slots = reader.Count(kMaxCount);
  if (reader.Is(7)) return ParseCodec(reader.Text(), layout.values);
  if (reader.Is(8)) reader.Integers(layout.layers);
  return Status::OK();
}

void WriteMiniBlock(proto::Writer& body, const PageLayout& layout) {
  WriteCodec(body, 1, layout.rep);
  WriteCodec(body, 2, layout.def);
  WriteCodec(body, 3, layout.values);
  WriteCodec(body, 4, layout.dictionary);
  if (layout.dictionary) body.add_uint64(5, layout.dictionary_size);
  WriteLayers(body, 6, layout.layers);
  body.add_uint64(7, layout.values.buffer_count());
  if (layout.repetition_index_depth > 0) body.add_uint32(8, layout.repetition_index_depth);
  body.add_uint64(9, layout.slots);
  if (layout.large_chunks) body.add_bool(10, true);
}

void WriteConstant(proto::Writer& body, const PageLayout& layout) {
  WriteLayers(body, 5, layout.layers);
  if (layout.constant) proto::WriteText(body, 6, *layout.constant);
  WriteCodec(body, 7, layout.rep);
  WriteCodec(body, 8, layout.def);
  if (layout.rep) body.add_uint64(9, layout.levels);
  if (layout.def) body.add_uint64(10, layout.levels);
}

void WriteFullZip(proto::Writer& body, const PageLayout& layout) {
  body.add_uint32(1, layout.rep_bits);
  body.add_uint32(2, layout.def_bits);
  if (layout.length_bits == 0) {
    body.add_uint32(3, layout.value_bits);
  } else {
    body.add_uint32(4, layout.length_bits);
  }
  body.add_uint64(5, layout.levels);
  body.add_uint64(6, layout.slots);
  WriteCodec(body, 7, layout.values);
  WriteLayers(body, 8, layout.layers);
}

}  // namespace

Result<PageLayout> PageLayout::Parse(std::string_view message) {
  return proto::Parse("a page layout", [&]() -> Result<PageLayout> {
    proto::Reader outer(message);
    if (!outer.Next()) return Corrupt("a page has no layout");
    if (outer.number() > 3) return Unsupported("page layout", outer.number());
    PageLayout layout{.kind = static_cast<Kind>(outer.number())};
    const auto parse_field = layout.kind == Kind::kMiniBlock  ? ParseMiniBlockField
                             : layout.kind == Kind::kConstant ? ParseConstantField
                                                              : ParseFullZipField;
    for (proto::Reader reader(outer.Text()); reader.Next();) {
      ARROW_RETURN_NOT_OK(parse_field(reader, layout));
    }
    return layout;
  });
}

PageExtent PageExtent::Of(std::string_view layout) {
  const auto parse = [&]() -> Result<PageExtent> {
    using enum PageLayout::Kind;
    proto::Reader outer(layout);
    if (!outer.Next()) return PageExtent();
    const auto kind = static_cast<PageLayout::Kind>(outer.number());
    const std::string_view body = outer.Text();
    uint64_t slots = proto::IntegerField(body, kind == kFullZip ? 6 : 9);
    if (kind == kConstant && slots == 0) slots = proto::IntegerField(body, 10);
    return PageExtent{kind == kConstant,
                      static_cast<int64_t>(std::min<uint64_t>(slots, kMaxCount))};
  };
  // Whoever decodes the page reports what is wrong with it.
  return proto::Parse("a page layout", parse).ValueOr(PageExtent());
}

std::string PageLayout::Serialize() const {
  std::string message;
  {
    proto::Writer outer(message);
    proto::Writer body(outer, static_cast<uint32_t>(kind));
    if (kind == Kind::kMiniBlock) WriteMiniBlock(body, *this);
    if (kind == Kind::kConstant) WriteConstant(body, *this);
    if (kind == Kind::kFullZip) WriteFullZip(body, *this);
  }
  return message;
}

}  // namespace lance_nd::file
