#pragma once

#include <chrono>
#include <cstdint>

#include "store/cloud/http/http.h"

namespace lance_nd::store {

/// Whether the network or the server failed in a way that may pass, throttling included.
bool MayPass(const Response& response);

/// The pauses between the tries of one request.
class Backoff {
 public:
  explicit Backoff(int64_t max_retries) : retries_left_(max_retries) {}

  /// Sleeps for a random time that doubles with each try, or for as long as the reply asks. Returns
  /// false at once if no retry is left, or if it would start more than `limit` after the first try.
  bool Pause(const Response& response, std::chrono::milliseconds limit);

 private:
  int64_t retries_left_;
  std::chrono::milliseconds ceiling_{25};
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace lance_nd::store
