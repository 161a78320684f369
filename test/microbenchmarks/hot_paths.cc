// What skiff does for each watch event, without the network: hack/bazel run //test/microbenchmarks

#include <benchmark/benchmark.h>

#include "pkg/api/body.h"
#include "pkg/api/pod.h"
#include "pkg/base/file.h"
#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/garbagecollector/graph.h"
#include "pkg/controller/services/selector_index.h"
#include "pkg/workqueue/queue.h"

namespace skiff {
namespace {

namespace gc = controller::garbagecollector;

void DecodePod(benchmark::State& state, api::Format format, const char* path) {
  const std::string body = ReadFile(path).value();
  const api::Encoded encoded = api::Unwrap(format, body).value();
  // As in a cache, where other pods already hold most of its strings.
  const api::Ptr<api::Pod> cached = api::Decode<api::Pod>(encoded).value();
  while (state.KeepRunning()) benchmark::DoNotOptimize(api::Decode<api::Pod>(encoded));
}
BENCHMARK_CAPTURE(DecodePod, protobuf, api::Format::kProtobuf, "pkg/api/testdata/pod.pb");
BENCHMARK_CAPTURE(DecodePod, json, api::Format::kJson, "pkg/api/testdata/pod.json");

void FindServicesOfPod(benchmark::State& state) {
  controller::services::SelectorIndex index;
  for (int64_t i = 0; i < state.range(); ++i) {
    api::Service service;
    service.meta = {.ns = "shop", .name = StrCat("app-", i)};
    service.selector = {{"name", service.meta.name}, {"part-of", "shop"}};
    index.Replace(nullptr, &service);
  }
  api::Pod pod;
  pod.meta.ns = "shop";
  pod.labels = {{"name", "app-7"}, {"part-of", "shop"}, {"pod-template-hash", "7d9c5b6f4"}};
  while (state.KeepRunning()) benchmark::DoNotOptimize(index.Selecting(pod));
}
BENCHMARK(FindServicesOfPod)->Arg(20)->Arg(2000);

void PassKeyThroughQueue(benchmark::State& state) {
  metrics::Registry metrics;
  workqueue::WorkQueue queue({.name = "queue"}, SystemClock(), metrics);
  queue.Open();
  const workqueue::Key key{.ns = "shop", .name = "web"};
  while (state.KeepRunning()) {
    queue.Add(key);
    benchmark::DoNotOptimize(queue.Get({}));
    queue.Forget(key);
    queue.Done(key);
  }
}
BENCHMARK(PassKeyThroughQueue);

void AddAndRemoveDependent(benchmark::State& state) {
  const auto ignore = [](const auto&... /*work*/) {};
  gc::Graph graph(
      {.examine = ignore, .look_up = ignore, .orphan = ignore, .wrong_namespace = ignore},
      SystemClock());
  graph.Activate();
  const auto observe = [&](const api::ObjectMeta& object) {
    gc::ObjectIdentity identity = gc::IdentityOf("v1", "ConfigMap", object);
    graph.Observe(identity, object, 1);
    return identity;
  };
  observe({.ns = "shop", .name = "owner", .uid = "owner"});
  api::ObjectMeta dependent{.ns = "shop", .owners = {{"v1", "ConfigMap", "owner", "owner"}}};
  for (int64_t i = 0; i < state.range(); ++i) {
    dependent.name = dependent.uid = StrCat("sibling-", i);
    observe(dependent);
  }
  dependent.name = dependent.uid = "dependent";
  while (state.KeepRunning()) graph.NoteAbsent(observe(dependent));
}
BENCHMARK(AddAndRemoveDependent)->Arg(10)->Arg(100'000);

}  // namespace
}  // namespace skiff
