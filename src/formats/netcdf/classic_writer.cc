#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include <arrow/buffer.h>
#include <arrow/util/endian.h>

#include "formats/netcdf/classic.h"
#include "lance_nd/dataset.h"

namespace lance_nd::netcdf {
namespace {

using classic::IsRecordVariable;
using classic::Padded;
using classic::SlabSize;

constexpr size_t kFlushBytes = 1024 * 1024;

void AppendSwapped(std::string_view packed, int width, std::string& out) {
  const size_t start = out.size();
  out.resize(start + packed.size());
  classic::CopySwapped(packed.data(), packed.size(), width, out.data() + start);
}

Status WriteAt(int fd, int64_t position, std::string_view bytes, std::string_view path) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t written = pwrite(fd, &bytes[done], bytes.size() - done, position + done);
    if (written < 0 && errno != EINTR) return SystemError(errno, "write", path);
    done += std::max<ssize_t>(written, 0);
  }
  return Status::OK();
}

class HeaderWriter {
 public:
  HeaderWriter(const File& file, int64_t records, const std::vector<int64_t>& begins)
      : count_width_(file.format == Format::k64BitData ? 8 : 4) {
    bytes = file.format == Format::kClassic       ? "CDF\1"
            : file.format == Format::k64BitOffset ? "CDF\2"
                                                  : "CDF\5";
    Count(records);
    ListStart(classic::kDimensionsTag, file.dims.size());
    for (const Dimension& dim : file.dims) {
      Values(dim.name, 1);
      Count(dim.unlimited ? 0 : dim.size);
    }
    Attributes(file.groups[0].attrs);
    ListStart(classic::kVariablesTag, file.variables.size());
    for (size_t i = 0; i < file.variables.size(); ++i) {
      const FileVariable& variable = file.variables[i];
      Values(variable.name, 1);
      Count(variable.dims.size());
      for (const int dim : variable.dims) Count(dim);
      Attributes(variable.attrs);
      Number(variable.type, 4);
      const int64_t size = Padded(SlabSize(file, variable));
      Count(count_width_ == 4 ? std::min<int64_t>(size, UINT32_MAX) : size);
      Number(begins[i], file.format == Format::kClassic ? 4 : 8);
    }
  }

  std::string bytes;
  bool overflowed = false;

 private:
  void Number(int64_t number, int width) {
    overflowed = overflowed || (width == 4 && number > UINT32_MAX);
    AppendSwapped(BytesOf(number).substr(0, width), width, bytes);
  }

  void Count(int64_t count) { Number(count, count_width_); }

  void ListStart(uint32_t tag, size_t count) {
    Number(count == 0 ? 0 : tag, 4);
    Count(count);
  }

  void Values(std::string_view packed, int width) {
    Count(packed.size() / width);
    AppendSwapped(packed, width, bytes);
    bytes.resize(Padded(bytes.size()));
  }

  void Attributes(const std::vector<FileAttribute>& attrs) {
    ListStart(classic::kAttributesTag, attrs.size());
    for (const FileAttribute& attr : attrs) {
      Values(attr.name, 1);
      Number(attr.type, 4);
      Values(attr.packed, WidthOf(attr.type));
    }
  }

  int count_width_;
};

class ValueWriter {
 public:
  ValueWriter(int fd, std::string_view path, std::string header)
      : fd_(fd), path_(path), pending_(std::move(header)) {}

  Status Slab(const FileVariable& variable, int64_t index, int64_t size, bool padded) {
    const int width = WidthOf(variable.type);
    if (!variable.packed) ARROW_RETURN_NOT_OK(LeaveRoom(size));
    const std::string_view slab =
        variable.packed ? std::string_view(*variable.packed).substr(index * size, size) : "";
    for (size_t at = 0; at < slab.size(); at += kFlushBytes) {
      AppendSwapped(slab.substr(at, kFlushBytes), width, pending_);
      if (pending_.size() >= kFlushBytes) ARROW_RETURN_NOT_OK(Flush());
    }
    for (int64_t at = size; padded && at < Padded(size); at += width) {
      AppendSwapped(PaddingValue(variable), width, pending_);
    }
    return Status::OK();
  }

  Status Flush() {
    ARROW_RETURN_NOT_OK(WriteAt(fd_, position_, pending_, path_));
    position_ += std::ssize(pending_);
    pending_.clear();
    return Status::OK();
  }

