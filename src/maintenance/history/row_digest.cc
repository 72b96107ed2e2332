#include "maintenance/history/row_digest.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include <arrow/array/array_nested.h>
#include <arrow/array/util.h>
#include <arrow/scalar.h>

#include "base/bytes.h"
#include "model/columns.h"
#include "model/values/numbers.h"

namespace lance_nd::maintenance {
namespace {

class Hasher {
 public:
  void Add(uint64_t word) {
    if (count_ == words_.size()) Finish();
    words_[count_++] = word;
  }

  void Add(std::string_view text) { Add(Checksum(AsBytes(text))); }

  uint64_t Finish() {
    const ByteSpan bytes(reinterpret_cast<const uint8_t*>(words_.data()), 8 * count_);
    count_ = 0;
    return state_ = Checksum(bytes, state_);
  }

  void AddValues(const arrow::Array& values) {
    Add(values.length());
    AddItems(values);
  }

  /// As `AddValues` of all of them.
  Status AddValues(const read::SplitVariable& split) {
    constexpr int64_t kAtOnce = 1 << 23;
    Add(split.size());
    for (int64_t begin = 0; begin < split.size(); begin += kAtOnce) {
      ARROW_ASSIGN_OR_RAISE(const auto values,
                            split.Read(Range{begin, std::min(begin + kAtOnce, split.size())}));
      AddItems(*values);
    }
    return Status::OK();
  }

  void AddItems(const arrow::Array& values) {
    const bool has_nulls = values.null_count() > 0;
    const int64_t scale = NanosecondsEach(*values.type());
    const auto add_numbers = [&](const auto& number_at) {
      for (int64_t i = 0; i < values.length(); ++i) {
        has_nulls&& values.IsNull(i) ? Add(kNull) : AddNumber(number_at(i), scale);
      }
    };
    if (model::VisitNumbers(values, add_numbers)) return;
    for (int64_t i = 0; i < values.length(); ++i) {
      if (values.IsNull(i)) {
        Add(kNull);
      } else if (const auto text = model::TextAt(values, i)) {
        Add(*text);
      } else {
        AddScalar(*values.GetScalar(i).ValueOr(arrow::MakeNullScalar(arrow::null())));
      }
    }
  }

  void AddScalar(const arrow::Scalar& value) {
    const arrow::Type::type type = value.type->id();
    if (!value.is_valid) return Add(kNull);
    if (arrow::is_list_like(type)) {
      Add("list");
      return AddValues(*static_cast<const arrow::BaseListScalar&>(value).value);
    }
    if (type == arrow::Type::STRUCT) {
      const auto& members = static_cast<const arrow::StructScalar&>(value).value;
      for (const auto& member : members) AddScalar(*member);
      return;
    }
    if (arrow::is_base_binary_like(type) || arrow::is_fixed_size_binary(type)) {
      return Add(static_cast<const arrow::internal::PrimitiveScalarBase&>(value).view());
    }
    const auto array = arrow::MakeArrayFromScalar(value, 1);
    array.ok() && model::NumberAt(**array, 0) ? AddValues(**array) : Add(value.ToString());
  }

 private:
  // Two patterns of NaN that no number is turned into.
  static constexpr uint64_t kNull = UINT64_MAX;
  static constexpr uint64_t kNotANumber = UINT64_MAX - 1;

  static int64_t NanosecondsEach(const arrow::DataType& type) {
    const bool is_time = type.id() == arrow::Type::TIMESTAMP || type.id() == arrow::Type::DURATION;
    return is_time ? model::NanosPerTick(type) : 1;
  }

  // As a double, and what that rounds away.
  template <typename T>
  void AddNumber(T number, int64_t scale) {
    if constexpr (std::is_floating_point_v<T>) {
      Add(std::isnan(number) ? kNotANumber : std::bit_cast<uint64_t>(double{number}));
    } else {
      const model::Number exact =
          static_cast<model::Number>(number) * static_cast<model::Number>(scale);
      const auto rounded = static_cast<double>(exact);
      Add(std::bit_cast<uint64_t>(rounded));
      if (exact != rounded) Add(std::bit_cast<uint64_t>(static_cast<double>(exact - rounded)));
    }
  }

  std::array<uint64_t, 512> words_;
  size_t count_ = 0;
  uint64_t state_ = 0;
};

using Checksums = std::map<std::string, uint64_t>;

Checksums ChecksumsOf(const std::vector<Attribute>& attrs) {
  Checksums parts;
  for (const auto& [name, value] : attrs) {
    Hasher hasher;
    hasher.AddScalar(*value);
    parts[name] = hasher.Finish();
  }
  return parts;
}

// The record of a row that was never split has the fixes of all its values. Those can be worked out
// only for a variable that fits in memory, so a larger one adds the fixes of its parts.
Status AddFixesToRecord(read::FragmentRows::Row& row) {
  constexpr int64_t kMostJoinedValues = 1 << 26;
  std::string of_parts;
  for (const read::SplitVariable& split : row.split) {
    ARROW_ASSIGN_OR_RAISE(const auto all, split.ReadCorrections());
    if (std::ranges::all_of(all, &model::Corrections::empty)) continue;
    if (split.size() <= kMostJoinedValues) {
      Dataset joined = row.dataset;
      ARROW_RETURN_NOT_OK(read::JoinInto(split, joined));
      row.dataset.encoding = std::move(joined.encoding);
    } else {
      for (const auto& [missing, fixes] : all) of_parts += missing + fixes + '\n';
    }
  }
  row.dataset.encoding += of_parts;
  return Status::OK();
}

}  // namespace

Result<RowDigest> Digester::Digest(read::FragmentRows::Row stored) {
  ARROW_RETURN_NOT_OK(AddFixesToRecord(stored));
  const Dataset& row = stored.dataset;
  Checksums attributes = ChecksumsOf(row.attrs);
  Checksums variables;
  if (!row.encoding.empty()) {
    attributes[std::string(model::kEncodingAttribute)] = Checksum(AsBytes(row.encoding));
  }
  for (const Variable& variable : row.variables) {
    Hasher hasher;
    hasher.Add(variable.raw ? "raw" : "decoded");
    for (size_t i = 0; i < variable.dims.size(); ++i) {
      hasher.Add(variable.dims[i]);
      hasher.Add(variable.shape[i]);
    }
    for (const auto& [name, checksum] : ChecksumsOf(variable.attrs)) {
      hasher.Add(name);
      hasher.Add(checksum);
    }
    const auto split = std::ranges::find(stored.split, variable.name, &read::SplitVariable::name);
    if (split == stored.split.end()) {
      hasher.AddValues(*variable.values);
    } else {
      ARROW_RETURN_NOT_OK(hasher.AddValues(*split));
    }
    variables[variable.name] = hasher.Finish();
  }
  Hasher whole;
  const std::scoped_lock lock(mutex_);
  const auto to_parts = [&](const Checksums& checksums) {
    RowDigest::Parts parts;
    parts.reserve(checksums.size());
    for (const auto& [name, checksum] : checksums) {
      parts.emplace_back(&*names_.insert(name).first, checksum);
      if (&checksums == &attributes && std::ranges::count(model::kSourceAttributes, name) > 0)
        continue;
      whole.Add(name);
      whole.Add(checksum);
    }
    whole.Add("");
    return parts;
  };
  return RowDigest{to_parts(variables), to_parts(attributes), whole.Finish()};
}

}  // namespace lance_nd::maintenance
