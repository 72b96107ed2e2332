#pragma once

#include "store/cloud/http/http.h"

namespace lance_nd::store {

/// By titles such as "profile lab", without quotes or extra blanks.
using AwsSections = std::map<std::string, Fields>;

/// Reads the text of a config or credentials file. It passes over lines that it cannot use.
AwsSections ParseAwsSections(std::string_view text);

/// The chosen profile of ~/.aws/config and ~/.aws/credentials. A nested key reads like
/// "s3.endpoint_url". Only the default profile may be missing.
Result<Fields> ReadAwsProfile(const Settings& settings);

/// Fills in the region and the endpoints of S3 and STS, in the order of Amazon's own clients.
Status ApplyAwsProfile(Settings& settings);

}  // namespace lance_nd::store
