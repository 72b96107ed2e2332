#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "lance_nd/cube.h"
#include "read/plan/fragment_columns.h"

/// Sorts some rows of one fragment into kinds. See `RowKinds`.
namespace lance_nd::read {

/// A field that describes rows, as opposed to their values.
struct OutlineField {
  ColumnPath path;
  const file::Field* column;
  const file::Field* field;
};

struct OutlineFields {
  /// Rows that differ in one of these are of different kinds.
  std::vector<OutlineField> deciding;
  /// All other attributes.
  std::vector<OutlineField> describing;

  static OutlineFields Of(FragmentColumns& fragment);
  /// Spares reading the describing attributes that differ in the first two of these rows, such as
  /// checksums. No cube keeps those.
  Status DropVarying(FragmentColumns& fragment, RangeSpan rows);
};

/// Whether rows that differ in this attribute are of different kinds.
bool DecidesKind(std::string_view attribute, bool is_global);

struct SharedAttribute {
  const file::Field* column;
  const file::Field* field;
  std::string value;

  auto operator<=>(const SharedAttribute&) const = default;
};

struct Kind {
  /// Equal for the same kind in any fragment.
  std::string key;
  /// Those of its first row. See `AppendRecordGist`.
  std::vector<std::string> codings;
  /// In the fragment.
  int64_t first_row = 0;
  /// The describing attributes that all its rows have with one value, sorted.
  std::vector<SharedAttribute> shared;
};

/// Numbers kinds as they come. Rows with one key are of one kind, except that the first row to
/// differ in some coding is a kind of its own. So the kinds together show which codings vary.
class KindNumbers {
 public:
  /// The next number, if the row is of a new kind.
  template <typename Text>
  int64_t Of(const std::string& key, const std::vector<Text>& codings) {
    const auto [entry, is_new] = by_key_.try_emplace(key);
    Family& family = entry->second;
    if (is_new) {
      family = {count_, {codings.begin(), codings.end()}, std::vector<bool>(codings.size())};
      return count_++;
    }
    bool shows_more = false;
    for (size_t i = 0; i < std::min(codings.size(), family.codings.size()); ++i) {
      if (!family.varies[i] && codings[i] != family.codings[i])
        family.varies[i] = shows_more = true;
    }
    return shows_more ? count_++ : family.number;
  }

 private:
  struct Family {
    int64_t number = 0;
    std::vector<std::string> codings;
    std::vector<bool> varies;
  };

  std::unordered_map<std::string, Family> by_key_;
  int64_t count_ = 0;
};

struct BatchKinds {
  /// In the order of their first rows.
  std::vector<Kind> kinds;
  std::vector<int64_t> kind_of_row;

  static Result<BatchKinds> Find(FragmentColumns& fragment, const OutlineFields& fields,
                                 RangeSpan rows, RowKinds::Records records);
};

}  // namespace lance_nd::read
