#include "store/cloud/download.h"

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <numeric>

#include "base/tasks.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

// One connection carries this in about three round trips' time.
constexpr int64_t kMaxRequestSize = 8 << 20;
constexpr int64_t kDefaultGap = 256 << 10;

/// A reply to a GET, and where in the object its bytes lie.
struct Piece {
  Response response;
  Range range;
  int64_t object_size = 0;
};

Status Replaced(const Bucket& bucket, const std::string& key) {
  return AsRefusal(
      Status::IOError(bucket.UriOf(key), ": the object changed while being read; try again"));
}

/// Ties all replies about one object to the revision that was listed, and to each other.
class Revision {
 public:
  explicit Revision(uint64_t listed) : listed_(listed) {}

  Request ToGet(const Bucket& bucket, const std::string& key) const {
    return listed_ == 0 ? bucket.ToGet(key) : bucket.ToGetRevision(key, listed_);
  }

  Status Check(Bucket& bucket, const std::string& key, const Response& response) {
    const uint64_t stated = bucket.RevisionIn(response);
    const Mark mark{stated, stated == 0 ? response.Header("last-modified") : ""};
    const std::scoped_lock lock(mutex_);
    if (first_) return mark == *first_ ? Status::OK() : Replaced(bucket, key);
    if (listed_ != 0 && stated != 0 && stated != listed_) {
      // Some gateways list other ETags than they send, so only another listing tells.
      const Result<ListPage> page = bucket.List({.prefix = key, .limit = 1});
      if (!page.ok()) return IsRefusal(page.status()) ? Replaced(bucket, key) : page.status();
      const auto now = std::ranges::find(page->files, key, &ListedFile::name);
      if (now == page->files.end() || now->revision != listed_) return Replaced(bucket, key);
    }
    first_ = mark;
    return Status::OK();
  }

 private:
  /// What a reply says of its revision, or else of its time.
  using Mark = std::pair<uint64_t, std::string>;

  const uint64_t listed_;
  std::mutex mutex_;
  std::optional<Mark> first_;
};

/// `range` is what follows "bytes=", or empty for everything.
Result<Piece> Get(Bucket& bucket, const std::string& key, const std::string& range,
                  std::span<uint8_t> target = {}, Revision* revision = nullptr) {
  Request request = revision == nullptr ? bucket.ToGet(key) : revision->ToGet(bucket, key);
  if (!range.empty()) request.headers["range"] = "bytes=" + range;
  request.target = target;
  ARROW_ASSIGN_OR_RAISE(auto response, bucket.Find(request, "read", key));
  if (!response) return SystemError(ENOENT, "open", bucket.UriOf(key));
  if (response->status == 416) return Piece{};
  if (revision != nullptr) ARROW_RETURN_NOT_OK(revision->Check(bucket, key, *response));
  const auto size = static_cast<int64_t>(response->body.size() + response->bytes_in_target);
  if (response->status != 206 || size == 0) return Piece{std::move(*response), {0, size}, size};
  const std::string stated = response->Header("content-range");
  const auto begin = ParseCount(Cut(Cut(stated, ' ').second, '-').first);
  const auto total = ParseCount(Cut(stated, '/').second);
  if (!begin || !total || size > *total - *begin) return bucket.Malformed("read", key);
  return Piece{std::move(*response), {*begin, *begin + size}, *total};
}

Status ReadInto(Bucket& bucket, const std::string& key, int64_t object_size, Range range,
                uint8_t* target, Revision* revision = nullptr) {
  ARROW_ASSIGN_OR_RAISE(const Piece piece,
                        Get(bucket, key, fmt::format("{}-{}", range.begin, range.end - 1),
                            {target, static_cast<size_t>(range.size())}, revision));
  if (piece.object_size != object_size) {
    if (revision != nullptr) return Replaced(bucket, key);
    const std::string found = piece.response.ok() ? std::to_string(piece.object_size)
                                                  : fmt::format("at most {}", range.begin);
    return Corrupt("{} has {} bytes, but should have {}", bucket.UriOf(key), found, object_size);
  }
  if (piece.response.status == 206) {
    return piece.range == range ? Status::OK() : bucket.Malformed("read", key);
  }
  // A server may ignore the range.
  std::memcpy(target, piece.response.body.data() + range.begin, range.size());
  return Status::OK();
}

/// One request: for several of the caller's ranges, or for all or part of one.
struct Fetch {
  Range range;
  std::vector<size_t> members;
};

