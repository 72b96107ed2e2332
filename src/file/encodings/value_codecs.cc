#include "file/encodings/value_codecs.h"

#include <algorithm>

#include <arrow/util/bit_util.h>

#include "base/memory.h"
#include "file/encodings/kernels.h"

namespace lance_nd::file {
namespace {

using Kind = Codec::Kind;

Status Mismatch() { return Corrupt("encoded values do not fit their declared size"); }

bool IsWord(int width) { return width == 1 || width == 2 || width == 4 || width == 8; }

void PutUnsigned(Bytes& out, uint64_t value, int width) {
  std::memcpy(out.Extend(width), &value, width);
}

void EncodeBits(ByteSpan flags, Bytes& out) {
  const size_t start = out.size();
  out.AppendZeros(arrow::bit_util::BytesForBits(static_cast<int64_t>(flags.size())));
  for (size_t i = 0; i < flags.size(); ++i)
    out.data()[start + i / 8] |= (flags[i] != 0 ? 1 : 0) << (i % 8);
}

void EncodeVariable(int offset_width, Framing framing, const Values& values, Range range,
                    Bytes& out) {
  const size_t start = out.size();
  const int64_t table_size = (range.size() + 1) * offset_width;
  int64_t shift = -values.offset(range.begin);
  if (framing == Framing::kBlock) {
    PutUnsigned(out, 8 * offset_width, offset_width);
    PutUnsigned(out, 2 * offset_width + table_size, offset_width);
  } else {
    shift += table_size;
  }
  for (int64_t i = range.begin; i <= range.end; ++i) {
    PutUnsigned(out, values.offset(i) + shift, offset_width);
  }
  out.Append(values.bytes(range));
  const size_t size = out.size() - start;
  if (framing == Framing::kChunk) out.AppendZeros(RoundUp(size, offset_width) - size);
}

void EncodeInlineBitPacking(ByteSpan raw, int width, Bytes& out) {
  std::array<uint8_t, kBlockValues * 8> padded;
  if (raw.size() < kBlockValues * width) {
    std::fill(std::ranges::copy(raw, padded.begin()).out, padded.end(), 0);
    raw = padded;
  }
  const int bits = BitsNeeded(raw.data(), width, kBlockValues);
  PutUnsigned(out, bits, width);
  PackBlock(raw.data(), width, bits, out.Extend(PackedBlockBytes(bits)));
}

template <typename T>
void EncodeRuns(ByteSpan raw, Bytes& run_values, Bytes& lengths) {
  const size_t count = raw.size() / sizeof(T);
  for (size_t start = 0, end = 0; start < count; start = end) {
    const T value = Load<T>(raw.data() + start * sizeof(T));
    const size_t limit = std::min<size_t>(count, start + UINT8_MAX);
    while (end < limit && Load<T>(raw.data() + end * sizeof(T)) == value) ++end;
    run_values.Put(value);
    lengths.Put(static_cast<uint8_t>(end - start));
  }
}

void EncodeUncompressed(const Codec& codec, Framing framing, const Values& values, Range range,
                        Bytes& out, Bytes& second) {
  const ByteSpan raw = values.bytes(range);
  const int width = values.width();
  if (codec.kind == Kind::kVariable) {
    EncodeVariable(codec.bits / 8, framing, values, range, out);
  } else if (codec.kind == Kind::kInlineBitPacking) {
    EncodeInlineBitPacking(raw, width, out);
  } else if (codec.kind == Kind::kByteStreamSplit) {
    SplitBytes(raw.data(), width, range.size(), out.Extend(raw.size()));
    out.AppendZeros((codec.bits / 8 - width) * range.size());
  } else if (codec.kind == Kind::kRunLength) {
    (width == 1   ? EncodeRuns<uint8_t>
     : width == 2 ? EncodeRuns<uint16_t>
     : width == 4 ? EncodeRuns<uint32_t>
                  : EncodeRuns<uint64_t>)(raw, out, second);
  } else if (codec.bits == 1) {
    EncodeBits(raw, out);
  } else {
    out.Append(raw);
  }
}

Status DecodeFlat(int bits, ByteSpan input, int64_t count, Values& out) {
  if (static_cast<int64_t>(input.size()) < (count * bits + 7) / 8) return Mismatch();
  if (bits == 1) {
    uint8_t* flags = out.data().Extend(count);
    for (int64_t i = 0; i < count; ++i) flags[i] = arrow::bit_util::GetBit(input.data(), i);
  } else {
    out.data().Append(input.first(count * out.width()));
  }
  return Status::OK();
}

Status DecodeFixedSizeLists(const Codec& codec, std::array<ByteSpan, 2> buffers, int64_t count,
                            Values& out) {
  const int64_t size = codec.list_size;
  const int64_t bitmap_bytes = arrow::bit_util::BytesForBits(size);
  const int64_t item_bytes = size * (codec.bits / 8);
  const ByteSpan items = buffers[codec.has_item_validity ? 1 : 0];
  if (codec.kind != Kind::kFlat || item_bytes == 0 || out.width() != bitmap_bytes + item_bytes ||
      std::ssize(items) < count * item_bytes ||
      (codec.has_item_validity && 8 * std::ssize(buffers[0]) < count * size)) {
    return Mismatch();
  }
  for (int64_t i = 0; i < count; ++i) {
    uint8_t* valid = out.data().Extend(bitmap_bytes);
    std::fill_n(valid, bitmap_bytes, 0xFF);
    for (int64_t item = 0; codec.has_item_validity && item < size; ++item) {
      arrow::bit_util::SetBitTo(valid, item,
                                arrow::bit_util::GetBit(buffers[0].data(), i * size + item));
    }
    out.data().Append(items.subspan(i * item_bytes, item_bytes));
  }
  return Status::OK();
}

template <typename Offset>
Status DecodeVariable(const Codec& codec, ByteSpan table, ByteSpan data, int64_t count,
                      Values& out) {
  if (table.size() / sizeof(Offset) <= count) return Mismatch();
  std::vector<Offset> offsets(count + 1);
  std::memcpy(offsets.data(), table.data(), offsets.size() * sizeof(Offset));
  if (!std::ranges::is_sorted(offsets) || offsets.back() > data.size()) return Mismatch();
  if (codec.fsst_table.empty()) {
    out.AppendVariable(data.data(), offsets.data(), count);
    return Status::OK();
  }
  for (int64_t i = 0; i < count; ++i) {
    const ByteSpan coded = data.subspan(offsets[i], offsets[i + 1] - offsets[i]);
    ARROW_RETURN_NOT_OK(DecodeFsst(codec.fsst_table, coded, out));
  }
  return Status::OK();
}

Status DecodeVariable(const Codec& codec, Framing framing, ByteSpan input, int64_t count,
                      Values& out) {
  if (out.width() != 0 || (codec.bits != 32 && codec.bits != 64)) return Mismatch();
  const size_t offset_width = codec.bits / 8;
  ByteSpan data = input;
  if (framing == Framing::kBlock) {
    if (input.size() < 2 * offset_width) return Mismatch();
    const uint64_t start = LoadUnsigned(input.data() + offset_width, offset_width);
    if (start > input.size()) return Mismatch();
    data = input.subspan(start);
    input = input.subspan(2 * offset_width);
  }
  return offset_width == 4 ? DecodeVariable<uint32_t>(codec, input, data, count, out)
                           : DecodeVariable<uint64_t>(codec, input, data, count, out);
}

// Takes one block off `input`, and keeps the first `count` of its values.
Status UnpackNext(ByteSpan& input, uint64_t bits, int64_t count, Values& out) {
  const int width = out.width();
  if (bits > 8 * width || input.size() < PackedBlockBytes(static_cast<int>(bits))) {
    return Mismatch();
  }
  const size_t end = out.data().size() + std::min<int64_t>(count, kBlockValues) * width;
  UnpackBlock(input.data(), width, static_cast<int>(bits), out.data().Extend(kBlockValues * width));
  out.data().Truncate(end);
  input = input.subspan(PackedBlockBytes(static_cast<int>(bits)));
  return Status::OK();
}

Status DecodeInlineBitPacking(ByteSpan input, int64_t count, Values& out) {
  for (; count > 0; count -= kBlockValues) {
    if (input.size() < out.width()) return Mismatch();
    const uint64_t bits = LoadUnsigned(input.data(), out.width());
    input = input.subspan(out.width());
    ARROW_RETURN_NOT_OK(UnpackNext(input, bits, count, out));
  }
  return Status::OK();
}

Status DecodeOutOfLineBitPacking(int bits, ByteSpan input, int64_t count, Values& out) {
  for (; count > 0; count -= kBlockValues) {
    if (count < kBlockValues && input.size() == count * out.width()) {
      out.data().Append(input);  // A short tail is left unpacked where that is smaller.
    } else {
      ARROW_RETURN_NOT_OK(UnpackNext(input, bits, count, out));
    }
  }
  return Status::OK();
}

// Indices of 16 bits are stored with 32, since Lance splits only wide values into bytes.
Status DecodeWidened(ByteSpan planes, int64_t count, Values& out) {
  if (std::ssize(planes) != 4 * count) return Mismatch();
  if (Largest(planes.data() + 2 * count, 1, 2 * count) != 0) return Mismatch();
  JoinBytes(planes.data(), 2, count, out.data().Extend(2 * count));
  return Status::OK();
}

template <typename T>
Status DecodeRuns(ByteSpan run_values, ByteSpan lengths, int length_width, int64_t count,
                  Values& out) {
  const size_t runs = std::min(run_values.size() / sizeof(T), lengths.size() / length_width);
  for (size_t run = 0; run < runs && count > 0; ++run) {
    const uint64_t length =
        std::min<uint64_t>(count, LoadUnsigned(lengths.data() + run * length_width, length_width));
    std::fill_n(reinterpret_cast<T*>(out.data().Extend(length * sizeof(T))), length,
                Load<T>(run_values.data() + run * sizeof(T)));
    count -= static_cast<int64_t>(length);
  }
  return count == 0 ? Status::OK() : Mismatch();
}

Status DecodeRunLength(const Codec& codec, Framing framing, std::array<ByteSpan, 2> buffers,
                       int64_t count, Values& out) {
  if (framing == Framing::kBlock) {
    if (buffers[0].size() < 8) return Mismatch();
    const auto size = Load<uint64_t>(buffers[0].data());
    if (size > buffers[0].size() - 8) return Mismatch();
    buffers = {buffers[0].subspan(8, size), buffers[0].subspan(8 + size)};
  }
  if (!IsWord(codec.inner_bits / 8)) return Mismatch();
  const int width = out.width();
  return (width == 1   ? DecodeRuns<uint8_t>
          : width == 2 ? DecodeRuns<uint16_t>
          : width == 4
              ? DecodeRuns<uint32_t>
              : DecodeRuns<uint64_t>)(buffers[0], buffers[1], codec.inner_bits / 8, count, out);
}

}  // namespace

std::array<size_t, 2> EncodeValues(const Codec& codec, int level, Framing framing,
                                   const Values& values, Range range, Bytes& out) {
  const size_t start = out.size();
  Bytes second;
  if (!codec.is_compressed()) {
    EncodeUncompressed(codec, framing, values, range, out, second);
  } else {
    Bytes plain;
    EncodeUncompressed(codec, framing, values, range, plain, second);
    Compress(codec.scheme, level, plain.span(), codec.texture, out);
  }
  const std::array<size_t, 2> sizes = {out.size() - start, second.size()};
  if (framing == Framing::kChunk) {
    out.PadTo(8);
    out.Append(second.span());
    out.PadTo(8);
  }
  return sizes;
}

uint64_t MostEncodedBytes(int64_t count, int width) {
  // The worst is a run for each value, with a length of 8 bytes. Packing pads to a whole block.
  uint64_t bytes = 0;
  const bool overflows =
      __builtin_mul_overflow(count + 2 * kBlockValues, width + int64_t{8}, &bytes);
  return width == 0 || overflows ? UINT64_MAX : bytes;
}

Status DecodeValues(const Codec& codec, Framing framing, std::array<ByteSpan, 2> buffers,
                    int64_t count, Values& out) {
  RequireMemory(static_cast<double>(count) * out.width());
  Bytes decompressed;
  if (codec.is_compressed()) {
    ARROW_RETURN_NOT_OK(
        Decompress(codec.scheme, buffers[0], MostEncodedBytes(count, out.width()), decompressed));
    buffers[0] = decompressed.span();
  }
  if (count == 0) return Status::OK();
  if (codec.list_size > 0) return DecodeFixedSizeLists(codec, buffers, count, out);
  const ByteSpan input = buffers[0];
  if (codec.kind == Kind::kVariable) return DecodeVariable(codec, framing, input, count, out);
  const int width = out.width();
  if (codec.kind == Kind::kByteStreamSplit && codec.bits == 32 && width == 2)
    return DecodeWidened(input, count, out);
  const bool is_bitmap = codec.kind == Kind::kFlat && codec.bits == 1 && width == 1;
  if (width == 0 || (codec.bits != int64_t{8} * width && !is_bitmap)) {
    return Corrupt("a page's encoding does not fit the type of its column");
  }
  if (codec.kind == Kind::kFlat) return DecodeFlat(codec.bits, input, count, out);
  if (!IsWord(width)) return Mismatch();
  switch (codec.kind) {
    case Kind::kInlineBitPacking:
      return DecodeInlineBitPacking(input, count, out);
    case Kind::kOutOfLineBitPacking:
      return DecodeOutOfLineBitPacking(codec.inner_bits, input, count, out);
    case Kind::kRunLength:
      return DecodeRunLength(codec, framing, buffers, count, out);
    default:
      if (input.size() != count * width) return Mismatch();
      JoinBytes(input.data(), width, count, out.data().Extend(input.size()));
      return Status::OK();
  }
}

Status DecodeFsst(std::string_view table_text, ByteSpan coded, Values& out) {
  constexpr uint8_t kEscape = 255;
  const ByteSpan table = AsBytes(table_text);
  if (table.size() < 8 || table.size() < 8 + 9 * size_t{table[0]}) return Mismatch();
  if ((table[3] & 1) == 0) {
    out.Append(coded);
    return Status::OK();
  }
  const size_t symbols = table[0];
  const uint8_t* lengths = table.data() + 8 + 8 * symbols;
  for (size_t i = 0; i < coded.size(); ++i) {
    const uint8_t code = coded[i];
    if (code == kEscape && i + 1 < coded.size()) {
      out.data().Put(coded[++i]);
    } else if (code < symbols && lengths[code] <= 8) {
      out.data().Append(table.subspan(8 + 8 * size_t{code}, lengths[code]));
    } else {
      return Corrupt("an FSST code has no symbol");
    }
  }
  out.EndValue();
  return Status::OK();
}

}  // namespace lance_nd::file
