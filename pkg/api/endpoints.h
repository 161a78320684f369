#pragma once

#include "pkg/api/meta.h"

namespace skiff::api {

struct EndpointPort {
  Symbol name;
  Symbol protocol;
  Symbol app_protocol;
  std::int32_t port = 0;

  static void Describe(auto& f, auto& port) {
    f.Field(1, "name", port.name);
    f.Field(2, "port", port.port);
    f.Field(3, "protocol", port.protocol);
    f.Field(4, "appProtocol", port.app_protocol);
  }
  bool operator==(const EndpointPort&) const = default;
  auto operator<=>(const EndpointPort&) const = default;
};

struct EndpointAddress {
  Symbol ip;
  Symbol hostname;
  Symbol node_name;
  ObjectReference target;  // All empty where there is none.

  static void Describe(auto& f, auto& address) {
    f.Field(1, "ip", address.ip);
    f.Field(2, "targetRef", address.target);
    f.Field(3, "hostname", address.hostname);
    f.Field(4, "nodeName", address.node_name);
  }
  bool operator==(const EndpointAddress&) const = default;
};

struct EndpointSubset {
  std::vector<EndpointAddress> ready;
  std::vector<EndpointAddress> not_ready;
  std::vector<EndpointPort> ports;

  static void Describe(auto& f, auto& subset) {
    f.Field(1, "addresses", subset.ready);
    f.Field(2, "notReadyAddresses", subset.not_ready);
    f.Field(3, "ports", subset.ports);
  }
  bool operator==(const EndpointSubset&) const = default;
};

struct Endpoints : WholeObject {
  static inline const Resource kResource{
      .version = "v1", .plural = "endpoints", .kind = "Endpoints"};
  // Nearly every change is the echo of our own write, which nothing waits for.
  static constexpr Duration kBatchPeriod = 100ms;

  std::vector<EndpointSubset> subsets;

  static void Describe(auto& f, auto& endpoints) {
    WholeObject::Describe(f, endpoints);
    f.Field(2, "subsets", endpoints.subsets);
  }
  bool operator==(const Endpoints&) const = default;
};

}  // namespace skiff::api
