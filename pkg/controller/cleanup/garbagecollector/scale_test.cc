// The workers delete very large graphs, under each policy.

#include "pkg/controller/cleanup/garbagecollector/scale_test.h"

#include <gtest/gtest.h>

#include "pkg/base/json_reader.h"
#include "pkg/controller/cleanup/garbagecollector/deleter.h"
#include "pkg/controller/cleanup/garbagecollector/orphaner.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::garbagecollector {
namespace {

// ConfigMaps with one owner at most, whose name and UID are their number. It stands in for their
// watch too, and tells the graph of each change at once.
class ConfigMaps final : public client::Transport {
 public:
  explicit ConfigMaps(Graph& graph) : graph_(graph) {}

  void Add(std::optional<int> owner) {
    api::ObjectMeta& object = objects_.emplace_back();
    object.ns = "shop";
    object.name = object.uid = std::to_string(objects_.size() - 1);
    if (owner) {
      const Symbol name = std::to_string(*owner);
      object.owners = {{"v1", "ConfigMap", name, name, std::nullopt, true}};
    }
    Report(object);
  }

  void Delete(size_t number, std::string_view policy) {
    api::ObjectMeta& object = objects_[number];
    object.deletion_time = Time();
    if (policy == "Foreground") object.finalizers = {kForegroundFinalizer};
    if (policy == "Orphan") object.finalizers = {kOrphanFinalizer};
    Report(object);
  }

  auto Left() const { return std::ranges::count_if(objects_, Exists); }
  size_t requests() const { return requests_; }

  Status Exchange(const client::HttpRequest& request, const client::ReplyHandler& handler,
                  const std::stop_token& /*stop*/) override {
    const std::scoped_lock lock(mutex_);
    ++requests_;
    const fakes::FakeReply reply = Answer(request);
    const Status status = handler.on_head({.code = reply.code, .content_type = reply.content_type});
    return status.ok() ? handler.on_data(reply.body) : status;
  }

  std::string host() const override { return "fake:443"; }

 private:
  static bool Exists(const api::ObjectMeta& object) {
    return !object.terminating() || !object.finalizers.empty();
  }

  static std::string Text(const api::ObjectMeta& object) {
    std::string text = R"({"metadata":{"namespace":"shop","resourceVersion":"1","name":")";
    text.append(object.name).append(R"(","uid":")").append(object.uid).append("\"");
    if (!object.owners.empty()) {
      text.append(R"(,"ownerReferences":[)").append(api::ToJson(object.owners[0]).text()) += ']';
    }
    if (!object.finalizers.empty()) {
      text.append(R"(,"deletionTimestamp":"2030-01-01T00:00:00Z","finalizers":[")");
      text.append(object.finalizers[0]).append("\"]");
    }
    return text.append("}}");
  }

  fakes::FakeReply Answer(const client::HttpRequest& request) {
    const std::string_view name = request.path.substr(request.path.rfind('/') + 1);
    const std::optional<size_t> number = ParseNumber<size_t>(name);
    if (!number) {
      std::vector<std::string> items;
      for (const api::ObjectMeta& object : objects_) {
        if (Exists(object)) items.push_back(Text(object));
      }
      return fakes::ListReply(items);
    }
    api::ObjectMeta& object = objects_[*number];
    if (!Exists(object)) return fakes::ErrorReply(404, name);
    if (request.method == "DELETE") {
      Delete(*number, JsonDocument::Parse(request.body).value()["propagationPolicy"].String());
      return {};
    }
    if (request.method == "PATCH") {
      Patch(object, JsonDocument::Parse(request.body).value()["metadata"]);
    }
    return {.body = Text(object)};
  }

  // With one owner and one finalizer, a patch can only remove either, or unblock the owner.
  void Patch(api::ObjectMeta& object, JsonView metadata) {
    const auto [field, value] = metadata.Members().back();
    if (field == "finalizers") {
      object.finalizers = {};
    } else if (value.IsNull()) {
      object.owners = {};
    } else {
      api::OwnerReference owner = object.owners[0];
      owner.block_owner_deletion = false;
      object.owners = {owner};
    }
    Report(object);
  }

  void Report(const api::ObjectMeta& object) {
    const ObjectIdentity identity = IdentityOf("v1", "ConfigMap", object);
    Exists(object) ? graph_.Observe(identity, object, 0) : graph_.NoteAbsent(identity);
  }

