#include <algorithm>
#include <utility>

#include <arrow/buffer.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/endian.h>

#include "base/limits.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/file_limits.h"

namespace lance_nd::netcdf {
namespace classic {
namespace {

template <typename Word>
void CopySwappedWords(const char* from, int64_t size, char* to) {
  for (int64_t at = 0; at < size; at += sizeof(Word)) {
    const Word word = arrow::bit_util::ByteSwap(LoadAt<Word>(from + at));
    std::memcpy(to + at, &word, sizeof word);
  }
}

LANCE_ND_VECTORISED void CopySwappedWords(const char* from, int64_t size, int width, char* to) {
  if (width == 2) return CopySwappedWords<uint16_t>(from, size, to);
  if (width == 4) return CopySwappedWords<uint32_t>(from, size, to);
  CopySwappedWords<uint64_t>(from, size, to);
}

}  // namespace

bool IsRecordVariable(const File& file, const FileVariable& variable) {
  return !variable.dims.empty() && file.dims[variable.dims.front()].unlimited;
}

int64_t SlabSize(const File& file, const FileVariable& variable) {
  int64_t size = WidthOf(variable.type);
  for (const int dim : variable.dims) {
    if (!file.dims[dim].unlimited) size = SaturatingProduct(size, file.dims[dim].size);
  }
  return size;
}

int64_t RecordSize(const File& file) {
  int64_t padded_sum = 0;
  int64_t last = 0;
  int count = 0;
  for (const FileVariable& variable : file.variables) {
    if (!IsRecordVariable(file, variable)) continue;
    last = SlabSize(file, variable);
    padded_sum = SaturatingSum(padded_sum, Padded(last));
    ++count;
  }
  return count == 1 ? last : padded_sum;
}

void ForEachStretch(const File& file, const FileVariable& variable, const Box& box,
                    const RunVisit& visit) {
  const int width = WidthOf(variable.type);
  const int64_t slab = SlabSize(file, variable);
  const int64_t record = IsRecordVariable(file, variable) ? RecordSize(file) : slab;
  ForEachRun(box, Box::Whole(ShapeOf(file, variable)), box,
             [&](int64_t first, int64_t in_box, int64_t count) {
               for (int64_t done = 0; done < count * width;) {
                 const int64_t at = first * width + done;
                 const int64_t size =
                     std::min(count * width - done, record == slab ? INT64_MAX : slab - at % slab);
                 visit(at / slab * record + at % slab, in_box * width + done, size);
                 done += size;
               }
             });
}

void CopySwapped(const char* from, int64_t size, int width, char* to) {
  if (width > 1) return CopySwappedWords(from, size, width, to);
  std::copy_n(from, size, to);
}

}  // namespace classic

namespace {

using classic::IsRecordVariable;
using classic::Padded;
using classic::SlabSize;

/// After the first error every read gives zero or nothing, so that loops end by themselves.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view bytes) : bytes_(bytes) {}

  Status Parse() {
    const char version = bytes_[3];
    file.format = version == 1   ? Format::kClassic
                  : version == 2 ? Format::k64BitOffset
                                 : Format::k64BitData;
    position_ = 4;
    const std::string_view record_field = bytes_.substr(position_, CountWidth());
    if (record_field.find_first_not_of('\xFF') == std::string_view::npos) {
      Take(CountWidth());
    } else {
      records = Count();
    }
    ParseDimensions();
    file.groups[0].attrs = ParseAttributes();
    ParseVariables();
    return status_.ok() ? CheckStructure(file) : status_;
  }

  int64_t size() const { return position_; }

  File file;
  /// None in a file written as a stream, whose size tells.
  std::optional<int64_t> records;
  /// Where each variable's values start.
  std::vector<int64_t> begins;
  /// The error is only that the bytes end too soon.
  bool is_cut = false;

 private:
  int CountWidth() const { return file.format == Format::k64BitData ? 8 : 4; }

