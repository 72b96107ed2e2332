#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/scalar.h>

#include "findings.h"
#include "formats/cf/decode.h"
#include "formats/cf/rebuild.h"
#include "formats/read_classic.h"
#include "formats/worker/channel.h"

/// What must hold for any NetCDF file that is accepted: nothing of it is lost on the way.
namespace lance_nd::netcdf {

using fuzz::Accepted;
using fuzz::Require;
using fuzz::RequireOk;

inline void RequireSame(const std::vector<FileAttribute>& a, const std::vector<FileAttribute>& b) {
  const auto facts = [](const FileAttribute& one) {
    return std::tie(one.name, one.type, one.packed);
  };
  Require(std::ranges::equal(a, b, {}, facts, facts), "the same attributes");
}

inline void RequireSame(const File& a, const File& b) {
  const auto dim = [](const Dimension& one) {
    return std::tie(one.name, one.group, one.size, one.unlimited);
  };
  Require(a.format == b.format && a.groups.size() == b.groups.size(), "the same format and groups");
  Require(std::ranges::equal(a.dims, b.dims, {}, dim, dim), "the same dimensions");
  for (size_t i = 0; i < a.groups.size(); ++i) RequireSame(a.groups[i].attrs, b.groups[i].attrs);
  const auto variable = [](const FileVariable& one) {
    return std::tie(one.name, one.group, one.type, one.dims);
  };
  Require(std::ranges::equal(a.variables, b.variables, {}, variable, variable),
          "the same variables");
  for (size_t i = 0; i < a.variables.size(); ++i) {
    Require(a.variables[i].packed->Equals(*b.variables[i].packed), "the same values");
    RequireSame(a.variables[i].attrs, b.variables[i].attrs);
  }
}

inline void RequireValid(const std::vector<Attribute>& attrs) {
  for (const auto& [name, value] : attrs) {
    Require(IsUtf8(name) && value->is_valid && value->ValidateFull().ok(), "a valid attribute");
  }
}

inline Dataset RequireRoundTrip(const File& file, bool raw) {
  File copy = file;
  for (FileVariable& variable : copy.variables) {
    // Decoding may overwrite values that it has to itself.
    variable.packed = RequireOk(variable.packed->CopySlice(0, variable.packed->size()));
  }
  AttributeConverter converter;
  Dataset row = RequireOk(Decode(std::move(copy), raw, {"source_file"}, converter));
  RequireValid(row.attrs);
  for (const Variable& variable : row.variables) {
    Require(IsUtf8(variable.name) && variable.values->ValidateFull().ok(), "a valid variable");
    RequireValid(variable.attrs);
  }
  RequireSame(file, RequireOk(Rebuild(row)));
  return row;
}

inline void RequireClassicWriterKeeps(const File& file) {
  const FileDescriptor memory(memfd_create("classic", 0));
  if (!Accepted(WriteClassic(file, memory.fd(), "memory"))) return;
  std::string bytes(lseek(memory.fd(), 0, SEEK_END), '\0');
  Require(pread(memory.fd(), bytes.data(), bytes.size(), 0) == std::ssize(bytes), "the bytes");
  RequireSame(file, RequireOk(ReadClassic(bytes)));
}

}  // namespace lance_nd::netcdf