std::vector<Fetch> PlanFetches(RangeSpan ranges, int64_t max_gap) {
  std::vector<size_t> order(ranges.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return ranges[i].begin; });
  std::vector<Fetch> fetches;
  std::vector<Fetch> pieces;
  for (const size_t i : order) {
    const Range range = ranges[i];
    if (range.size() == 0) continue;
    if (range.size() > kMaxRequestSize) {
      const int64_t count = (range.size() + kMaxRequestSize - 1) / kMaxRequestSize;
      const int64_t step = (range.size() + count - 1) / count;
      for (int64_t at = range.begin; at < range.end; at += step) {
        pieces.push_back({{at, std::min(at + step, range.end)}, {i}});
      }
    } else if (!fetches.empty() && range.begin - fetches.back().range.end <= max_gap &&
               range.end - fetches.back().range.begin <= kMaxRequestSize) {
      fetches.back().range.end = std::max(fetches.back().range.end, range.end);
      fetches.back().members.push_back(i);
    } else {
      fetches.push_back({range, {i}});
    }
  }
  std::ranges::move(fetches, std::back_inserter(pieces));
  return pieces;
}

class ObjectInput : public InputFile {
 public:
  ObjectInput(std::shared_ptr<Bucket> bucket, std::string key, int64_t size,
              std::optional<uint64_t> revision)
      : bucket_(std::move(bucket)),
        key_(std::move(key)),
        uri_(bucket_->UriOf(key_)),
        size_(size),
        revision_(revision ? std::make_unique<Revision>(*revision) : nullptr) {}

  int64_t size() const override { return size_; }

  Result<Bytes> Read(Range range) const override {
    ARROW_ASSIGN_OR_RAISE(auto parts, ReadMany({&range, 1}));
    return std::move(parts.front());
  }

  Result<std::vector<Bytes>> ReadMany(RangeSpan ranges) const override {
    std::vector<Bytes> parts(ranges.size());
    for (size_t i = 0; i < ranges.size(); ++i) {
      ARROW_RETURN_NOT_OK(CheckRange(ranges[i], size_, uri_));
      parts[i].Extend(ranges[i].size());
    }
    const auto fetches = PlanFetches(ranges, bucket_->settings().Count("block_size", kDefaultGap));
    const auto fetch = [&](size_t index) {
      const auto& [range, members] = fetches[index];
      if (const size_t i = members.front(); members.size() == 1) {
        return ReadInto(*bucket_, key_, size_, range,
                        parts[i].data() + (range.begin - ranges[i].begin), revision_.get());
      }
      Bytes joined;
      ARROW_RETURN_NOT_OK(
          ReadInto(*bucket_, key_, size_, range, joined.Extend(range.size()), revision_.get()));
      for (const size_t i : members) {
        std::memcpy(parts[i].data(), joined.data() + (ranges[i].begin - range.begin),
                    parts[i].size());
      }
      return Status::OK();
    };
    ARROW_RETURN_NOT_OK(
        ParallelFor(fetches.size(), fetch, ThreadsFor(/*waits_for_round_trips=*/true)));
    return parts;
  }

 private:
  const std::shared_ptr<Bucket> bucket_;
  const std::string key_;
  const std::string uri_;
  const int64_t size_;
  /// Null for the files of a table, which never change.
  const std::unique_ptr<Revision> revision_;
};

}  // namespace

std::unique_ptr<InputFile> OpenObject(std::shared_ptr<Bucket> bucket, std::string key, int64_t size,
                                      std::optional<uint64_t> revision) {
  return std::make_unique<ObjectInput>(std::move(bucket), std::move(key), size, revision);
}

Result<Bytes> ReadObjectTail(Bucket& bucket, const std::string& key, int64_t size) {
  // Some servers take no larger numbers. Without suffix ranges, the start of the object tells its
  // size, and is all of it if it is small.
  std::string range;
  if (size < INT32_MAX) {
    range = bucket.has_suffix_ranges() ? fmt::format("-{}", std::max<int64_t>(size, 1))
                                       : fmt::format("0-{}", std::max(size, kDefaultGap) - 1);
  }
  ARROW_ASSIGN_OR_RAISE(Piece piece, Get(bucket, key, range));
  const int64_t total = piece.object_size;
  const Range tail{total - std::min(size, total), total};
  if (piece.range == tail && piece.response.ok()) return std::move(piece.response.body);
  Bytes bytes;
  if (tail.size() == 0) return bytes;
  if (piece.range.begin <= tail.begin && piece.range.end == total) {
    return Bytes(piece.response.body.span().last(tail.size()));
  }
  ARROW_RETURN_NOT_OK(ReadInto(bucket, key, total, tail, bytes.Extend(tail.size())));
  return bytes;
}

}  // namespace lance_nd::store