  void Damaged(std::string_view what) {
    if (!status_.ok()) return;
    status_ = InvalidArgument("the header is damaged near byte {}: {}", position_, what);
  }

  bool Has(int64_t size) {
    if (status_.ok() && size > kMaxHeaderBytes - position_) {
      status_ = At(fmt::format("near byte {} of the header", position_), HeaderTooLarge());
    } else if (status_.ok() && size > static_cast<int64_t>(bytes_.size()) - position_) {
      is_cut = true;
      status_ = InvalidArgument("the file is truncated: it ends inside its header, after {} bytes",
                                bytes_.size());
    }
    return status_.ok();
  }

  /// Also passes the padding.
  std::string_view Take(int64_t size) {
    const int64_t padded = Padded(size);
    if (!Has(padded)) return {};
    return {bytes_.data() + std::exchange(position_, position_ + padded),
            static_cast<size_t>(size)};
  }

  int64_t Number(int width) {
    if (!Has(width)) return 0;
    const char* at = bytes_.data() + std::exchange(position_, position_ + width);
    if (width == 4) return arrow::bit_util::ByteSwap(LoadAt<uint32_t>(at));
    const int64_t number = arrow::bit_util::ByteSwap(LoadAt<int64_t>(at));
    if (number < 0) Damaged("a size is negative");
    return std::max<int64_t>(number, 0);
  }

  int64_t Count() { return Number(CountWidth()); }

  /// `earlier` of the `things` count against `limit` too.
  int64_t ListSize(uint32_t tag, int64_t limit, std::string_view things, int64_t earlier = 0) {
    const int64_t found = Number(4);
    const int64_t count = Count();
    if (count != 0 && found != tag) Damaged("a list has the wrong tag");
    if (status_.ok() && count > limit - earlier) status_ = PastLimit(limit, things);
    constexpr int kSmallestEntry = 12;
    return Has(SaturatingProduct(count, kSmallestEntry)) ? count : 0;
  }

  std::string_view Name() {
    std::string_view name = Take(Count());
    name = name.substr(0, name.find('\0'));
    if (name.empty()) Damaged("a name is empty");
    return name;
  }

  TypeId Type() {
    const int64_t type = Number(4);
    if (type >= kByte && type <= kUInt64) return static_cast<TypeId>(type);
    Damaged("a type is unknown");
    return kByte;
  }

  void ParseDimensions() {
    int64_t left = ListSize(classic::kDimensionsTag, kMaxDefinitions, "dimensions");
    for (; left > 0 && status_.ok(); --left) {
      Dimension& dim = file.dims.emplace_back();
      dim.name = Name();
      dim.size = Count();
      dim.unlimited = dim.size == 0;
    }
  }

  std::vector<FileAttribute> ParseAttributes() {
    int64_t left = ListSize(classic::kAttributesTag, kMaxAttributes, "attributes", attributes_);
    attributes_ += left;
    std::vector<FileAttribute> attrs;
    attrs.reserve(std::min<int64_t>(left, 256));
    for (; left > 0 && status_.ok(); --left) {
      FileAttribute& attr = attrs.emplace_back();
      attr.name.append(Name());
      attr.type = Type();
      const int width = WidthOf(attr.type);
      const std::string_view value = Take(SaturatingProduct(Count(), width));
      attr.packed.append(value);
      if (width > 1) classic::CopySwapped(value.data(), value.size(), width, attr.packed.data());
    }
    return attrs;
  }

  void ParseVariables() {
    int64_t left = ListSize(classic::kVariablesTag, kMaxDefinitions, "variables");
    file.variables.reserve(std::min<int64_t>(left, 256));
    for (; left > 0 && status_.ok(); --left) {
      FileVariable& variable = file.variables.emplace_back();
      variable.name = Name();
      const int64_t rank = Count();
      if (rank > limits::kRank) {
        status_ = TooManyDimensions(variable.name);
        return;
      }
      variable.dims.resize(rank);
      for (int64_t axis = 0; axis < rank; ++axis) {
        const int64_t dim = Count();
        if (dim >= std::ssize(file.dims)) return Damaged("a variable has an unknown dimension");
        if (axis > 0 && file.dims[dim].unlimited) {
          return Damaged("the unlimited dimension is not a variable's first");
        }
        variable.dims[axis] = static_cast<int>(dim);
      }
      variable.attrs = ParseAttributes();
      variable.type = Type();
      Take(CountWidth());  // The size in bytes follows from the shape, and is capped here.
      begins.push_back(Number(file.format == Format::kClassic ? 4 : 8));
    }
  }

