#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/message.h"
#include "formats/worker/workers.h"

/// A worker talks over the socket that is its standard input. It sends `kGreeting`, then answers
/// each request in turn, with a status and, if that is OK, what was asked for.
namespace lance_nd::netcdf {

/// Changes whenever a message does, so that a worker from another release is noticed.
inline constexpr std::string_view kGreeting = "lance-nd-worker 5";

/// Comes first in a request, and says which of these follows.
enum class Request : uint8_t { kRead, kTile, kWrite };

/// The answer is a `ReadAnswer`.
struct ReadRequest {
  std::string path;
  bool raw = false;
  std::vector<std::string> displaced_attrs;
  int64_t split_bytes = 0;
  /// How many bytes of values the worker may hold.
  int64_t value_bytes = 0;
  /// If not empty, a file to inflate a compressed one into.
  std::string scratch;
};

/// What a worker must be granted before it reads a file.
struct Needs {
  int64_t value_bytes = 0;
  bool scratch = false;
};

/// Unless it has needs, the file's dataset follows.
struct ReadAnswer {
  std::optional<Needs> needs;
  SourceFile file;
};

/// The answer is the tile's `Corrections`, followed by its values.
struct TileRequest {
  std::string path;
  /// See `SourceTiles`.
  std::vector<int64_t> state;
  bool raw = false;
  uint64_t variable = 0;
  Box box;
};

/// The dataset follows. If some variables are `split`, so does a message for each of their tiles,
/// with a `TileHeader` and the values, and then one without a header. See `ExportJob`.
struct WriteRequest {
  std::string path;
  uint64_t folder_bytes = 0;
  /// The name to use until the file is whole.
  std::string partial_name;
  std::vector<std::string> split;
};

struct TileHeader {
  std::string variable;
  Box box;
  model::Corrections corrections;
};

/// What a worker may hold of a file without being granted more.
inline constexpr int64_t kUnaskedValueBytes = 8 * 1024 * 1024;

/// Exit codes by which a worker says why it gave up in the middle of a file.
inline constexpr int kExitFileShrank = 70;
inline constexpr int kExitOutOfTime = 71;
inline constexpr int kExitBlocked = 72;

/// What libnetcdf may take to read one file, and how long it may do nothing.
inline constexpr int64_t kProcessorSeconds = 20;
inline constexpr int64_t kProcessorSecondsPerMegabyte = 10;
inline constexpr int kBlockedSeconds = 10;

Status PutArray(const std::shared_ptr<arrow::Array>& values, MessageWriter& message);
/// It is a slice of its message.
Result<std::shared_ptr<arrow::Array>> GetArray(MessageReader& message);

Status PutDataset(const Dataset& dataset, MessageWriter& message);

/// Arrays are slices of their message. Attributes repeat from file to file, so a list of them is
/// built once and its values are shared. Not thread-safe.
class DatasetReader {
 public:
  Result<Dataset> Get(MessageReader& message);

 private:
  struct AttributeList {
    std::shared_ptr<arrow::Buffer> bytes;
    std::vector<Attribute> attrs;
  };

  Result<std::vector<Attribute>> GetAttributes(MessageReader& message);

  std::unordered_map<std::string_view, AttributeList> known_lists_;
  size_t known_bytes_ = 0;
};

}  // namespace lance_nd::netcdf
