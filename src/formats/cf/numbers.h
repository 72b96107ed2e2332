#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>

#include <arrow/type_fwd.h>

#include "base/errors.h"
#include "formats/cf/cf_attributes.h"
#include "model/record/restore_numbers.h"
#include "model/time/ticks.h"

/// Between stored numbers and the numbers, booleans and times of a row.
namespace lance_nd::netcdf {

using model::kNotATime;
using model::NanosPerTick;
using model::WithNulls;
using Values = std::shared_ptr<arrow::ArrayData>;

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

/// Sets the variable's stored values. It becomes a plain float if its type or packing would round
/// or wrap one.
Status StoreNumbers(const arrow::ArrayData& values, TypeId stored, FileVariable& variable);

}  // namespace lance_nd::netcdf
