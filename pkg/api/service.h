#pragma once

#include "pkg/api/int_or_string.h"
#include "pkg/api/meta.h"

namespace skiff::api {

struct ServicePort {
  Symbol name;
  Symbol protocol;
  Symbol app_protocol;
  IntOrString target;

  static void Describe(auto& f, auto& port) {
    f.Field(1, "name", port.name);
    f.Field(2, "protocol", port.protocol);
    f.Field(4, "targetPort", port.target);
    f.Field(6, "appProtocol", port.app_protocol);
  }
  size_t Hash() const { return HashOf(name, target.number, target.name); }
  bool operator==(const ServicePort&) const = default;
};

// Only read on the way to a Service.
struct NodePort {
  std::int32_t number = 0;
  static void Describe(auto& f, auto& port) { f.Field(5, "nodePort", port.number); }
};

struct Service : Object {
  static inline const Resource kResource{.version = "v1", .plural = "services", .kind = "Service"};

  StringMap labels;
  Time creation_time;
  // The annotation topology-aware-hints or, in its absence, topology-mode.
  Symbol topology_mode;
  Symbol type;
  StringMap selector;
  SharedList<ServicePort> ports;
  SharedList<Symbol> ip_families;
  Symbol traffic_distribution;
  std::int32_t node_ports = 0;  // How many a quota charges.
  bool headless = true;         // clusterIP is None or empty.
  bool publish_not_ready = false;

  static void Describe(auto& f, auto& service) {
    f.Nested(1, "metadata", [&](auto& meta) {
      ObjectMeta::Describe(meta, service.meta);
      meta.Field(8, "creationTimestamp", service.creation_time);
      meta.Field(11, "labels", service.labels);
      meta.Derived(12, "annotations", [&](const StringMap& all) {
        service.topology_mode = all.Find("service.kubernetes.io/topology-aware-hints")
                                    .value_or(all.Get("service.kubernetes.io/topology-mode"));
      });
    });
    f.Nested(2, "spec", [&](auto& spec) {
      spec.Field(1, "ports", service.ports);
      spec.Field(2, "selector", service.selector);
      spec.Derived(3, "clusterIP",
                   [&](std::string_view ip) { service.headless = ip.empty() || ip == "None"; });
      spec.Field(4, "type", service.type);
      spec.Field(13, "publishNotReadyAddresses", service.publish_not_ready);
      spec.Field(19, "ipFamilies", service.ip_families);
      spec.Field(23, "trafficDistribution", service.traffic_distribution);
      if (service.type != "NodePort" && service.type != "LoadBalancer") return;
      std::optional<bool> allocates;
      spec.Field(20, "allocateLoadBalancerNodePorts", allocates);
      spec.Derived(1, "ports", [&](const std::vector<NodePort>& all) {
        const bool each = service.type == "NodePort" || allocates != false;
        for (const NodePort& port : all) service.node_ports += each || port.number != 0 ? 1 : 0;
      });
    });
  }
  bool operator==(const Service&) const = default;
};

}  // namespace skiff::api
