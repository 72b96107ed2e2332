#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/message.h"
#include "lance_nd/dataset.h"

/// A worker talks over the socket that is its standard input. It sends `kGreeting`, then answers
/// each request in turn, with a status and, if that is OK, what was asked for.
namespace lance_nd::netcdf {

/// Changes whenever a message does, so that a worker from another release is noticed.
inline constexpr std::string_view kGreeting = "lance-nd-worker 4";

/// Comes first in a request, and says which of the two follows.
enum class Request : uint8_t { kRead, kWrite };

/// The answer is a `SourceFile`, followed by its dataset.
struct ReadRequest {
  std::string path;
  bool raw = false;
  std::vector<std::string> displaced_attrs;
};

/// The dataset follows. See `ExportJob`.
struct WriteRequest {
  std::string path;
  uint64_t folder_bytes = 0;
  /// The name to use until the file is whole.
  std::string partial_name;
};

/// Exit codes by which a worker says why it gave up in the middle of a file.
inline constexpr int kExitFileShrank = 70;
inline constexpr int kExitOutOfTime = 71;
inline constexpr int kExitBlocked = 72;

/// What libnetcdf may take to read one file, and how long it may do nothing.
inline constexpr int64_t kProcessorSeconds = 20;
inline constexpr int64_t kProcessorSecondsPerMegabyte = 10;
inline constexpr int kBlockedSeconds = 10;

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