  Status Finish() {
    // Only room that was left at the end needs the file to be extended.
    if (!pending_.empty()) return Flush();
    return ftruncate(fd_, position_) == 0 ? Status::OK() : SystemError(errno, "write", path_);
  }

 private:
  Status LeaveRoom(int64_t size) {
    if (size < kFlushBytes) pending_.resize(pending_.size() + size);
    if (size >= kFlushBytes || pending_.size() >= kFlushBytes) ARROW_RETURN_NOT_OK(Flush());
    if (size >= kFlushBytes) position_ += size;
    return Status::OK();
  }

  /// The format pads with the fill value. Only types of one or two bytes need any.
  static std::string_view PaddingValue(const FileVariable& variable) {
    const size_t width = WidthOf(variable.type);
    const FileAttribute* fill = Find(variable.attrs, "_FillValue");
    if (fill != nullptr && fill->type == variable.type && fill->packed.size() == width) {
      return fill->packed;
    }
    if (variable.type == kByte) return "\x81";
    if (variable.type == kShort) return "\x01\x80";
    return {variable.type == kChar ? "" : "\xFF\xFF", width};
  }

  int fd_;
  std::string_view path_;
  int64_t position_ = 0;
  std::string pending_;
};

/// Small stretches lie between the values of other variables, so those around them are read first.
Status PutTile(const File& file, const PackedTile& tile, int64_t begin, int fd,
               std::string_view path) {
  const FileVariable& variable = file.variables[tile.variable];
  std::string window;
  int64_t start = 0;
  Status status;
  const auto put = [&](int64_t to, int64_t from, int64_t size) -> Status {
    if (to + size > start + std::ssize(window)) {
      ARROW_RETURN_NOT_OK(WriteAt(fd, begin + start, window, path));
      start = to;
      window.resize(std::max<size_t>(size, kFlushBytes));
      const ssize_t got =
          size < kFlushBytes ? pread(fd, window.data(), window.size(), begin + start) : size;
      if (got < size) return SystemError(got < 0 ? errno : EIO, "write", path);
      window.resize(got);
    }
    classic::CopySwapped(tile.packed->data_as<char>() + from, size, WidthOf(variable.type),
                         &window[to - start]);
    return Status::OK();
  };
  classic::ForEachStretch(file, variable, tile.box, [&](int64_t to, int64_t from, int64_t size) {
    if (status.ok()) status = put(to, from, size);
  });
  return status.ok() ? WriteAt(fd, begin + start, window, path) : status;
}

}  // namespace

Status WriteClassic(const File& file, int fd, std::string_view path, const NextTile& next_tile) {
  int64_t records = 0;
  for (const Dimension& dim : file.dims) {
    if (dim.unlimited) records = dim.size;
  }
  std::vector<int64_t> begins(file.variables.size());
  std::vector<size_t> fixed_variables;
  std::vector<size_t> record_variables;
  for (size_t i = 0; i < file.variables.size(); ++i) {
    (IsRecordVariable(file, file.variables[i]) ? record_variables : fixed_variables).push_back(i);
  }
  int64_t position = HeaderWriter(file, records, begins).bytes.size();
  for (const auto* variables : {&fixed_variables, &record_variables}) {
    for (const size_t i : *variables) {
      begins[i] = position;
      position = SaturatingSum(position, Padded(SlabSize(file, file.variables[i])));
    }
  }
  HeaderWriter header(file, records, begins);
  if (header.overflowed) return InvalidArgument("{}: too large for its NetCDF format", path);

  ValueWriter out(fd, path, std::move(header.bytes));
  for (const size_t i : fixed_variables) {
    ARROW_RETURN_NOT_OK(out.Slab(file.variables[i], 0, SlabSize(file, file.variables[i]), true));
  }
  for (int64_t record = 0; record < records && !record_variables.empty(); ++record) {
    for (const size_t i : record_variables) {
      const FileVariable& variable = file.variables[i];
      ARROW_RETURN_NOT_OK(
          out.Slab(variable, record, SlabSize(file, variable), record_variables.size() > 1));
    }
  }
  ARROW_RETURN_NOT_OK(out.Finish());
  while (next_tile) {
    ARROW_ASSIGN_OR_RAISE(const std::optional<PackedTile> tile, next_tile());
    if (!tile) break;
    ARROW_RETURN_NOT_OK(PutTile(file, *tile, begins[tile->variable], fd, path));
  }
  return Status::OK();
}

}  // namespace lance_nd::netcdf
