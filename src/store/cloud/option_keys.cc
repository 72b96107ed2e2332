#include "store/cloud/option_keys.h"

namespace lance_nd::store {
namespace {

using enum OptionKind;

constexpr OptionKey kCommonKeys[] = {
    {kFlag, "skip_signature anonymous anon"},
    {kFlag, "allow_http"},
    {kFlag, "allow_invalid_certificates"},
    {kDuration, "connect_timeout"},
    {kDuration, "timeout request_timeout read_timeout"},
    {kCount, "client_max_retries", "OBJECT_STORE_CLIENT_MAX_RETRIES"},
    {kDuration, "client_retry_timeout", "OBJECT_STORE_CLIENT_RETRY_TIMEOUT"},
    {kCount, "block_size"},
    {kText, "user_agent"},
    {kText, "proxy_url"},
    {kText, "proxy_excludes"},
    {kText, "proxy_ca_certificate"},
    {kText, "ca_bundle"},
    {kUnsupported, "disable_system_certificates"},
    {kIgnored,
     "download_retry_count default_content_type http1_only http2_only http2_keep_alive_interval "
     "http2_keep_alive_timeout http2_keep_alive_while_idle http2_max_frame_size pool_idle_timeout "
     "pool_max_idle_per_host randomize_addresses disable_tagging use_opendal expires_at_millis "
     "refresh_offset_millis local_fsync bucket bucket_name container_name"},
};

CloudKeys S3Keys() {
  return {
      "aws_",
      {
          {kText, "region default_region"},
          {kText, "endpoint endpoint_url endpoint_url_s3", "AWS_ENDPOINT_URL_S3"},
          {kFlag, "virtual_hosted_style_request"},
          {kFlag, "unsigned_payload"},
          {kText, "request_payer"},
          {kFlag, "disable_bulk_delete"},
          {kText, "server_side_encryption"},
          {kText, "sse_kms_key_id"},
          {kFlag, "sse_bucket_key_enabled"},
          {kIdentity, "access_key_id"},
          {kSecret, "secret_access_key"},
          {kSecret, "session_token token"},
          {kText, "profile", "AWS_PROFILE AWS_DEFAULT_PROFILE"},
          {kText, "provider_scheme"},
          {kText, "config_file"},
          {kText, "shared_credentials_file"},
          {kIdentity, "web_identity_token_file"},
          {kText, "role_arn"},
          {kText, "role_session_name"},
          {kText, "endpoint_url_sts", "AWS_ENDPOINT_URL_STS AWS_ENDPOINT_URL"},
          {kFlag, "ignore_configured_endpoint_urls"},
          {kFlag, "use_fips_endpoint"},
          {kIdentity, "container_credentials_relative_uri"},
          {kIdentity, "container_credentials_full_uri"},
          {kSecret, "container_authorization_token"},
          {kIdentity, "container_authorization_token_file"},
          {kText, "metadata_endpoint ec2_metadata_service_endpoint"},
          {kFlag, "ec2_metadata_disabled"},
          {kFlag, "imdsv1_fallback"},
          {kUnsupported, "s3_express"},
          {kUnsupported, "sse_customer_key_base64"},
          {kIgnored, "checksum_algorithm conditional_put copy_if_not_exists"},
      },
      {{"key", "access_key_id"},
       {"access_key", "access_key_id"},
       {"secret", "secret_access_key"},
       {"secret_key", "secret_access_key"},
       {"region_name", "region"},
       {"profile_name", "profile"},
       {"requester_pays", "request_payer"},
       {"client_kwargs", "endpoint"},
       {"endpoint_override", "endpoint"}},
  };
}

CloudKeys GoogleKeys() {
  return {
      "google_",
      {
          {kText, "endpoint base_url", "STORAGE_EMULATOR_HOST"},
          {kSecret, "bearer_token storage_token"},
          {kIdentity, "service_account service_account_path"},
          {kSecret, "service_account_key"},
          {kIdentity, "application_credentials"},
          {kText, "user_project billing_project", "GOOGLE_CLOUD_QUOTA_PROJECT"},
          {kText, "cloudsdk_config", "CLOUDSDK_CONFIG"},
          {kText, "metadata_host", "GCE_METADATA_HOST GCE_METADATA_ROOT GCE_METADATA_IP"},
      },
      {{"token", "bearer_token"},
       {"access_token", "bearer_token"},
       {"requester_pays", "user_project"},
       {"endpoint_url", "endpoint"},
       {"endpoint_override", "endpoint"}},
  };
}

CloudKeys AzureKeys() {
  return {
      "azure_",
      {
          {kText, "account_name storage_account_name", "AZURE_STORAGE_ACCOUNT"},
          {kText, "endpoint storage_endpoint", "AZURE_STORAGE_ENDPOINT"},
          {kFlag, "use_emulator storage_use_emulator object_store_use_emulator"},
          {kText, "emulator_url", "AZURITE_BLOB_STORAGE_URL"},
          {kFlag, "use_fabric_endpoint"},
          {kSecret,
           "account_key access_key master_key storage_account_key storage_access_key "
           "storage_master_key",
           "AZURE_STORAGE_KEY"},
          {kSecret, "sas_token sas_key storage_sas_token storage_sas_key"},
          {kSecret, "bearer_token token storage_token"},
          {kSecret, "connection_string storage_connection_string"},
          {kText, "client_id storage_client_id"},
          {kText, "tenant_id authority_id storage_tenant_id storage_authority_id"},
          {kSecret, "client_secret storage_client_secret"},
          {kIdentity, "federated_token_file"},
          {kIdentity, "client_certificate_path"},
          {kIdentity, "username"},
          {kText, "authority_host storage_authority_host"},
          {kFlag, "use_azure_cli"},
          {kText, "credential_type"},
          {kText, "msi_endpoint identity_endpoint", "IDENTITY_ENDPOINT"},
          {kText, "object_id"},
          {kText, "msi_resource_id"},
          {kUnsupported, "encryption_key storage_encryption_key"},
          {kUnsupported, "fabric_token_service_url"},
          {kIgnored, "fabric_workload_host fabric_session_token fabric_cluster_identifier"},
      },
      {{"account", "account_name"},
       {"key", "account_key"},
       {"credential", "sas_token"},
       {"endpoint_url", "endpoint"},
       {"account_host", "endpoint"}},
  };
}

}  // namespace

CloudKeys KeysOfCloud(std::string_view scheme) {
  CloudKeys cloud{"lance_nd_web_"};
  if (scheme == "s3") cloud = S3Keys();
  if (scheme == "gs") cloud = GoogleKeys();
  if (scheme == "az") cloud = AzureKeys();
  cloud.keys.insert(cloud.keys.end(), std::begin(kCommonKeys), std::end(kCommonKeys));
  return cloud;
}

}  // namespace lance_nd::store
