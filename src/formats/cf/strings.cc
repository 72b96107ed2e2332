#include "formats/cf/strings.h"

#include <utility>

#include <arrow/array/data.h>
#include <arrow/buffer.h>
#include <arrow/type_traits.h>
#include <arrow/util/binary_view_util.h>
#include <arrow/util/string.h>

#include "base/limits.h"
#include "model/record/fixes.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using arrow::Type;
using BufferPointer = std::shared_ptr<arrow::Buffer>;

int64_t CharsPerString(const File& file, const FileVariable& variable) {
  return variable.coding.joined ? file.dims[variable.dims.back()].size : 1;
}

/// Most strings in archives are quality flags of one char each. This makes the offsets and the
/// validity without a branch, and needs no check of UTF-8.
Result<Values> SplitAsciiChars(std::string_view chars, const std::vector<std::string>& fills) {
  bool is_missing[0x80] = {};
  for (const std::string& fill : fills) {
    if (fill.size() <= 1 && IsAscii(fill)) is_missing[static_cast<uint8_t>(fill[0])] = true;
  }
  const int64_t count = std::ssize(chars);
  ARROW_ASSIGN_OR_RAISE(BufferPointer validity, arrow::AllocateBitmap(count));
  ARROW_ASSIGN_OR_RAISE(BufferPointer offsets,
                        arrow::AllocateBuffer((count + 1) * sizeof(int32_t)));
  ARROW_ASSIGN_OR_RAISE(auto bytes, arrow::AllocateResizableBuffer(count));
  uint8_t* valid_bits = validity->mutable_data();
  auto* ends = offsets->mutable_data_as<int32_t>();
  uint8_t* out = bytes->mutable_data();
  int32_t size = 0;
  int64_t nulls = 0;
  *ends++ = 0;
  for (int64_t first = 0; first < count; first += 8) {
    unsigned bits = 0;
    for (int64_t i = first, end = std::min(first + 8, count); i < end; ++i) {
      const auto code = static_cast<uint8_t>(chars[i]);
      const bool valid = !is_missing[code];
      out[size] = code;
      size += static_cast<int>(valid) * static_cast<int>(code != 0);
      ends[i] = size;
      bits |= unsigned{valid} << static_cast<unsigned>(i - first);
      nulls += !valid;
    }
    valid_bits[first / 8] = bits;
  }
  ARROW_RETURN_NOT_OK(bytes->Resize(size, false));
  return arrow::ArrayData::Make(
      arrow::utf8(), count,
      {nulls == 0 ? nullptr : std::move(validity), std::move(offsets), std::move(bytes)}, nulls);
}

/// The way back for strings of at most one char, as most are. False if there is any other.
bool JoinSingleChars(const arrow::ArrayData& strings, const Coding& coding, std::string& packed) {
  if (strings.type->id() != Type::STRING || coding.latin1 || strings.length == 0) return false;
  const int32_t* offsets = strings.GetValues<int32_t>(1);
  const char* chars = strings.GetValues<char>(2, 0);
  const uint8_t* validity = strings.GetNullCount() == 0 ? nullptr : strings.buffers[0]->data();
  if (validity != nullptr && (!coding.missing || coding.missing->size() > 1)) return false;
  const char missing = validity == nullptr ? '\0' : (*coding.missing)[0];
  char* out = packed.data();
  for (int64_t i = 0, count = strings.length, first = strings.offset; i < count; ++i) {
    const int32_t size = offsets[i + 1] - offsets[i];
    if (size > 1) return false;
    const bool null = validity != nullptr && !arrow::bit_util::GetBit(validity, first + i);
    out[i] = null ? missing : size == 0 ? '\0' : chars[offsets[i]];
  }
  return true;
}

