#include "model/values/attributes.h"

#include <charconv>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

namespace lance_nd::model {
namespace {

/// Also as CDL writes them, such as "-1.e+34f" or "-999s, -888s".
void AddSpelledNumbers(std::string_view text, std::vector<Number>& numbers) {
  constexpr std::string_view kSeparators = " \t\r\n,;";
  for (size_t at = 0; (at = text.find_first_not_of(kSeparators, at)) != std::string_view::npos;) {
    std::string_view word = text.substr(at, text.find_first_of(kSeparators, at) - at);
    at += word.size();
    if (word.starts_with('+')) word.remove_prefix(1);
    int64_t integer = 0;
    double real = 0;
    const auto [end, error] = std::from_chars(word.begin(), word.end(), real);
    const std::string_view suffix(end, word.end());
    if (error != std::errc() ||
        suffix.find_first_not_of("bBdDfFlLsSuU") != std::string_view::npos) {
      continue;
    }
    const auto whole = std::from_chars(word.begin(), end, integer);
    const bool is_integer = whole.ptr == end && whole.ec == std::errc();
    numbers.push_back(is_integer ? static_cast<Number>(integer) : real);
  }
}

}  // namespace

ScalarPtr FindAttribute(const Attributes& attributes, std::string_view name) {
  const auto found = attributes.find(name);
  return found == attributes.end() ? nullptr : found->second;
}

ArrayPtr ItemsOf(const ScalarPtr& attribute) {
  if (!attribute || !attribute->is_valid) return nullptr;
  if (arrow::is_list(attribute->type->id())) {
    return static_cast<const arrow::BaseListScalar&>(*attribute).value;
  }
  return arrow::MakeArrayFromScalar(*attribute, 1).ValueOr(nullptr);
}

std::string TextOf(const ScalarPtr& attribute) {
  if (attribute && attribute->is_valid && attribute->type->id() == arrow::Type::STRING)
    return std::string(static_cast<const arrow::StringScalar&>(*attribute).view());
  const ArrayPtr items = ItemsOf(attribute);
  return std::string(items && items->length() == 1 ? TextAt(*items, 0).value_or("") : "");
}

std::vector<Number> NumbersOf(const ScalarPtr& attribute) {
  std::vector<Number> numbers;
  const ArrayPtr items = ItemsOf(attribute);
  for (int64_t i = 0; items && i < items->length(); ++i) {
    if (const auto number = NumberAt(*items, i)) numbers.push_back(*number);
    if (const auto text = TextAt(*items, i)) AddSpelledNumbers(*text, numbers);
  }
  return numbers;
}

Result<ScalarPtr> MakeAttribute(const TypePtr& type, const std::vector<Number>& numbers,
                                bool is_list) {
  ArrayPtr items;
  VisitNativeType(*type, [&]<typename T>(T) {
    auto buffer = arrow::Buffer::FromVector(std::vector<T>(numbers.begin(), numbers.end()));
    items = arrow::MakeArray(
        arrow::ArrayData::Make(type, std::ssize(numbers), {nullptr, std::move(buffer)}, 0));
  });
  if (!items) return Status::Invalid("an attribute cannot be of the type ", type->ToString());
  if (!is_list && numbers.size() == 1) return items->GetScalar(0);
  return std::make_shared<arrow::ListScalar>(items);
}

}  // namespace lance_nd::model
