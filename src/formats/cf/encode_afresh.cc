#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>
#include <arrow/type_traits.h>

#include "formats/cf/attributes.h"
#include "formats/cf/numbers.h"
#include "formats/cf/rebuild.h"
#include "formats/cf/strings.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/fresh_chunks.h"
#include "model/record/packed.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

using arrow::ArrayData;
using arrow::Type;

std::optional<TypeId> StoredNumberType(const arrow::DataType& type) {
  if (type.id() == Type::BOOL) return kByte;
  if (type.id() == Type::HALF_FLOAT) return kFloat;
  return NumberTypeOf(type);
}

void SetAttribute(FileVariable& variable, const std::string& name, TypeId type,
                  std::string_view packed) {
  std::erase_if(variable.attrs, [&](const FileAttribute& attr) { return attr.name == name; });
  variable.attrs.push_back({name, type, std::string(packed)});
}

/// Numbers stay numbers, and all else becomes text.
Result<FileAttribute> EncodeAttribute(const arrow::Scalar& value, std::string name) {
  ARROW_ASSIGN_OR_RAISE(const Values items, ItemsOf(value));
  if (const auto type = StoredNumberType(*items->type); type && items->GetNullCount() == 0) {
    ARROW_ASSIGN_OR_RAISE(const auto packed, RestoreNumbers(*items, *type, Coding{}));
    return FileAttribute{std::move(name), *type, packed->ToString()};
  }
  FileAttribute attr{std::move(name), arrow::is_list(value.type->id()) ? kString : kChar};
  const auto array = arrow::MakeArray(items);
  for (int64_t i = 0; i < array->length(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const auto item, array->GetScalar(i));
    const std::string text = HoldsStrings(*items->type)
                                 ? std::string(StringAt(*items, i).value_or(""))
                                 : item->ToString();
    if (attr.type == kChar) attr.packed = text;
    if (attr.type == kString) AppendPackedString(text, attr.packed);
  }
  return attr;
}

Result<std::vector<FileAttribute>> EncodeAttributes(const std::vector<Attribute>& row) {
  std::vector<FileAttribute> attrs;
  UniqueNames names;
  for (const Attribute& attr : row) {
    ARROW_ASSIGN_OR_RAISE(attrs.emplace_back(),
                          EncodeAttribute(*attr.value, names.Take(attr.name)));
  }
  return attrs;
}

/// An integer that `values` lack, from the far end of the type. None if they use all.
std::optional<std::string> UnusedInteger(const ArrayData& values, TypeId type) {
  return VisitNumber(type, [&]<typename T>(T) -> std::optional<std::string> {
    const arrow::ArraySpan span(values);
    std::vector<T> used;
    for (int64_t i = 0; i < values.length; ++i) {
      if (span.IsValid(i)) used.push_back(span.GetValues<T>(1)[i]);
    }
    std::sort(used.begin(), used.end());
    constexpr T kLeast = std::numeric_limits<T>::lowest();
    constexpr T kGreatest = std::numeric_limits<T>::max();
    for (T value = std::is_signed_v<T> ? kLeast : kGreatest;;
         value += std::is_signed_v<T> ? 1 : -1) {
      if (!std::binary_search(used.begin(), used.end(), value)) return std::string(BytesOf(value));
      if (value == (std::is_signed_v<T> ? kGreatest : kLeast)) return std::nullopt;
    }
  });
}

Status EncodeNumbers(const ArrayData& values, TypeId type, FileVariable& variable) {
  const bool is_bool = values.type->id() == Type::BOOL;
  Coding coding;
  if (values.GetNullCount() != 0) {
    const FileAttribute* own = Find(variable.attrs, "_FillValue");
    if (own != nullptr && own->type == type && own->packed.size() == WidthOf(type)) {
      coding.missing = own->packed;
    } else if (IsInteger(type)) {
      coding.missing = is_bool ? "\xFF" : UnusedInteger(values, type);
      if (!coding.missing) type = kDouble;
    }
    if (!coding.missing) {
      coding.missing = type == kFloat
                           ? std::string(BytesOf(std::numeric_limits<float>::quiet_NaN()))
                           : std::string(BytesOf(std::numeric_limits<double>::quiet_NaN()));
    }
    SetAttribute(variable, "_FillValue", type, *coding.missing);
  } else if (is_bool) {
    SetAttribute(variable, "dtype", kChar, "bool");
  }
  variable.type = type;
  ARROW_ASSIGN_OR_RAISE(variable.packed, RestoreNumbers(values, type, coding));
  return Status::OK();
}