/// `fills` are compared with the text after Latin-1 has become UTF-8.
Result<Values> SplitStrings(const File& file, const FileVariable& variable, bool latin1,
                            const std::vector<std::string>& fills) {
  int64_t count = 1;
  for (size_t axis = 0; axis + (variable.coding.joined ? 1 : 0) < variable.dims.size(); ++axis) {
    count *= file.dims[variable.dims[axis]].size;
  }
  const int64_t width = CharsPerString(file, variable);
  const std::string_view bytes(*variable.packed);
  if (variable.type == kChar && width == 1 && IsAscii(bytes)) return SplitAsciiChars(bytes, fills);
  PackedReader packed(bytes);
  StringsBuilder builder(count);
  std::string converted;
  for (int64_t i = 0; i < count; ++i) {
    std::string_view text = variable.type == kChar ? WithoutTrailingNuls(packed.Take(width))
                                                   : packed.String().value_or("");
    if (latin1) {
      converted.clear();
      AppendLatin1AsUtf8(text, converted);
      text = converted;
    }
    bool missing = false;
    for (const std::string& fill : fills) missing = missing || fill == text;
    builder.Append(missing ? std::nullopt : std::optional(text));
  }
  return builder.Finish();
}

/// Python compares `str` only with `str` and `bytes` only with `bytes`, and of all attributes only
/// a char `_FillValue` is `bytes`.
std::vector<std::string> FillsThatCanMatch(const CfAttributes& cf, bool values_are_str) {
  std::vector<std::string> fills;
  for (const FileAttribute* attr : {cf.fill_value, cf.missing_value}) {
    if (attr == nullptr || !IsText(attr->type)) continue;
    const bool is_bytes = attr == cf.fill_value && attr->type == kChar;
    if (is_bytes == values_are_str) continue;
    if (attr->type == kChar) {
      fills.emplace_back(is_bytes ? WithoutTrailingNuls(attr->packed) : *TextOf(attr));
      continue;
    }
    for (PackedReader strings(attr->packed); !strings.done();) {
      fills.emplace_back(strings.String().value_or(""));
    }
  }
  return fills;
}

enum class Charset { kUtf8, kLatin1 };

std::optional<Charset> ParseCharset(std::string_view name) {
  std::string plain = arrow::internal::AsciiToLower(name);
  std::erase_if(plain, [](char character) { return character == '-' || character == '_'; });
  if (plain == "utf8" || plain == "ascii" || plain == "usascii") return Charset::kUtf8;
  if (plain == "latin1" || plain == "latin" || plain == "iso88591") return Charset::kLatin1;
  return std::nullopt;
}

template <typename Offset>
std::string_view BetweenOffsets(const arrow::ArrayData& strings, int64_t index) {
  const Offset* offsets = strings.GetValues<Offset>(1) + index;
  if (offsets[0] == offsets[1]) return {};
  return {strings.buffers[2]->data_as<char>() + offsets[0],
          static_cast<size_t>(offsets[1] - offsets[0])};
}

}  // namespace

StringsBuilder::StringsBuilder(int64_t count) {
  offsets_.reserve(count + 1);
  offsets_.push_back(0);
}

void StringsBuilder::Append(std::optional<std::string_view> text) {
  if (!text) {
    const size_t index = offsets_.size() - 1;
    if (nulls_.empty()) nulls_.reserve(offsets_.capacity() / 8 + 1);
    if (nulls_.size() <= index / 8) nulls_.resize(index / 8 + 1);
    nulls_[index / 8] |= 1U << index % 8;
  } else {
    bytes_.append(*text);
  }
  offsets_.push_back(static_cast<int32_t>(bytes_.size()));
}

Result<Values> StringsBuilder::Finish() {
  if (bytes_.size() > limits::kValues) {
    return InvalidArgument(
        "it has more than the {} bytes of text that one array can hold; split the file along a "
        "dimension",
        limits::kValues);
  }
  const int64_t count = std::ssize(offsets_) - 1;
  const auto starts_character = [&](int32_t offset) {
    return (static_cast<uint8_t>(bytes_[offset]) & 0xC0U) != 0x80;
  };
  const bool utf8 =
      IsAscii(bytes_) ||
      (IsUtf8(bytes_) && std::all_of(offsets_.begin(), offsets_.end(), starts_character));
  std::shared_ptr<arrow::Buffer> validity;
  int64_t null_count = 0;
  if (!nulls_.empty()) {
    nulls_.resize((count + 7) / 8);
    for (uint8_t& bits : nulls_) {
      null_count += std::popcount(bits);
      bits = ~bits;
    }
    validity = arrow::Buffer::FromVector(std::move(nulls_));
  }
  return arrow::ArrayData::Make(
      utf8 ? arrow::utf8() : arrow::binary(), count,
      {std::move(validity), arrow::Buffer::FromVector(std::move(offsets_)),
       arrow::Buffer::FromString(std::move(bytes_))},
      null_count);
}

