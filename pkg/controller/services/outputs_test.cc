#include "pkg/controller/services/outputs.h"

#include <gtest/gtest.h>

#include <atomic>

#include "pkg/base/strings.h"
#include "pkg/controller/services/slices.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::services {
namespace {

api::ObjectKey Web() { return {.ns = "shop", .name = "web"}; }

api::EndpointSlice Slice(int version,
                         std::string_view manager = api::EndpointSlice::kSliceController) {
  api::EndpointSlice slice;
  slice.meta = {.ns = "shop", .name = "s", .uid = "u", .resource_version = StrCat(version)};
  slice.address_type = "IPv4";
  slice.labels = {{.key = api::EndpointSlice::kManagedByLabel, .value = manager},
                  {.key = api::EndpointSlice::kServiceNameLabel, .value = "web"},
                  {.key = "version", .value = StrCat(version)}};
  return slice;
}

class OutputsTest : public testing::Test {
 protected:
  static constexpr std::string_view kAll = "/apis/discovery.k8s.io/v1/endpointslices";

  OutputsTest() {
    world_.server->On(StrCat("GET ", kAll), fakes::ListReply({api::ToJson(Slice(1)).text()}));
    world_.StartInformers();
    foreign_ = 0;
  }
  ~OutputsTest() override { world_.informers.Stop(); }

  void Reply(std::string_view verb, fakes::FakeReply reply) {
    world_.server->Once(StrCat(verb, " /apis/discovery.k8s.io/v1/namespaces/shop/"),
                        std::move(reply));
  }
  void Reply(std::string_view verb, const api::EndpointSlice& slice) {
    Reply(verb, fakes::FakeReply{.body = api::ToJson(slice).text()});
  }
  void Watch(const api::EndpointSlice& slice) {
    world_.server->SendEvent(std::string(kAll), "MODIFIED", api::ToJson(slice).text());
  }
  SliceOutputs::Sync Sync() { return {outputs_, Web(), {}}; }
  std::string Versions() {
    const SliceOutputs::Sync sync = Sync();
    std::string versions;
    for (const auto& slice : sync.current()) versions += slice->meta.resource_version.view();
    return versions;
  }

  fakes::FakeWorld world_;
  std::atomic<int> foreign_ = 0;
  SliceOutputs outputs_{world_.context,
                        [](const api::EndpointSlice& slice) {
                          return ServiceOf(slice, api::EndpointSlice::kSliceController);
                        },
                        [this](const api::ObjectKey&, bool) { ++foreign_; }};
};

TEST_F(OutputsTest, AReplyIsTheNewestStateUntilTheCachePassesIt) {
  Reply("PUT", Slice(3));
  EXPECT_TRUE(Sync().Update(Slice(1), "test").ok());
  Watch(Slice(2));
  EXPECT_EQ(Versions(), "3");
  EXPECT_EQ(foreign_, 0);
  Watch(Slice(4, "somebody-else"));
  EXPECT_EQ(Versions(), "");
  EXPECT_EQ(foreign_, 1);
}

TEST_F(OutputsTest, AWriteThatWasUndoneUnseenIsAForeignChange) {
  Reply("PUT", Slice(2));
  EXPECT_TRUE(Sync().Update(Slice(1), "test").ok());
  api::EndpointSlice undone = Slice(1);
  undone.meta.resource_version = "3";
  const fakes::FakeReply listed = fakes::ListReply({api::ToJson(undone).text()}, "3");
  world_.server->On(StrCat("GET ", kAll), listed);
  world_.server->SendEvent(std::string(kAll), "ERROR", fakes::ErrorReply(410).body);
  ASSERT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(100ms);
    return foreign_ > 0 && outputs_.cached().List().at(0)->meta.resource_version == "3";
  }));
  EXPECT_EQ(Versions(), "3");
}

TEST_F(OutputsTest, AWriteThatNeverReachesTheCacheIsSettledByAList) {
  api::EndpointSlice lost = Slice(2);
  lost.meta.name = lost.meta.uid = "t";
  Reply("POST", lost);
  EXPECT_TRUE(Sync().Create(lost, "test").ok());
  EXPECT_EQ(Versions(), "12");
  world_.clock.Step(kRecordPatience);
  Reply("GET", fakes::ErrorReply(500));
  EXPECT_FALSE(Sync().status().ok());
  Reply("GET", fakes::ListReply({api::ToJson(Slice(1)).text()}, "3"));
  EXPECT_EQ(Versions(), "1");
}

TEST_F(OutputsTest, AConflictReadsAgain) {
  for (const int live : {0, 1, 5}) {
    Reply("PUT", fakes::ErrorReply(409));
    Reply("GET", Slice(live));
    SliceOutputs::Sync sync = Sync();
    EXPECT_TRUE(sync.Update(Slice(1), "test").IsConflict());
    EXPECT_EQ(sync.outdated(), live > 1) << "only progress may be retried at once";
  }
  EXPECT_EQ(Versions(), "5");
}

TEST_F(OutputsTest, AnObjectThatVanishedIsForgotten) {
  Reply("PUT", fakes::ErrorReply(404, "s"));
  Reply("GET", fakes::ErrorReply(404, "s"));
  EXPECT_FALSE(Sync().Update(Slice(1), "test").ok());
  EXPECT_EQ(Versions(), "");
}

TEST_F(OutputsTest, ADeleteNamesTheVersionAndHidesTheObject) {
  Reply("DELETE", Slice(1));
  EXPECT_TRUE(Sync().Delete(Slice(1), "test").ok());
  const std::string body = world_.server->Writes().at(0).body;
  EXPECT_TRUE(body.contains(R"("uid":"u")") && body.contains(R"("resourceVersion":"1")")) << body;
  EXPECT_EQ(Versions(), "");
}

}  // namespace
}  // namespace skiff::controller::services
