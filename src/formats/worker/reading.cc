#include "formats/worker/reading.h"

#include <algorithm>

#include <arrow/array/util.h>

#include "formats/cf/split.h"
#include "formats/netcdf/classic.h"
#include "formats/netcdf/file_limits.h"
#include "formats/netcdf/netcdf4.h"
#include "formats/netcdf/signatures.h"
#include "formats/worker/resource_limits.h"

namespace lance_nd::netcdf {
namespace {

// They hold for as long as libnetcdf has work to do.
std::unique_ptr<ResourceLimits> LimitsFor(const SourceBytes& source) {
  if (LooksClassic(source.bytes())) return nullptr;
  return std::make_unique<ResourceLimits>(
      source.bytes().size(),
      std::min(PlausibleValueBytes(source.size_on_disk()), MemoryForValues()));
}

Result<std::unique_ptr<OpenFile>> OpenHeader(const SourceBytes& source) {
  const std::string_view bytes = source.bytes();
  if (LooksClassic(bytes)) return OpenClassic(bytes, [&source] { source.LetGoOfPages(); });
  return LooksLikeHdf5(bytes) ? OpenNetcdf4(bytes) : NotNetcdf(bytes);
}

int64_t BytesAtOnce(const Split& split) {
  return SaturatingSum(split.whole_bytes, split.tile_bytes);
}

Status CheckSizes(const SourceBytes& source, const Split& split) {
  if (!LooksClassic(source.bytes()))
    ARROW_RETURN_NOT_OK(CheckPlausible(source.size_on_disk(), BytesAtOnce(split), split.all_bytes));
  // A worker and its host each hold them twice.
  return CheckFitsInMemory(BytesAtOnce(split), MemoryForValues() / 2);
}

// Lets go of mapped pages after each tile.
class Frugal final : public OpenFile {
 public:
  Frugal(OpenFile& open, const SourceBytes& source) : open_(open), source_(source) {}

  File& file() override { return open_.file(); }
  Status ReadAllBut(const Tilings& split) override { return open_.ReadAllBut(split); }
  Result<BufferPointer> Read(size_t variable, const Box& box) override {
    Result<BufferPointer> packed = open_.Read(variable, box);
    source_.LetGoOfPages();
    return packed;
  }

 private:
  OpenFile& open_;
  const SourceBytes& source_;
};

// A file with the values of its small variables, or else what that takes.
struct Loaded {
  std::optional<Needs> needs;
  File file;
  Split split;
  Samples samples;
};

Result<Loaded> LoadHead(const ReadRequest& request, const SourceBytes& source) {
  const auto limits = LimitsFor(source);
  ARROW_ASSIGN_OR_RAISE(const auto open, OpenHeader(source));
  Loaded loaded;
  Split& split = loaded.split;
  ARROW_ASSIGN_OR_RAISE(split, PlanSplit(open->file(), request.raw, request.split_bytes));
  const auto check = [&] {
    // Other workers cannot read tiles from this one's memory.
    const bool needs_scratch =
        !split.tilings.empty() && source.is_unpacked() && request.scratch.empty();
    if (needs_scratch || BytesAtOnce(split) > request.value_bytes)
      loaded.needs = Needs{BytesAtOnce(split), needs_scratch};
    return CheckSizes(source, split);
  };
  ARROW_RETURN_NOT_OK(check());
  if (!loaded.needs && !split.tilings.empty()) {
    Frugal frugal(*open, source);
    ARROW_ASSIGN_OR_RAISE(loaded.samples, TrySplit(frugal, request.raw, split));
    ARROW_RETURN_NOT_OK(check());
  }
  if (loaded.needs) return loaded;
  ARROW_RETURN_NOT_OK(open->ReadAllBut(split.tilings));
  loaded.file = std::move(open->file());
  return loaded;
}

// The size of a compressed file's content shows only as it is inflated.
Needs NeedsToUnpack(const ReadRequest& request) {
  constexpr int64_t kGrowth = 16;
  const int64_t most = std::min(request.split_bytes, MemoryForValues() / 2);
  return {std::min(SaturatingProduct(request.value_bytes, kGrowth), most),
          request.value_bytes >= most};
}

}  // namespace

Status SourceReader::Answer(const ReadRequest& request, MessageWriter& answer) {
  ReadAnswer reply;
  Result<Loaded> loaded;
  {
    const auto source = SourceBytes::Open(request.path, request.value_bytes, request.scratch);
    if (source.status().IsCapacityError()) {
      if (!request.scratch.empty())
        return InvalidArgument("{} in the folder for temporary files", source.status().message());
      answer.Put<Result<ReadAnswer>>(ReadAnswer{NeedsToUnpack(request)});
      return Status::OK();
    }
    ARROW_RETURN_NOT_OK(source);
    loaded = LoadHead(request, *source);
    if (loaded.ok() && !loaded->needs) reply.file.checksum = source->Checksum();
    // First, since a file that is still being written also looks damaged.
    ARROW_RETURN_NOT_OK(source->CheckUnchanged());
    ARROW_RETURN_NOT_OK(loaded);
    reply.needs = loaded->needs;
    reply.file.mtime_ns = source->mtime_ns();
    reply.file.size = source->size_on_disk();
    reply.file.tiles = {.state = source->state(), .tile_bytes = loaded->split.tile_bytes};
  }
  Dataset dataset;
  if (!reply.needs) {
    ARROW_ASSIGN_OR_RAISE(dataset, Decode(std::move(loaded->file), request.raw,
                                          request.displaced_attrs, attributes_, loaded->samples));
    for (auto& [place, tiling] : loaded->split.tilings) {
      const size_t rank = dataset.variables[place].dims.size();
      tiling.shape.resize(rank);
      tiling.tile.resize(rank);
      reply.file.tiles.variables.emplace(place, std::move(tiling));
    }
  }
  answer.Put<Result<ReadAnswer>>(reply);
  return reply.needs ? Status::OK() : PutDataset(dataset, answer);
}

Status SourceReader::Answer(const TileRequest& request, MessageWriter& answer) {
  if (!source_) {
    ARROW_ASSIGN_OR_RAISE(source_, SourceBytes::Open(request.path));
  }
  // Any path but the file's own leads to the scratch file, which nothing changes.
  if (!request.state.empty()) ARROW_RETURN_NOT_OK(source_->CheckState(request.state));
  Box box = request.box;
  Result<BufferPointer> packed;
  {
    const auto limits = LimitsFor(*source_);
    if (!open_) {
      ARROW_ASSIGN_OR_RAISE(open_, OpenHeader(*source_));
      decoder_.emplace(open_->file(), request.raw);
    }
    const File& file = decoder_->file();
    if (request.variable >= file.variables.size()) return GarbledMessage();
    AddJoinedChars(file, file.variables[request.variable], box);
    packed = Frugal(*open_, *source_).Read(request.variable, box);
  }
  if (!request.state.empty()) ARROW_RETURN_NOT_OK(source_->CheckState(request.state));
  ARROW_RETURN_NOT_OK(packed);
  ARROW_ASSIGN_OR_RAISE(const DecodedTile tile,
                        decoder_->Decode(request.variable, {box.count, packed.MoveValueUnsafe()}));
  answer.Put<Result<model::Corrections>>(
      model::Corrections{tile.has_own_missing ? *tile.coding.missing : "", tile.coding.fixes});
  return PutArray(arrow::MakeArray(tile.values), answer);
}

}  // namespace lance_nd::netcdf
