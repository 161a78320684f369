#include "pkg/controller/nodes/ttl/controller.h"

#include <algorithm>
#include <array>

#include "pkg/api/node.h"
#include "pkg/base/mutex.h"
#include "pkg/base/strings.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller::ttl {
namespace {

constexpr std::string_view kAnnotation = "node.alpha.kubernetes.io/ttl";
constexpr int kWorkers = 5;

// They overlap, so that a cluster on a border does not have all its nodes patched back and forth.
struct Band {
  int seconds;
  size_t fewest_nodes;
  size_t most_nodes;
};
constexpr auto kBands = std::to_array<Band>(
    {{0, 0, 100}, {15, 90, 500}, {30, 450, 1000}, {60, 900, 2000}, {300, 1800, SIZE_MAX}});

std::optional<int> SecondsOf(const api::Node& node) {
  const std::string_view text = node.ttl;
  return ParseNumber<int>(text.substr(text.starts_with('+') ? 1 : 0));
}

class TtlController final : public Controller {
 public:
  explicit TtlController(Context& context)
      : nodes_(context.Require<api::Node>()),
        client_(context.client),
        loop_(context, {.name = "ttlcontroller"}, kWorkers,
              std::bind_front(&TtlController::Reconcile, this)) {
    loop_.For(nodes_, {.on_update = Changed(&api::Node::ttl)});
    nodes_.AddHandler([this](const api::Node* before, const api::Node* after) {
      if ((before == nullptr || after == nullptr) && loop_.queue().IsOpen()) FollowCount();
    });
  }

  void Run(const std::stop_token& stop) override {
    FollowCount();
    loop_.Start(stop);
  }

 private:
  int FollowCount() {
    const MutexLock lock(mutex_);
    const int wanted = PlanSeconds(seconds_, nodes_.informer()->store().size());
    if (std::exchange(seconds_, wanted) != wanted) {
      for (const api::Ptr<api::Node>& node : nodes_.List()) loop_.queue().Add(node->meta.key());
    }
    return wanted;
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const api::Ptr<api::Node> node = nodes_.Find(key);
    // The handler may not have counted this node yet.
    const int seconds = FollowCount();
    if (!node || SecondsOf(*node) == seconds) return workqueue::Settled{};
    const Json annotations = Json::Object({{kAnnotation, std::to_string(seconds)}});
    const Json metadata = Json::Object({{"uid", node->meta.uid}, {"annotations", annotations}});
    const client::Patch patch{.body = Json::Object({{"metadata", metadata}}),
                              .reason = StrCat("its TTL should be ", seconds)};
    const Status status = client_.SendPatch(api::Node::kResource, key, patch, stop).status();
    return workqueue::SettledIfOk(status.ProvesAbsent(key.name) ? Status() : status);
  }

  const cache::Lister<api::Node> nodes_;
  client::Client& client_;
  Mutex mutex_;
  int seconds_ GUARDED_BY(mutex_) = 0;
  ControlLoop loop_;
};

}  // namespace

int PlanSeconds(int current, size_t nodes) {
  const Band* band = std::ranges::find(kBands, current, &Band::seconds);
  while (nodes > band->most_nodes) ++band;
  while (nodes < band->fewest_nodes) --band;
  return band->seconds;
}

Definition Define() {
  return {.name = "ttl-controller",
          .alias = "ttl",
          .client_name = "ttl-controller",
          .create = Create<TtlController>,
          .rights = {ToWatch("", {"nodes"}), {"", {"nodes"}, {"patch"}}}};
}

}  // namespace skiff::controller::ttl
