// Takes its input as AWS's config file, as the value of a storage option, and as a server's reply.

#include "findings.h"
#include "store/cloud/aws/aws_profile.h"
#include "store/cloud/credentials.h"
#include "store/cloud/http/document.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

using fuzz::Require;

void TryAwsConfig(const std::string& text) {
  AwsSections sections = ParseAwsSections(text + "\n[profile last]\nkey = a\ns3 =\n  key = b");
  Fields& last = sections["profile last"];
  Require(last["key"] == "a" && last["s3.key"] == "b", "no text changes how a later section reads");
}

void TryConnectionString(const std::string& text) {
  const std::string endpoint = "https://ours.blob.example.org";
  Result<Settings> settings =
      Settings::Resolve("az", {{"connection_string", text}, {"endpoint", endpoint}});
  if (!settings.ok() || !ChooseAzureAccount(*settings).ok()) return;
  Require(settings->Text("endpoint") == endpoint, "a given endpoint stays");
  Require(settings->Flag("use_emulator") || settings->Text("account_name", "ours") == "ours",
          "no other account is taken");
}

void TryEndpoint(const std::string& text) {
  const Result<std::string> endpoint = ParseEndpoint(text, /*allow_http=*/false);
  Require(
      !endpoint.ok() || (endpoint->starts_with("https://") && HostOf(*endpoint) == HostOf(text)),
      "an endpoint is encrypted, and keeps its host");
}

}  // namespace
}  // namespace lance_nd::store

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace lance_nd::store;
  const std::string text(lance_nd::AsText({data, size}));
  TryAwsConfig(text);
  TryConnectionString(text);
  TryEndpoint(text);
  ARROW_UNUSED(Settings::Resolve("gs", {{"timeout", text}}));
  const Fields fields = DecodeFields(text);
  Require(DecodeFields(EncodeFields(fields)) == fields, "a query reads back as it is written");
  ParseXml(text);
  ParseJson(text);
  ParseServerTime(text);
  return 0;
}
