#include "pkg/controller/services/membership.h"

#include "pkg/api/ip.h"

namespace skiff::controller::services {

bool SelectsPods(const api::Service& service) {
  // The API server gives families to all others. Without any, every slice would look unwanted.
  return !service.selector.empty() && service.type != "ExternalName" &&
         !service.ip_families.empty() && IsKnownAddressType(service.ip_families[0]);
}

bool Selects(const api::Service& service, const api::Pod& pod) {
  return pod.meta.ns == service.meta.ns && pod.labels.Includes(service.selector);
}

Standing StandingOf(const api::Service& service, const api::Pod& pod, const Symbol& family,
                    bool node_exists) {
  if (pod.finished()) return Standing::kFinished;
  const Symbol* ip = IpOf(pod, family);
  if (ip == nullptr) return Standing::kNoIp;
  if (!MayBeEndpoint(*ip)) return Standing::kUnusableIp;
  if (service.publish_not_ready) return Standing::kReady;
  if (!node_exists) return Standing::kNodeMissing;
  if (pod.meta.terminating()) return Standing::kTerminating;
  return pod.ready == api::ConditionStatus::kTrue ? Standing::kReady : Standing::kNotReady;
}

const Symbol* IpOf(const api::Pod& pod, const Symbol& family) {
  for (const Symbol& ip : pod.ips) {
    if (family == api::FamilyOf(ip)) return &ip;
  }
  return nullptr;
}

bool MayBeEndpoint(std::string_view ip) {
  if (ip.find(':') == 4) {
    const bool link_local = ip.starts_with("fe") && ip[2] >= '8' && ip[2] <= 'b';
    const bool link_local_multicast = ip.starts_with("ff") && ip[3] == '2';
    return !link_local && !link_local_multicast;
  }
  return ip != "0.0.0.0" && ip != "::" && ip != "::1" && !ip.starts_with("127.") &&
         !ip.starts_with("169.254.") && !ip.starts_with("224.0.0.");
}

bool IsKnownAddressType(const Symbol& type) {
  return type == "IPv4" || type == "IPv6" || type == "FQDN";
}

Symbol HostnameOf(const api::Service& service, const api::Pod& pod) {
  return pod.subdomain == service.meta.name ? pod.hostname : Symbol();
}

api::ObjectReference TargetOf(const api::Pod& pod) {
  static const Symbol kPod = "Pod";
  return {.kind = kPod, .ns = pod.meta.ns, .name = pod.meta.name, .uid = pod.meta.uid};
}

bool SameTarget(const api::ObjectReference& a, const api::ObjectReference& b) {
  return a.uid == b.uid && a.name == b.name && a.ns == b.ns && a.kind == b.kind &&
         a.api_version == b.api_version && a.field_path == b.field_path;
}

std::optional<std::int32_t> ResolvePort(const api::ServicePort& port, const api::Pod& pod) {
  if (port.target.name.empty()) return port.target.number;
  for (const api::ContainerPort& declared : pod.ports) {
    if (declared.name == port.target.name && declared.protocol == port.protocol) {
      return declared.port;
    }
  }
  return std::nullopt;
}

api::StringMap OutputLabels(const api::Service& service,
                            std::initializer_list<api::StringMap::Entry> ours) {
  static const Symbol kHeadless = kHeadlessLabel;
  std::vector<api::StringMap::Entry> labels;
  labels.reserve(service.labels.size() + ours.size() + 1);
  for (const api::StringMap::Entry& label : service.labels) {
    if (label.key != kHeadless) labels.push_back(label);
  }
  labels.insert(labels.end(), ours);
  if (service.headless) labels.push_back({.key = kHeadless});
  return api::StringMap(std::move(labels));
}

}  // namespace skiff::controller::services
