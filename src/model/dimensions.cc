#include "model/dimensions.h"

#include <algorithm>
#include <cmath>
#include <map>

#include <arrow/array/array_nested.h>
#include <fmt/ranges.h>

#include "base/text.h"
#include "base/user_text.h"
#include "model/values/missing.h"

namespace lance_nd::model {
namespace {

constexpr std::string_view kSampleDimension = "sample_dimension";
constexpr std::string_view kInstanceDimension = "instance_dimension";

using DimensionNames = std::vector<std::string_view>;

bool Has(const DimensionNames& names, std::string_view name) {
  return std::ranges::count(names, name) > 0;
}

}  // namespace

class Dimensions::OfRow {
 public:
  OfRow(const Dimensions& all, int64_t row) : all_(all), row_(row) {}

  Result<std::vector<Link>> Join(const DimensionNames& dimensions) {
    ARROW_RETURN_NOT_OK(Load());
    std::vector<Link> links;
    DimensionNames free;
    for (const std::string_view dimension : dimensions) {
      const auto along = std::ranges::find_if(dimensions, [&](std::string_view other) {
        return Has(Ancestors(other), dimension) && !IsAncestorOfAny(other, dimensions);
      });
      if (along != dimensions.end()) {
        ARROW_ASSIGN_OR_RAISE(links.emplace_back(), Follow(*along, dimension));
      } else if (sizes_[dimension] > 1 || parents_.contains(dimension)) {
        free.push_back(dimension);
      }
    }
    const auto spans = [&](const DimensionNames& own) { return Spans(own, free); };
    if (free.size() <= 1 || std::ranges::any_of(shapes_, spans)) return links;
    std::vector<std::string> names(free.size());
    std::ranges::transform(free, names.begin(), SqlName);
    std::ranges::sort(names);
    return InvalidArgument(
        "the dimensions {} do not combine, since no variable spans them and no ragged array joins "
        "them",
        fmt::join(names, " and "));
  }

 private:
  /// The variable that assigns the positions of a sample dimension to instances.
  struct Parent {
    std::string_view dimension;
    const VariableFields* variable;
    bool counts;
  };

  Status Load() {
    for (const Column& column : all_.columns_) {
      if (column.names->IsNull(row_) || column.sizes->IsNull(row_)) continue;
      const auto& names = static_cast<const arrow::ListArray&>(*column.names);
      const auto& sizes = static_cast<const arrow::ListArray&>(*column.sizes);
      DimensionNames& shape = shapes_.emplace_back();
      for (int i = 0; i < std::min(names.value_length(row_), sizes.value_length(row_)); ++i) {
        shape.push_back(TextAt(*names.values(), names.value_offset(row_) + i).value_or(""));
        int64_t& size = sizes_[shape.back()];
        size = std::max<int64_t>(
            size, NumberAt(*sizes.values(), sizes.value_offset(row_) + i).value_or(0));
      }
      if (column.may_be_ragged && shape.size() == 1) ragged_.emplace_back(column.fields, shape[0]);
    }
    for (const auto& [variable, own] : ragged_) {
      for (const std::string_view key : {kSampleDimension, kInstanceDimension}) {
        ARROW_ASSIGN_OR_RAISE(const auto value,
                              all_.rows_->ValueAt(variable->attributes, key, row_));
        const auto other = value ? Find(Trimmed(TextOf(value)), variable->column.name) : own;
        if (other.empty() || other == own) continue;
        key == kSampleDimension ? parents_.emplace(other, Parent{own, variable, true})
                                : parents_.emplace(own, Parent{other, variable, false});
      }
    }
    return Status::OK();
  }

  /// A variable in a group sees the dimensions of that group, and of those around it.
  std::string_view Find(std::string_view name, std::string_view variable) const {
    for (size_t slash = variable.rfind('/');; slash = variable.rfind('/')) {
      variable = variable.substr(0, slash == std::string_view::npos ? 0 : slash);
      const auto found =
          sizes_.find(fmt::format("{}{}{}", variable, variable.empty() ? "" : "/", name));
      if (found != sizes_.end()) return found->first;
      if (variable.empty()) return {};
    }
  }

  /// The nearest first. None for a dimension that is its own.
  DimensionNames Ancestors(std::string_view dimension) const {
    DimensionNames ancestors;
    for (auto parent = parents_.find(dimension); parent != parents_.end();
         parent = parents_.find(ancestors.back())) {
      if (ancestors.size() == parents_.size()) return {};
      ancestors.push_back(parent->second.dimension);
    }
    return ancestors;
  }

  bool IsAncestorOfAny(std::string_view dimension, const DimensionNames& others) const {
    return std::ranges::any_of(
        others, [&](std::string_view other) { return Has(Ancestors(other), dimension); });
  }