Status EncodeTimes(const ArrayData& values, FileVariable& variable) {
  constexpr std::pair<std::string_view, std::string_view> kUnits[] = {
      {"seconds", "s"}, {"milliseconds", "ms"}, {"microseconds", "us"}, {"nanoseconds", "ns"}};
  const arrow::DataType& type = *values.type;
  const bool is_date = arrow::is_date(type.id());
  const auto [unit, symbol] =
      kUnits[is_date                        ? arrow::TimeUnit::MILLI
             : type.id() == Type::TIMESTAMP ? static_cast<const arrow::TimestampType&>(type).unit()
             : type.id() == Type::DURATION  ? static_cast<const arrow::DurationType&>(type).unit()
                                            : static_cast<const arrow::TimeType&>(type).unit()];
  if (is_date || type.id() == Type::TIMESTAMP) {
    SetAttribute(variable, "units", kChar,
                 fmt::format("{} since 1970-01-01", type.id() == Type::DATE32 ? "days" : unit));
    SetAttribute(variable, "calendar", kChar, "proleptic_gregorian");
  } else {
    SetAttribute(variable, "units", kChar, unit);
    SetAttribute(variable, "dtype", kChar, fmt::format("timedelta64[{}]", symbol));
  }
  const Values ticks = values.Copy();
  ticks->type = type.byte_width() == sizeof(int32_t) ? arrow::int32() : arrow::int64();
  return EncodeNumbers(*ticks, kInt64, variable);
}

/// A text that `values` lack, for their nulls.
std::string UnusedString(const ArrayData& values) {
  std::set<std::string_view> used;
  for (int64_t i = 0; i < values.length; ++i) {
    if (const auto text = StringAt(values, i)) used.insert(*text);
  }
  std::string unused;
  for (int attempt = 0; used.contains(unused); ++attempt) unused = fmt::format("NA{}", attempt);
  return unused;
}

class Encoder {
 public:
  explicit Encoder(File start = {}) : file(std::move(start)) {
    for (int place = 0; place < std::ssize(file.dims); ++place) {
      const Dimension& dim = file.dims[place];
      if (dim.group != 0) continue;
      dim_names_.Reserve(dim.name);
      dims_.emplace(std::pair(dim.name, dim.size), place);
    }
    for (const FileVariable& variable : file.variables) {
      if (variable.group == 0) variable_names_.Reserve(variable.name);
    }
  }

  Status Add(const Variable& row) {
    FileVariable variable{.name = variable_names_.Take(row.name)};
    int64_t count = 1;
    for (size_t axis = 0; axis < row.dims.size(); ++axis) {
      if (row.shape[axis] < 0) return InvalidArgument("a size is negative");
      variable.dims.push_back(DimensionFor(row.dims[axis], row.shape[axis]));
      count = SaturatingProduct(count, row.shape[axis]);
    }
    if (count != row.values->length()) return InvalidArgument("its values do not fill its shape");
    ARROW_ASSIGN_OR_RAISE(variable.attrs, EncodeAttributes(row.attrs));
    ARROW_RETURN_NOT_OK(EncodeValues(*row.values->data(), variable));
    file.variables.push_back(std::move(variable));
    return Status::OK();
  }

  /// For a variable whose values follow in tiles. Its own `_FillValue` takes the place of nulls.
  Status AddSplit(const Variable& row) {
    constexpr unsigned kDeflateFilter = 1, kShuffleFilter = 2;
    const arrow::DataType& type = *row.values->type();
    FileVariable variable{.name = variable_names_.Take(row.name), .row_name = row.name};
    for (size_t axis = 0; axis < row.dims.size(); ++axis)
      variable.dims.push_back(DimensionFor(row.dims[axis], row.shape[axis]));
    ARROW_ASSIGN_OR_RAISE(variable.attrs, EncodeAttributes(row.attrs));
    const Shape chunk = FreshChunk(row.shape, type.byte_width());
    variable.storage = {.chunks = {chunk.begin(), chunk.end()},
                        .filters = {{kShuffleFilter}, {kDeflateFilter, {1}}}};
    variable.type = NumberTypeOf(type).value_or(kChar);
    if (variable.type == kChar) {
      const int width = type.byte_width();
      variable.dims.push_back(DimensionFor(fmt::format("string{}", width), width));
      variable.storage.chunks.push_back(width);
      variable.coding = {.missing = "", .joined = true};
    } else if (const FileAttribute* fill = Find(variable.attrs, "_FillValue")) {
      variable.coding.missing = fill->packed;
    } else {
      variable.storage.no_fill = true;  // Or readers would take some bytes for missing.
    }
    file.variables.push_back(std::move(variable));
    return Status::OK();
  }

  /// A row may give a dimension the size 1 in some variables. NetCDF needs another name for that.
  int DimensionFor(const std::string& name, int64_t size) {
    const auto [place, is_new] = dims_.try_emplace({name, size}, file.dims.size());
    if (is_new) file.dims.push_back({dim_names_.Take(name), 0, size, size == 0});
    return place->second;
  }

  File file;