  std::string_view bytes_;
  int64_t position_ = 0;
  int64_t attributes_ = 0;
  Status status_;
};

/// Counts a record that has begun, so that a cut one is found to be truncated.
int64_t RecordsInStream(const HeaderParser& header, int64_t file_size, int64_t record_size) {
  for (size_t i = 0; i < header.begins.size(); ++i) {
    if (!IsRecordVariable(header.file, header.file.variables[i])) continue;
    const int64_t bytes = std::max<int64_t>(file_size - header.begins[i], 0);
    return bytes / record_size + (bytes % record_size != 0 ? 1 : 0);
  }
  return 0;
}

int64_t SlabCount(const File& file, const FileVariable& variable) {
  return IsRecordVariable(file, variable) ? file.dims[variable.dims.front()].size : 1;
}

void SetRecords(int64_t records, File& file) {
  for (Dimension& dim : file.dims) {
    if (dim.unlimited) dim.size = records;
  }
}

/// Where the last value ends.
Result<int64_t> DeclaredEnd(const HeaderParser& header, int64_t record_size) {
  int64_t end = header.size();
  for (size_t i = 0; i < header.begins.size(); ++i) {
    const FileVariable& variable = header.file.variables[i];
    const int64_t slabs = SlabCount(header.file, variable);
    if (slabs == 0) continue;
    if (header.begins[i] < header.size()) {
      return InvalidArgument("the header is damaged: it puts values inside itself");
    }
    const int64_t last = SaturatingSum(header.begins[i], SaturatingProduct(slabs - 1, record_size));
    end = std::max(end, SaturatingSum(last, SlabSize(header.file, variable)));
  }
  return end;
}

/// The format has the variables follow each other in the header's order, record variables last.
Status CheckApart(const HeaderParser& header, int64_t record_size) {
  int64_t end = 0;
  int64_t second_record = std::numeric_limits<int64_t>::max();
  for (const bool in_records : {false, true}) {
    for (size_t i = 0; i < header.begins.size(); ++i) {
      const FileVariable& variable = header.file.variables[i];
      const int64_t slabs = SlabCount(header.file, variable);
      if (IsRecordVariable(header.file, variable) != in_records || slabs == 0) continue;
      const int64_t begin = header.begins[i];
      if (slabs > 1) second_record = std::min(second_record, begin + record_size);
      const int64_t end_before = std::exchange(end, begin + SlabSize(header.file, variable));
      if (begin < end_before || end > second_record) {
        return InvalidArgument("the header is damaged: its variables overlap");
      }
    }
  }
  return Status::OK();
}

class ClassicFile final : public OpenFile {
 public:
  ClassicFile(std::string_view bytes, OnProgress on_progress)
      : bytes_(bytes), header_(bytes), on_progress_(std::move(on_progress)) {}

  Status ReadHeader() {
    ARROW_RETURN_NOT_OK(header_.Parse());
    record_size_ = classic::RecordSize(file());
    SetRecords(
        header_.records ? *header_.records : RecordsInStream(header_, bytes_.size(), record_size_),
        file());
    ARROW_ASSIGN_OR_RAISE(const int64_t end, DeclaredEnd(header_, record_size_));
    if (end > std::ssize(bytes_)) {
      return InvalidArgument("the file is truncated: its header declares {} bytes, but it has {}",
                             end, bytes_.size());
    }
    return CheckApart(header_, record_size_);
  }

  File& file() override { return header_.file; }

