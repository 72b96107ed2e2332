#include <algorithm>
#include <cstring>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>

#include "model/record/record.h"
#include "model/record/restore_numbers.h"
#include "read/parts/split_variable.h"

namespace lance_nd::read {
namespace {

// What the file had. Each tile has its own way back.
Result<std::string> StoredNumbers(const SplitVariable& split, netcdf::TypeId type,
                                  const netcdf::Coding& of_head,
                                  const std::vector<model::Corrections>& corrections) {
  const int width = netcdf::WidthOf(type);
  std::string stored(split.size() * width, '\0');
  for (int64_t number = 0; number < std::ssize(corrections); ++number) {
    netcdf::Coding coding = of_head;
    ARROW_RETURN_NOT_OK(corrections[number].ApplyTo(coding));
    const Box tile = split.tiling()[number];
    ARROW_ASSIGN_OR_RAISE(const auto values, split.Read(tile));
    ARROW_ASSIGN_OR_RAISE(const auto packed, netcdf::RestoreNumbers(*values->data(), type, coding));
    ForEachRun(tile, Box::Whole(split.shape()), tile,
               [&](int64_t to, int64_t from, int64_t length) {
                 std::memcpy(&stored[to * width], packed->data() + from * width, length * width);
               });
  }
  return stored;
}

}  // namespace

Status JoinInto(const SplitVariable& split, Dataset& row) {
  const auto variable = std::ranges::find(row.variables, split.name(), &Variable::name);
  if (variable == row.variables.end()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(variable->values, split.Read(Box::Whole(split.shape())));
  ARROW_ASSIGN_OR_RAISE(const auto corrections, split.ReadCorrections());
  if (std::ranges::all_of(corrections, &model::Corrections::empty)) return Status::OK();

  ARROW_ASSIGN_OR_RAISE(netcdf::File file, netcdf::ReadRecord(row.encoding));
  for (netcdf::FileVariable& in_file : file.variables) {
    const netcdf::TypeId type = file.Underlying(in_file.type);
    if (file.NameInRow(in_file) != split.name() || !netcdf::IsNumber(type)) continue;
    ARROW_ASSIGN_OR_RAISE(const std::string stored,
                          StoredNumbers(split, type, in_file.coding, corrections));
    ARROW_RETURN_NOT_OK(
        netcdf::FindNumberFixes(*variable->values->data(), type, stored, in_file.coding));
  }
  row.encoding = netcdf::WriteRecord(file);
  return Status::OK();
}

}  // namespace lance_nd::read
