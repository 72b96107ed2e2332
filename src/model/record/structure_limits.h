#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/errors.h"
#include "base/limits.h"
#include "model/record/file.h"

/// What a NetCDF file may hold. Ingest checks the file and export its encoding record in the same
/// way, so that what went in can come out. See docs/limits.md.
namespace lance_nd::netcdf {

/// Each of groups, dimensions, types and variables.
inline constexpr int64_t kMaxDefinitions = 100'000;
/// In all. The members of a compound count as attributes wherever it is used.
inline constexpr int64_t kMaxAttributes = 1'000'000;
/// Of one variable, or of all groups together, since a table looks through them one by one.
inline constexpr int64_t kMaxAttributesOfOne = 32'768;
/// Names and attribute values, as the row spells them out.
inline constexpr int64_t kMaxHeaderBytes = int64_t{256} << 20U;
inline constexpr int kMaxGroupDepth = 64;
/// A table puts a variable, its attributes and a list around a type.
inline constexpr int kMaxTypeLevels = limits::kNesting - 3;
/// Of a data variable and an auxiliary coordinate in its group.
inline constexpr int64_t kMaxCoordinatePairs = 10'000'000;

/// The start of a name, as a message can show it.
std::string ShownName(std::string_view name);

/// "it has more than the limit of `limit` `things`".
Status PastLimit(int64_t limit, std::string_view things);
Status HeaderTooLarge();
Status GroupsTooDeep();
Status TooManyDimensions(std::string_view variable);
Status TypeTooDeep(std::string_view name);
Status NameTooLong(std::string_view name, size_t limit);

/// Adds up the structure of a file as it is parsed, and refuses it at the first limit.
class StructureCheck {
 public:
  explicit StructureCheck(const File& file) : file_(file) {}

  /// The groups, dimensions and types. They come before all else, and make it safe to walk them.
  Status AddDefinitions();
  Status AddGroupAttributes(int group);
  Status AddVariable(const FileVariable& variable);

 private:
  struct Nesting {
    int levels = 1;
    int64_t members = 0;
    int64_t name_bytes = 0;
  };

  Nesting NestingOf(TypeId type) const;
  Status AddType(const UserType& type);
  Status AddAttributes(const std::vector<FileAttribute>& attrs, int group);
  Status AddName(std::string_view name, int group);
  /// Counts the members of `type`, and `bytes` more.
  Status AddUse(TypeId type, int64_t bytes);

  const File& file_;
  std::vector<size_t> path_bytes_;
  std::vector<Nesting> types_;
  int64_t variables_ = 0;
  int64_t attributes_ = 0;
  int64_t group_attributes_ = 0;
  int64_t header_bytes_ = 0;
};

/// Checks all of the file.
Status CheckStructure(const File& file);

}  // namespace lance_nd::netcdf
