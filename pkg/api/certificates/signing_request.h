#pragma once

#include <openssl/types.h>

#include <algorithm>

#include "pkg/api/meta.h"

namespace skiff::api {

// Nothing where it cannot be read.
std::optional<Time> NotAfter(const X509* certificate);
std::optional<Time> NotAfterOfFirst(std::string_view pem);

// Enough to tell whether it needs work. What it asks for is read live.
struct CertificateSigningRequest : Object {
  static inline const Resource kResource{.group = "certificates.k8s.io",
                                         .version = "v1",
                                         .plural = "certificatesigningrequests",
                                         .kind = "CertificateSigningRequest",
                                         .namespaced = false};

  struct Condition {
    Symbol type;
    Symbol status;
    std::optional<Time> update_time;

    static void Describe(auto& f, auto& condition) {
      f.Field(1, "type", condition.type);
      f.Field(4, "lastUpdateTime", condition.update_time);
      f.Field(6, "status", condition.status);
    }
    bool operator==(const Condition&) const = default;
  };

  std::optional<Time> creation_time;
  Symbol signer_name;
  std::vector<Condition> conditions;
  bool has_certificate = false;
  std::optional<Time> not_after;

  static void Describe(auto& f, auto& request) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, request.meta);
      meta.Field(8, "creationTimestamp", request.creation_time);
    });
    f.Nested(2, "spec", [&](auto& spec) { spec.Field(7, "signerName", request.signer_name); });
    f.Nested(3, "status", [&](auto& status) {
      status.Field(1, "conditions", request.conditions);
      status.Derived(2, "certificate", [&](const Binary& pem) {
        request.has_certificate = !pem.bytes.empty();
        if (request.has_certificate) request.not_after = NotAfterOfFirst(pem.bytes);
      });
    });
  }

  // With whatever status.
  bool Has(std::string_view type) const {
    return std::ranges::any_of(conditions, [&](const Condition& one) { return one.type == type; });
  }
  bool IsTrue(std::string_view type) const {
    return std::ranges::any_of(
        conditions, [&](const Condition& one) { return one.type == type && one.status == "True"; });
  }
  bool operator==(const CertificateSigningRequest&) const = default;
};

}  // namespace skiff::api
