#pragma once

// Whether a pod is an endpoint of a Service, with which address and ports, and if not, why not.

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/service.h"

namespace skiff::controller::services {

using Pods = std::vector<api::Ptr<api::Pod>>;

inline constexpr std::string_view kHeadlessLabel = "service.kubernetes.io/headless";
// Marks Endpoints that serve as a lock.
inline constexpr std::string_view kLeaderAnnotation = "control-plane.alpha.kubernetes.io/leader";

// False for a Service whose endpoints are not ours to write: no selector, or an ExternalName.
bool SelectsPods(const api::Service& service);
bool Selects(const api::Service& service, const api::Pod& pod);

// The first that applies to a selected pod.
enum class Standing : std::uint8_t {
  kFinished,     // Not listed.
  kNoIp,         // Not listed: it has no address of that family.
  kUnusableIp,   // Not listed: the API server would refuse the whole object for that address.
  kNodeMissing,  // Not listed.
  kTerminating,  // Listed as not ready in slices, and not at all in Endpoints.
  kNotReady,
  kReady,  // With publishNotReadyAddresses, in place of the three before.
};

// Only slices depend on the node: for Endpoints, `node_exists` is always true.
Standing StandingOf(const api::Service& service, const api::Pod& pod, const Symbol& family,
                    bool node_exists);

// The pod's first address of that family, or null.
const Symbol* IpOf(const api::Pod& pod, const Symbol& family);
// False for an unspecified, loopback or link-local address. REQUIRES: `ip` is canonical.
bool MayBeEndpoint(std::string_view ip);
// Slices of any other type are a later release's, and are left alone.
bool IsKnownAddressType(const Symbol& type);
// Empty unless the pod has a DNS name under the Service.
Symbol HostnameOf(const api::Service& service, const api::Pod& pod);
api::ObjectReference TargetOf(const api::Pod& pod);
// Ignores the resourceVersion, which old releases wrote.
bool SameTarget(const api::ObjectReference& a, const api::ObjectReference& b);

// Nothing where the target is a name that the pod does not declare for that protocol.
std::optional<std::int32_t> ResolvePort(const api::ServicePort& port, const api::Pod& pod);

// One Group for each list of ports that the pods of a Service resolve to.
template <class Port, class Group>
class GroupsByPorts {
 public:
  explicit GroupsByPorts(const api::Service& service) : service_(service) {}

  Group& Of(const api::Pod& pod) {
    // Nearly all pods of a Service declare the same ports.
    if (last_group_ != nullptr && pod.ports == last_declared_) return *last_group_;
    std::vector<Port> ports;
    for (const api::ServicePort& port : service_.ports) {
      if (const std::optional<std::int32_t> number = ResolvePort(port, pod)) {
        ports.push_back({.name = port.name,
                         .protocol = port.protocol,
                         .app_protocol = port.app_protocol,
                         .port = *number});
      }
    }
    last_declared_ = pod.ports;
    last_group_ = &groups_[std::move(ports)];
    return *last_group_;
  }

  // Each list is in the Service's order.
  std::map<std::vector<Port>, Group>& all() { return groups_; }

 private:
  const api::Service& service_;
  std::map<std::vector<Port>, Group> groups_;
  SharedList<api::ContainerPort> last_declared_;
  Group* last_group_ = nullptr;
};

// The Service's labels, overridden by `ours`, with the headless label only if it is headless.
api::StringMap OutputLabels(const api::Service& service,
                            std::initializer_list<api::StringMap::Entry> ours);

}  // namespace skiff::controller::services
