#include "formats/cf/decode.h"

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "base/limits.h"
#include "formats/cf/cf_attributes.h"
#include "formats/cf/coordinates.h"
#include "formats/cf/nested.h"
#include "formats/cf/numbers.h"
#include "formats/cf/strings.h"
#include "formats/netcdf/file_limits.h"
#include "model/record/fixes.h"
#include "model/record/parts.h"
#include "model/record/record.h"
#include "model/record/text.h"

namespace lance_nd::netcdf {
namespace {

constexpr std::string_view kRecordAttribute = "lance_nd_encoding";

/// xarray joins chars along a dimension that is no variable and that only chars use, as their last.
void MarkJoinedChars(File& file) {
  // For each dimension, the latest group that uses it in another way.
  std::vector<int> used_otherwise_in(file.dims.size(), -1);
  std::vector<std::string_view> names;
  for (auto first = file.variables.begin(); first != file.variables.end();) {
    const int group = first->group;
    const std::span in_group(first, std::find_if(first, file.variables.end(), [&](const auto& one) {
                               return one.group != group;
                             }));
    first += std::ssize(in_group);
    names.clear();
    for (const FileVariable& variable : in_group) {
      names.emplace_back(variable.name);
      for (const int dim : variable.dims) {
        if (variable.type != kChar || dim != variable.dims.back()) used_otherwise_in[dim] = group;
      }
    }
    // Lengths tell most names apart, and cost less to compare.
    const auto by_length = [](std::string_view a, std::string_view b) {
      return a.size() != b.size() ? a.size() < b.size() : a < b;
    };
    std::sort(names.begin(), names.end(), by_length);
    for (FileVariable& variable : in_group) {
      if (variable.type != kChar || variable.dims.empty()) continue;
      const int dim = variable.dims.back();
      variable.coding.joined =
          used_otherwise_in[dim] != group &&
          !std::binary_search(names.begin(), names.end(), file.dims[dim].name, by_length);
    }
  }
}

void PassTimeUnitsToBounds(File& file, std::vector<CfAttributes>& cf) {
  constexpr size_t kLongestWithAMeaning = 256;
  std::map<std::pair<int, std::string_view>, size_t> places;
  for (int axis = 0; axis < std::ssize(cf); ++axis) {
    if (cf[axis].bounds == nullptr || !cf[axis].has_time_units()) continue;
    const std::optional<std::string> name = TextOf(cf[axis].bounds);
    const size_t text_bytes =
        cf[axis].units_text.size() + cf[axis].calendar_text.value_or("").size();
    if (!name || text_bytes > kLongestWithAMeaning) continue;
    if (places.empty()) {
      for (size_t i = 0; i < cf.size(); ++i) {
        places.try_emplace({file.variables[i].group, file.variables[i].name}, i);
      }
    }
    const auto place = places.find({file.variables[axis].group, *name});
    if (place == places.end() || file.variables[place->second].coding.bounds_of) continue;
    file.variables[place->second].coding.bounds_of = axis;
    CfAttributes& bounds = cf[place->second];
    if (bounds.units == nullptr) bounds.units_text = cf[axis].units_text;
    if (bounds.calendar == nullptr) bounds.calendar_text = cf[axis].calendar_text;
  }
}

Result<Values> AsStored(const File& file, const FileVariable& variable) {
  const TypeId type = file.Underlying(variable.type);
  if (IsNumber(type)) return NumbersAsStored(type, variable.packed);
  if (IsText(type)) return StringsAsStored(file, variable);
  return NestedAsStored(file, type, std::string_view(*variable.packed));
}

Result<Values> DecodeValues(const File& file, FileVariable& variable, const CfAttributes& cf) {
  const TypeId type = file.Underlying(variable.type);
  Coding coding = variable.coding;
  Values values;
  if (IsNumber(type)) {
    ARROW_ASSIGN_OR_RAISE(values, DecodeNumbers(file, variable, cf, coding));
  } else if (IsText(type)) {
    ARROW_ASSIGN_OR_RAISE(values, DecodeStrings(file, variable, cf, coding));
  } else if (!cf.has_mask() && !cf.has_packing() && !cf.has_time_units()) {
    ARROW_ASSIGN_OR_RAISE(values, AsStored(file, variable));
  }
  if (values) {
    variable.coding = std::move(coding);
    Move(cf.least_significant_digit);
    return values;
  }
  for (FileAttribute& attr : variable.attrs) attr.place = Place::kRow;
  variable.coding.raw = true;
  return AsStored(file, variable);
}

/// Takes the way back that export will, and notes what it gets wrong.
Status FindFixes(const arrow::ArrayData& values, const File& file, FileVariable& variable) {
  const TypeId type = file.Underlying(variable.type);
  const std::string_view stored(*variable.packed);
  if (IsNumber(type)) return FindNumberFixes(values, type, stored, variable.coding);
  ARROW_ASSIGN_OR_RAISE(const std::string restored, IsText(type)
                                                        ? RestoreStrings(values, file, variable)
                                                        : RestoreNested(values, file, type));
  FixWriter fixes;
  if (type == kString) {
    fixes.CompareStrings(stored, restored);
  } else if (stored.size() == restored.size()) {
    fixes.CompareNumbers(stored, restored.data(), 1, 0);
  } else {
    return InvalidArgument("its values cannot be stored without loss");
  }
  variable.coding.fixes = fixes.Finish();
  return Status::OK();
}

/// Gives the dimensions the names that a row needs: one size per name, and none twice in a
/// variable.
class DimensionNames {
 public:
  explicit DimensionNames(const File& file) : names_(file.dims.size()) {
    for (size_t dim = 0; dim < names_.size(); ++dim) {
      names_[dim].push_back(
          unique_.Take(file.GroupPath(file.dims[dim].group) + file.dims[dim].name));
    }
  }

