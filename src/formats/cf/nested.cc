#include "formats/cf/nested.h"

#include <utility>
#include <vector>

#include <arrow/array/data.h>
#include <arrow/buffer.h>

#include "base/limits.h"
#include "formats/cf/strings.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using arrow::ArrayData;
using arrow::Type;
using Class = UserType::Class;
using Member = UserType::Member;

std::vector<std::string> FieldNames(const UserType& compound) {
  UniqueNames unique;
  std::vector<std::string> names;
  names.reserve(compound.members.size());
  for (const Member& member : compound.members) names.push_back(unique.Take(member.name));
  return names;
}

Result<Values> MakeList(const File& file, TypeId item_type, std::string_view items,
                        const std::vector<int64_t>& sizes) {
  std::vector<int32_t> offsets{0};
  for (const int64_t size : sizes) {
    if (size > limits::kValues - offsets.back()) {
      return InvalidArgument(
          "it has more than the {} values that one array can hold; split the file along a "
          "dimension",
          limits::kValues);
    }
    offsets.push_back(static_cast<int32_t>(offsets.back() + size));
  }
  ARROW_ASSIGN_OR_RAISE(Values child, NestedAsStored(file, item_type, items));
  return ArrayData::Make(arrow::list(child->type), std::ssize(sizes),
                         {nullptr, arrow::Buffer::FromVector(std::move(offsets))}, {child}, 0);
}

Result<Values> CharsAsStrings(std::string_view chars, size_t width) {
  StringsBuilder builder(chars.size() / width);
  for (PackedReader reader(chars); !reader.done();) {
    builder.Append(WithoutTrailingNuls(reader.Take(width)));
  }
  return builder.Finish();
}

Result<Values> MemberAsStored(const File& file, const Member& member, std::string_view column,
                              int64_t count) {
  if (member.type == kChar) return CharsAsStrings(column, member.Count());
  if (member.shape.empty()) return NestedAsStored(file, member.type, column);
  return MakeList(file, member.type, column, std::vector<int64_t>(count, member.Count()));
}

Result<Values> CompoundAsStored(const File& file, const UserType& compound, std::string_view packed,
                                int64_t count) {
  std::vector<std::string> columns(compound.members.size());
  PackedReader reader(packed);
  for (int64_t row = 0; row < count; ++row) {
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i] += reader.Values(file, compound.members[i].type, compound.members[i].Count());
    }
  }
  const std::vector<std::string> names = FieldNames(compound);
  arrow::FieldVector fields;
  arrow::ArrayDataVector children;
  for (size_t i = 0; i < columns.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(Values child,
                          MemberAsStored(file, compound.members[i], columns[i], count));
    fields.push_back(arrow::field(names[i], child->type));
    children.push_back(std::move(child));
  }
  return ArrayData::Make(arrow::struct_(fields), count, {nullptr}, std::move(children), 0);
}

Status Misfit(const ArrayData& values) {
  return InvalidArgument("values of type {} do not fit the encoding record",
                         values.type->ToString());
}

Result<std::string> RestoreChars(const ArrayData& strings, size_t width) {
  if (!HoldsStrings(*strings.type)) return Misfit(strings);
  std::string packed(strings.length * width, '\0');
  for (int64_t i = 0; i < strings.length; ++i) {
    const std::string_view text = StringAt(strings, i).value_or("");
    if (text.size() > width) return Misfit(strings);
    text.copy(&packed[i * width], width);
  }
  return packed;
}

/// The packed items of all lists. With no `fixed_size`, each list's count comes before its items.
Result<std::string> RestoreLists(const ArrayData& lists, const File& file, TypeId item_type,
                                 std::optional<int64_t> fixed_size) {
  if (lists.type->id() != Type::LIST) return Misfit(lists);
  if (lists.length == 0) return std::string();
  const int32_t* offsets = lists.GetValues<int32_t>(1);
  for (int64_t i = 0; fixed_size && i < lists.length; ++i) {
    if (offsets[i + 1] - offsets[i] != *fixed_size) return Misfit(lists);
  }
  const Values items = lists.child_data[0]->Slice(offsets[0], offsets[lists.length] - offsets[0]);
  ARROW_ASSIGN_OR_RAISE(const std::string packed_items, RestoreNested(*items, file, item_type));
  PackedReader reader(packed_items);
  std::string packed;
  for (int64_t i = 0; i < lists.length; ++i) {
    const uint32_t size = offsets[i + 1] - offsets[i];
    if (!fixed_size) packed += BytesOf(size);
    packed += reader.Values(file, item_type, size);
  }
  return packed;
}

Result<std::string> RestoreMember(const ArrayData& column, const File& file, const Member& member) {
  if (member.type == kChar) return RestoreChars(column, member.Count());
  if (member.shape.empty()) return RestoreNested(column, file, member.type);
  return RestoreLists(column, file, member.type, member.Count());
}

