#include <algorithm>

#include <arrow/buffer.h>

#include "base/tasks.h"
#include "formats/worker/protocol.h"
#include "formats/worker/read_ahead.h"
#include "formats/worker/workers.h"

namespace lance_nd::netcdf {
namespace {

// Still without values.
Tile TileAt(const SourceTiles& tiles, int64_t number) {
  auto variable = tiles.variables.begin();
  for (; number >= variable->second.count(); ++variable) number -= variable->second.count();
  return {variable->first, variable->second[number]};
}

Status Fetch(const TileRequest& request, WorkerProcess& worker, Tile& tile) {
  MessageWriter message;
  message.Put(Request::kTile);
  message.Put(request);
  ARROW_UNUSED(worker.channel().Send(message));
  auto received = worker.channel().Receive();
  if (received.status().IsCancelled()) return received.status();
  if (received.status().IsOutOfMemory())
    return InvalidArgument("not enough memory to read the file");
  if (!received.ok()) return CrashError(worker.End());
  MessageReader answer(std::move(*received));
  ARROW_ASSIGN_OR_RAISE(tile.corrections, answer.Get<Result<model::Corrections>>());
  return GetArray(answer).Value(&tile.values);
}

}  // namespace

Status ReadTiles(const SourceTiles& tiles, Range wanted, const ReadOptions& options,
                 const std::function<Status(int64_t number, Tile)>& consume) {
  // A worker keeps room for a tile's chunks, its stored values and the decoded ones. Two more wait
  // for the consumer.
  constexpr int64_t kTilesForEachWorker = 5;
  constexpr int64_t kIdleWorkerBytes = 16 * 1024 * 1024;
  const int64_t affordable =
      options.memory_limit / 2 / (kIdleWorkerBytes + kTilesForEachWorker * tiles.tile_bytes);
  const int64_t workers =
      std::clamp<int64_t>(affordable, 1, std::min(WorkerCount(options.jobs), CoreCount()));
  ReadAhead<Tile> ahead(wanted.size(), (affordable == 0 ? 1 : 2) * workers);
  const auto produce = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto worker, WorkerProcess::Start(ahead.ended()));
    while (const std::optional<size_t> index = ahead.Claim()) {
      Tile tile = TileAt(tiles, wanted.begin + static_cast<int64_t>(*index));
      ahead.Reserve(*index, 1);
      ARROW_RETURN_NOT_OK(
          Fetch({tiles.path, tiles.state, options.raw, tile.variable, tile.box}, *worker, tile));
      ahead.Put(*index, std::move(tile), 1, 1);
    }
    return Status::OK();
  };
  return ahead.Run(workers, options.stop, produce, [&](size_t index, Tile tile) {
    return consume(wanted.begin + static_cast<int64_t>(index), std::move(tile));
  });
}

}  // namespace lance_nd::netcdf
