#include "test/nodes/node_world.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::fakes {
namespace {

using api::ConditionStatus;

constexpr const char* kNodes = "/api/v1/nodes";
constexpr const char* kPods = "/api/v1/pods";

std::string PathOf(const api::Node& node) { return StrCat(kNodes, '/', node.meta.name); }
std::string PathOf(const api::Pod& pod) {
  return StrCat("/api/v1/namespaces/ns/pods/", pod.meta.name);
}

Json TimeJson(const std::optional<Time>& time) {
  return time ? Json(FormatTime(*time)) : Json(nullptr);
}

Json NumberJson(const std::optional<std::int64_t>& number) {
  return number ? Json(*number) : Json(nullptr);
}

Json Condition(std::string_view type, ConditionStatus status) {
  const std::string_view other = status == ConditionStatus::kFalse ? "False" : "Unknown";
  return Json::Object(
      {{"type", type}, {"status", status == ConditionStatus::kTrue ? "True" : other}});
}

Json MetaJson(const api::ObjectMeta& meta, Time created, int version) {
  return Json::Object({{"namespace", meta.ns},
                       {"name", meta.name},
                       {"uid", meta.uid},
                       {"resourceVersion", StrCat(version)},
                       {"creationTimestamp", FormatTime(created)},
                       {"deletionTimestamp", TimeJson(meta.deletion_time)},
                       {"finalizers", Json::ArrayOf(meta.finalizers)}});
}

std::string ToJson(const api::Node& node, int version) {
  Json labels = Json::Object();
  for (const auto& [key, value] : node.labels) labels.Set(key, value);
  Json taints = Json::Array();
  for (const api::Taint& taint : node.taints) {
    taints.Append(Json::Object(
        {{"key", taint.key}, {"effect", taint.effect}, {"timeAdded", TimeJson(taint.time_added)}}));
  }
  Json conditions = Json::Array();
  if (node.ready != ConditionStatus::kAbsent) {
    conditions.Append(Condition("Ready", node.ready)
                          .Set("lastHeartbeatTime", TimeJson(node.ready_heartbeat_time)));
  }
  return Json::Object(
             {{"metadata", MetaJson(node.meta, node.creation_time, version).Set("labels", labels)},
              {"spec", Json::Object({{"taints", taints}})},
              {"status", Json::Object({{"conditions", conditions}})}})
      .text();
}

std::string ToJson(const api::Pod& pod, int version) {
  Json tolerations = Json::Array();
  for (const api::Toleration& each : pod.tolerations) {
    tolerations.Append(Json::Object({{"key", each.key},
                                     {"operator", each.op},
                                     {"tolerationSeconds", NumberJson(each.seconds)}}));
  }
  Json conditions = Json::Array({Condition("Ready", pod.ready)});
  for (const api::Disruption& each : pod.disruption) {
    conditions.Append(Condition("DisruptionTarget", each.status).Set("reason", each.reason));
  }
  Json meta = MetaJson(pod.meta, pod.creation_time, version);
  meta.Set("deletionGracePeriodSeconds", NumberJson(pod.deletion_grace_seconds.ToOptional()));
  return Json::Object(
             {{"metadata", meta},
              {"spec", Json::Object({{"nodeName", pod.node_name}, {"tolerations", tolerations}})},
              {"status", Json::Object({{"phase", pod.phase}, {"conditions", conditions}})}})
      .text();
}

}  // namespace

api::Node MakeNode(std::string_view name, ConditionStatus ready, std::vector<api::Taint> taints) {
  api::Node node;
  node.meta = {.name = name, .uid = StrCat("uid-", name), .resource_version = "1"};
  node.creation_time = kLongAgo;
  node.ready = ready;
  if (ready != ConditionStatus::kAbsent) node.ready_heartbeat_time = kLongAgo;
  node.taints = std::move(taints);
  return node;
}

