#include "store/cloud/http/http.h"

#include <algorithm>
#include <condition_variable>
#include <mutex>

// What replaces CURLOPT_REDIR_PROTOCOLS needs libcurl 7.85.
#define CURL_DISABLE_DEPRECATION
#include <curl/curl.h>

#include "store/cloud/http/protocol_text.h"
#include "store/cloud/per_process.h"
#include "store/percent_coding.h"

namespace lance_nd::store {
namespace {

using Clock = std::chrono::steady_clock;

/// Each handle keeps its connections open. Their number bounds the requests in flight.
class HandlePool {
 public:
  HandlePool() { curl_global_init(CURL_GLOBAL_DEFAULT); }

  CURL* Take() {
    std::unique_lock lock(mutex_);
    returned_.wait(lock, [&] { return taken_ < kMaxHandles; });
    ++taken_;
    if (idle_.empty()) return curl_easy_init();
    CURL* handle = idle_.back();
    idle_.pop_back();
    return handle;
  }

  void Return(CURL* handle) {
    if (handle != nullptr) curl_easy_reset(handle);
    const std::scoped_lock lock(mutex_);
    if (handle != nullptr) idle_.push_back(handle);
    --taken_;
    returned_.notify_one();
  }

 private:
  static constexpr int kMaxHandles = 128;
  std::mutex mutex_;
  std::condition_variable returned_;
  std::vector<CURL*> idle_;
  int taken_ = 0;
};

/// What curl's callbacks work on.
struct Transfer {
  const Request& request;
  const HttpOptions& options;
  CURL* handle;
  Response response;
  size_t bytes_sent = 0;
  curl_off_t bytes_moved = 0;
  Clock::time_point last_move = Clock::now();

  static int OnConnected(Transfer* self, char*, char*, int, int) {
    // curl itself sends a request again if a kept connection turns out to be dead.
    ++self->response.sends;
    self->last_move = Clock::now();
    return CURL_PREREQFUNC_OK;
  }

  static size_t OnSend(char* buffer, size_t /*one*/, size_t size, Transfer* self) {
    const size_t count = self->request.body.copy(buffer, size, self->bytes_sent);
    self->bytes_sent += count;
    return count;
  }

  static int OnRewind(Transfer* self, curl_off_t offset, int /*origin*/) {
    self->bytes_sent = offset;
    return CURL_SEEKFUNC_OK;
  }

  static size_t OnHeader(char* line, size_t /*one*/, size_t size, Transfer* self) noexcept {
    const auto [name, value] = Cut({line, size}, ':');
    if (name.starts_with("HTTP/")) {
      self->response.headers.clear();
    } else if (!name.empty()) {
      self->response.headers[AsciiToLower(name)] = value;
    }
    return size;
  }

  static size_t OnReceive(char* data, size_t /*one*/, size_t size, Transfer* self) {
    Response& response = self->response;
    const std::span<uint8_t> target = self->request.target;
    if (!target.empty() && self->status() == 206) {
      if (size > target.size() - response.bytes_in_target) return 0;
      std::memcpy(target.data() + response.bytes_in_target, data, size);
      response.bytes_in_target += size;
      return size;
    }
    try {
      if (response.body.empty()) {
        const int64_t announced = ParseCount(response.Header("content-length")).value_or(0);
        response.body.Reserve(std::min<int64_t>(announced, 64 << 20));
      }
      response.body.Append(AsBytes({data, size}));
    } catch (const std::bad_alloc&) {
      return 0;
    }
    return size;
  }

  static int OnProgress(Transfer* self, curl_off_t, curl_off_t down, curl_off_t, curl_off_t up) {
    if (std::exchange(self->bytes_moved, down + up) != down + up) self->last_move = Clock::now();
    const bool waits = self->response.sends > 0;
    return waits && Clock::now() - self->last_move > self->options.silence_timeout ? 1 : 0;
  }

  int status() const {
    long code = 0;
    curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &code);
    return static_cast<int>(code);
  }

