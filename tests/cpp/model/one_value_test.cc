#include <random>
#include <set>

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_nested.h>

#include "model/values/values.h"
#include "testing.h"

namespace lance_nd::model {
namespace {

template <typename T>
using Cells = std::vector<std::optional<T>>;
using Words = std::vector<std::string>;

ArrayPtr ArrayOf(const Cells<std::string>& cells) {
  arrow::StringBuilder texts;
  for (const auto& cell : cells) Must(texts.AppendOrNull(cell));
  return Must(texts.Finish());
}

ArrayPtr ArrayOf(const Cells<Words>& cells) {
  const auto texts = std::make_shared<arrow::StringBuilder>();
  arrow::ListBuilder lists(arrow::default_memory_pool(), texts);
  for (const auto& cell : cells) {
    Must(lists.Append(cell.has_value()));
    Must(texts->AppendValues(cell.value_or(Words())));
  }
  return Must(lists.Finish());
}

template <typename T>
void ExpectTheTruthOnSlices(const Cells<T>& choices) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 5'000; ++trial) {
    const std::array few = {random() % choices.size(), random() % choices.size(),
                            random() % choices.size()};
    Cells<T> cells(2 + random() % 5);
    for (auto& cell : cells) cell = choices[few[random() % few.size()]];
    std::set<std::optional<T>> distinct(cells.begin() + 1, cells.end());
    const bool has_nulls = distinct.erase(std::nullopt) > 0;
    const ArrayPtr slice = ArrayOf(cells)->Slice(1);
    ASSERT_EQ(HasOneValue(*slice->data()), distinct.size() == 1) << slice->ToString();
    const Range all{0, slice->length()};
    const bool are_same = distinct.size() + (has_nulls ? 1 : 0) == 1;
    ASSERT_TRUE(are_same || !IsSameInAll(*slice, {&all, 1})) << slice->ToString();
  }
}

TEST(OneValue, TextsWithTheSameBytesMayBeCutDifferently) {
  ExpectTheTruthOnSlices<std::string>({std::nullopt, "", "a", "aa", "aaa", "ab", "ba"});
}

TEST(OneValue, ListsWithTheSameBytesMayBeCutDifferently) {
  ExpectTheTruthOnSlices<Words>({std::nullopt, Words{}, Words{""}, Words{"a"}, Words{"aa"},
                                 Words{"a", "a"}, Words{"", "aa"}, Words{"aa", ""}, Words{"a", "b"},
                                 Words{"b", "a"}, Words{"a", "a", "a"}});
}

}  // namespace
}  // namespace lance_nd::model
