// Takes its input as an encoding record. A record that is accepted describes a file, of any type
// that NetCDF-4 has. That file is filled with values and must survive decoding and the way back.
// Its row is then rebuilt with the input for its record, which need not fit it.

#include <random>

#include "base/bytes.h"
#include "model/record/packed.h"
#include "model/record/record.h"
#include "model/renames.h"
#include "netcdf_round_trip.h"

namespace lance_nd::netcdf {
namespace {

constexpr int64_t kMostBytes = 64 * 1024;

/// Makes packed values, until they would take more than `kMostBytes` in all.
class Filler {
 public:
  Filler(const File& file, uint64_t seed) : file_(file), random_(seed) {}

  int64_t Below(int64_t end) { return static_cast<int64_t>(random_() % end); }
  bool is_spent() const { return bytes_left_ < 0; }

  /// `fill` is one value, which some will repeat.
  std::string Values(TypeId type, int64_t count, std::string_view fill = {}) {
    std::string packed;
    for (int64_t i = 0; i < count && Spend(MemorySize(file_, type)); ++i) {
      packed += !fill.empty() && Below(3) == 0 ? std::string(fill) : Value(type);
    }
    return packed;
  }

 private:
  bool Spend(int64_t bytes) { return (bytes_left_ -= bytes) >= 0; }

  std::string Value(TypeId type) {
    if (IsNumber(type) && Below(4) != 0) {
      return VisitNumber(type, [&]<typename T>(T) {
        return std::string(BytesOf(static_cast<T>(static_cast<double>(Below(256)) / 2)));
      });
    }
    if (const std::optional<size_t> size = PlainSize(file_, type)) return Noise(*size);
    std::string packed;
    if (type == kString) {
      std::string text = Noise(Below(3));
      std::erase(text, '\0');
      AppendPackedString(Below(8) == 0 ? std::nullopt : std::optional<std::string_view>(text),
                         packed);
    } else if (const UserType& user = file_.user_type(type); user.members.empty()) {
      const auto count = static_cast<uint32_t>(Below(3));
      packed.append(BytesOf(count)).append(Values(user.base, count));
    } else {
      for (const auto& member : user.members) packed += Values(member.type, member.Count());
    }
    return packed;
  }

  std::string Noise(size_t size) {
    const bool is_text = Below(4) != 0;
    std::string bytes(size, '\0');
    for (char& byte : bytes) byte = is_text ? "1a \0"[Below(4)] : static_cast<char>(random_());
    return bytes;
  }

  const File& file_;
  std::mt19937_64 random_;
  int64_t bytes_left_ = kMostBytes;
};

void FillAttributes(std::vector<FileAttribute>& attrs, Filler& filler) {
  for (FileAttribute& attr : attrs) {
    attr = {attr.name, attr.type,
            attr.literal ? attr.packed : filler.Values(attr.type, 1 + filler.Below(2))};
  }
}

std::string_view FillValueOf(const File& file, const FileVariable& variable) {
  const FileAttribute* fill = Find(variable.attrs, "_FillValue");
  const bool fits = fill != nullptr && fill->type == variable.type &&
                    CountPacked(file, fill->type, fill->packed) == 1;
  return fits ? fill->packed : std::string_view();
}

/// Makes it what a reader could have given. False if that would be large.
bool FillFile(File& file, uint64_t seed) {
  Filler filler(file, seed);
  const int64_t records = filler.Below(4);
  for (Dimension& dim : file.dims) {
    if (dim.unlimited && !IsHdf5(file.format)) {
      dim.size = records;
    } else if (dim.size <= 0) {
      dim.size = filler.Below(3) + (dim.unlimited ? 0 : 1);
    }
  }
  for (Group& group : file.groups) FillAttributes(group.attrs, filler);
  std::ranges::stable_sort(file.variables, {}, &FileVariable::group);
  for (FileVariable& variable : file.variables) {
    variable.row_name.clear();
    variable.coding = {};
    FillAttributes(variable.attrs, filler);
    variable.packed = arrow::Buffer::FromString(
        filler.Values(variable.type, file.CountOf(variable), FillValueOf(file, variable)));
  }
  int64_t bytes = 0;
  for (const FileVariable& variable : file.variables)
    bytes = SaturatingSum(bytes, BytesOnceDecoded(file, variable));
  return !filler.is_spent() && bytes <= 8 * kMostBytes;
}

void TryRecord(std::string_view record) {
  auto file = ReadRecord(record);
  const uint64_t seed = Checksum(AsBytes(record));
  if (!Accepted(file.status()) || !FillFile(*file, seed)) return;
  Dataset row = RequireRoundTrip(*file, file->raw);
  row.encoding = record;
  if (seed % 4 == 1 && !row.variables.empty()) {
    const std::string before = std::exchange(row.variables[0].name, "renamed");
    row.encoding = model::WithRenames(record, {{"renamed", before}});
  }
  if (seed % 4 == 0 && !row.variables.empty()) row.variables.pop_back();
  const auto rebuilt = Rebuild(row, 16 * kMostBytes);
  if (!Accepted(rebuilt.status())) return;
  for (const FileVariable& variable : rebuilt->variables) {
    Require(CountPacked(*rebuilt, variable.type, std::string_view(*variable.packed)) ==
                rebuilt->CountOf(variable),
            "as many values as the writers will read");
  }
  if (!IsHdf5(rebuilt->format)) RequireClassicWriterKeeps(*rebuilt);
}

}  // namespace
}  // namespace lance_nd::netcdf

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  lance_nd::netcdf::TryRecord(lance_nd::AsText({data, size}));
  return 0;
}