api::Pod MakePod(std::string_view name, std::string_view node,
                 std::initializer_list<api::Toleration> tolerations) {
  api::Pod pod;
  pod.meta = {.ns = "ns", .name = name, .uid = StrCat("uid-", name), .resource_version = "1"};
  pod.creation_time = kLongAgo;
  pod.node_name = node;
  pod.tolerations = tolerations;
  pod.phase = "Running";
  pod.ready = ConditionStatus::kTrue;
  return pod;
}

api::Taint NoExecute(std::string_view key, std::optional<Time> added) {
  return {.key = key, .effect = "NoExecute", .time_added = added};
}

api::Toleration Tolerate(std::string_view key, std::optional<std::int64_t> seconds) {
  return {.key = key, .op = "Exists", .seconds = seconds};
}

std::string LeaseJson(std::string_view node, Time renewed) {
  const Json meta = Json::Object(
      {{"namespace", "kube-node-lease"}, {"name", node}, {"uid", node}, {"resourceVersion", "2"}});
  return Json::Object({{"metadata", meta},
                       {"spec", Json::Object({{"renewTime", FormatMicroTime(renewed)}})}})
      .text();
}

NodeWorld::NodeWorld() {
  server->On("GET ", ListReply({}));
  const FakeReply stored{.body = ToJson(MakePod("any", ""), 1)};
  server->On("PATCH ", stored);
  server->On("DELETE ", stored);
}

controller::Context& NodeWorld::ContextFor(bool dry_run) {
  return context_.emplace(context.name, settings, sleepless_, metrics, informers, events,
                          dry_run ? dry_client_ : client, client, client);
}

void NodeWorld::Start() {
  if (context_) context.required = context_->required;
  StartInformers();
}

FakeReply NodeWorld::Reply(const api::Node& node) { return {.body = ToJson(node, ++version_)}; }

std::string NodeWorld::Serve(const api::Node& node) {
  const FakeReply reply = Reply(node);
  server->On("GET " + PathOf(node), reply);
  return reply.body;
}

std::string NodeWorld::Serve(const api::Pod& pod) {
  const FakeReply reply{.body = ToJson(pod, ++version_)};
  server->On("GET " + PathOf(pod), reply);
  return reply.body;
}

void NodeWorld::Put(const api::Node& node) { server->SendEvent(kNodes, "MODIFIED", Serve(node)); }
void NodeWorld::Put(const api::Pod& pod) { server->SendEvent(kPods, "MODIFIED", Serve(pod)); }
void NodeWorld::PutLive(const api::Node& node) { Serve(node); }
void NodeWorld::PutLive(const api::Pod& pod) { Serve(pod); }

void NodeWorld::Remove(const api::Node& node) {
  server->On("GET " + PathOf(node), ErrorReply(404, node.meta.name));
  server->SendEvent(kNodes, "DELETED", ToJson(node, ++version_));
}

void NodeWorld::Remove(const api::Pod& pod) {
  server->On("GET " + PathOf(pod), ErrorReply(404, pod.meta.name));
  server->SendEvent(kPods, "DELETED", ToJson(pod, ++version_));
}

std::vector<std::string> NodeWorld::NewWrites() {
  const std::vector<SeenRequest> writes = server->Writes();
  std::vector<std::string> lines;
  for (; writes_seen_ < writes.size(); ++writes_seen_) {
    const std::string& line = writes[writes_seen_].line;
    lines.push_back(line.substr(0, line.find('?')));
  }
  return lines;
}

size_t NodeWorld::CountEvents(std::string_view message) const {
  return static_cast<size_t>(std::ranges::count(events.All(), message, &client::Event::message));
}

bool NodeWorld::HasMetric(std::string_view line) const {
  return metrics.Render().contains(StrCat('\n', line, '\n'));
}

void Drain(workqueue::WorkQueue& queue, const workqueue::Reconciler& reconcile) {
  while (queue.Depth() > 0) workqueue::ProcessNext(queue, reconcile, {});
}

}  // namespace skiff::fakes
