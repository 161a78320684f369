#include "pkg/controller/nodes/ipam/controller.h"

#include <glog/logging.h>

#include <algorithm>

#include "pkg/base/failure_log.h"
#include "pkg/base/strings.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/nodes/ipam/allocator.h"

namespace skiff::controller::ipam {
namespace {

constexpr int kWorkers = 30;
constexpr Duration kFirstPatience = 1s;
constexpr Duration kLongestPatience = 16s;
constexpr Duration kCatchUpPoll = 50ms;

client::Patch Assignment(const api::ObjectMeta& node, const Allocator::Ranges& ranges) {
  std::vector<std::string> texts;
  texts.reserve(ranges.size());
  for (const api::Cidr& range : ranges) texts.push_back(range.ToString());
  const Json spec = Json::Object({{"podCIDR", texts.front()}, {"podCIDRs", Json::ArrayOf(texts)}});
  // With the UID, a late patch cannot land on a namesake.
  return {.body = Json::Object({{"metadata", Json::Object({{"uid", node.uid}})}, {"spec", spec}}),
          .reason = StrCat("it gets the pod range ", Join(texts, " and "))};
}

class NodeIpam final : public Controller {
 public:
  explicit NodeIpam(Context& context)
      : nodes_(context.Require<api::Node>()),
        client_(context.client),
        events_(context.events),
        clock_(context.clock),
        metrics_(context.metrics),
        layout_(ReadLayout(context.settings).value()),
        loop_(context, {.name = "cidrallocator_node"}, kWorkers,
              std::bind_front(&NodeIpam::Reconcile, this)) {
    for (const std::string& warning : layout_.warnings)
      LOG(WARNING) << warning << "; it is ignored";
  }

  void Run(const std::stop_token& stop) override {
    allocator_.emplace(layout_, metrics_);
    nodes_.AddHandler(std::bind_front(&NodeIpam::OnChange, this));
    for (Duration patience = kFirstPatience; !CatchUp(patience, stop);
         patience = std::min(2 * patience, kLongestPatience)) {
      if (stop.stop_requested()) return;
    }
    loop_.Start(stop);
    for (const api::Ptr<api::Node>& node : nodes_.List()) QueueIfBare(*node);
  }

 private:
  static bool IsBare(const api::Node& node) {
    return node.pod_cidrs.empty() && !node.meta.terminating();
  }

  void QueueIfBare(const api::Node& node) {
    if (IsBare(node)) loop_.queue().Add(node.meta.key());
  }

  void OnChange(const api::Node* before, const api::Node* after) {
    if (before != nullptr && after != nullptr && before->pod_cidrs == after->pod_cidrs) return;
    for (const Symbol& name : after ? allocator_->Note(*after) : allocator_->Forget(*before)) {
      loop_.queue().Add({.name = name});
    }
    if (after != nullptr) QueueIfBare(*after);
  }

  // Whether the allocator has come to know each range of a live list: the last leader may have
  // given one that the cache lacks. A Node may go before the cache shows it, hence the patience.
  bool CatchUp(Duration patience, const std::stop_token& stop) {
    Result<std::vector<api::Ptr<api::Node>>> unknown = client_.List<api::Node>({}, stop);
    for (const Instant deadline = clock_.Now() + patience; clock_.Now() < deadline;) {
      if (unknown) {
        std::erase_if(*unknown, [this](const api::Ptr<api::Node>& node) {
          return node->pod_cidrs.empty() || allocator_->HasRangesOf(node->meta);
        });
        if (unknown->empty()) return true;
      }
      if (!clock_.Sleep(kCatchUpPoll, stop)) return false;
    }
    failures_.Failed("no node gets a pod range yet",
                     unknown ? Failed("the cache lacks a range that a node has") : unknown.error());
    return false;
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Node> node = nodes_.Find(key);
    if (!node || !IsBare(*node)) return workqueue::Settled{};
    const std::optional<Allocator::Ranges> ranges = allocator_->Reserve(node->meta);
    if (!ranges) {
      Record(node->meta, "CIDRNotAvailable");
      return workqueue::Retry{.cause = Failed("--cluster-cidr has no free range left")};
    }
    if (ranges->empty()) return workqueue::Settled{};
    const Status status =
        client_.SendPatch(api::Node::kResource, key, Assignment(node->meta, *ranges), stop)
            .status();
    if (status.ok() || status.ProvesAbsent(key.name)) return workqueue::Settled{};
    if (!status.IsNotFound() && !status.IsConflict()) Record(node->meta, "CIDRAssignmentFailed");
    return workqueue::Retry{.cause = status};
  }

  void Record(const api::ObjectMeta& node, std::string_view reason) {
    events_.Record(
        {.object = {.api_version = "v1", .kind = "Node", .name = node.name, .uid = node.uid},
         .type = client::kNormal,
         .reason = reason,
         .message = StrCat("Node ", node.name, " status is now: ", reason)});
  }

  const cache::Lister<api::Node> nodes_;
  client::Client& client_;
  client::EventRecorder& events_;
  Clock& clock_;
  metrics::Registry& metrics_;
  FailureLog failures_{clock_};
  const Layout layout_;
  std::optional<Allocator> allocator_;  // Only a leader has one.
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "node-ipam-controller",
          .alias = "nodeipam",
          .client_name = "node-controller",
          .event_source = "cidrAllocator",
          .settings = {kClusterCidr, kServiceRange, kMaskSize, kMaskSizeIpv4, kMaskSizeIpv6,
                       kAllocatorType},
          .enabled = kAllocate,
          .create = Create<NodeIpam>,
          .rights = {ToWatch("", {"nodes"}), {"", {"nodes"}, {"patch"}}, ToRecordEvents()},
          .check = [](const settings::Values& settings) { return ReadLayout(settings).status(); }};
}

}  // namespace skiff::controller::ipam
