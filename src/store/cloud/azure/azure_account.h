#pragma once

#include "store/cloud/settings.h"

namespace lance_nd::store {

/// Settles the account's name, endpoint, key and signature from the options, the environment and
/// the connection strings of both. What one of them says of another account is left out.
Status ChooseAzureAccount(Settings& settings);

}  // namespace lance_nd::store
