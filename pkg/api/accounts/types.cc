#include "pkg/api/accounts/cluster_role.h"
#include "pkg/api/accounts/config_map.h"
#include "pkg/api/accounts/pod_secrets.h"
#include "pkg/api/accounts/service_account.h"
#include "pkg/api/codec_templates.h"

namespace skiff::api {

void TokenSecret::KeepDates(const MapOf<std::string_view>& labels) {
  for (const auto& [key, value] : labels.entries) {
    if (key == kLastUsedLabel) last_used = value;
    if (key == kInvalidSinceLabel) invalid_since = value;
  }
}

void TokenSecret::KeepAccount(const MapOf<std::string_view>& annotations) {
  account.key.ns = meta.ns;
  for (const auto& [key, value] : annotations.entries) {
    if (key == kAccountNameAnnotation) account.key.name = value;
    if (key == kAccountUidAnnotation) account.uid = value;
  }
}

void TokenSecret::KeepData(const MapOf<Binary>& data) {
  for (const auto& [key, value] : data.entries) {
    if (key == "token") has_token = !value.bytes.empty();
    if (key == "namespace") has_namespace = !value.bytes.empty();
    if (key == "ca.crt") ca = value.bytes;
  }
}

template const ObjectType& TypeOf<ClusterRole>();
template const ObjectType& TypeOf<ConfigMap>();
template const ObjectType& TypeOf<PodSecrets>();
template const ObjectType& TypeOf<RootCaConfigMap>();
template const ObjectType& TypeOf<ServiceAccount>();
template const ObjectType& TypeOf<TokenSecret>();

template Json ToJson(const PolicyRule&);

}  // namespace skiff::api