  /// Small variables share one allocation. A large one has its own, to be freed once it is decoded.
  Status ReadAllBut(const Tilings& split) override {
    constexpr int64_t kLargeBytes = 64 * 1024;
    File& file = header_.file;
    std::vector<int64_t> sizes;
    sizes.reserve(file.variables.size());
    int64_t small_bytes = 0;
    for (const FileVariable& variable : file.variables) {
      const int64_t size = sizes.emplace_back(file.CountOf(variable) * WidthOf(variable.type));
      if (size < kLargeBytes) small_bytes += arrow::bit_util::RoundUpToMultipleOf8(size);
    }
    ARROW_ASSIGN_OR_RAISE(const BufferPointer shared, arrow::AllocateBuffer(small_bytes));
    int64_t used = 0;
    for (size_t i = 0; i < sizes.size(); ++i) {
      FileVariable& variable = file.variables[i];
      if (split.contains(i)) continue;
      if (sizes[i] < kLargeBytes) {
        variable.packed = std::make_shared<arrow::MutableBuffer>(shared, used, sizes[i]);
        used += arrow::bit_util::RoundUpToMultipleOf8(sizes[i]);
      } else {
        ARROW_ASSIGN_OR_RAISE(variable.packed, arrow::AllocateBuffer(sizes[i]));
      }
      const int64_t slab_size = SlabSize(file, variable);
      char* out = variable.packed->mutable_data_as<char>();
      for (int64_t slab = 0, slabs = SlabCount(file, variable); slab < slabs; ++slab)
        Copy(header_.begins[i] + slab * record_size_, slab_size, variable, out + slab * slab_size);
    }
    return Status::OK();
  }

  Result<BufferPointer> Read(size_t place, const Box& box) override {
    const FileVariable& variable = file().variables[place];
    ARROW_ASSIGN_OR_RAISE(BufferPointer packed,
                          arrow::AllocateBuffer(box.size() * WidthOf(variable.type)));
    classic::ForEachStretch(file(), variable, box, [&](int64_t from, int64_t to, int64_t size) {
      Copy(header_.begins[place] + from, size, variable, packed->mutable_data_as<char>() + to);
    });
    return packed;
  }

 private:
  // A few values of each record bring in the pages around them too.
  void Copy(int64_t position, int64_t size, const FileVariable& variable, char* out) {
    constexpr int64_t kStride = int64_t{32} << 20U;
    if (std::abs(position - last_progress_) > kStride) {
      last_progress_ = position;
      on_progress_();
    }
    classic::CopySwapped(&bytes_[position], size, WidthOf(variable.type), out);
  }

  const std::string_view bytes_;
  HeaderParser header_;
  const OnProgress on_progress_;
  int64_t record_size_ = 0;
  int64_t last_progress_ = 0;
};

}  // namespace

bool LooksClassic(std::string_view bytes) {
  return bytes.starts_with("CDF\1") || bytes.starts_with("CDF\2") || bytes.starts_with("CDF\5");
}

Result<std::optional<uint64_t>> DeclaredClassicSize(std::string_view start) {
  HeaderParser header(start);
  const Status status = header.Parse();
  if (header.is_cut) return std::nullopt;
  ARROW_RETURN_NOT_OK(status);
  const int64_t record_size = classic::RecordSize(header.file);
  if (!header.records && record_size != 0) return std::nullopt;
  SetRecords(header.records.value_or(0), header.file);
  ARROW_ASSIGN_OR_RAISE(const uint64_t end, DeclaredEnd(header, record_size));
  return end;
}

Result<std::unique_ptr<OpenFile>> OpenClassic(std::string_view bytes, OnProgress on_progress) {
  if (!LooksClassic(bytes)) return InvalidArgument("not a classic NetCDF file");
  auto file = std::make_unique<ClassicFile>(bytes, std::move(on_progress));
  ARROW_RETURN_NOT_OK(file->ReadHeader());
  return file;
}

}  // namespace lance_nd::netcdf