  Graph& graph_;
  std::mutex mutex_;
  std::vector<api::ObjectMeta> objects_;
  size_t requests_ = 0;
};

struct Shape {
  std::string_view name;
  std::optional<int> (*owner_of)(int number, int size);
};

constexpr std::array<Shape, 3> kShapes{{
    {"Chain", [](int i, int) { return i == 0 ? std::nullopt : std::optional(i - 1); }},
    {"Cycle", [](int i, int size) { return std::optional((i + size - 1) % size); }},
    {"Star", [](int i, int) { return i == 0 ? std::nullopt : std::optional(0); }},
}};

class VeryLargeGraph : public testing::TestWithParam<std::tuple<Shape, std::string_view>> {
 protected:
  VeryLargeGraph() {
    world_.server->On("GET /api", [](const fakes::SeenRequest& request) -> fakes::FakeReply {
      if (request.line == "GET /api") return {.body = R"({"versions":["v1"]})"};
      if (request.line == "GET /apis") return {.body = R"({"groups":[]})"};
      if (request.line != "GET /api/v1") return fakes::ListReply({});
      return {.body = R"({"resources":[{"name":"configmaps","kind":"ConfigMap","namespaced":true,
                                        "verbs":["get","list","watch","delete"]}]})"};
    });
    to_delete_.Open();
    to_orphan_.Open();
  }
  ~VeryLargeGraph() override { world_.informers.Stop(); }

  void Settle() {
    const workqueue::Reconciler deleting = std::bind_front(&Deleter::Reconcile, &deleter_);
    const workqueue::Reconciler orphaning = std::bind_front(&Orphaner::Reconcile, &orphaner_);
    while (to_orphan_.Depth() > 0) workqueue::ProcessNext(to_orphan_, orphaning, {});
    while (to_delete_.Depth() > 0) workqueue::ProcessNext(to_delete_, deleting, {});
  }

  fakes::FakeWorld world_;
  workqueue::WorkQueue to_delete_ = world_.context.MakeQueue({.name = "delete"});
  workqueue::WorkQueue to_orphan_ = world_.context.MakeQueue({.name = "orphan"});
  Graph graph_{{.examine = [this](const Symbol& uid) { to_delete_.Add(ExamineKey(uid)); },
                .look_up = [this](const Symbol& uid) { to_delete_.Add(LookUpKey(uid)); },
                .orphan = [this](const Symbol& uid) { to_orphan_.Add({.name = uid}); },
                .wrong_namespace = [](const ObjectIdentity&, const api::OwnerReference&) {}},
               world_.clock};
  std::shared_ptr<ConfigMaps> stored_ = std::make_shared<ConfigMaps>(graph_);
  client::Client client_{stored_, {.qps = -1}, world_.clock, world_.metrics};
  Watches watches_{world_.context, {}, graph_, [] {}};
  Objects objects_{client_, world_.clock, watches_, graph_};
  DependentSearch search_{client_, world_.clock, watches_, graph_};
  Deleter deleter_{graph_, watches_, objects_};
  Orphaner orphaner_{graph_, watches_, objects_, search_};
};

TEST_P(VeryLargeGraph, FollowsTheDeletionOfItsFirstObject) {
  const auto& [shape, policy] = GetParam();
  const int size = Many();
  ASSERT_TRUE(fakes::Eventually([&] {
    watches_.discovery().Step({});
    return watches_.GraphIsComplete();
  }));
  for (int i = 0; i < size; ++i) stored_->Add(shape.owner_of(i, size));
  graph_.Activate();
  Settle();
  EXPECT_EQ(stored_->requests(), 0);

  stored_->Delete(0, policy);
  Settle();
  EXPECT_EQ(stored_->Left(), policy == "Orphan" ? size - 1 : 0);
  EXPECT_TRUE(graph_.ListDependents("0").empty());
  EXPECT_LE(stored_->requests(), 6 * size);
}

INSTANTIATE_TEST_SUITE_P(, VeryLargeGraph,
                         testing::Combine(testing::ValuesIn(kShapes),
                                          testing::Values("Background", "Foreground", "Orphan")),
                         [](const auto& test) {
                           return StrCat(std::get<0>(test.param).name, std::get<1>(test.param));
                         });

}  // namespace
}  // namespace skiff::controller::garbagecollector
