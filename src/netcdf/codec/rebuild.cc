#include "netcdf/codec/rebuild.h"

#include <algorithm>
#include <map>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

#include "netcdf/codec/attributes.h"
#include "netcdf/codec/fixes.h"
#include "netcdf/codec/nested.h"
#include "netcdf/codec/numbers.h"
#include "netcdf/codec/packed.h"
#include "netcdf/codec/record.h"
#include "netcdf/codec/strings.h"

namespace lance_nd::netcdf {
namespace {

Status FillAttributes(const std::vector<Attribute>& row, const std::string& prefix,
                      const File& file, std::vector<FileAttribute>& attrs) {
  std::vector<FileAttribute> filled;
  for (FileAttribute& attr : attrs) {
    if (!attr.literal) {
      const std::string name = attr.row_name.empty() ? prefix + attr.name : attr.row_name;
      const Attribute* held = Find(row, name);
      if (held == nullptr || !held->value->is_valid) continue;
      auto packed = RestoreAttribute(*held->value, file, attr);
      if (!packed.ok()) return At(fmt::format("attribute '{}'", name), packed.status());
      attr.packed = std::move(*packed);
    }
    filled.push_back(std::move(attr));
  }
  attrs = std::move(filled);
  return Status::OK();
}

Status TakeSizes(const Variable& row, const FileVariable& variable, File& file) {
  if (row.shape.size() + (variable.coding.joined ? 1 : 0) != variable.dims.size()) {
    return InvalidArgument("its dimensions do not fit the encoding record");
  }
  int64_t count = 1;
  for (size_t axis = 0; axis < row.shape.size(); ++axis) {
    Dimension& dim = file.dims[variable.dims[axis]];
    if (dim.size == Dimension::kUnknownSize) dim.size = row.shape[axis];
    const int64_t least = dim.unlimited || IsHdf5(file.format) ? 0 : 1;
    if (dim.size != row.shape[axis] || dim.size < least) {
      return InvalidArgument("the size of '{}' does not fit the rest of the row", row.dims[axis]);
    }
    count = SaturatingProduct(count, dim.size);
  }
  if (count != row.values->length()) return InvalidArgument("its values do not fill its shape");
  return CheckFitsInCell(file, variable);
}

Result<std::shared_ptr<arrow::Buffer>> RestoreValues(const arrow::ArrayData& values,
                                                     const File& file,
                                                     const FileVariable& variable) {
  const TypeId type = file.Underlying(variable.type);
  if (IsNumber(type)) return RestoreNumbers(values, type, variable.coding);
  ARROW_ASSIGN_OR_RAISE(std::string packed, IsText(type) ? RestoreStrings(values, file, variable)
                                                         : RestoreNested(values, file, type));
  if (!IsText(type)) ARROW_RETURN_NOT_OK(ApplyNumberFixes(variable.coding.fixes, 1, packed));
  if (CountPacked(file, type, packed) != file.CountOf(variable)) {
    return InvalidArgument("its values do not fit the encoding record");
  }
  return arrow::Buffer::FromString(std::move(packed));
}

Status FillVariable(const Variable& row, FileVariable& variable, File& file) {
  ARROW_RETURN_NOT_OK(TakeSizes(row, variable, file));
  ARROW_ASSIGN_OR_RAISE(variable.packed, RestoreValues(*row.values->data(), file, variable));
  return FillAttributes(row.attrs, "", file, variable.attrs);
}

/// Those that only variables which were projected away had a size for.
void DropUnknownDimensions(File& file) {
  std::vector<int> new_places(file.dims.size());
  std::vector<Dimension> known;
  for (size_t dim = 0; dim < file.dims.size(); ++dim) {
    new_places[dim] = static_cast<int>(known.size());
    if (file.dims[dim].size != Dimension::kUnknownSize) known.push_back(file.dims[dim]);
  }
  file.dims = std::move(known);
  for (FileVariable& variable : file.variables) {
    for (int& dim : variable.dims) dim = new_places[dim];
  }
}

}  // namespace

Result<File> Rebuild(const Dataset& dataset) {
  ARROW_ASSIGN_OR_RAISE(File file, ReadRecord(dataset.encoding));
  for (int group = 0; group < std::ssize(file.groups); ++group) {
    ARROW_RETURN_NOT_OK(
        FillAttributes(dataset.attrs, file.GroupPath(group), file, file.groups[group].attrs));
  }

  std::map<std::string_view, const Variable*> unclaimed;
  for (const Variable& row : dataset.variables) unclaimed.emplace(row.name, &row);
  for (FileVariable& variable : std::exchange(file.variables, {})) {
    const auto row =
        unclaimed.extract(variable.row_name.empty() ? file.GroupPath(variable.group) + variable.name
                                                    : variable.row_name);
    if (!row) continue;
    const Status status = FillVariable(*row.mapped(), variable, file);
    if (!status.ok()) return At(fmt::format("variable '{}'", row.key()), status);
    file.variables.push_back(std::move(variable));
  }
  if (!unclaimed.empty()) {
    return InvalidArgument("variable '{}' is not in the row's encoding record",
                           unclaimed.begin()->first);
  }
  DropUnknownDimensions(file);
  return file;
}

}  // namespace lance_nd::netcdf