  void SetUpConnection() const {
    curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(handle, CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    curl_easy_setopt(handle, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXCONNECTS, 3L);
    curl_easy_setopt(handle, CURLOPT_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(handle, CURLOPT_UPLOAD_BUFFERSIZE, 256L << 10);
    curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT_MS, options.connect_timeout.count());
    curl_easy_setopt(handle, CURLOPT_USERAGENT, options.user_agent.c_str());
    if (!options.proxy.empty()) curl_easy_setopt(handle, CURLOPT_PROXY, options.proxy.c_str());
    if (!options.proxy_excludes.empty()) {
      curl_easy_setopt(handle, CURLOPT_NOPROXY, options.proxy_excludes.c_str());
    }
    if (!options.ca_bundle.empty()) {
      curl_easy_setopt(handle, CURLOPT_CAINFO, options.ca_bundle.c_str());
      curl_easy_setopt(handle, CURLOPT_PROXY_CAINFO, options.ca_bundle.c_str());
      curl_easy_setopt(handle, CURLOPT_CAPATH, nullptr);
    }
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYPEER, options.verify_certificates ? 1L : 0L);
    curl_easy_setopt(handle, CURLOPT_SSL_VERIFYHOST, options.verify_certificates ? 2L : 0L);
    if (options.redirects == Redirects::kNone) return;
    curl_easy_setopt(handle, CURLOPT_FOLLOWLOCATION, 1L);
    curl_easy_setopt(handle, CURLOPT_MAXREDIRS, 10L);
    curl_easy_setopt(
        handle, CURLOPT_REDIR_PROTOCOLS,
        static_cast<long>(CURLPROTO_HTTPS |
                          (options.redirects == Redirects::kToAny ? CURLPROTO_HTTP : 0)));
  }

  void SetUpMessage() {
    if (request.method == "HEAD") curl_easy_setopt(handle, CURLOPT_NOBODY, 1L);
    if (request.method == "PUT" || request.method == "POST") {
      curl_easy_setopt(handle, CURLOPT_UPLOAD, 1L);
      curl_easy_setopt(handle, CURLOPT_INFILESIZE_LARGE,
                       static_cast<curl_off_t>(request.body.size()));
    }
    curl_easy_setopt(handle, CURLOPT_CUSTOMREQUEST, request.method.c_str());
    curl_easy_setopt(handle, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(handle, CURLOPT_NOPROGRESS, 0L);
    Hook(CURLOPT_PREREQFUNCTION, CURLOPT_PREREQDATA, OnConnected);
    Hook(CURLOPT_READFUNCTION, CURLOPT_READDATA, OnSend);
    Hook(CURLOPT_SEEKFUNCTION, CURLOPT_SEEKDATA, OnRewind);
    Hook(CURLOPT_HEADERFUNCTION, CURLOPT_HEADERDATA, OnHeader);
    Hook(CURLOPT_WRITEFUNCTION, CURLOPT_WRITEDATA, OnReceive);
    Hook(CURLOPT_XFERINFOFUNCTION, CURLOPT_XFERINFODATA, OnProgress);
  }

  template <typename Callback>
  void Hook(CURLoption function, CURLoption data, Callback* callback) {
    curl_easy_setopt(handle, function, callback);
    curl_easy_setopt(handle, data, this);
  }

  // curl's detailed messages can quote a URL, and so a secret.
  std::string Explain(CURLcode code) const {
    if (code == CURLE_ABORTED_BY_CALLBACK) {
      return fmt::format("silent for {:g} s", options.silence_timeout.count() / 1e3);
    }
    if (code == CURLE_OPERATION_TIMEDOUT) {
      return fmt::format("no connection within {:g} s", options.connect_timeout.count() / 1e3);
    }
    long error = 0;
    curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &error);
    if (code == CURLE_COULDNT_CONNECT && error != 0) {
      return std::generic_category().message(static_cast<int>(error));
    }
    return curl_easy_strerror(code);
  }
};

Response Refusal(std::string reason) {
  return {.failure = std::move(reason), .failure_lasts = true};
}

std::string_view AfterScheme(std::string_view url) {
  const size_t colon = url.find("://");
  return colon == std::string_view::npos ? url : url.substr(colon + 3);
}

}  // namespace

std::string EncodeFields(const Fields& fields) {
  std::string text;
  for (const auto& [name, value] : fields) {
    text +=
        fmt::format("{}{}={}", text.empty() ? "" : "&", PercentEncode(name), PercentEncode(value));
  }
  return text;
}

