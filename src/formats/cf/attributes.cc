#include "formats/cf/attributes.h"

#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "formats/cf/cf_attributes.h"
#include "formats/cf/nested.h"
#include "formats/cf/strings.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using ScalarPointer = std::shared_ptr<arrow::Scalar>;

constexpr size_t kMaxCachedBytes = 4 * 1024 * 1024;
constexpr size_t kBytesPerCached = 256;

Result<ScalarPointer> MakeValue(const File& file, const FileAttribute& attr) {
  if (std::optional<std::string> text = TextOf(&attr)) {
    return std::make_shared<arrow::StringScalar>(std::move(*text));
  }
  if (attr.packed.empty()) return nullptr;
  std::string packed = attr.packed;
  if (attr.type == kString) {
    packed.clear();
    for (PackedReader strings(attr.packed); !strings.done();) {
      AppendPackedString(ToUtf8(strings.String().value_or("")), packed);
    }
  }
  ARROW_ASSIGN_OR_RAISE(const Values items, NestedAsStored(file, attr.type, packed));
  std::shared_ptr<arrow::Array> array = arrow::MakeArray(items);
  if (array->length() == 1) return array->GetScalar(0);
  return std::make_shared<arrow::ListScalar>(std::move(array));
}

Result<ScalarPointer> Convert(const File& file, FileAttribute& attr) {
  ARROW_ASSIGN_OR_RAISE(ScalarPointer value, MakeValue(file, attr));
  // One vlen and a list of numbers look alike, so user types do not take the way back.
  attr.literal = !value || attr.type >= kFirstUserType;
  if (attr.literal) return value;
  if (attr.type == kChar) {
    attr.padding = attr.packed.size() - WithoutTrailingNuls(attr.packed).size();
  }
  ARROW_ASSIGN_OR_RAISE(const std::string restored, RestoreAttribute(*value, file, attr));
  attr.literal = restored != attr.packed;
  if (attr.literal) attr.padding = 0;
  return value;
}

}  // namespace

Result<ScalarPointer> AttributeConverter::ToRow(const File& file, FileAttribute& attr) {
  if (attr.type >= kFirstUserType) return Convert(file, attr);
  if (const auto match = known_[attr.type].find(attr.packed); match != known_[attr.type].end()) {
    const Known& known = match->second;
    attr.literal = known.literal;
    attr.padding = known.padding;
    return known.value;
  }
  ARROW_ASSIGN_OR_RAISE(ScalarPointer value, Convert(file, attr));
  if (known_bytes_ > kMaxCachedBytes) {
    known_ = {};
    known_bytes_ = 0;
  }
  known_[attr.type].emplace(attr.packed, Known{value, attr.literal, attr.padding});
  known_bytes_ += attr.packed.size() + kBytesPerCached;
  return value;
}

Result<std::shared_ptr<arrow::ArrayData>> ItemsOf(const arrow::Scalar& value) {
  if (value.is_valid && arrow::is_list(value.type->id())) {
    return static_cast<const arrow::BaseListScalar&>(value).value->data();
  }
  ARROW_ASSIGN_OR_RAISE(const auto array, arrow::MakeArrayFromScalar(value, 1));
  return array->data();
}

Result<std::string> RestoreAttribute(const arrow::Scalar& value, const File& file,
                                     const FileAttribute& attr) {
  if (attr.type != kChar) {
    ARROW_ASSIGN_OR_RAISE(const Values items, ItemsOf(value));
    return RestoreNested(*items, file, attr.type);
  }
  if (!HoldsStrings(*value.type)) {
    return InvalidArgument("a value of type {} does not fit the encoding record",
                           value.type->ToString());
  }
  std::string packed(static_cast<const arrow::BaseBinaryScalar&>(value).view());
  packed.append(attr.padding, '\0');
  return packed;
}

}  // namespace lance_nd::netcdf