bool HoldsStrings(const arrow::DataType& type) {
  return arrow::is_base_binary_like(type.id()) || arrow::is_binary_view_like(type.id());
}

std::optional<std::string_view> StringAt(const arrow::ArrayData& strings, int64_t index) {
  if (strings.buffers[0] &&
      !arrow::bit_util::GetBit(strings.buffers[0]->data(), strings.offset + index)) {
    return std::nullopt;
  }
  const Type::type id = strings.type->id();
  if (arrow::is_binary_like(id)) return BetweenOffsets<int32_t>(strings, index);
  if (arrow::is_large_binary_like(id)) return BetweenOffsets<int64_t>(strings, index);
  return arrow::util::FromBinaryView(strings.GetValues<arrow::BinaryViewType::c_type>(1)[index],
                                     strings.buffers.data() + 2);
}

Result<Values> StringsAsStored(const File& file, const FileVariable& variable) {
  return SplitStrings(file, variable, false, {});
}

Result<Values> DecodeStrings(const File& file, const FileVariable& variable, const CfAttributes& cf,
                             Coding& coding) {
  if (cf.has_packing() || cf.has_time_units()) return nullptr;
  if (cf.text_encoding != nullptr) {
    const std::optional<Charset> charset = ParseCharset(TextOf(cf.text_encoding).value_or(""));
    if (!charset) return nullptr;
    coding.latin1 = charset == Charset::kLatin1;
  }
  const bool is_str = variable.type == kString || cf.text_encoding != nullptr;
  const std::vector<std::string> fills = FillsThatCanMatch(cf, is_str);
  if (fills.size() > kMaxFillValues) return nullptr;
  ARROW_ASSIGN_OR_RAISE(Values values, SplitStrings(file, variable, coding.latin1, fills));
  if (values->type->id() != Type::STRING) return nullptr;

  for (const std::string& fill : fills) {
    const auto stored = coding.latin1 ? Utf8ToLatin1(fill) : fill;
    const bool fits = stored && (variable.type == kString ||
                                 std::ssize(*stored) <= CharsPerString(file, variable));
    if (fits && !coding.missing) coding.missing = stored;
  }
  const bool is_object = cf.has_mask() || cf.text_encoding != nullptr;
  if (is_object) coding.dtype = is_str ? "object:str" : "object:bytes";
  for (FileAttribute* attr : {cf.fill_value, cf.missing_value, cf.text_encoding, cf.is_unsigned}) {
    Move(attr);
  }
  return values;
}

Result<std::string> RestoreStrings(const arrow::ArrayData& values, const File& file,
                                   const FileVariable& variable) {
  if (!HoldsStrings(*values.type)) {
    return InvalidArgument("values of type {} do not fit the encoding record",
                           values.type->ToString());
  }
  const Coding& coding = variable.coding;
  const size_t width = CharsPerString(file, variable);
  std::string packed(variable.type == kChar ? values.length * width : 0, '\0');
  const bool done = variable.type == kChar && width == 1 && JoinSingleChars(values, coding, packed);
  std::optional<std::string> converted;
  for (int64_t i = 0; !done && i < values.length; ++i) {
    std::optional<std::string_view> text = StringAt(values, i);
    if (!text) {
      text = coding.missing;
    } else if (coding.latin1) {
      converted = Utf8ToLatin1(*text);
      text = converted;
    }
    if (!text || (variable.type == kChar && text->size() > width)) {
      return InvalidArgument("string {} does not fit the encoding record", i);
    }
    if (variable.type == kString) {
      AppendPackedString(text, packed);
    } else {
      text->copy(&packed[i * width], width);
    }
  }
  ARROW_RETURN_NOT_OK(variable.type == kChar ? ApplyNumberFixes(coding.fixes, 1, packed)
                                             : ApplyStringFixes(coding.fixes, packed));
  return packed;
}

}  // namespace lance_nd::netcdf