  const std::string& Of(const std::vector<int>& dims, size_t axis) {
    std::vector<std::string>& names = names_[dims[axis]];
    const size_t repeat = std::count(dims.begin(), dims.begin() + axis, dims[axis]);
    if (repeat == names.size()) names.push_back(unique_.Take(names.front()));
    return names[repeat];
  }

 private:
  UniqueNames unique_;
  std::vector<std::vector<std::string>> names_;
};

/// Collects the attributes of a variable, or those of all groups.
class RowAttributes {
 public:
  RowAttributes(const File& file, AttributeConverter& converter, std::vector<Attribute>& out)
      : file_(file), converter_(converter), out_(out) {}

  Status Add(std::vector<FileAttribute>& attrs, const std::string& prefix) {
    if (out_.empty()) out_.reserve(attrs.size());
    for (FileAttribute& attr : attrs) {
      std::shared_ptr<arrow::Scalar> value;
      if (model::IsAboutParts(attr.name)) attr.place = Place::kRecord;
      if (attr.place == Place::kRow) {
        ARROW_ASSIGN_OR_RAISE(value, converter_.ToRow(file_, attr));
        if (!value) attr.place = Place::kRecord;
      }
      if (!value) {
        attr.literal = true;
        continue;
      }
      std::string name = prefix.empty() ? attr.name : prefix + attr.name;
      if (Rename(name)) attr.row_name = name;
      out_.push_back({std::move(name), std::move(value)});
    }
    return Status::OK();
  }

 private:
  /// Most lists are short and have good names, and need no set.
  bool Rename(std::string& name) {
    constexpr size_t kShortList = 32;
    if (!unique_) {
      if (out_.size() < kShortList && IsAscii(name) && Find(out_, name) == nullptr) return false;
      unique_.emplace();
      for (const Attribute& earlier : out_) unique_->Take(earlier.name);
    }
    const std::string wanted = std::exchange(name, unique_->Take(name));
    return name != wanted;
  }

