#include "store/cloud/credentials.h"
#include "store/cloud/http/crypto.h"

namespace lance_nd::store {

void SignForAws(Request& request, const Credential& credential, std::string_view region) {
  std::string time = FormatTime(std::chrono::system_clock::now()).substr(0, 19) + "Z";
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  const std::string day = time.substr(0, 8);

  Fields& headers = request.headers;
  headers["host"] = HostOf(request.url);
  headers["x-amz-date"] = time;
  if (!credential.token.empty()) headers["x-amz-security-token"] = credential.token;
  std::string& body_hash = headers["x-amz-content-sha256"];
  if (body_hash.empty()) body_hash = Hex(Sha256(request.body));

  std::string lines;
  std::string names;
  for (const auto& [name, value] : headers) {
    // Proxies may change the others.
    if (name != "host" && !name.starts_with("content-") && !name.starts_with("x-amz-")) continue;
    lines += fmt::format("{}:{}\n", name, value);
    names += (names.empty() ? "" : ";") + name;
  }
  const std::string canonical =
      fmt::format("{}\n{}\n{}\n{}\n{}\n{}", request.method, PathOf(request.url),
                  EncodeFields(request.query), lines, names, body_hash);
  const std::string scope = fmt::format("{}/{}/s3/aws4_request", day, region);
  const std::string statement =
      fmt::format("AWS4-HMAC-SHA256\n{}\n{}\n{}", time, scope, Hex(Sha256(canonical)));

  std::string key = "AWS4" + credential.secret;
  for (const std::string_view step :
       std::initializer_list<std::string_view>{day, region, "s3", "aws4_request"}) {
    key = HmacSha256(key, step);
  }
  headers["authorization"] =
      fmt::format("AWS4-HMAC-SHA256 Credential={}/{}, SignedHeaders={}, Signature={}",
                  credential.id, scope, names, Hex(HmacSha256(key, statement)));
}

}  // namespace lance_nd::store
