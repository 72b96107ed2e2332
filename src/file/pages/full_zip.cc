#include "file/encodings/value_codecs.h"
#include "file/pages/levels.h"
#include "file/pages/page_decoder.h"
#include "file/pages/page_encoder.h"

namespace lance_nd::file {
namespace {

size_t BytesForWord(int bits) {
  return bits == 0 ? 0 : std::bit_ceil(static_cast<size_t>(bits + 7) / 8);
}

Status DecodeVariableValue(const Codec& codec, ByteSpan stored, Values& out) {
  if (!codec.fsst_table.empty()) return DecodeFsst(codec.fsst_table, stored, out);
  if (codec.is_compressed()) {
    ARROW_RETURN_NOT_OK(Decompress(codec.scheme, stored, UINT64_MAX, out.data()));
    out.EndValue();
  } else {
    out.Append(stored);
  }
  return Status::OK();
}

}  // namespace

Status EncodeFullZip(const LeafShape& shape, const LeafData& data, EncodedPage& page) {
  PageLayout layout{.kind = PageLayout::Kind::kFullZip, .layers = NullableLayers(shape)};
  layout.rep_bits = std::bit_width(shape.max_rep);
  layout.def_bits =
      std::bit_width(static_cast<uint16_t>(shape.absent_def() + shape.layers[0].is_list));
  layout.value_bits = 8 * shape.width;
  layout.length_bits = shape.width == 0 ? 8 * shape.offset_width : 0;
  layout.values = shape.width == 0 ? Codec{Codec::Kind::kVariable, layout.length_bits}
                                   : Codec{Codec::Kind::kFlat, layout.value_bits};
  if (shape.list_size > 0) {
    const int item_width = (shape.width - (shape.list_size + 7) / 8) / shape.list_size;
    layout.values = {.kind = Codec::Kind::kFlat,
                     .bits = 8 * item_width,
                     .list_size = shape.list_size,
                     .has_item_validity = true};
  }
  const size_t word = BytesForWord(layout.rep_bits + layout.def_bits);
  Bytes zipped;
  Bytes row_starts;
  int64_t next = 0;
  for (const Run& run : data.runs) {
    const uint32_t control = (uint32_t{run.rep} << layout.def_bits) | run.def;
    const bool has_slot = run.def <= shape.max_slot_def;
    for (uint32_t i = 0; i < run.count; ++i) {
      if (run.rep == shape.max_rep) row_starts.Put<uint64_t>(zipped.size());
      std::memcpy(zipped.Extend(word), &control, word);
      if (run.def == 0) {
        const ByteSpan value = data.values[next++];
        const uint64_t size = value.size();
        if (shape.width == 0)
          std::memcpy(zipped.Extend(shape.offset_width), &size, shape.offset_width);
        zipped.Append(value);
      } else if (has_slot) {
        zipped.AppendZeros(shape.width);
      }
    }
    layout.levels += run.count;
    if (has_slot) layout.slots += run.count;
  }
  if (layout.levels > UINT32_MAX)
    return InvalidArgument("a row is too long for the fullzip layout");
  row_starts.Put<uint64_t>(zipped.size());
  page.layout = layout.Serialize();
  page.buffers.push_back(std::move(zipped));
  if (shape.max_rep > 0 || shape.width == 0) page.buffers.push_back(std::move(row_starts));
  return Status::OK();
}

Status DecodeFullZip(const LeafShape& shape, const PageLayout& layout, ByteSpan zipped,
                     LeafData& out) {
  const auto misfit = [] { return Corrupt("a full-zip page does not fit its description"); };
  ARROW_ASSIGN_OR_RAISE(const auto levels, LevelDecoder::Make(shape, layout.layers));
  // A fixed-size list is stored as we hold it, or without the bitmap if all items are valid.
  const int implied = layout.values.has_item_validity ? 0 : (shape.list_size + 7) / 8;
  const int stored_width = shape.width - implied;
  const bool fits = shape.width == 0 ? layout.length_bits == 32 || layout.length_bits == 64
                                     : layout.value_bits == int64_t{8} * stored_width;
  if (!fits || layout.rep_bits > 16 || layout.def_bits > 16) return misfit();
  const size_t word = BytesForWord(layout.rep_bits + layout.def_bits);
  const size_t length_width = layout.length_bits / 8;
  while (!zipped.empty()) {
    if (zipped.size() < word) return misfit();
    const uint64_t control = LoadUnsigned(zipped.data(), word);
    zipped = zipped.subspan(word);
    ARROW_RETURN_NOT_OK(levels.Append(control >> layout.def_bits,
                                      control & ((1U << layout.def_bits) - 1), 1, out.runs));
    const Run& run = out.runs.back();
    if (run.rep == shape.max_rep) ++out.rows;
    if (out.rows == 0) return misfit();
    uint64_t size = run.def <= shape.max_slot_def ? stored_width : 0;
    if (shape.width == 0 && run.def == 0) {
      if (zipped.size() < length_width) return misfit();
      size = LoadUnsigned(zipped.data(), length_width);
      zipped = zipped.subspan(length_width);
    }
    if (size > zipped.size()) return misfit();
    if (run.def == 0 && shape.width == 0) {
      ARROW_RETURN_NOT_OK(DecodeVariableValue(layout.values, zipped.first(size), out.values));
    } else if (run.def == 0) {
      std::fill_n(out.values.data().Extend(implied), implied, 0xFF);
      out.values.Append(zipped.first(size));
    }
    zipped = zipped.subspan(size);
  }
  return Status::OK();
}

}  // namespace lance_nd::file
