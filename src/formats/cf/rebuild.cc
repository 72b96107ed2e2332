#include "formats/cf/rebuild.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

#include "formats/cf/attributes.h"
#include "formats/cf/cf_attributes.h"
#include "formats/cf/decode.h"
#include "formats/cf/nested.h"
#include "formats/cf/numbers.h"
#include "formats/cf/strings.h"
#include "model/layout.h"
#include "model/record/fixes.h"
#include "model/record/packed.h"
#include "model/record/record.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

/// Gives the attributes of a record their values from the row, and drops those that it lacks.
class AttributeFiller {
 public:
  explicit AttributeFiller(const File& file) : file_(file) {}

  void TakeFrom(const std::vector<Attribute>& row) {
    // A new map, since clearing one that was large once costs that much every time.
    held_ = decltype(held_)(row.size());
    taken_.clear();
    lacks_some_ = false;
    for (const Attribute& attr : row) held_.emplace(attr.name, attr.value.get());
  }

  Status Fill(const std::string& prefix, std::vector<FileAttribute>& attrs) {
    for (FileAttribute& attr : std::exchange(attrs, {})) {
      if (attr.literal && IsCorrected(prefix, attr))
        attr = {attr.name, attr.type, "", attr.place, attr.row_name};
      if (!attr.literal) {
        const std::string name = attr.NameInRow(prefix);
        const auto held = held_.find(name);
        lacks_some_ |= held == held_.end();
        if (held == held_.end() || !held->second->is_valid) continue;
        taken_.push_back(held->first);
        const Status status = Restore(*held->second, attr);
        if (!status.ok()) return At(fmt::format("attribute '{}'", name), status);
      }
      attrs.push_back(std::move(attr));
    }
    return Status::OK();
  }

  /// If the row lacks one that its record names, it may have it under another name.
  std::vector<Attribute> Renamed(std::vector<Attribute> row) const {
    const std::set<std::string_view> taken(taken_.begin(), taken_.end());
    std::erase_if(row, [&](const Attribute& attr) {
      return taken.contains(attr.name) ||
             std::ranges::count(model::kSourceAttributes, attr.name) > 0;
    });
    return row;
  }

  bool lacks_some() const { return lacks_some_; }

 private:
  /// Whether the row's text is no longer a likeness of the record's, since it has been updated.
  bool IsCorrected(const std::string& prefix, const FileAttribute& attr) const {
    if (attr.place != Place::kRow || !IsText(attr.type)) return false;
    const auto held = held_.find(attr.NameInRow(prefix));
    const std::optional<std::string> likeness = TextOf(&attr);
    // A plain text is in the record only to overrule the row's, as the units of a model's times do.
    if (likeness == attr.packed) return false;
    return held != held_.end() && likeness && held->second->type->id() == arrow::Type::STRING &&
           held->second->ToString() != *likeness;
  }

  /// A record can name the same value many times, or give it a huge type.
  Status Restore(const arrow::Scalar& value, FileAttribute& attr) {
    if (attr.type >= kFirstUserType) {
      ARROW_ASSIGN_OR_RAISE(const Values items, ItemsOf(value));
      bytes_ = SaturatingSum(bytes_, BytesOnceRestored(*items, file_, attr.type));
      if (bytes_ > kMaxHeaderBytes) return HeaderTooLarge();
    }
    ARROW_ASSIGN_OR_RAISE(attr.packed, RestoreAttribute(value, file_, attr));
    bytes_ += std::ssize(attr.packed);
    return bytes_ > kMaxHeaderBytes ? HeaderTooLarge() : Status::OK();
  }

  const File& file_;
  std::unordered_map<std::string_view, const arrow::Scalar*> held_;
  std::vector<std::string_view> taken_;
  bool lacks_some_ = false;
  int64_t bytes_ = 0;
};

Status TakeSizes(const Variable& row, bool is_split, const FileVariable& variable, File& file) {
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
  if (is_split) {
    const TypeId type = file.Underlying(variable.type);
    return IsNumber(type) || type == kChar ? Status::OK()
                                           : InvalidArgument("its type cannot be in parts");
  }
  if (count != row.values->length()) return InvalidArgument("its values do not fill its shape");
  return CheckFitsInCell(file, variable);
}

int64_t BytesToRestore(const arrow::ArrayData& values, const File& file,
                       const FileVariable& variable) {
  if (variable.type == kChar) return file.CountOf(variable);
  const int64_t bytes = BytesOnceRestored(values, file, variable.type);
  if (variable.type != kString) return bytes;
  const int64_t fill_bytes = variable.coding.missing ? std::ssize(*variable.coding.missing) : 0;
  return SaturatingSum(bytes + InflatedSize(variable.coding.fixes),
                       SaturatingProduct(values.GetNullCount(), fill_bytes));
}

Status RestoreValues(const arrow::ArrayData& values, const File& file, FileVariable& variable) {
  const TypeId type = file.Underlying(variable.type);
  if (IsNumber(type)) return StoreNumbers(values, type, variable);
  ARROW_ASSIGN_OR_RAISE(std::string packed, IsText(type) ? RestoreStrings(values, file, variable)
                                                         : RestoreNested(values, file, type));
  if (!IsText(type)) ARROW_RETURN_NOT_OK(ApplyNumberFixes(variable.coding.fixes, 1, packed));
  if (CountPacked(file, type, packed) != file.CountOf(variable)) {
    return InvalidArgument("its values do not fit the encoding record");
  }
  variable.packed = arrow::Buffer::FromString(std::move(packed));
  return Status::OK();
}

