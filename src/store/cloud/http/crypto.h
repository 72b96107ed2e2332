#pragma once

#include <string>
#include <string_view>

#include "base/errors.h"

// Digests and signatures come as raw bytes.
namespace lance_nd::store {

std::string Md5(std::string_view data);
std::string Sha256(std::string_view data);
std::string HmacSha256(std::string_view key, std::string_view data);
Result<std::string> SignRsaSha256(std::string_view private_key_pem, std::string_view data);

std::string Hex(std::string_view data);
std::string Base64(std::string_view data);
/// Without padding, as JSON Web Tokens have it.
std::string Base64Url(std::string_view data);
Result<std::string> DecodeBase64(std::string_view text);

}  // namespace lance_nd::store