  /// An instance dimension stands in for one of its sample dimensions, but not for two.
  bool Spans(DimensionNames own, const DimensionNames& dimensions) const {
    return std::ranges::all_of(dimensions, [&](std::string_view dimension) {
      if (std::erase(own, dimension) > 0) return true;
      return std::ranges::any_of(Ancestors(dimension), [&](std::string_view ancestor) {
        return std::erase(own, ancestor) > 0;
      });
    });
  }

  Result<Link> Follow(std::string_view along, std::string_view dimension) {
    Link link{dimension, along};
    for (std::string_view step = along; step != dimension; step = parents_.at(step).dimension) {
      ARROW_ASSIGN_OR_RAISE(std::vector<int64_t> instances, InstancesOf(step));
      if (step == along) {
        link.positions = std::move(instances);
        continue;
      }
      for (int64_t& position : link.positions) {
        position = position >= 0 && position < std::ssize(instances) ? instances[position] : -1;
      }
    }
    return link;
  }

  /// Samples that were set aside but never used belong to no instance.
  Result<std::vector<int64_t>> InstancesOf(std::string_view samples) {
    const auto& [dimension, variable, counts] = parents_.at(samples);
    const auto refuse = [name = SqlName(variable->column.name), samples](std::string_view what) {
      return InvalidArgument("the ragged dimension {} is broken: {} {}", SqlName(samples), name,
                             what);
    };
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr lists, all_.rows_->Get(variable->values));
    if (!lists || !arrow::is_numeric(variable->item_type->id())) return refuse("holds no numbers");
    const ArrayPtr numbers = static_cast<const arrow::ListArray&>(*lists).value_slice(row_);
    if (numbers->length() != sizes_[counts ? dimension : samples])
      return refuse("has another size");
    ARROW_ASSIGN_OR_RAISE(const auto fill,
                          all_.rows_->ValueAt(variable->attributes, "_FillValue", row_));
    std::vector<Number> missing = NumbersOf(fill);
    for (const TypePtr& type : {arrow::int16(), arrow::int32(), variable->item_type}) {
      if (const auto unwritten = DefaultFill(*type)) missing.push_back(*unwritten);
    }
    std::vector<int64_t> instances;
    for (int64_t i = 0; i < numbers->length(); ++i) {
      const Number number = NumberAt(*numbers, i).value_or(NAN);
      if (std::isnan(number) || std::ranges::count(missing, number) > 0) {
        if (!counts) instances.push_back(-1);
        continue;
      }
      if (number < 0 || number != std::trunc(number)) return refuse("is negative or not whole");
      if (counts && number > sizes_[samples] - std::ssize(instances)) {
        return refuse("adds up to more than its size");
      }
      if (!counts && number >= sizes_[dimension]) return refuse("points past the last instance");
      const auto whole = static_cast<int64_t>(number);
      instances.insert(instances.end(), counts ? whole : 1, counts ? i : whole);
    }
    return instances;
  }

  const Dimensions& all_;
  const int64_t row_;
  std::vector<DimensionNames> shapes_;
  std::map<std::string_view, int64_t, std::less<>> sizes_;
  std::vector<std::pair<const VariableFields*, std::string_view>> ragged_;
  std::map<std::string_view, Parent> parents_;
};

Result<std::vector<VariableFields>> DescribeDimensions(Names& names) {
  constexpr std::string_view kAttributes[] = {kSampleDimension, kInstanceDimension, "_FillValue"};
  std::vector<VariableFields> variables;
  for (const Field& column : names.AllVariables()) {
    ARROW_ASSIGN_OR_RAISE(variables.emplace_back(), names.Describe(column, kAttributes));
  }
  return variables;
}

Result<Dimensions> Dimensions::Load(Rows& rows, std::span<const VariableFields> variables) {
  std::vector<ColumnPath> paths;
  for (const VariableFields& variable : variables) {
    paths.insert(paths.end(), {variable.dim_names, variable.dim_sizes});
  }
  ARROW_RETURN_NOT_OK(rows.Load(paths));
  Dimensions dimensions;
  dimensions.rows_ = &rows;
  for (const VariableFields& variable : variables) {
    Column column{&variable};
    ARROW_ASSIGN_OR_RAISE(column.names, rows.Get(variable.dim_names));
    ARROW_ASSIGN_OR_RAISE(column.sizes, rows.Get(variable.dim_sizes));
    column.may_be_ragged = std::ranges::any_of(variable.attributes, [&](const Field& attribute) {
      return attribute.name != "_FillValue" && rows.Holds(attribute.path);
    });
    if (column.names && column.sizes) dimensions.columns_.push_back(std::move(column));
  }
  return dimensions;
}

Result<std::vector<Link>> Dimensions::Join(int64_t row,
                                           const std::vector<std::string_view>& dimensions) const {
  return OfRow(*this, row).Join(dimensions);
}

}  // namespace lance_nd::model
