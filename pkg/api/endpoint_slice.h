#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct SlicePort {
  Symbol name;
  Symbol protocol;
  Symbol app_protocol;
  std::int32_t port = 0;

  static void Describe(auto& f, auto& port) {
    f.Required(1, "name", port.name);
    f.Field(2, "protocol", port.protocol);
    f.Field(3, "port", port.port);
    f.Field(4, "appProtocol", port.app_protocol);
  }
  bool operator==(const SlicePort&) const = default;
  auto operator<=>(const SlicePort&) const = default;
};

// Names a zone or a node.
struct Hint {
  Symbol name;

  static void Describe(auto& f, auto& hint) { f.Field(1, "name", hint.name); }
  size_t Hash() const { return name.Hash(); }
  bool operator==(const Hint&) const = default;
};

struct SliceEntry {
  SharedList<Symbol> addresses;
  Symbol hostname;
  Symbol node_name;
  Symbol zone;
  ObjectReference target;  // All empty where there is none.
  SharedList<Hint> for_zones;
  SharedList<Hint> for_nodes;
  std::optional<bool> ready;
  std::optional<bool> serving;
  std::optional<bool> terminating;

  // deprecatedTopology is left out: the API server ignores it in a v1 write.
  static void Describe(auto& f, auto& entry) {
    f.Field(1, "addresses", entry.addresses);
    f.Nested(2, "conditions", [&](auto& conditions) {
      conditions.Field(1, "ready", entry.ready);
      conditions.Field(2, "serving", entry.serving);
      conditions.Field(3, "terminating", entry.terminating);
    });
    f.Field(3, "hostname", entry.hostname);
    f.Field(4, "targetRef", entry.target);
    f.Field(6, "nodeName", entry.node_name);
    f.Field(7, "zone", entry.zone);
    f.Nested(8, "hints", [&](auto& hints) {
      hints.Field(1, "forZones", entry.for_zones);
      hints.Field(2, "forNodes", entry.for_nodes);
    });
  }
  bool operator==(const SliceEntry&) const = default;
};

struct EndpointSlice : WholeObject {
  static inline const Resource kResource{.group = "discovery.k8s.io",
                                         .version = "v1",
                                         .plural = "endpointslices",
                                         .kind = "EndpointSlice"};
  // Nearly every change is the echo of our own write, which nothing waits for.
  static constexpr Duration kBatchPeriod = 100ms;

  static constexpr std::string_view kServiceNameLabel = "kubernetes.io/service-name";
  static constexpr std::string_view kManagedByLabel = "endpointslice.kubernetes.io/managed-by";
  static constexpr std::string_view kSliceController = "endpointslice-controller.k8s.io";
  static constexpr std::string_view kMirroringController =
      "endpointslicemirroring-controller.k8s.io";

  Symbol address_type;
  // Both stay empty in a slice that neither of those two controllers manages.
  std::vector<SliceEntry> entries;
  std::vector<SlicePort> ports;

  static void Describe(auto& f, auto& slice) {
    WholeObject::Describe(f, slice);
    f.Field(4, "addressType", slice.address_type);
    const Symbol manager = slice.labels.Get(kManagedByLabel);
    if (manager != kSliceController && manager != kMirroringController) return;
    f.Field(2, "endpoints", slice.entries);
    f.Field(3, "ports", slice.ports);
  }
  bool operator==(const EndpointSlice&) const = default;
};

}  // namespace skiff::api
