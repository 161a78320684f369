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

WriteMemory::Record Wrote(int version) {
  return {.name = "s", .uid = "u", .object = std::make_shared<api::EndpointSlice>(Slice(version))};
}

TEST(WriteMemory, TellsOwnEventsFromForeignOnesInAnyOrder) {
  struct Case {
    std::string_view name;
    WriteMemory::Record record;
    std::vector<WriteMemory::Notice> events;
    int foreign;
    bool forgotten;
  };
  const WriteMemory::Record deleted{.name = "s", .uid = "u"};
  const WriteMemory::Notice deletion{.uid = "u", .left = true};
  const std::vector<Case> cases = {
      {"ours", Wrote(10), {{.uid = "u", .version = "10"}}, 0, true},
      {"older", Wrote(10), {{.uid = "u", .version = "9"}}, 0, false},
      {"ours is skipped", Wrote(10), {{.uid = "u", .version = "11"}}, 1, true},
      {"another object", Wrote(10), {{.uid = "v", .version = "11"}}, 1, false},
      {"ours, then deleted", Wrote(10), {{.uid = "u", .version = "10"}, deletion}, 1, true},
      {"only the deletion", Wrote(10), {deletion}, 1, true},
      {"our deletion", deleted, {{.uid = "u", .version = "9"}, deletion}, 0, true},
      {"before our deletion", deleted, {{.uid = "u", .version = "9"}}, 0, false},
      {"held by a finalizer", deleted, {{.uid = "u", .version = "9", .left = true}}, 0, true},
  };
  for (const Case& each : cases) {
    for (const bool events_first : {false, true}) {
      int foreign = 0;
      WriteMemory memory([&](const api::ObjectKey&, bool) { ++foreign; });
      const auto deliver = [&] {
        for (const WriteMemory::Notice& event : each.events) memory.Observe(Web(), event);
      };
      memory.BeginSync(Web());
      if (events_first) deliver();
      memory.Remember(Web(), each.record);
      memory.EndSync(Web());
      if (!events_first) deliver();
      EXPECT_EQ(foreign, each.foreign) << each.name;
      EXPECT_EQ(memory.empty(), each.forgotten) << each.name;
    }
  }
}

TEST(WriteMemory, SweepCopesWithEventsThatNeverCome) {
  struct Case {
    WriteMemory::Record record;
    std::optional<int> cached;
    std::uint64_t relists;
    size_t doubts;
    bool forgotten;
  };
  const WriteMemory::Record deleted{.name = "s", .uid = "u"};
  const std::vector<Case> cases = {
      {Wrote(10), 10, 0, 0, true},
      {Wrote(10), 9, 0, 0, false},
      {Wrote(10), std::nullopt, 0, 0, false},
      {Wrote(10), std::nullopt, 1, 1, false},
      {deleted, std::nullopt, 0, 0, false},
      {deleted, std::nullopt, 1, 0, true},
      {deleted, 9, 1, 1, false},
  };
  for (const Case& each : cases) {
    WriteMemory memory([](const api::ObjectKey&, bool) {});
    memory.BeginSync(Web());
    memory.Remember(Web(), each.record);
    memory.EndSync(Web());
    const auto find = [&](const api::ObjectKey&) {
      return each.cached ? Wrote(*each.cached).object : nullptr;
    };
    const std::vector<WriteMemory::Doubt> doubts = memory.Sweep(find, each.relists);
    EXPECT_EQ(doubts.size(), each.doubts);
    EXPECT_EQ(memory.empty(), each.forgotten);
    for (const WriteMemory::Doubt& doubt : doubts) memory.Confirm(doubt, each.relists);
    EXPECT_TRUE(memory.Sweep(find, each.relists).empty());
  }
}

TEST(WriteMemory, ASliceThatLeftAndCameBackBetweenTwoListsIsNotHiddenForEver) {
  int foreign = 0;
  WriteMemory memory([&](const api::ObjectKey&, bool) { ++foreign; });
  memory.BeginSync(Web());
  memory.Remember(Web(), {.name = "s", .uid = "u"});
  memory.EndSync(Web());
  memory.Refute(memory.Sweep([](const api::ObjectKey&) { return Wrote(12).object; }, 1).at(0));
  EXPECT_EQ(foreign, 1);
  EXPECT_TRUE(memory.empty());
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
  Watch(undone);
  outputs_.Audit({});
  EXPECT_EQ(foreign_, 1);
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
