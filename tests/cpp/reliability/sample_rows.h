#pragma once

#include <string>

#include "rows.h"

/// Rows whose whole content follows from their id, so that a list of ids is a model of a table.
namespace lance_nd::reliability {

/// As if from "`folder`/<id>.nc". Odd ids bring a second variable, and some a wider type for it.
Dataset SampleRow(int64_t id, const std::string& folder = "/elsewhere");

/// Writes "`folder`/<id>.nc" with the content of that row. The id must be even.
void WriteSampleFile(int64_t id, const std::string& folder);

/// Writes rows with `Casting::kAuto` and commits them.
Result<Table> WriteSampleRows(Result<Writer> writer, const Ids& ids,
                              const std::string& folder = "/elsewhere");

/// The ids of a version's rows. An error if a row does not have the values of its id.
Result<Ids> ReadSampleRows(const Table& table);

/// A predicate for these rows.
std::string IdIn(const Ids& ids);

}  // namespace lance_nd::reliability
