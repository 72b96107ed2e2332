#include "store/cloud/http/crypto.h"

#include <algorithm>
#include <memory>

#include <arrow/util/base64.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include "base/bytes.h"
#include "base/text.h"

namespace lance_nd::store {
namespace {

uint8_t* Writable(std::string& text) { return reinterpret_cast<uint8_t*>(text.data()); }

std::string Digest(const EVP_MD* algorithm, std::string_view data) {
  std::string digest(EVP_MAX_MD_SIZE, '\0');
  unsigned size = 0;
  EVP_Digest(data.data(), data.size(), Writable(digest), &size, algorithm, nullptr);
  digest.resize(size);
  return digest;
}

}  // namespace

std::string Md5(std::string_view data) { return Digest(EVP_md5(), data); }

std::string Sha256(std::string_view data) { return Digest(EVP_sha256(), data); }

std::string HmacSha256(std::string_view key, std::string_view data) {
  std::string digest(32, '\0');
  HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), AsBytes(data).data(), data.size(),
       Writable(digest), nullptr);
  return digest;
}

Result<std::string> SignRsaSha256(std::string_view private_key_pem, std::string_view data) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> pem(
      BIO_new_mem_buf(private_key_pem.data(), static_cast<int>(private_key_pem.size())), BIO_free);
  // Without this, OpenSSL asks the terminal for the password of an encrypted key.
  pem_password_cb* no_password = [](char*, int, int, void*) { return 0; };
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      PEM_read_bio_PrivateKey(pem.get(), nullptr, no_password, nullptr), EVP_PKEY_free);
  if (!key) return Status::IOError("the private key is not in PEM format");
  const std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context(EVP_MD_CTX_new(),
                                                                        EVP_MD_CTX_free);
  size_t size = EVP_PKEY_size(key.get());
  std::string signature(size, '\0');
  if (EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), Writable(signature), &size, AsBytes(data).data(),
                     data.size()) != 1) {
    return Status::IOError("the private key cannot make an RSA signature");
  }
  signature.resize(size);
  return signature;
}

std::string Hex(std::string_view data) { return AsciiToLower(arrow::HexEncode(data)); }

std::string Base64(std::string_view data) { return arrow::util::base64_encode(data); }

std::string Base64Url(std::string_view data) {
  std::string text = Base64(data);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

Result<std::string> DecodeBase64(std::string_view text) {
  std::string data(text.size(), '\0');
  const int size =
      EVP_DecodeBlock(Writable(data), AsBytes(text).data(), static_cast<int>(text.size()));
  const int padding = text.ends_with("==") ? 2 : static_cast<int>(text.ends_with('='));
  if (size < padding) return InvalidArgument("not in base64");
  data.resize(size - padding);
  return data;
}

}  // namespace lance_nd::store
