#include "model/values/meaning.h"

#include <algorithm>
#include <cmath>

#include <arrow/scalar.h>

#include "base/text.h"
#include "base/user_text.h"
#include "model/time/ticks.h"
#include "model/values/missing.h"
#include "model/values/types.h"

namespace lance_nd::model {
namespace {

using arrow::Type;

/// Each costs a pass over the values.
constexpr size_t kMostMissingValues = 1'024;

std::optional<Number> InType(Number number, const arrow::DataType& type) {
  std::optional<Number> result;
  VisitNativeType(type, [&]<typename T>(T) { result = StoredAs<T>(number); });
  return result;
}

/// A float32 -99.9 beside float64 values stands for their -99.9 too.
Number AsWritten(float number) {
  const std::string digits = fmt::format("{}", number);
  return ParseNumber<double>(digits).value_or(number);
}

class Interpreter {
 public:
  explicit Interpreter(const Evidence& evidence)
      : evidence_(evidence),
        record_(evidence.record),
        column_(*evidence.column_type),
        is_decoded_file_(record_ != nullptr && record_->stored_type && !record_->is_undecoded),
        all_(evidence.attributes) {
    if (record_ != nullptr) {
      all_.insert(record_->moved_attributes.begin(), record_->moved_attributes.end());
    }
  }

  Meaning Run() {
    meaning_.type = evidence_.column_type;
    if (column_.id() == Type::STRING) {
      InterpretText();
    } else if (arrow::is_numeric(column_.id())) {
      InterpretNumbers();
    } else if (column_.id() == Type::TIMESTAMP) {
      InterpretTimestamps();
    } else if (IsHiddenRaw()) {
      meaning_.fault = column_.id() == Type::BINARY ? "its text is not UTF-8"
                                                    : "its values could not be decoded";
    }
    if (meaning_.missing.size() > kMostMissingValues)
      meaning_.fault = "it has too many fill values";
    return std::move(meaning_);
  }

 private:
  bool IsHiddenRaw() const {
    return evidence_.is_raw_column && evidence_.times != Evidence::Times::kAsStored;
  }

  /// The `.encoding` of a dataset from xarray says how to save it, and not what its values mean.
  const Attributes& Declaring() const { return is_decoded_file_ ? all_ : evidence_.attributes; }

  void InterpretText() {
    meaning_.is_padded = record_ == nullptr || !record_->is_string;
    for (const std::string_view name : {"_FillValue", "missing_value"}) {
      const ArrayPtr texts = ItemsOf(FindAttribute(all_, name));
      for (int64_t i = 0; texts && i < texts->length(); ++i) {
        const std::optional<std::string_view> text = TextAt(*texts, i);
        if (text && name == "_FillValue" && meaning_.is_padded && text->size() <= 1) {
          if (!text->empty()) meaning_.fill_char = text->front();
        } else if (text) {
          meaning_.missing_texts.emplace_back(WithoutPadding(*text));
        }
      }
    }
  }

  void InterpretNumbers() {
    const TypePtr& own =
        record_ != nullptr && record_->own_type ? record_->own_type : meaning_.type;
    const TypePtr stored = record_ != nullptr && record_->stored_type ? record_->stored_type : own;
    meaning_.unpacking = Unpacking::Of(stored, Declaring());
    FindMissingNumbers(*own);
    if (!evidence_.is_widened && IsNarrower(*own, column_) && own->id() != Type::HALF_FLOAT) {
      meaning_.type = own;
    }
    const std::string units = TextOf(FindAttribute(evidence_.attributes, "units"));
    if (!LooksLikeTimeUnits(units)) {
      meaning_.units.spelling = Trimmed(units);
      if (IsHiddenRaw() && meaning_.unpacking.is_packed)
        meaning_.fault = "it could not be unpacked";
    } else if (evidence_.times == Evidence::Times::kAlways || IsHiddenRaw() ||
               (evidence_.times == Evidence::Times::kWhereMeant && is_decoded_file_)) {
      InterpretStoredTimes(units);
    }
  }

  void InterpretStoredTimes(std::string_view units) {
    const auto parsed = ParseTimeUnits(units, TextOf(FindAttribute(all_, "calendar")));
    if (!parsed.ok() || !meaning_.unpacking.is_sound) {
      meaning_.fault = parsed.ok() ? "it could not be unpacked" : parsed.status().message();
      return;
    }
    meaning_.time_units = *parsed;
    meaning_.type = TimeType(parsed->calendar);
    // Its values are decoded already, as far as they are no times.
    if (is_decoded_file_) meaning_.unpacking = {};
  }

  void InterpretTimestamps() {
    const auto unit = static_cast<const arrow::TimestampType&>(column_).unit();
    meaning_.rounds_to_micros = unit == arrow::TimeUnit::NANO && evidence_.is_plain_row;
    if (record_ == nullptr) return;
    if (record_->calendar) meaning_.type = TimeType(*record_->calendar);
    if (!record_->time || !is_decoded_file_) return;
    const netcdf::TimeScale& time = *record_->time;
    meaning_.rounds_to_micros = unit == arrow::TimeUnit::NANO && time.step_ns >= 1'000;
    // Tables of 0.1 have a date for an unwritten step, if there is one.
    meaning_.unpacking = Unpacking::Of(record_->stored_type, all_);
    const std::optional<Number> unwritten = DefaultFill(*record_->stored_type);
    if (!unwritten || all_.contains("_FillValue")) return;
    const Number nanos =
        meaning_.unpacking.Scale(*unwritten, *arrow::float64()) * time.step_ns + time.epoch_ns;
    if (!(std::abs(nanos) < 0x1p63L * NanosPerTick(column_))) return;
    std::optional<Int128> instant = static_cast<Int128>(nanos);
    if (record_->calendar && IsModelCalendar(*record_->calendar)) {
      instant = SameFields(*instant, *record_->calendar, Calendar::kProleptic);
    }
    if (!instant) return;
    const Int128 ticks = *instant / NanosPerTick(column_);
    meaning_.missing.push_back(ticks);
  }

