#include "model/values/values.h"

#include <algorithm>
#include <cstring>

#include <arrow/array/builder_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/util/bit_run_reader.h>
#include <arrow/util/bitmap_ops.h>

#include "base/bytes.h"
#include "model/time/ticks.h"
#include "model/values/missing.h"
#include "model/values/rows.h"
#include "model/values/searches.h"
#include "model/values/types.h"

namespace lance_nd::model {
namespace {

using arrow::Type;
using BufferPtr = std::shared_ptr<arrow::Buffer>;

/// The validity of an array, copied when the first value is taken out.
class Validity {
 public:
  explicit Validity(const ArrayPtr& values) : values_(values) {}

  Status Clear(int64_t index) {
    if (!bits_) {
      const arrow::ArrayData& data = *values_->data();
      ARROW_ASSIGN_OR_RAISE(bits_, arrow::AllocateBitmap(data.offset + data.length));
      data.buffers[0] ? std::memcpy(bits_->mutable_data(), data.buffers[0]->data(), bits_->size())
                      : std::memset(bits_->mutable_data(), 0xFF, bits_->size());
    }
    arrow::bit_util::ClearBit(bits_->mutable_data(), values_->offset() + index);
    return Status::OK();
  }

  ArrayPtr Finish() const {
    if (!bits_) return values_;
    const auto data = values_->data()->Copy();
    data->buffers[0] = bits_;
    data->null_count = arrow::kUnknownNullCount;
    return arrow::MakeArray(data);
  }

 private:
  const ArrayPtr& values_;
  BufferPtr bits_;
};

Result<ArrayPtr> MaskNumbers(const ArrayPtr& items, std::span<const Stretch> stretches) {
  Validity validity(items);
  Status status;
  VisitNativeType(*items->type(), [&]<typename T>(T) {
    const T* values = items->data()->GetValues<T>(1);
    for (const auto& [range, meaning] : stretches) {
      for (const Number number : meaning->missing) {
        const std::optional<T> missing = StoredAs<T>(number);
        for (int64_t i = range.begin; missing && status.ok() && i < range.end; ++i) {
          if (values[i] != *missing) i = FindValue(values, i, range.end, *missing);
          if (i < range.end) status = validity.Clear(i);
        }
      }
    }
  });
  ARROW_RETURN_NOT_OK(status);
  return validity.Finish();
}

bool IsMissingText(std::string_view text, const Meaning& meaning) {
  return (meaning.fill_char && !text.empty() &&
          text.find_first_not_of(*meaning.fill_char) == std::string_view::npos) ||
         std::ranges::count(meaning.missing_texts, WithoutPadding(text)) > 0;
}

/// Anywhere in them, which is far quicker to tell than whether some text ends in one.
bool HasBlankOrNul(const arrow::StringArray& texts, Range range) {
  if (range.size() == 0) return false;
  const std::string_view all = AsText({texts.raw_data() + texts.value_offset(range.begin),
                                       texts.raw_data() + texts.value_offset(range.end)});
  return all.find(' ') != std::string_view::npos || all.find('\0') != std::string_view::npos;
}

Result<ArrayPtr> InterpretTexts(const ArrayPtr& items, std::span<const Stretch> stretches) {
  const auto& texts = static_cast<const arrow::StringArray&>(*items);
  Validity validity(items);
  for (const auto& [range, meaning] : stretches) {
    if (!meaning->fill_char && meaning->missing_texts.empty()) continue;
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (IsMissingText(texts.GetView(i), *meaning)) ARROW_RETURN_NOT_OK(validity.Clear(i));
    }
  }
  return stretches[0].meaning->is_padded ? TrimPadding(validity.Finish()) : validity.Finish();
}

/// An array like `items` of another type, whose values `fill(out)` writes over zeros.
template <typename Fill>
Result<ArrayPtr> Retyped(const arrow::Array& items, const TypePtr& type, const Fill& fill) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr values,
                        arrow::AllocateBuffer(items.length() * type->byte_width()));
  std::ranges::fill(values->mutable_span_as<uint8_t>(), 0);
  BufferPtr validity = items.null_bitmap();
  if (validity && items.offset() != 0) {
    ARROW_ASSIGN_OR_RAISE(
        validity, arrow::internal::CopyBitmap(arrow::default_memory_pool(), validity->data(),
                                              items.offset(), items.length()));
  }
  fill(values->mutable_data());
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, items.length(), {std::move(validity), std::move(values)}));
}

