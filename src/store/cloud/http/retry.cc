#include "store/cloud/http/retry.h"

#include <algorithm>
#include <thread>

#include "base/random.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {

bool MayPass(const Response& response) {
  const int status = response.status;
  if (status == 0) return !response.failure_lasts;
  return status == 408 || status == 429 || (status >= 500 && status != 501 && status != 505);
}

bool Backoff::Pause(const Response& response, std::chrono::milliseconds limit) {
  using std::chrono::milliseconds;
  // A server that throttles needs time to spread the load; a broken connection needs none.
  if (response.status == 429 || response.status == 503) {
    ceiling_ = std::max(ceiling_, milliseconds(200));
  }
  milliseconds pause = ceiling_ / 2 + milliseconds(RandomNumber() % (ceiling_.count() / 2));
  ceiling_ = std::min(2 * ceiling_, milliseconds(15'000));
  const std::string asked = response.Header("retry-after");
  if (const auto seconds = ParseCount(asked)) {
    pause += std::chrono::seconds(std::min<int64_t>(*seconds, INT32_MAX));
  } else if (const auto time = ParseServerTime(asked)) {
    const auto left = std::chrono::ceil<milliseconds>(*time - std::chrono::system_clock::now());
    pause += std::max(left, milliseconds(0));
  }
  const auto spent = std::chrono::ceil<milliseconds>(std::chrono::steady_clock::now() - start_);
  if (retries_left_-- <= 0 || spent + pause > limit) return false;
  std::this_thread::sleep_for(pause);
  return true;
}

}  // namespace lance_nd::store