  void FindMissingNumbers(const arrow::DataType& own) {
    const Unpacking& unpacking = meaning_.unpacking;
    const arrow::DataType& stored = *unpacking.stored_type;
    const auto add_stored = [&](Number number) {
      meaning_.missing.push_back(is_decoded_file_ ? unpacking.Scale(unpacking.WithSign(number), own)
                                                  : number);
    };
    if (const auto unwritten = DefaultFill(stored); unwritten && !all_.contains("_FillValue")) {
      add_stored(*unwritten);
    }
    for (const std::string_view name : {"_FillValue", "missing_value"}) {
      const ScalarPtr attribute = FindAttribute(Declaring(), name);
      const ArrayPtr items = ItemsOf(attribute);
      const bool is_number = items && arrow::is_numeric(items->type_id());
      for (const Number number : NumbersOf(attribute)) {
        const std::optional<Number> in_file = InType(unpacking.AsStored(number), stored);
        const bool was_masked = is_decoded_file_ && is_number && in_file == number &&
                                (!unpacking.flips_sign || name == "_FillValue");
        if (in_file && !was_masked) add_stored(*in_file);
        // What no stored number can be is meant in the units of the values.
        const std::optional<Number> in_values = InType(number, own);
        if (!in_file && in_values && unpacking.is_packed) meaning_.missing.push_back(*in_values);
        if (items->type_id() == Type::FLOAT && stored.id() == Type::DOUBLE && in_file &&
            AsWritten(static_cast<float>(number)) != number) {
          add_stored(AsWritten(static_cast<float>(number)));
        }
      }
    }
  }

  const Evidence& evidence_;
  const VariableRecord* const record_;
  const arrow::DataType& column_;
  /// It came from the numbers of a file, which ingest has masked and unpacked.
  const bool is_decoded_file_;
  Attributes all_;
  Meaning meaning_;
};

bool IsPlainVariable(const VariableRecord& variable, bool is_from_file) {
  if (variable.is_undecoded || variable.calendar || variable.is_string) return false;
  Evidence evidence{.column_type = variable.own_type, .record = &variable};
  if (variable.time) evidence.column_type = arrow::timestamp(arrow::TimeUnit::NANO);
  if (!evidence.column_type) evidence.column_type = arrow::utf8();
  const Meaning meaning = MeaningOf(evidence);
  if (variable.time) return is_from_file && meaning.rounds_to_micros && meaning.missing.empty();
  const auto is_default = [&](Number number) { return number == DefaultFill(*meaning.type); };
  return meaning.missing_texts.empty() && meaning.fill_char.value_or(' ') == ' ' &&
         std::ranges::all_of(meaning.missing, is_default);
}

}  // namespace

Unpacking Unpacking::Of(const TypePtr& stored_type, const Attributes& attributes) {
  Unpacking unpacking{stored_type};
  const std::string is_unsigned =
      AsciiToLower(Trimmed(TextOf(FindAttribute(attributes, "_Unsigned"))));
  unpacking.flips_sign =
      arrow::is_integer(stored_type->id()) &&
      is_unsigned == (arrow::is_signed_integer(stored_type->id()) ? "true" : "false");
  const auto read = [&](std::string_view name, double& factor) {
    const ScalarPtr attribute = FindAttribute(attributes, name);
    if (!attribute) return;
    const std::vector<Number> numbers = NumbersOf(attribute);
    unpacking.is_packed = true;
    factor = numbers.size() == 1 ? static_cast<double>(numbers[0]) : NAN;
  };
  read("scale_factor", unpacking.scale);
  read("add_offset", unpacking.offset);
  unpacking.is_sound =
      std::isfinite(unpacking.scale) && unpacking.scale != 0 && std::isfinite(unpacking.offset);
  return unpacking;
}

Number Unpacking::WithSign(Number stored) const {
  if (!flips_sign) return stored;
  const Number count = std::ldexp(1.0L, stored_type->bit_width());
  if (arrow::is_signed_integer(stored_type->id())) return stored < 0 ? stored + count : stored;
  return stored >= count / 2 ? stored - count : stored;
}

Number Unpacking::AsStored(Number number) const {
  if (!flips_sign) return number;
  const Number count = std::ldexp(1.0L, stored_type->bit_width());
  if (arrow::is_unsigned_integer(stored_type->id())) return number < 0 ? number + count : number;
  return number >= count / 2 ? number - count : number;
}

Number Unpacking::Scale(Number number, const arrow::DataType& result) const {
  if (!is_packed) return number;
  const auto rounded = [&](double value) {
    return result.id() == Type::FLOAT ? StoredAs<float>(value).value_or(NAN) : value;
  };
  return rounded(rounded(rounded(static_cast<double>(number)) * scale) + offset);
}

Meaning MeaningOf(const Evidence& evidence) { return Interpreter(evidence).Run(); }

bool IsPlain(const Record& record) {
  return record.fault.empty() && std::ranges::all_of(record.variables, [&](const auto& entry) {
           return IsPlainVariable(*entry.second, record.is_from_file);
         });
}

}  // namespace lance_nd::model
