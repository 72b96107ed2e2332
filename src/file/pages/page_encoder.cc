#include "file/pages/page_encoder.h"

#include "file/pages/levels.h"

namespace lance_nd::file {
namespace {

void EncodeAllNull(const PageFormat& format, const LeafData& data, EncodedPage& page) {
  PageLayout layout{.kind = PageLayout::Kind::kConstant, .layers = NullableLayers(format.shape)};
  for (const Run& run : data.runs) layout.levels += run.count;
  const auto append = [&](LevelStream stream, Codec& declared) {
    Codec codec{Codec::Kind::kFlat, 16};
    if (format.minor_version >= 2) {
      codec = declared = ChooseLevelCodec(data.runs, stream, 1, Scheme::kZstd);
    }
    EncodeLevels(codec, data.runs, stream, /*is_of_many=*/false, page.buffers.emplace_back());
  };
  if (format.shape.max_rep > 0) {
    append(&Run::rep, layout.rep);
  } else {
    page.buffers.emplace_back();
  }
  append(&Run::def, layout.def);
  page.layout = layout.Serialize();
}

// The usual attribute: a scalar with the same value in every row.
bool IsConstant(const PageFormat& format, const LeafData& data) {
  constexpr int kWidestInline = 32;
  const LeafShape& shape = format.shape;
  if (format.minor_version < 2 || format.key_bits > 0 || shape.list_size > 0 || shape.max_rep > 0 ||
      shape.width > kWidestInline || data.values.count() != data.rows ||
      data.values[0].size() > INT32_MAX / 2) {
    return false;
  }
  const std::string_view first = AsText(data.values[0]);
  for (int64_t row = 1; row < data.rows; ++row) {
    if (AsText(data.values[row]) != first) return false;
  }
  // A constant is stored as it is, so a long text is better off in a compressed page.
  constexpr size_t kLongText = 512;
  return first.size() < kLongText;
}

void EncodeConstant(const LeafShape& shape, ByteSpan value, EncodedPage& page) {
  PageLayout layout{.kind = PageLayout::Kind::kConstant};
  layout.layers.assign(shape.layers.size(), LayerKind::kAllValidItem);
  if (shape.width != 0) {
    layout.constant = AsText(value);
  } else {
    // Arrow's two buffers for one text, after their count and sizes.
    const uint64_t size = value.size();
    Bytes& buffer = page.buffers.emplace_back();
    buffer.Put<uint32_t>(2);
    buffer.Put<uint32_t>(2 * shape.offset_width);
    buffer.Put(static_cast<uint32_t>(size));
    buffer.AppendZeros(shape.offset_width);
    std::memcpy(buffer.Extend(shape.offset_width), &size, shape.offset_width);
    buffer.Append(value);
  }
  page.layout = layout.Serialize();
}

Status EncodeHalves(const PageFormat& format, const LeafData& data,
                    std::vector<EncodedPage>& pages) {
  for (const Range rows : {Range{0, data.rows / 2}, Range{data.rows / 2, data.rows}}) {
    LeafData half(format.shape);
    half.Append(format.shape, data, {&rows, 1});
    ARROW_RETURN_NOT_OK(EncodePages(format, half, pages));
  }
  return Status::OK();
}

}  // namespace

Result<PageFormat> PageFormat::Of(std::span<const Field* const> path, int minor_version) {
  PageFormat format{.minor_version = minor_version,
                    .key_bits = DictionaryKeyBits(path.back()->type)};
  ARROW_ASSIGN_OR_RAISE(format.shape, LeafShape::Of(path));
  // These are hints, and another writer may know values that we do not.
  for (const Field* field : path) ARROW_UNUSED(format.options.Apply(field->metadata));
  return format;
}

Status EncodePages(const PageFormat& format, const LeafData& data,
                   std::vector<EncodedPage>& pages) {
  EncodedPage page{.rows = data.rows, .decoded_bytes = static_cast<int64_t>(data.memory())};
  if (data.values.count() == 0) {
    EncodeAllNull(format, data, page);
  } else if (IsConstant(format, data)) {
    EncodeConstant(format.shape, data.values[0], page);
  } else {
    // Full-zip has no room for single bits or a dictionary.
    const bool can_zip = !format.shape.is_bool && format.key_bits == 0;
    const bool zipped = can_zip && (format.options.full_zip || format.shape.list_size > 0);
    const auto outcome =
        zipped ? MiniBlockOutcome::kValueTooLarge : EncodeMiniBlock(format, data, page);
    if (outcome == MiniBlockOutcome::kTooManyRows && data.rows > 1) {
      return EncodeHalves(format, data, pages);
    }
    if (outcome != MiniBlockOutcome::kEncoded) {
      if (!can_zip) return InvalidArgument("a row of booleans or dictionary values fits no page");
      ARROW_RETURN_NOT_OK(EncodeFullZip(format.shape, data, page));
    }
  }
  for (const Bytes& buffer : page.buffers) page.checksums.push_back(BufferChecksum(buffer.span()));
  pages.push_back(std::move(page));
  return Status::OK();
}

}  // namespace lance_nd::file
