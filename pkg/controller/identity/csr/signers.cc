#include "pkg/controller/identity/csr/signers.h"

#include <algorithm>
#include <initializer_list>

namespace skiff::controller::csr {
namespace {

struct Rule {
  bool holds;
  const char* message;
};

std::optional<std::string> FirstBroken(std::initializer_list<Rule> rules) {
  for (const Rule& rule : rules) {
    if (!rule.holds) return rule.message;
  }
  return std::nullopt;
}

// A usage that TLS does not need for that purpose, or null.
const std::string* FindOther(const Texts& usages, std::string_view purpose) {
  for (const std::string& usage : usages) {
    if (usage != purpose && usage != "digital signature" && usage != "key encipherment") {
      return &usage;
    }
  }
  return nullptr;
}

bool Asks(const Request& request, std::string_view usage) {
  return std::ranges::contains(request.usages, usage);
}

bool IsOnlyFor(const Request& request, std::string_view purpose) {
  return Asks(request, purpose) && Asks(request, "digital signature") &&
         FindOther(request.usages, purpose) == nullptr;
}

}  // namespace

std::optional<Signer> SignerNamed(std::string_view name) {
  if (name == "kubernetes.io/kube-apiserver-client-kubelet") return Signer::kKubeletClient;
  if (name == "kubernetes.io/kubelet-serving") return Signer::kKubeletServing;
  if (name == "kubernetes.io/kube-apiserver-client") return Signer::kApiServerClient;
  if (name == "kubernetes.io/legacy-unknown") return Signer::kLegacy;
  return std::nullopt;
}

std::optional<std::string> BrokenRule(Signer signer, const Request& request) {
  const AltNames& names = request.names;
  const Rule in_nodes{request.subject.organizations == Texts{"system:nodes"},
                      "subject organization is not system:nodes"};
  const Rule of_a_node{request.subject.CommonName().starts_with("system:node:"),
                       "subject common name does not begin with system:node:"};
  const Rule no_email{names.emails.empty(), "Email subjectAltNames are not allowed"};
  const Rule no_uri{names.uris.empty(), "URI subjectAltNames are not allowed"};
  switch (signer) {
    case Signer::kKubeletClient:
      return FirstBroken({
          in_nodes,
          {names.dns.empty(), "DNS subjectAltNames are not allowed"},
          no_email,
          {names.addresses.empty(), "IP subjectAltNames are not allowed"},
          no_uri,
          of_a_node,
          {IsOnlyFor(request, "client auth"),
           "usages did not match [client auth digital signature key encipherment]"},
      });
    case Signer::kKubeletServing:
      return FirstBroken({
          in_nodes,
          {!names.dns.empty() || !names.addresses.empty(), "DNS or IP subjectAltName is required"},
          no_email,
          no_uri,
          {IsOnlyFor(request, "server auth"),
           "usages did not match [digital signature key encipherment server auth]"},
          of_a_node,
      });
    case Signer::kApiServerClient:
      if (const std::string* other = FindOther(request.usages, "client auth")) {
        return "invalid usage for client certificate: " + *other;
      }
      return FirstBroken({{Asks(request, "client auth"),
                           "missing required usage for client certificate: client auth"}});
    case Signer::kLegacy:
      break;
  }
  return std::nullopt;
}

}  // namespace skiff::controller::csr
