#pragma once

#include <memory>
#include <optional>

#include "formats/cf/decode.h"
#include "formats/netcdf/open_file.h"
#include "formats/worker/protocol.h"
#include "formats/worker/source_bytes.h"

namespace lance_nd::netcdf {

/// The worker's side of reading. Errors do not name the file.
class SourceReader {
 public:
  Status Answer(const ReadRequest& request, MessageWriter& answer);
  /// It keeps the file open, since a worker that reads tiles reads those of one file.
  Status Answer(const TileRequest& request, MessageWriter& answer);

 private:
  AttributeConverter attributes_;
  std::optional<SourceBytes> source_;
  std::unique_ptr<OpenFile> open_;
  std::optional<TileDecoder> decoder_;
};

}  // namespace lance_nd::netcdf