  const File& file_;
  AttributeConverter& converter_;
  std::vector<Attribute>& out_;
  std::optional<UniqueNames> unique_;
};

Status AddGroupAttributes(File& file, const std::vector<std::string>& displaced,
                          AttributeConverter& converter, Dataset& dataset) {
  for (FileAttribute& attr : file.groups[0].attrs) {
    const bool is_displaced =
        attr.name == kRecordAttribute ||
        std::find(displaced.begin(), displaced.end(), attr.name) != displaced.end();
    if (is_displaced) attr.place = Place::kRecord;
  }
  RowAttributes attrs(file, converter, dataset.attrs);
  for (int group = 0; group < std::ssize(file.groups); ++group) {
    ARROW_RETURN_NOT_OK(attrs.Add(file.groups[group].attrs, file.GroupPath(group)));
  }
  return Status::OK();
}

Status FillVariable(const File& file, FileVariable& variable, const CfAttributes& cf,
                    AttributeConverter& converter, Variable& out) {
  ARROW_ASSIGN_OR_RAISE(const Values values,
                        file.raw ? AsStored(file, variable) : DecodeValues(file, variable, cf));
  ARROW_RETURN_NOT_OK(FindFixes(*values, file, variable));
  variable.packed.reset();
  out.values = arrow::MakeArray(values);
  out.raw = variable.coding.raw;
  if (!file.raw) Move(cf.coordinates);
  return RowAttributes(file, converter, out.attrs).Add(variable.attrs, "");
}

Status FillStandIn(File& file, FileVariable& variable, const CfAttributes& cf, const Sample& sample,
                   AttributeConverter& converter, Variable& out) {
  const Reshaped reshaped(file, variable, sample.shape);
  variable.packed = sample.packed;
  ARROW_RETURN_NOT_OK(FillVariable(file, variable, cf, converter, out));
  variable.coding.fixes.clear();
  out.shape.assign(out.shape.size(), 1);
  return arrow::MakeArrayOfNull(out.values->type(), 1).Value(&out.values);
}

// What the decoding of one variable depends on in the others.
std::vector<CfAttributes> Prepare(File& file, bool raw) {
  file.raw = raw;
  std::vector<CfAttributes> cf(file.variables.begin(), file.variables.end());
  if (!raw) {
    MarkJoinedChars(file);
    PassTimeUnitsToBounds(file, cf);
  }
  return cf;
}

}  // namespace

Reshaped::Reshaped(File& file, FileVariable& variable, const Shape& shape)
    : file_(file), variable_(variable), dims_(variable.dims) {
  for (size_t axis = 0; axis < dims_.size(); ++axis) {
    variable.dims[axis] = static_cast<int>(file.dims.size());
    file.dims.push_back({.size = shape[axis]});
  }
}

Reshaped::~Reshaped() {
  file_.dims.resize(file_.dims.size() - dims_.size());
  variable_.dims = std::move(dims_);
}

void AddJoinedChars(const File& file, const FileVariable& variable, Box& box) {
  if (!variable.coding.joined) return;
  box.start.push_back(0);
  box.count.push_back(file.dims[variable.dims.back()].size);
}

TileDecoder::TileDecoder(File header, bool raw)
    : file_(std::move(header)), cf_(Prepare(file_, raw)) {}

bool TileDecoder::DependsOnValues(size_t variable) const {
  const CfAttributes& cf = cf_[variable];
  if (file_.variables[variable].type == kChar || cf.has_time_units()) return true;
  return !file_.raw && (model::ParseDurationUnit(cf.units_text) ||
                        (cf.scale_factor != nullptr && IsInteger(cf.scale_factor->type)));
}

Result<DecodedTile> TileDecoder::Decode(size_t place, Sample tile) {
  FileVariable variable = file_.variables[place];
  const Reshaped reshaped(file_, variable, tile.shape);
  variable.packed = std::move(tile.packed);
  CfAttributes cf(variable);
  cf.units_text = cf_[place].units_text;
  cf.calendar_text = cf_[place].calendar_text;
  ARROW_ASSIGN_OR_RAISE(Values values,
                        file_.raw ? AsStored(file_, variable) : DecodeValues(file_, variable, cf));
  const std::optional<std::string> first_guess = variable.coding.missing;
  ARROW_RETURN_NOT_OK(FindFixes(*values, file_, variable));
  const bool has_own_missing = variable.coding.missing != first_guess;
  return DecodedTile{std::move(values), std::move(variable.coding), has_own_missing};
}

Result<bool> TileDecoder::HasNoBadTime(size_t variable, Sample tile) {
  if (!cf_[variable].has_time_units()) return true;
  const bool is_raw = std::exchange(file_.raw, false);
  const Result<DecodedTile> decoded = Decode(variable, std::move(tile));
  file_.raw = is_raw;
  ARROW_RETURN_NOT_OK(decoded);
  return !decoded->coding.raw;
}

Result<Dataset> Decode(File file, bool raw, const std::vector<std::string>& displaced_attrs,
                       AttributeConverter& converter, const Samples& samples) {
  std::vector<CfAttributes> cf = Prepare(file, raw);
  Dataset dataset;
  dataset.variables.resize(file.variables.size());
  UniqueNames variable_names;
  DimensionNames dim_names(file);
  for (size_t i = 0; i < file.variables.size(); ++i) {
    FileVariable& variable = file.variables[i];
    Variable& out = dataset.variables[i];
    const std::string path = file.GroupPath(variable.group) + variable.name;
    out.name = variable_names.Take(path);
    if (out.name != path) variable.row_name = out.name;
    const size_t rank = variable.dims.size() - (variable.coding.joined ? 1 : 0);
    out.dims.reserve(rank);
    out.shape.reserve(rank);
    for (size_t axis = 0; axis < rank; ++axis) {
      out.dims.push_back(dim_names.Of(variable.dims, axis));
      out.shape.push_back(file.dims[variable.dims[axis]].size);
    }
    const auto sample = samples.find(i);
    const Status status = sample == samples.end()
                              ? FillVariable(file, variable, cf[i], converter, out)
                              : FillStandIn(file, variable, cf[i], sample->second, converter, out);
    if (!status.ok()) return At(fmt::format("variable '{}'", out.name), status);
  }

  std::string unlisted;
  if (!raw) {
    ARROW_ASSIGN_OR_RAISE(unlisted, ListCoordinates(file, cf, dataset.variables));
  }
  ARROW_RETURN_NOT_OK(AddGroupAttributes(file, displaced_attrs, converter, dataset));
  if (!unlisted.empty()) dataset.attrs.push_back(CoordinatesAttribute(unlisted));

  // Decoding has added to what export will count.
  ARROW_RETURN_NOT_OK(CheckStructure(file));
  dataset.encoding = WriteRecord(file);
  if (dataset.encoding.size() > limits::kValues) {
    return InvalidArgument("too many of its values do not survive decoding; store it raw");
  }
  return dataset;
}

}  // namespace lance_nd::netcdf
