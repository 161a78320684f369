#include "pkg/controller/cleanup/garbagecollector/garbage_collector.h"

#include "pkg/base/strings.h"
#include "pkg/controller/cleanup/garbagecollector/deleter.h"
#include "pkg/controller/cleanup/garbagecollector/dot.h"
#include "pkg/controller/cleanup/garbagecollector/orphaner.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr settings::Setting<bool> kEnabled{
    {.flag = "enable-garbage-collector",
     .key = "garbageCollector.enableGarbageCollector",
     .preset = "true",
     .help = "Whether the garbage collector runs. Must match the API server's flag of this name.",
     .configz = "GarbageCollectorController.EnableGarbageCollector"}};
constexpr settings::Setting<int> kWorkers{
    {.flag = "concurrent-gc-syncs",
     .key = "garbageCollector.workers",
     .preset = "20",
     .help = "How many objects the garbage collector deletes at once, and how many it orphans.",
     .min = 1,
     .max = 1000,
     .configz = "GarbageCollectorController.ConcurrentGCSyncs"}};
constexpr settings::Setting<settings::ResourceList> kIgnored{
    {.flag = "gc-ignored-resources",
     .key = "garbageCollector.ignoredResources",
     .help = "Resources that the garbage collector neither watches nor collects, beside Events. "
             "Singular names and kinds match too."}};

constexpr Duration kMaxRetryDelay = 10s;

client::Event WrongNamespaceEvent(const ObjectIdentity& dependent,
                                  const api::OwnerReference& owner) {
  return {.object = {.api_version = dependent.api_version,
                     .kind = dependent.kind,
                     .ns = dependent.ns,
                     .name = dependent.name,
                     .uid = dependent.uid},
          .type = client::kWarning,
          .reason = "OwnerRefInvalidNamespace",
          .message = StrCat("ownerRef [", owner.api_version, '/', owner.kind, ", namespace: ",
                            dependent.ns, ", name: ", owner.name, ", uid: ", owner.uid,
                            "] does not exist in namespace \"", dependent.ns, '"')};
}

class GarbageCollector final : public Controller {
 public:
  explicit GarbageCollector(Context& context)
      : workers_(context.settings.Get(kWorkers)),
        to_delete_(context.MakeQueue(
            {.name = "garbage_collector_attempt_to_delete", .max_delay = kMaxRetryDelay})),
        to_orphan_(context.MakeQueue(
            {.name = "garbage_collector_attempt_to_orphan", .max_delay = kMaxRetryDelay})),
        graph_changes_(context.MakeQueue({.name = "garbage_collector_graph_changes"})),
        graph_({.examine = [this](const Symbol& uid) { to_delete_.Add(ExamineKey(uid)); },
                .look_up = [this](const Symbol& uid) { to_delete_.Add(LookUpKey(uid)); },
                .orphan = [this](const Symbol& uid) { to_orphan_.Add({.name = uid}); },
                .wrong_namespace =
                    [&events = context.events](const ObjectIdentity& dependent,
                                               const api::OwnerReference& owner) {
                      events.Record(WrongNamespaceEvent(dependent, owner));
                    }},
               context.clock),
        watches_(context, context.settings.Get(kIgnored), graph_,
                 [this] {
                   if (leading_) graph_change_count_.Increment();
                 }),
        objects_(context.client, context.clock, watches_, graph_),
        search_(context.new_client(), context.clock, watches_, graph_) {}

  void Observe(const std::stop_token& stop) override { watches_.discovery().Run(stop); }
  bool IsWarm() const override { return watches_.IsWarm(); }

  void Run(const std::stop_token& stop) override {
    watches_.CatchUp(stop);
    deleting_.emplace(to_delete_, workers_, std::bind_front(&Deleter::Reconcile, &deleter_), stop);
    orphaning_.emplace(to_orphan_, workers_, std::bind_front(&Orphaner::Reconcile, &orphaner_),
                       stop);
    leading_ = true;
    graph_.Activate();
  }

  std::optional<DebugPage> Debug(std::string_view page,
                                 const std::multimap<std::string, std::string>& query) override {
    if (page != "graph") return std::nullopt;
    std::vector<Symbol> uids;
    for (const auto& [name, value] : query) {
      if (name == "uid") uids.emplace_back(value);
    }
    return DebugPage{.content_type = "text/vnd.graphviz", .body = ToDot(graph_.Draw(uids))};
  }

 private:
  const int workers_;
  std::atomic<bool> leading_ = false;
  workqueue::WorkQueue to_delete_;
  workqueue::WorkQueue to_orphan_;
  // Handlers change the graph directly. This queue is only there for its metrics, which dashboards
  // expect: it is always empty, and each change counts as an add.
  workqueue::WorkQueue graph_changes_;
  metrics::Counter& graph_change_count_ = graph_changes_.metrics().GetCounter(
      {.name = "workqueue_adds_total"}, {{"name", graph_changes_.options().name}});
  Graph graph_;
  Watches watches_;
  Objects objects_;
  DependentSearch search_;
  Deleter deleter_{graph_, watches_, objects_};
  Orphaner orphaner_{graph_, watches_, objects_, search_};
  std::optional<workqueue::Workers> deleting_;
  std::optional<workqueue::Workers> orphaning_;
};

}  // namespace

Definition Define() {
  return {
      .name = "garbage-collector-controller",
      .alias = "garbagecollector",
      .client_name = "generic-garbage-collector",
      .event_source = "garbage-collector-controller",
      .qps_factor = 2,
      .settings = {kEnabled, kWorkers, kIgnored},
      .enabled = kEnabled,
      .create = &Create<GarbageCollector>,
      .rights = {ToWatch("*", {"*"}), {"*", {"*"}, {"get", "patch", "delete"}}, ToRecordEvents()},
      .watches_every_resource = true};
}

}  // namespace skiff::controller::garbagecollector
