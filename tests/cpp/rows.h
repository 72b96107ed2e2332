#pragma once

#include <algorithm>
#include <filesystem>
#include <random>
#include <set>
#include <string>
#include <vector>

#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/json/from_string.h>
#include <arrow/scalar.h>
#include <fmt/core.h>

#include "base/bytes.h"
#include "lance_nd/scanner.h"
#include "lance_nd/writer.h"
#include "table/snapshot.h"
#include "testing.h"

/// Ways to make, write and compare rows in tests.
namespace lance_nd {

inline std::shared_ptr<arrow::Array> Array(const std::shared_ptr<arrow::DataType>& type,
                                           const std::string& json) {
  return Must(arrow::json::ArrayFromJSONString(type, json));
}

/// A variable along a dimension of its own.
inline Variable Vector(const std::string& name, std::shared_ptr<arrow::Array> values,
                       std::vector<Attribute> attrs = {}) {
  return {name, {name + "_n"}, {values->length()}, std::move(values), std::move(attrs)};
}

/// Floats that do not compress, so that a row's size on disk is four times their count.
inline std::shared_ptr<arrow::Array> Noise(int64_t count, uint64_t seed) {
  std::mt19937 random(seed);
  std::vector<uint32_t> bits(count);
  for (uint32_t& value : bits) value = random() & 0xBFFFFFFF;  // Never NaN.
  return arrow::MakeArray(arrow::ArrayData::Make(
      arrow::float32(), count, {nullptr, arrow::Buffer::FromVector(std::move(bits))}, 0));
}

inline Dataset Row(int64_t id, std::vector<Variable> variables = {}) {
  return {{{"id", arrow::MakeScalar(id)}}, std::move(variables)};
}

inline Table Write(const std::string& uri, const std::vector<Dataset>& rows,
                   const WriteOptions& options = {}) {
  Writer writer = Must(Writer::Open(uri, options));
  for (const Dataset& row : rows) Must(writer.Write(row));
  return Must(writer.Finish());
}

inline Table Append(const std::string& uri, const std::vector<Dataset>& rows,
                    Casting casting = Casting::kNo) {
  return Write(uri, rows, {.mode = WriteMode::kAppend, .casting = casting});
}

inline std::vector<Dataset> ReadAll(const Table& table, const ScanOptions& options = {}) {
  Scanner scanner = Must(Scanner::Open(table, options));
  std::vector<Dataset> rows;
  while (auto row = Must(scanner.Next())) rows.push_back(std::move(*row));
  return rows;
}

inline int64_t IdOf(const Dataset& row) {
  return static_cast<const arrow::Int64Scalar&>(*Find(row.attrs, "id")->value).value;
}

using Ids = std::vector<int64_t>;

inline Ids IdsOf(const Table& table, const std::string& filter = "") {
  Ids ids;
  for (const Dataset& row : ReadAll(table, {.filter = filter})) ids.push_back(IdOf(row));
  return ids;
}

/// All of a row as text, whatever the order of its variables and attributes.
inline std::string Describe(const Dataset& row) {
  std::set<std::string> lines = {"record " + row.encoding};
  const auto add_attrs = [&](const std::string& owner, const std::vector<Attribute>& attrs) {
    for (const auto& [name, value] : attrs) {
      lines.insert(
          fmt::format("{}:{} {} {}", owner, name, value->type->ToString(), value->ToString()));
    }
  };
  add_attrs("", row.attrs);
  for (const Variable& variable : row.variables) {
    const arrow::Array& values = *variable.values;
    std::string line = variable.name + (variable.raw ? " raw " : " ") + values.type()->ToString();
    for (size_t i = 0; i < variable.dims.size(); ++i) {
      line += fmt::format(" {}={}", variable.dims[i], variable.shape[i]);
    }
    // A long array prints only its ends; long ones in tests are floats without nulls.
    const int64_t bytes = values.length() > 20 ? 4 * values.length() : 0;
    const auto* start =
        bytes > 0 ? values.data()->GetValues<uint8_t>(1, 4 * values.offset()) : nullptr;
    lines.insert(fmt::format("{} {} {}", line, values.ToString(),
                             Checksum({start, static_cast<size_t>(bytes)})));
    add_attrs(variable.name, variable.attrs);
  }
  std::string text;
  for (const std::string& line : lines) text += line + "\n";
  return text;
}

inline std::vector<std::string> Describe(const std::vector<Dataset>& rows) {
  std::vector<std::string> texts;
  texts.reserve(rows.size());
  for (const Dataset& row : rows) texts.push_back(Describe(row));
  return texts;
}

/// The files below a folder, by their relative names.
inline std::set<std::string> FilesIn(const std::string& folder) {
  std::set<std::string> names;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file()) names.insert(entry.path().string().substr(folder.size() + 1));
  }
  return names;
}

}  // namespace lance_nd