Result<ArrayPtr> Narrowed(const arrow::Array& items, std::span<const Stretch> stretches) {
  const TypePtr& type = stretches[0].meaning->type;
  return Retyped(items, type, [&](uint8_t* bytes) {
    VisitNativeType(*type, [&]<typename T>(T) {
      T* out = reinterpret_cast<T*>(bytes);
      VisitNumbers(items, [&](const auto& number_at) {
        for (const auto& [range, meaning] : stretches) {
          for (int64_t i = range.begin; i < range.end; ++i) {
            if constexpr (std::is_floating_point_v<T>) {
              out[i] = static_cast<T>(number_at(i));
            } else {
              out[i] = StoredAs<T>(number_at(i)).value_or(0);
            }
          }
        }
      });
    });
  });
}

/// The column has the date and clock fields of a model calendar, and the instant of a real one.
Result<ArrayPtr> InterpretTimestamps(const ArrayPtr& items, std::span<const Stretch> stretches) {
  const TypePtr& type = stretches[0].meaning->type;
  const auto rounds = [](const Stretch& stretch) { return stretch.meaning->rounds_to_micros; };
  if (type->Equals(items->type()) && std::ranges::none_of(stretches, rounds)) return items;
  const Calendar calendar = CalendarOf(*type);
  const int64_t stored_tick = NanosPerTick(*items->type());
  const bool keeps_unit = stored_tick == NanosPerTick(*type);
  return Retyped(*items, type, [&](uint8_t* bytes) {
    const auto* in = items->data()->GetValues<int64_t>(1);
    auto* out = reinterpret_cast<int64_t*>(bytes);
    for (const auto& [range, meaning] : stretches) {
      for (int64_t i = range.begin; i < range.end; ++i) {
        Int128 nanos = Int128{in[i]} * stored_tick;
        if (meaning->rounds_to_micros) nanos = Int128{NanosToMicros(in[i])} * 1'000;
        if (IsModelCalendar(calendar)) {
          const auto [date, time] = ToCivil(Calendar::kProleptic, nanos);
          nanos = Int128{FirstDayFrom(calendar, date)} * kNanosPerDay + time;
        }
        const bool is_nanos = keeps_unit && stored_tick == 1;
        out[i] = Narrow(is_nanos ? nanos : nanos / NanosPerTick(*type)).value_or(in[i]);
      }
    }
  });
}

Result<ArrayPtr> InterpretStoredTimes(const ArrayPtr& items, std::span<const Stretch> stretches) {
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, arrow::AllocateBuffer(items->length() * sizeof(int64_t)));
  const std::span micros = buffer->mutable_span_as<int64_t>();
  std::ranges::fill(micros, kNotATime);
  for (const auto& [range, meaning] : stretches) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr times,
                          DecodeStoredTimes(items->Slice(range.begin, range.size()), *meaning));
    if (!times) continue;
    const auto* ticks = times->data()->GetValues<int64_t>(1);
    const bool is_nanos = NanosPerTick(*times->type()) == 1;
    for (int64_t i = 0; i < range.size(); ++i) {
      if (times->IsValid(i))
        micros[range.begin + i] = is_nanos ? NanosToMicros(ticks[i]) : ticks[i];
    }
  }
  return WithNulls(stretches[0].meaning->type, std::move(buffer)).Map(arrow::MakeArray);
}