Result<std::string> RestoreCompound(const ArrayData& structs, const File& file,
                                    const UserType& compound) {
  if (structs.type->id() != Type::STRUCT) return Misfit(structs);
  const std::vector<std::string> names = FieldNames(compound);
  std::vector<std::string> columns(names.size());
  std::vector<PackedReader> readers;
  for (size_t i = 0; i < names.size(); ++i) {
    const int field = static_cast<const arrow::StructType&>(*structs.type).GetFieldIndex(names[i]);
    if (field < 0) return Misfit(structs);
    const Values column = structs.child_data[field]->Slice(structs.offset, structs.length);
    ARROW_ASSIGN_OR_RAISE(columns[i], RestoreMember(*column, file, compound.members[i]));
    readers.emplace_back(columns[i]);
  }
  std::string packed;
  for (int64_t row = 0; row < structs.length; ++row) {
    for (size_t i = 0; i < names.size(); ++i) {
      packed += readers[i].Values(file, compound.members[i].type, compound.members[i].Count());
    }
  }
  return packed;
}

/// Of the vlens within the values, since all else lies in the values' own memory.
int64_t BytesPointedTo(const ArrayData& values, const File& file, TypeId type) {
  if (type < kFirstUserType) return 0;
  const UserType& user = file.user_type(type);
  if (user.type_class == Class::kVlen && values.type->id() == Type::LIST) {
    return BytesOnceRestored(*values.child_data[0], file, user.base);
  }
  if (user.type_class != Class::kCompound || values.type->id() != Type::STRUCT) return 0;
  const std::vector<std::string> names = FieldNames(user);
  int64_t bytes = 0;
  for (size_t i = 0; i < names.size(); ++i) {
    const int field = static_cast<const arrow::StructType&>(*values.type).GetFieldIndex(names[i]);
    if (field < 0) continue;
    const Member& member = user.members[i];
    const ArrayData& column = *values.child_data[field];
    const bool is_array = !member.shape.empty() && column.type->id() == Type::LIST;
    bytes = SaturatingSum(
        bytes, BytesPointedTo(is_array ? *column.child_data[0] : column, file, member.type));
  }
  return bytes;
}

}  // namespace

int64_t BytesOnceRestored(const ArrayData& values, const File& file, TypeId type) {
  return SaturatingSum(SaturatingProduct(values.length, MemorySize(file, type)),
                       BytesPointedTo(values, file, type));
}

Result<Values> NestedAsStored(const File& file, TypeId type, std::string_view packed) {
  type = file.Underlying(type);
  if (type == kChar) return CharsAsStrings(packed, 1);
  const std::optional<int64_t> count = CountPacked(file, type, packed);
  if (!count) return InvalidArgument("its values do not fit its type");
  PackedReader reader(packed);
  if (type == kString) {
    StringsBuilder builder(*count);
    while (!reader.done()) builder.Append(reader.String());
    return builder.Finish();
  }
  if (const std::optional<size_t> size = PlainSize(file, type)) {
    ARROW_ASSIGN_OR_RAISE(auto copy, arrow::Buffer(packed).CopySlice(0, packed.size()));
    if (IsNumber(type)) return NumbersAsStored(type, std::move(copy));
    return ArrayData::Make(arrow::fixed_size_binary(*size), *count, {nullptr, std::move(copy)}, 0);
  }
  const UserType& user = file.user_type(type);
  if (user.type_class == Class::kCompound) return CompoundAsStored(file, user, packed, *count);
  std::vector<int64_t> sizes(*count);
  std::string items;
  for (int64_t& size : sizes) {
    size = reader.Count();
    items += reader.Values(file, user.base, size);
  }
  return MakeList(file, user.base, items, sizes);
}

Result<std::string> RestoreNested(const ArrayData& values, const File& file, TypeId type) {
  type = file.Underlying(type);
  if (type == kChar) return RestoreChars(values, 1);
  if (IsNumber(type)) {
    ARROW_ASSIGN_OR_RAISE(const auto packed, RestoreNumbers(values, type, Coding{}));
    return packed->ToString();
  }
  if (type == kString) {
    if (!HoldsStrings(*values.type)) return Misfit(values);
    std::string packed;
    for (int64_t i = 0; i < values.length; ++i) AppendPackedString(StringAt(values, i), packed);
    return packed;
  }
  const UserType& user = file.user_type(type);
  if (user.type_class == Class::kCompound) return RestoreCompound(values, file, user);
  if (user.type_class == Class::kVlen) return RestoreLists(values, file, user.base, std::nullopt);
  if (values.type->id() != Type::FIXED_SIZE_BINARY || values.type->byte_width() != user.size) {
    return Misfit(values);
  }
  if (values.length == 0) return std::string();
  return std::string(values.GetValues<char>(1, values.offset * user.size),
                     values.length * user.size);
}

}  // namespace lance_nd::netcdf
