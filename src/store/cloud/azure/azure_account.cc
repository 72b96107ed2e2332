#include "store/cloud/credentials.h"
#include "store/cloud/http/protocol_text.h"

namespace lance_nd::store {
namespace {

constexpr const char* kAccountKeys[] = {"account_name", "endpoint", "account_key", "sas_token",
                                        "use_emulator"};

/// What one source of settings says about an account, by `kAccountKeys`.
using Account = Fields;

Account ParseConnectionString(std::string_view text) {
  Fields fields;
  for (const std::string_view field : Split(text, ';')) {
    const auto [name, value] = Cut(field, '=');
    fields[AsciiToLower(name)] = value;
  }
  const std::string& name = fields["accountname"];
  if (fields["blobendpoint"].empty() && !name.empty() && !fields["endpointsuffix"].empty()) {
    fields["blobendpoint"] = fmt::format("https://{}.blob.{}", name, fields["endpointsuffix"]);
  }
  return {{"account_name", name},
          {"endpoint", fields["blobendpoint"]},
          {"account_key", fields["accountkey"]},
          {"sas_token", fields["sharedaccesssignature"]},
          {"use_emulator", fields["usedevelopmentstorage"]}};
}

/// Empty if the endpoint does not tell, as with a custom domain.
std::string AccountAt(std::string_view endpoint) {
  const std::string host = AsciiToLower(HostOf(endpoint));
  if (host.find(".blob.") != std::string::npos || host.find(".dfs.") != std::string::npos) {
    return host.substr(0, host.find_first_of(".-"));
  }
  // Emulators, which have a port or a bare address, carry it in the path.
  const auto path = Split(PathOf(endpoint), '/');
  const bool is_emulator = host.find(':') != std::string::npos ||
                           host.find_first_not_of("0123456789.") == std::string::npos;
  return is_emulator && !path.empty() ? AsciiToLower(path.front()) : "";
}

bool Differ(std::string_view one, std::string_view other) {
  return !one.empty() && !other.empty() && AsciiToLower(one) != AsciiToLower(other);
}

/// Fills the gaps of `chosen`, unless `offer` is about another account.
bool Adopt(Account offer, Account& chosen) {
  const auto name_of = [](Account& account) {
    const std::string& name = account["account_name"];
    return name.empty() ? AccountAt(account["endpoint"]) : name;
  };
  if (Differ(name_of(offer), name_of(chosen)) ||
      Differ(name_of(offer), AccountAt(chosen["endpoint"]))) {
    return false;
  }
  // Unlike a key, a signature is sent as it is, so it goes only to the host that it came with.
  if (Differ(HostOf(offer["endpoint"]), HostOf(chosen["endpoint"]))) offer.erase("sas_token");
  for (const auto& [key, value] : offer) {
    if (chosen[key].empty()) chosen[key] = value;
  }
  return true;
}

void ApplyEmulator(Settings& settings) {
  settings.SetDefault("allow_http", "true");
  settings.SetDefault("account_name", "devstoreaccount1");
  settings.SetDefault("endpoint",
                      fmt::format("{}/{}", settings.Text("emulator_url", "http://127.0.0.1:10000"),
                                  settings.Text("account_name")));
  if (settings.Has("sas_token")) return;
  // The key that Microsoft publishes for every emulator.
  settings.SetDefault(
      "account_key",
      "Eby8vdM02xNOcqFlqUwJPLlmEtlCDXJ1OUzFT50uSRZ6IFsuFq2UVErCz4I6tq/K1SZFPTOtr/KBHBeksoGMGw==");
}

}  // namespace

Status ChooseAzureAccount(Settings& settings) {
  Account chosen;
  Account ambient;
  for (const char* key : kAccountKeys) {
    if (settings.IsGiven(key)) chosen[key] = settings.Text(key);
    ambient[key] = settings.Ambient(key);
  }
  if (settings.IsGiven("connection_string") &&
      !Adopt(ParseConnectionString(settings.Text("connection_string")), chosen)) {
    return InvalidArgument(
        "connection_string is for another account than account_name or endpoint");
  }
  Adopt(ambient, chosen);
  Adopt(ParseConnectionString(settings.Ambient("connection_string")), chosen);
  chosen["account_name"] = AsciiToLower(chosen["account_name"]);
  for (const char* key : kAccountKeys) settings.Set(key, chosen[key]);
  if (settings.Flag("use_emulator")) ApplyEmulator(settings);
  return Status::OK();
}

}  // namespace lance_nd::store