 private:
  Status EncodeValues(const ArrayData& values, FileVariable& variable) {
    const Type::type id = values.type->id();
    if (const auto type = StoredNumberType(*values.type))
      return EncodeNumbers(values, *type, variable);
    if (HoldsStrings(*values.type)) return EncodeStrings(values, variable);
    if (arrow::is_temporal(id) || id == Type::DURATION) return EncodeTimes(values, variable);
    return InvalidArgument("CF NetCDF has no form for its type {}; project it away",
                           values.type->ToString());
  }

  /// NetCDF strings are UTF-8 and end at a NUL, so any other bytes become chars.
  Status EncodeStrings(const ArrayData& values, FileVariable& variable) {
    size_t longest = 1;
    variable.type = kString;
    for (int64_t i = 0; i < values.length; ++i) {
      const std::string_view text = StringAt(values, i).value_or("");
      longest = std::max(longest, text.size());
      if (!IsUtf8(text) || text.find('\0') != std::string_view::npos) variable.type = kChar;
    }
    if (variable.type == kChar) {
      variable.dims.push_back(DimensionFor(fmt::format("string{}", longest), longest));
      variable.coding.joined = true;
      ARROW_RETURN_NOT_OK(CheckFitsInCell(file, variable));
      char_bytes_ += file.CountOf(variable);
      ARROW_RETURN_NOT_OK(CheckFitsInMemory(char_bytes_));
    }
    if (values.GetNullCount() != 0) {
      variable.coding.missing = variable.type == kChar ? "" : UnusedString(values);
      std::string fill(variable.type == kChar ? 1 : 0, '\0');
      if (variable.type == kString) AppendPackedString(variable.coding.missing, fill);
      SetAttribute(variable, "_FillValue", variable.type, fill);
    }
    ARROW_ASSIGN_OR_RAISE(std::string packed, RestoreStrings(values, file, variable));
    variable.packed = arrow::Buffer::FromString(std::move(packed));
    return Status::OK();
  }

  /// One long string makes all others as long.
  int64_t char_bytes_ = 0;
  UniqueNames variable_names_;
  UniqueNames dim_names_;
  std::map<std::pair<std::string, int64_t>, int> dims_;
};

bool HaveClassicTypes(const std::vector<FileAttribute>& attrs) {
  return std::ranges::all_of(attrs, [](const FileAttribute& attr) { return attr.type <= kDouble; });
}

bool FitsClassicModel(const File& file, const FileVariable& variable) {
  const auto is_misplaced = [&](const int& dim) {
    return file.dims[dim].size == 0 || (file.dims[dim].unlimited && &dim != variable.dims.data());
  };
  return variable.type <= kDouble && HaveClassicTypes(variable.attrs) &&
         std::ranges::none_of(variable.dims, is_misplaced);
}

}  // namespace

Status AddAfresh(std::span<const Variable* const> variables, File& file) {
  Encoder encoder(std::move(file));
  for (const Variable* row : variables) {
    ARROW_RETURN_NOT_OK(At(fmt::format("variable '{}'", row->name), encoder.Add(*row)));
    if (!FitsClassicModel(encoder.file, encoder.file.variables.back()))
      encoder.file.format = Format::kNetcdf4;
  }
  file = std::move(encoder.file);
  std::ranges::stable_partition(file.variables,
                                [](const FileVariable& one) { return one.group == 0; });
  return Status::OK();
}

Status AddAfresh(const std::vector<Attribute>& row, Format& format,
                 std::vector<FileAttribute>& attrs) {
  ARROW_ASSIGN_OR_RAISE(std::vector<FileAttribute> added, EncodeAttributes(row));
  if (!HaveClassicTypes(added)) format = Format::kNetcdf4;
  for (FileAttribute& attr : added) {
    if (Find(attrs, attr.name) == nullptr) attrs.push_back(std::move(attr));
  }
  return Status::OK();
}

Result<File> EncodeAfresh(const Dataset& dataset, std::span<const std::string> split) {
  Encoder encoder;
  // The full size of a dimension gets its plain name.
  for (const Variable& row : dataset.variables) {
    for (size_t axis = 0; axis < row.dims.size(); ++axis) {
      if (row.shape[axis] != 1) encoder.DimensionFor(row.dims[axis], row.shape[axis]);
    }
  }
  for (const Variable& row : dataset.variables) {
    const bool is_split = std::ranges::count(split, row.name) > 0;
    ARROW_RETURN_NOT_OK(At(fmt::format("variable '{}'", row.name),
                           is_split ? encoder.AddSplit(row) : encoder.Add(row)));
  }
  ARROW_ASSIGN_OR_RAISE(encoder.file.groups[0].attrs, EncodeAttributes(dataset.attrs));
  return std::move(encoder.file);
}

}  // namespace lance_nd::netcdf
