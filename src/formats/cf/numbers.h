#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "formats/cf/cf_attributes.h"
#include "formats/netcdf/file.h"
#include "model/time/ticks.h"

/// Between stored numbers and the numbers, booleans and times of a row.
namespace lance_nd::netcdf {

using model::kNotATime;
using model::NanosPerTick;
using model::WithNulls;
using Values = std::shared_ptr<arrow::ArrayData>;

/// Loops work through this many values at a time, in the processor's first cache.
inline constexpr int64_t kBlock = 1024;

template <typename Wide>
void Widen(TypeId type, const void* values, int64_t begin, int64_t count, Wide* out) {
  VisitNumber(type, [&]<typename T>(T) {
    // NOLINTNEXTLINE(bugprone-signed-char-misuse): these are numbers, not characters.
    for (int64_t i = 0; i < count; ++i) out[i] = static_cast<Wide>(LoadAt<T>(values, begin + i));
  });
}

/// Without decoding or a copy.
Values NumbersAsStored(TypeId type, std::shared_ptr<arrow::Buffer> packed);

/// The type as which readers take stored integers, given the attribute `_Unsigned` or null.
TypeId WithSign(TypeId type, const FileAttribute* attr);

/// Decodes as xarray does, fills in `coding` but for its fixes, and moves the attributes used. Null
/// if that cannot be done faithfully, in which case the caller undoes both.
Result<Values> DecodeNumbers(const File& file, const FileVariable& variable, const CfAttributes& cf,
                             Coding& coding);

/// Steps of `DecodeNumbers`, from masked and unpacked `numbers`. Null as there.
Result<Values> DecodeTimes(const Values& numbers, const CfAttributes& cf, Coding& coding);
Result<Values> DecodeDurations(const Values& numbers, int64_t step_ns, std::string_view dtype,
                               Coding& coding);

/// The stored values. `values` may have been promoted to another number type or time unit.
/// Given the type as which readers take them, null if that would round or wrap a value.
Result<std::shared_ptr<arrow::Buffer>> RestoreNumbers(const arrow::ArrayData& values, TypeId stored,
                                                      const Coding& coding,
                                                      std::optional<TypeId> read_as = {});

/// Sets the variable's stored values. It becomes a plain float if its type or packing would round
/// or wrap one.
Status StoreNumbers(const arrow::ArrayData& values, TypeId stored, FileVariable& variable);

/// Runs the way back, and completes `coding` so that it gives exactly `packed`.
Status FindNumberFixes(const arrow::ArrayData& values, TypeId stored, std::string_view packed,
                       Coding& coding);

}  // namespace lance_nd::netcdf
