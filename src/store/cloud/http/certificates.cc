#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>

#include "store/cloud/http/http.h"
#include "store/cloud/http/protocol_text.h"
#include "store/cloud/per_process.h"

namespace lance_nd::store {
namespace {

std::string SystemBundle() {
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    if (std::string path = EnvironmentVariable(variable); !path.empty()) return path;
  }
  // Distributions differ, and the libcurl and OpenSSL in a wheel know only their builder's place.
  for (const char* path : {"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt",
                           "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
                           "/etc/ssl/ca-bundle.pem", "/etc/ssl/cert.pem"}) {
    if (access(path, R_OK) == 0) return path;
  }
  return "";
}

/// Files in memory, since not every build of libcurl takes certificates as text.
struct ExtendedBundles {
  std::mutex mutex;
  std::map<std::string, std::string> paths;
};

}  // namespace

Result<std::string> FindCaBundle(const Settings& settings) {
  std::string path = settings.Text("ca_bundle", SystemBundle());
  if (!settings.Has("proxy_ca_certificate")) return path;
  auto& bundles = PerProcess<ExtendedBundles>();
  const std::scoped_lock lock(bundles.mutex);
  std::string& extended = bundles.paths[path + settings.Text("proxy_ca_certificate")];
  if (!extended.empty()) return extended;
  ARROW_ASSIGN_OR_RAISE(std::string text, path.empty() ? path : ReadTextFile(path));
  text += "\n" + settings.Text("proxy_ca_certificate") + "\n";
  const int file = memfd_create("certificates", MFD_CLOEXEC);
  if (file < 0 || write(file, text.data(), text.size()) != static_cast<ssize_t>(text.size())) {
    return SystemError(errno, "keep", "proxy_ca_certificate");
  }
  extended = fmt::format("/proc/self/fd/{}", file);
  return extended;
}

}  // namespace lance_nd::store