/// The size of all texts or lists that are not null, if they have one, and the nulls are empty.
std::optional<int32_t> CommonSize(const arrow::ArrayData& cells) {
  const auto* offsets = cells.GetValues<int32_t>(1);
  const int64_t valid = cells.length - cells.GetNullCount();
  if (valid == 0) return std::nullopt;
  const int32_t size = LongestText(cells, {0, cells.length});
  if (offsets[cells.length] - offsets[0] != size * valid) return std::nullopt;
  if (valid == cells.length) return size;
  int64_t total = 0;
  arrow::internal::VisitSetBitRunsVoid(
      cells.buffers[0], cells.offset, cells.length,
      [&](int64_t first, int64_t count) { total += offsets[first + count] - offsets[first]; });
  return total == size * valid ? std::optional(size) : std::nullopt;
}

/// Whether each of these texts equals the one `period` places before it.
bool AreRepeated(const arrow::ArrayData& texts, Range range, int64_t period) {
  const auto* offsets = texts.GetValues<int32_t>(1);
  const int32_t shift = offsets[range.begin + period] - offsets[range.begin];
  int32_t misfits = 0;
  for (int64_t i = range.begin + period; i <= range.end; ++i)
    misfits |= (offsets[i] - offsets[i - period]) ^ shift;
  const char* bytes = texts.GetValues<char>(2, 0);
  const std::string_view all(bytes + offsets[range.begin], bytes + offsets[range.end]);
  return misfits == 0 && all.starts_with(all.substr(shift));
}

}  // namespace

ArrayPtr WithItems(const arrow::Array& lists, const ArrayPtr& items) {
  const auto data = lists.data()->Copy();
  data->type = arrow::list(items->type());
  data->child_data = {items->data()};
  return arrow::MakeArray(data);
}

Result<ArrayPtr> TrimPadding(const ArrayPtr& texts) {
  const auto& strings = static_cast<const arrow::StringArray&>(*texts);
  if (!HasBlankOrNul(strings, {0, strings.length()})) return texts;
  const auto is_padded = [&](int64_t i) {
    const std::string_view text = strings.GetView(i);
    return WithoutPadding(text).size() < text.size();
  };
  int64_t first = 0;
  while (first < strings.length() && !is_padded(first)) ++first;
  if (first == strings.length()) return texts;
  arrow::StringBuilder trimmed;
  ARROW_RETURN_NOT_OK(trimmed.Reserve(strings.length()));
  ARROW_RETURN_NOT_OK(trimmed.ReserveData(strings.total_values_length()));
  for (const std::optional<std::string_view> text : strings) {
    text ? trimmed.UnsafeAppend(WithoutPadding(*text)) : trimmed.UnsafeAppendNull();
  }
  return trimmed.Finish();
}

Result<ArrayPtr> DecodeStoredTimes(const ArrayPtr& numbers, const Meaning& meaning) {
  const Stretch all{{0, numbers->length()}, &meaning};
  ARROW_ASSIGN_OR_RAISE(ArrayPtr counts, MaskNumbers(numbers, {&all, 1}));
  const Unpacking& unpacking = meaning.unpacking;
  if (unpacking.is_packed || unpacking.flips_sign) {
    const auto unpack = [&](uint8_t* bytes) {
      for (int64_t i = 0; i < counts->length(); ++i) {
        const Number number = unpacking.WithSign(NumberAt(*counts, i).value_or(0));
        reinterpret_cast<double*>(bytes)[i] = unpacking.Scale(number, *arrow::float64());
      }
    };
    ARROW_ASSIGN_OR_RAISE(counts, Retyped(*counts, arrow::float64(), unpack));
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr ticks, arrow::AllocateBuffer(counts->length() * sizeof(int64_t)));
  const auto unit = DecodeTicks(*counts, *meaning.time_units, ticks->mutable_data_as<int64_t>());
  if (!unit) return nullptr;
  return WithNulls(unit == arrow::TimeUnit::NANO ? arrow::timestamp(*unit) : meaning.type,
                   std::move(ticks))
      .Map(arrow::MakeArray);
}

