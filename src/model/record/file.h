#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "model/time/calendar.h"

/// A NetCDF file in memory, with notes on how it maps to a row. The encoding record is this model
/// less what the row holds.
///
/// Values of every type are *packed*: numbers little-endian, a compound as its members without
/// gaps, a string or vlen as a 32-bit count and then its bytes or items.
namespace lance_nd::netcdf {

using model::Calendar;
using model::FloorDivide;
using model::Int128;
using model::kNanosPerDay;
using model::kNanosPerSecond;

static_assert(std::endian::native == std::endian::little);

/// For a function that loops over all values: also compiles it, with all that it calls, for AVX2.
/// That has no fused multiply-add, so the results are the same.
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define LANCE_ND_VECTORISED __attribute__((target_clones("avx2", "default"), flatten))
#else
#define LANCE_ND_VECTORISED
#endif

/// The count of a string that is a null pointer, which NetCDF tells from an empty one.
inline constexpr uint32_t kNullString = std::numeric_limits<uint32_t>::max();

/// NetCDF's own numbers for the atomic types; from `kFirstUserType` on, a place in `File::types`.
using TypeId = int;
inline constexpr TypeId kByte = 1, kChar = 2, kShort = 3, kInt = 4, kFloat = 5, kDouble = 6,
                        kUByte = 7, kUShort = 8, kUInt = 9, kInt64 = 10, kUInt64 = 11, kString = 12,
                        kFirstUserType = 32;

constexpr bool IsNumber(TypeId type) { return type >= kByte && type <= kUInt64 && type != kChar; }
constexpr bool IsFloat(TypeId type) { return type == kFloat || type == kDouble; }
constexpr bool IsInteger(TypeId type) { return IsNumber(type) && !IsFloat(type); }
constexpr bool IsText(TypeId type) { return type == kChar || type == kString; }

/// Of a number or a char.
constexpr int WidthOf(TypeId type) {
  constexpr int kWidths[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
  return kWidths[type];
}

/// Calls `visit` with a zero of the C++ type of a number type.
template <typename Visitor>
decltype(auto) VisitNumber(TypeId type, Visitor&& visit) {
  // NOLINTBEGIN(bugprone-branch-clone)
  switch (type) {
    case kByte:
      return visit(int8_t{});
    case kShort:
      return visit(int16_t{});
    case kInt:
      return visit(int32_t{});
    case kInt64:
      return visit(int64_t{});
    case kUShort:
      return visit(uint16_t{});
    case kUInt:
      return visit(uint32_t{});
    case kUInt64:
      return visit(uint64_t{});
    case kFloat:
      return visit(float{});
    case kDouble:
      return visit(double{});
    default:
      return visit(uint8_t{});
  }
  // NOLINTEND(bugprone-branch-clone)
}

template <typename T>
T LoadAt(const void* values, int64_t index = 0) {
  T value;
  std::memcpy(static_cast<void*>(&value), static_cast<const char*>(values) + index * sizeof value,
              sizeof value);
  return value;
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// The name of an atomic type in the encoding record, such as "f4".
std::string_view TypeName(TypeId type);
const std::shared_ptr<arrow::DataType>& ArrowTypeOf(TypeId number_type);
std::optional<TypeId> NumberTypeOf(const arrow::DataType& type);

enum class Format { kClassic, k64BitOffset, k64BitData, kNetcdf4, kNetcdf4Classic };

constexpr bool IsHdf5(Format format) { return format >= Format::kNetcdf4; }

/// Where an attribute goes. Unless that is the row, the record holds its value.
enum class Place {
  kRow,
  /// xarray moves it to `.encoding`.
  kEncoding,
  /// xarray shows it as an attribute, but the row cannot hold it.
  kRecord,
  /// xarray discards it.
  kHidden,
};

struct FileAttribute {
  std::string name;
  TypeId type = kChar;
  std::string packed;

  Place place = Place::kRow;
  /// Empty if it is the name, after the path of the group for a group's attribute.
  std::string row_name;
  /// The record holds the value, since the row has none or only a likeness.
  bool literal = false;
  /// NULs after the row's text.
  size_t padding = 0;

  std::string NameInRow(const std::string& path) const {
    return row_name.empty() ? path + name : row_name;
  }
};

struct Group {
  std::string name;
  /// An earlier group. The root is the first, and its own parent.
  int parent = 0;
  std::vector<FileAttribute> attrs;
};

struct Dimension {
  static constexpr int64_t kUnknownSize = -1;

  std::string name;
  int group = 0;
  int64_t size = kUnknownSize;
  bool unlimited = false;
};

struct UserType {
  enum class Class { kEnum, kOpaque, kVlen, kCompound };
  struct Member {
    std::string name;
    /// Of an enum's member: its value, packed.
    std::string value;
    TypeId type = 0;
    size_t offset = 0;
    std::vector<int> shape;

    int64_t Count() const;
  };

  std::string name;
  int group = 0;
  Class type_class = Class::kEnum;
  /// In libnetcdf's memory.
  size_t size = 0;
  /// Of an enum or a vlen. A type refers only to earlier ones.
  TypeId base = 0;
  std::vector<Member> members;
};

/// How NetCDF-4 lays out a variable.
struct Storage {
  struct Filter {
    unsigned id = 0;
    std::vector<unsigned> parameters;
  };

  /// Empty unless chunked.
  std::vector<size_t> chunks;
  bool compact = false;
  bool no_fill = false;
  bool big_endian = false;
  std::vector<Filter> filters;
};

/// A stored number `n` stands for the time `epoch_ns + n * step_ns`.
struct TimeScale {
  int64_t step_ns = 1;
  /// From 1970-01-01 in `calendar`.
  Int128 epoch_ns = 0;
  /// A model calendar, or `kProleptic` for all those that count real days.
  Calendar calendar = Calendar::kProleptic;
};

struct Packing {
  double scale = 1;
  double offset = 0;
};

/// How the row's values lead back to the stored ones.
struct Coding {
  /// What xarray makes of the variable, if not the stored type. Export does not need it.
  std::string_view dtype;
  /// The variable from which this one takes its time units and calendar.
  std::optional<int> bounds_of;
  bool raw = false;

  /// What is stored for a null or NaN: a packed number, or the bytes of a text.
  std::optional<std::string> missing;
  std::optional<Packing> packing;
  std::optional<TimeScale> time;
  /// The last dimension became the characters of strings.
  bool joined = false;
  bool latin1 = false;
  /// Corrections for the values that the above do not restore; see `fixes.h`.
  std::string fixes;
  /// Decoding has made sure that there are none, and may have overwritten the stored values.
  bool needs_no_fixes = false;
};

struct FileVariable {
  std::string name;
  int group = 0;
  TypeId type = kByte;
  /// Places in `File::dims`.
  std::vector<int> dims;
  std::vector<FileAttribute> attrs;
  Storage storage;
  std::shared_ptr<arrow::Buffer> packed;

  /// Empty if it is the name after the path of the group.
  std::string row_name;
  Coding coding;
  /// Once read from a record: variables of one form differ only in name, dimensions and fixes.
  int form = 0;
};

struct File {
  Format format = Format::kNetcdf4;
  /// The row was made without CF decoding.
  bool raw = false;
  std::vector<Group> groups{1};
  std::vector<Dimension> dims;
  std::vector<UserType> types;
  /// Those of a group follow each other.
  std::vector<FileVariable> variables;

  const UserType& user_type(TypeId type) const { return types[type - kFirstUserType]; }
  /// The integer type of an enum, and any other type itself.
  TypeId Underlying(TypeId type) const;
  /// "outer/inner/", and "" for the root.
  std::string GroupPath(int group) const;
  std::string NameInRow(const FileVariable& variable) const;
  /// The product of the sizes, or the largest `int64_t` if that overflows.
  int64_t CountOf(const FileVariable& variable) const;
};

int64_t SaturatingProduct(int64_t a, int64_t b);
int64_t SaturatingSum(int64_t a, int64_t b);

}  // namespace lance_nd::netcdf
