#pragma once

// Services and pods for the tests of the endpoint controllers, all in the namespace "shop".

#include <memory>
#include <string>
#include <vector>

#include "pkg/api/pod.h"
#include "pkg/api/service.h"
#include "pkg/base/strings.h"

namespace skiff::fakes {

// Selects app=web, and has one port: 80.
inline api::Service WebService() {
  api::Service service;
  service.meta = {.ns = "shop", .name = "web", .uid = "web-uid"};
  service.selector = {{.key = "app", .value = "web"}};
  service.ports = {{.name = "http", .protocol = "TCP", .target = {.number = 80}}};
  service.ip_families = {"IPv4"};
  service.headless = false;
  return service;
}

// Ready, on the node "a", and named "p<number>" with the IP 10.0.0.<number>.
inline api::Pod WebPod(int number) {
  api::Pod pod;
  pod.meta = {.ns = "shop", .name = StrCat('p', number), .uid = StrCat("uid-", number)};
  pod.labels = {{.key = "app", .value = "web"}};
  pod.node_name = "a";
  pod.phase = "Running";
  pod.ips = {Symbol(StrCat("10.0.", number / 256, '.', number % 256))};
  pod.ready = api::ConditionStatus::kTrue;
  return pod;
}

template <class T>
std::vector<api::Ptr<T>> Shared(const std::vector<T>& objects) {
  std::vector<api::Ptr<T>> shared;
  shared.reserve(objects.size());
  for (const T& object : objects) shared.push_back(std::make_shared<const T>(object));
  return shared;
}

}  // namespace skiff::fakes
