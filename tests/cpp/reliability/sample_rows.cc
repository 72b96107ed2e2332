#include "reliability/sample_rows.h"

#include <arrow/array/array_primitive.h>
#include <fmt/ranges.h>
#include <netcdf.h>

namespace lance_nd::reliability {
namespace {

int64_t LengthOf(int64_t id) { return 1 + id % 7 * 40; }

std::string SecondNameOf(int64_t id) { return fmt::format("x{}", id % 3); }

// An update turns the sign of both the values and the attribute, so the two must agree.
bool IsSignedNoise(const Variable& variable, int64_t id) {
  const Attribute* sign = Find(variable.attrs, "sign");
  const float factor = sign == nullptr ? 1 : std::stof(sign->value->ToString());
  const auto noise = std::static_pointer_cast<arrow::FloatArray>(Noise(LengthOf(id), id));
  const auto values = std::dynamic_pointer_cast<arrow::FloatArray>(variable.values);
  return values && std::equal(noise->begin(), noise->end(), values->begin(), values->end(),
                              [&](auto one, auto other) { return factor * *one == other; });
}

bool HasItsValues(const Dataset& row) {
  const int64_t id = IdOf(row);
  const Variable* first = Find(row.variables, "v");
  const Variable* second = Find(row.variables, SecondNameOf(id));
  if (std::ssize(row.variables) != 1 + id % 2 || first == nullptr || !IsSignedNoise(*first, id)) {
    return false;
  }
  return id % 2 == 0 || (second != nullptr && second->values->length() == 1 &&
                         Must(second->values->GetScalar(0))->ToString() == std::to_string(id));
}

void CheckNetcdf(int code) {
  if (code != NC_NOERR) throw std::runtime_error(nc_strerror(code));
}

}  // namespace

Dataset SampleRow(int64_t id, const std::string& folder) {
  Dataset row = Row(id, {Vector("v", Noise(LengthOf(id), id))});
  row.variables[0].attrs = {{"sign", arrow::MakeScalar(1)},
                            {"note", arrow::MakeScalar("a")},
                            {"spare", arrow::MakeScalar("b")}};
  if (id % 2 == 1) {
    const auto type = id % 8 == 7 && id > 100 ? arrow::int64() : arrow::int32();
    row.variables.push_back(Vector(SecondNameOf(id), Array(type, fmt::format("[{}]", id))));
  }
  row.attrs.push_back({"source_file", arrow::MakeScalar(fmt::format("{}/{}.nc", folder, id))});
  row.attrs.push_back({"source_mtime", arrow::MakeScalar(int64_t{1})});
  row.attrs.push_back({"source_size", arrow::MakeScalar(int64_t{2})});
  return row;
}

void WriteSampleFile(int64_t id, const std::string& folder) {
  int file = 0;
  int dimension = 0;
  int variable = 0;
  const auto values = std::static_pointer_cast<arrow::FloatArray>(Noise(LengthOf(id), id));
  CheckNetcdf(nc_create(fmt::format("{}/{}.nc", folder, id).c_str(), NC_64BIT_DATA, &file));
  CheckNetcdf(nc_put_att(file, NC_GLOBAL, "id", NC_INT64, 1, &id));
  CheckNetcdf(nc_def_dim(file, "v_n", values->length(), &dimension));
  CheckNetcdf(nc_def_var(file, "v", NC_FLOAT, 1, &dimension, &variable));
  CheckNetcdf(nc_enddef(file));
  CheckNetcdf(nc_put_var_float(file, variable, values->raw_values()));
  CheckNetcdf(nc_close(file));
}

Result<Table> WriteSampleRows(Result<Writer> writer, const Ids& ids, const std::string& folder) {
  ARROW_RETURN_NOT_OK(writer);
  for (const int64_t id : ids) ARROW_RETURN_NOT_OK(writer->Write(SampleRow(id, folder)));
  return writer->Finish();
}

Result<Ids> ReadSampleRows(const Table& table) {
  ARROW_ASSIGN_OR_RAISE(Scanner scanner, Scanner::Open(table));
  Ids ids;
  while (true) {
    ARROW_ASSIGN_OR_RAISE(const auto row, scanner.Next());
    if (!row) return ids;
    if (!HasItsValues(*row)) return Status::UnknownError("a row has changed: ", Describe(*row));
    ids.push_back(IdOf(*row));
  }
}

std::string IdIn(const Ids& ids) {
  return fmt::format("__global_attrs__.id IN ({})", fmt::join(ids, ", "));
}

}  // namespace lance_nd::reliability
