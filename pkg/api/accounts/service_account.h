#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct ServiceAccount : Object {
  static inline const Resource kResource{
      .version = "v1", .plural = "serviceaccounts", .kind = "ServiceAccount"};
  static constexpr bool kMetadataOnly = true;
};

inline constexpr std::string_view kAccountNameAnnotation = "kubernetes.io/service-account.name";
inline constexpr std::string_view kAccountUidAnnotation = "kubernetes.io/service-account.uid";
inline constexpr std::string_view kLastUsedLabel = "kubernetes.io/legacy-token-last-used";
inline constexpr std::string_view kInvalidSinceLabel = "kubernetes.io/legacy-token-invalid-since";

// The account that a Secret names.
struct AccountReference {
  ObjectKey key;
  Symbol uid;  // Empty for whichever account has that name.

  bool Names(const ObjectMeta& account) const {
    return account.key() == key && (uid.empty() || uid == account.uid);
  }
  bool operator==(const AccountReference&) const = default;
};

// A Secret for the token of a ServiceAccount. The token itself is never kept.
struct TokenSecret : Object {
  static inline const Resource kResource{.version = "v1", .plural = "secrets", .kind = "Secret"};
  static constexpr std::string_view kFieldSelector = "type=kubernetes.io/service-account-token";

  Time creation_time;
  AccountReference account;
  std::optional<Symbol> last_used;
  Symbol invalid_since;
  Symbol ca;
  bool has_token = false;
  bool has_namespace = false;

  static void Describe(auto& f, auto& secret) {
    using Texts = MapOf<std::string_view>;
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, secret.meta);
      meta.Field(8, "creationTimestamp", secret.creation_time);
      meta.Derived(11, "labels", [&](const Texts& all) { secret.KeepDates(all); });
      meta.Derived(12, "annotations", [&](const Texts& all) { secret.KeepAccount(all); });
    });
    f.Derived(2, "data", [&](const MapOf<Binary>& all) { secret.KeepData(all); });
  }
  bool operator==(const TokenSecret&) const = default;

 private:
  void KeepDates(const MapOf<std::string_view>& labels);
  void KeepAccount(const MapOf<std::string_view>& annotations);
  void KeepData(const MapOf<Binary>& data);
};

}  // namespace skiff::api
