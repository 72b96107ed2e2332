#include "store/cloud/credentials.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <mutex>

#include "store/cloud/http/protocol_text.h"
#include "store/cloud/http/retry.h"
#include "store/cloud/per_process.h"

namespace lance_nd::store {
namespace {

using namespace std::chrono_literals;

TimePoint Now() { return std::chrono::system_clock::now(); }

struct CachedCredential {
  std::mutex mutex;
  Result<Credential> value;
  TimePoint renew_at;
};

struct CredentialCache {
  CachedCredential& operator[](const std::string& fingerprint) {
    const std::scoped_lock lock(mutex);
    return entries[fingerprint];
  }

  std::mutex mutex;
  std::map<std::string, CachedCredential> entries;
};

/// Only the code: the rest of such a reply may repeat what was sent.
std::string ErrorCodeOf(const Response& response) {
  std::string code =
      ParseJson(response.text())["error"].text + ParseXml(response.text())["Error"]["Code"].text;
  const bool is_word =
      std::ranges::all_of(code, [](unsigned char c) { return std::isalpha(c) != 0 || c == '_'; });
  return is_word && !code.empty() ? " " + code : "";
}

/// False if the writer has not closed the pipe in time.
bool Drain(int pipe, std::string& output) {
  const auto deadline = std::chrono::steady_clock::now() + 1min;
  std::array<char, 4096> buffer{};
  while (std::chrono::steady_clock::now() < deadline && output.size() < (1 << 20)) {
    pollfd readable{pipe, POLLIN, 0};
    if (poll(&readable, 1, 1000) <= 0) continue;
    const ssize_t size = read(pipe, buffer.data(), buffer.size());
    if (size == 0) return true;
    if (size > 0) output.append(buffer.data(), size);
  }
  return false;
}

std::vector<std::string> EnvironmentWith(const Fields& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(Cut(*entry, '=').first)) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) {
    if (!value.empty()) entries.push_back(fmt::format("{}={}", name, value));
  }
  return entries;
}

std::vector<char*> NullTerminated(const std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  for (size_t i = 0; i < texts.size(); ++i) pointers[i] = const_cast<char*>(texts[i].c_str());
  return pointers;
}

}  // namespace

Result<Credential> Credentials::Get(const std::optional<Credential>& refused) const {
  if (settings_.Flag("skip_signature")) return Credential{};
  CachedCredential& cached = PerProcess<CredentialCache>()[fingerprint_];
  const std::scoped_lock lock(cached.mutex);
  const bool was_refused = cached.value.ok() && refused == *cached.value;
  if (Now() < cached.renew_at && !was_refused) return cached.value;

  Result<Credential> fresh = chain_(settings_, http_);
  const TimePoint now = Now();
  if (fresh.ok()) {
    const auto life = fresh->expires - now;
    cached.renew_at = fresh->expires - std::min<std::chrono::nanoseconds>(life / 2, 5min);
    cached.value = std::move(fresh);
  } else if (cached.value.ok() && !was_refused && now < cached.value->expires) {
    cached.renew_at = std::min(now + 10s, cached.value->expires);
  } else {
    // The threads that have waited for this answer need not each wait for their own.
    cached.renew_at = now + 500ms;
    cached.value = Status::IOError("no credentials: ", settings_.Redact(fresh.status().message()));
  }
  return cached.value;
}

Result<std::string> AskService(const Request& request, const HttpOptions& http) {
  Backoff backoff(3);
  Response response = Exchange(request, http);
  while (MayPass(response) && backoff.Pause(response, http.connect_timeout)) {
    response = Exchange(request, http);
  }
  if (response.ok()) return std::string(response.text());
  if (response.status == 0) {
    return Status::IOError(HostOf(request.url), " does not answer (", response.failure, ")");
  }
  return Status::IOError(HostOf(request.url), " refused (HTTP ", response.status,
                         ErrorCodeOf(response), ")");
}

HttpOptions ForMetadata(HttpOptions http) {
  http.connect_timeout = std::min<std::chrono::milliseconds>(http.connect_timeout, 1s);
  http.silence_timeout = std::min<std::chrono::milliseconds>(http.silence_timeout, 5s);
  http.proxy_excludes = "*";
  return http;
}

Result<std::string> PostForm(const std::string& url, const Fields& form, const HttpOptions& http) {
  const std::string body = EncodeFields(form);
  return AskService({.method = "POST",
                     .url = url,
                     .headers = {{"content-type", "application/x-www-form-urlencoded"}},
                     .body = body},
                    http);
}

Result<Credential> BearerFrom(const Result<std::string>& reply) {
  ARROW_RETURN_NOT_OK(reply);
  const Node json = ParseJson(*reply);
  Credential credential{.token = json["access_token"].text + json["accessToken"].text};
  if (credential.token.empty()) return Status::IOError("the reply holds no access token");
  const auto seconds = [&](std::string_view name) {
    return std::chrono::seconds(
        std::min<int64_t>(ParseCount(json[name].text).value_or(0), 1L << 32));
  };
  if (seconds("expires_on") > 0s) {
    credential.expires = TimePoint(seconds("expires_on"));
  } else {
    credential.expires =
        Now() + (seconds("expires_in") > 0s ? seconds("expires_in") : kUnknownLife);
  }
  return credential;
}

Result<std::string> OutputOf(const std::vector<std::string>& command, const Fields& variables) {
  const std::vector<std::string> environment = EnvironmentWith(variables);
  std::array<int, 2> pipe{};
  if (pipe2(pipe.data(), O_CLOEXEC) != 0) return SystemError(errno, "run", command[0]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, pipe[1], STDOUT_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  // Its complaints may quote a secret.
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, command[0].c_str(), &actions, nullptr, NullTerminated(command).data(),
                   NullTerminated(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  close(pipe[1]);
  std::string output;
  const bool ended = error == 0 && Drain(pipe[0], output);
  close(pipe[0]);
  if (error != 0) return SystemError(error, "run", command[0]);
  if (!ended) kill(child, SIGKILL);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (!ended) return Status::IOError("its program did not finish within a minute");
  if (status != 0) return Status::IOError("its program failed; run it yourself to see why");
  return output;
}

}  // namespace lance_nd::store