Status InVariable(const Variable& row, const Status& status) {
  return status.ok() ? status : At(fmt::format("variable '{}'", row.name), status);
}

/// Keeps the variables that the row has, with its sizes, and returns their partners in it. The
/// row's others go to `unknown`.
Result<std::vector<const Variable*>> MatchVariables(const Dataset& dataset,
                                                    std::span<const std::string> split, File& file,
                                                    std::vector<const Variable*>& unknown) {
  std::map<std::string_view, const Variable*> unclaimed;
  for (const Variable& row : dataset.variables) unclaimed.emplace(row.name, &row);
  std::vector<const Variable*> partners;
  for (FileVariable& variable : std::exchange(file.variables, {})) {
    const auto row = unclaimed.extract(file.NameInRow(variable));
    if (!row) continue;
    const bool is_split = std::ranges::count(split, row.key()) > 0;
    ARROW_RETURN_NOT_OK(
        InVariable(*row.mapped(), TakeSizes(*row.mapped(), is_split, variable, file)));
    partners.push_back(row.mapped());
    file.variables.push_back(std::move(variable));
  }
  for (const auto& [name, row] : unclaimed) unknown.push_back(row);
  return partners;
}

/// A classic header has one number of records, and takes any size of 0 to mean that.
Status CheckClassicDimensions(const File& file) {
  std::optional<int64_t> records;
  for (const Dimension& dim : file.dims) {
    if (dim.unlimited && !records) records = dim.size;
    if (dim.unlimited ? dim.size == records : dim.size != 0) continue;
    return InvalidArgument("a classic file cannot give '{}' the size {}", ToUtf8(dim.name),
                           dim.size);
  }
  return Status::OK();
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

Result<PackedTile> RebuildTile(File& file, std::string_view name, Box box,
                               const arrow::ArrayData& values,
                               const model::Corrections& corrections) {
  const auto found = std::ranges::find_if(file.variables, [&](const FileVariable& one) {
    return !one.packed && file.NameInRow(one) == name;
  });
  if (found == file.variables.end()) return InvalidArgument("the encoding record lacks '{}'", name);
  FileVariable variable = *found;
  AddJoinedChars(file, variable, box);
  ARROW_RETURN_NOT_OK(corrections.ApplyTo(variable.coding));
  const Reshaped reshaped(file, variable, box.count);
  ARROW_RETURN_NOT_OK(
      At(fmt::format("variable '{}'", name), RestoreValues(values, file, variable)));
  // The header is written, so it is too late to give the variable another type.
  if (variable.type != found->type ||
      variable.coding.packing.has_value() != found->coding.packing.has_value()) {
    return InvalidArgument(
        "another program has given a part of '{}' values that its type cannot hold", name);
  }
  return PackedTile{static_cast<size_t>(found - file.variables.begin()), std::move(box),
                    variable.packed};
}

Result<File> Rebuild(const Dataset& dataset, int64_t memory, std::span<const std::string> split) {
  const auto is_split = [&](const Variable* row) {
    return std::ranges::count(split, row->name) > 0;
  };
  ARROW_ASSIGN_OR_RAISE(File file, ReadRecord(dataset.encoding));
  std::vector<const Variable*> unknown;
  ARROW_ASSIGN_OR_RAISE(const std::vector<const Variable*> rows,
                        MatchVariables(dataset, split, file, unknown));
  DropUnknownDimensions(file);
  if (!IsHdf5(file.format)) ARROW_RETURN_NOT_OK(CheckClassicDimensions(file));
  int64_t value_bytes = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (is_split(rows[i])) continue;
    value_bytes = SaturatingSum(value_bytes,
                                BytesToRestore(*rows[i]->values->data(), file, file.variables[i]));
  }
  ARROW_RETURN_NOT_OK(CheckFitsInMemory(value_bytes, memory));

  AttributeFiller attrs(file);
  attrs.TakeFrom(dataset.attrs);
  for (int group = 0; group < std::ssize(file.groups); ++group) {
    ARROW_RETURN_NOT_OK(attrs.Fill(file.GroupPath(group), file.groups[group].attrs));
  }
  if (attrs.lacks_some())
    ARROW_RETURN_NOT_OK(AddAfresh(attrs.Renamed(dataset.attrs), file.format, file.groups[0].attrs));
  for (size_t i = 0; i < rows.size(); ++i) {
    FileVariable& variable = file.variables[i];
    attrs.TakeFrom(rows[i]->attrs);
    ARROW_RETURN_NOT_OK(InVariable(*rows[i], attrs.Fill("", variable.attrs)));
    if (attrs.lacks_some())
      ARROW_RETURN_NOT_OK(AddAfresh(attrs.Renamed(rows[i]->attrs), file.format, variable.attrs));
    if (is_split(rows[i])) continue;
    ARROW_RETURN_NOT_OK(
        InVariable(*rows[i], RestoreValues(*rows[i]->values->data(), file, variable)));
  }
  if (!unknown.empty()) ARROW_RETURN_NOT_OK(AddAfresh(unknown, file));
  return file;
}

}  // namespace lance_nd::netcdf