Result<ArrayPtr> Interpret(const ArrayPtr& items, std::span<const Stretch> stretches) {
  const Meaning& first = *stretches[0].meaning;
  if (first.time_units) return InterpretStoredTimes(items, stretches);
  if (items->type_id() == Type::STRING) return InterpretTexts(items, stretches);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr masked, MaskNumbers(items, stretches));
  if (items->type_id() == Type::TIMESTAMP) return InterpretTimestamps(masked, stretches);
  return first.type->Equals(items->type()) ? masked : Narrowed(*masked, stretches);
}

Result<ArrayPtr> InterpretBounds(const ArrayPtr& bounds, std::span<const Stretch> stretches,
                                 bool is_max) {
  if (bounds->type_id() != Type::STRING) return Interpret(bounds, stretches);
  // Without their padding, texts change places with those that go on with a control character.
  const auto is_control = [](unsigned char c) { return c < ' '; };
  Validity validity(bounds);
  for (int64_t row = 0; row < bounds->length(); ++row) {
    const std::string_view text = TextAt(*bounds, row).value_or("");
    const size_t size = WithoutPadding(text).size();
    if ((size < text.size() && (is_max || size == 0)) || std::ranges::any_of(text, is_control)) {
      ARROW_RETURN_NOT_OK(validity.Clear(row));
    }
  }
  return Interpret(validity.Finish(), stretches);
}

bool LooksUnwritten(const arrow::Array& items, Range range) {
  if (items.type_id() == Type::STRING) {
    const auto& texts = static_cast<const arrow::StringArray&>(items);
    if (!HasBlankOrNul(texts, range) || LongestText(*items.data(), range) <= 1) return false;
    for (int64_t i = range.begin; i < range.end; ++i) {
      if (texts.value_length(i) > 1 && WithoutPadding(texts.GetView(i)).empty()) return true;
    }
  }
  bool is_found = false;
  if (const std::optional<Number> fill = DefaultFill(*items.type())) {
    VisitNativeType(*items.type(), [&]<typename T>(T) {
      const T* values = items.data()->GetValues<T>(1);
      is_found = FindValue(values, range.begin, range.end, static_cast<T>(*fill)) < range.end;
    });
  }
  return is_found;
}

bool HasOneValue(const arrow::ArrayData& values) {
  const bool is_list = values.type->id() == Type::LIST;
  const arrow::ArrayData& texts = is_list ? *values.child_data[0] : values;
  if (texts.type->id() != Type::STRING || (is_list && texts.MayHaveNulls())) return false;
  const std::optional<int32_t> size = CommonSize(values);
  if (!size) return false;
  const auto* offsets = values.GetValues<int32_t>(1);
  const Range all{offsets[0], offsets[values.length]};
  if (is_list) return AreRepeated(texts, all, *size);
  const std::string_view bytes(texts.GetValues<char>(2, all.begin), all.size());
  return bytes.starts_with(bytes.substr(*size));
}

bool IsSameInAll(const arrow::Array& values, RangeSpan rows) {
  if (2 * Count(rows) > values.length() && HasOneValue(*values.data()) &&
      Count(Intersection(ValidPositions(values), rows)) == Count(rows))
    return true;
  constexpr int64_t kRowsWorthACall = 16;
  if (Count(rows) < kRowsWorthACall * std::ssize(rows)) return false;
  return std::ranges::all_of(rows, [&](const Range& range) {
    return values.RangeEquals(range.begin, range.begin + 1, rows[0].begin, values) &&
           values.RangeEquals(range.begin, range.end - 1, range.begin + 1, values);
  });
}

bool FitInto(const arrow::Array& items, Range range, const arrow::DataType& type) {
  bool fit = true;
  VisitNativeType(type, [&]<typename T>(T) {
    VisitNumbers(items, [&](const auto& number_at) {
      for (int64_t i = range.begin; fit && i < range.end; ++i) {
        const auto number = number_at(i);
        if constexpr (std::is_floating_point_v<T>) {
          fit = static_cast<T>(number) == number || std::isnan(number) || items.IsNull(i);
        } else {
          fit = StoredAs<T>(number) || items.IsNull(i);
        }
      }
    });
  });
  return fit;
}

}  // namespace lance_nd::model