Fields DecodeFields(std::string_view text) {
  Fields fields;
  for (const std::string_view field : Split(text, '&')) {
    const auto [name, value] = Cut(field, '=');
    fields[PercentDecode(name)] = PercentDecode(value);
  }
  return fields;
}

std::string Response::Header(std::string_view name) const {
  const auto entry = headers.find(name);
  return entry == headers.end() ? "" : entry->second;
}

Result<HttpOptions> HttpOptions::From(const Settings& settings) {
  using namespace std::chrono_literals;
  ARROW_ASSIGN_OR_RAISE(std::string ca_bundle, FindCaBundle(settings));
  HttpOptions options{.connect_timeout = settings.Duration("connect_timeout", 5s),
                      .silence_timeout = settings.Duration("timeout", 30s),
                      .user_agent = settings.Text("user_agent", "lance-nd"),
                      .proxy = settings.Text("proxy_url"),
                      .proxy_excludes = settings.Text("proxy_excludes"),
                      .ca_bundle = std::move(ca_bundle),
                      .verify_certificates = !settings.Flag("allow_invalid_certificates")};
  if (options.connect_timeout == 0s || options.silence_timeout == 0s) {
    return InvalidArgument("the storage options timeout and connect_timeout must be above 0");
  }
  if (options.user_agent.find_first_of("\r\n") != std::string::npos) {
    return InvalidArgument("the storage option user_agent must be one line");
  }
  return options;
}

Response Exchange(const Request& request, const HttpOptions& options) {
  if (!request.url.starts_with("https://") && !request.url.starts_with("http://")) {
    return Refusal("its URL starts with neither https:// nor http://");
  }
  // "Expect: 100-continue" would cost a round trip.
  const std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(
      curl_slist_append(nullptr, "Expect:"), curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    const std::string line = fmt::format("{}: {}", name, value);
    if (line.find_first_of("\r\n") != std::string::npos) {
      return Refusal(fmt::format("the value for the header {} has a line break", name));
    }
    curl_slist_append(headers.get(), line.c_str());
  }
  std::string url = request.url;
  if (!request.query.empty()) {
    url += (url.find('?') == std::string::npos ? "?" : "&") + EncodeFields(request.query);
  }

  auto& pool = PerProcess<HandlePool>();
  const std::shared_ptr<CURL> handle(pool.Take(), [&](CURL* used) { pool.Return(used); });
  if (!handle) return Refusal("libcurl could not start");
  Transfer transfer{request, options, handle.get()};
  transfer.SetUpConnection();
  transfer.SetUpMessage();
  curl_easy_setopt(handle.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle.get(), CURLOPT_HTTPHEADER, headers.get());
  if (const CURLcode code = curl_easy_perform(handle.get()); code == CURLE_OK) {
    transfer.response.status = transfer.status();
  } else {
    transfer.response.failure = transfer.Explain(code);
    transfer.response.failure_lasts =
        code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CACERT_BADFILE ||
        code == CURLE_TOO_MANY_REDIRECTS || code == CURLE_UNSUPPORTED_PROTOCOL ||
        code == CURLE_URL_MALFORMAT || code == CURLE_WRITE_ERROR;
  }
  return std::move(transfer.response);
}

Result<std::string> ParseEndpoint(std::string_view url, bool allow_http) {
  if (url.find_first_of("@?# \r\n") != std::string_view::npos) {
    return InvalidArgument(
        "the endpoint must hold no blank, password or query; give keys and tokens as storage "
        "options of their own");
  }
  while (url.ends_with('/')) url.remove_suffix(1);
  const bool plain = url.starts_with("http://");
  if ((!plain && !url.starts_with("https://")) || HostOf(url).empty()) {
    return InvalidArgument("the endpoint must start with https:// or http:// and a host");
  }
  if (plain && !allow_http) {
    return InvalidArgument("the endpoint {} is not encrypted; to use it, set allow_http=true", url);
  }
  return std::string(url);
}

std::string_view HostOf(std::string_view url) {
  url = AfterScheme(url);
  url = url.substr(0, url.find_first_of("/?#"));
  return url.substr(url.rfind('@') + 1);
}

std::string_view PathOf(std::string_view url) {
  url = AfterScheme(url);
  url = url.substr(0, url.find('?'));
  return url.substr(std::min(url.find('/'), url.size()));
}

}  // namespace lance_nd::store
