#include "pkg/controller/storage/binder/sync.h"

#include <gtest/gtest.h>

#include "pkg/controller/storage/binder/controller.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::binder {
namespace {

using fakes::ErrorReply;
using fakes::FakeReply;
using Lines = std::vector<std::string>;

constexpr std::string_view kVolumes = "/api/v1/persistentvolumes/";
constexpr std::string_view kClaims = "/api/v1/namespaces/shop/persistentvolumeclaims/";
constexpr std::string_view kHeld = R"(,"claimRef":{"namespace":"shop","name":"data","uid":"data"})";

std::string VolumeJson(std::string_view name, std::string_view spec = "",
                       std::string_view phase = "Available", int version = 1) {
  return StrCat(R"({"metadata":{"name":")", name, R"(","uid":")", name, R"(","resourceVersion":")",
                version, R"("},"spec":{"future":1,"capacity":{"storage":"1Gi"})", spec,
                R"(},"status":{"phase":")", phase, R"("}})");
}

std::string ClaimJson(std::string_view name, std::string_view completed_with = "") {
  return StrCat(
      R"({"metadata":{"namespace":"shop","name":")", name, R"(","uid":")", name,
      R"(","resourceVersion":"1")",
      completed_with.empty() ? "" : R"(,"annotations":{"pv.kubernetes.io/bind-completed":""})",
      R"(},"spec":{"volumeName":")", completed_with, R"("},"status":{"phase":"Pending"}})");
}

// The caches stay as they were listed. Each PUT succeeds, unless a test says otherwise.
class BinderTest : public testing::Test {
 protected:
  void Start(const Lines& volumes, const Lines& claims) {
    server_.On("GET /api/v1/pods?", fakes::ListReply({}));
    server_.On("GET /apis/storage.k8s.io/v1/storageclasses?", fakes::ListReply({}));
    server_.On("GET /api/v1/persistentvolumes?", fakes::ListReply(volumes));
    server_.On("GET /api/v1/persistentvolumeclaims?", fakes::ListReply(claims));
    for (const std::string& volume : volumes) Serve(kVolumes, volume);
    for (const std::string& claim : claims) Serve(kClaims, claim);
    server_.On("PUT ", [this](const fakes::SeenRequest& request) {
      JsonValue stored = JsonValue::Parse(request.body).value();
      stored.Edit("metadata").Set("resourceVersion", Json(StrCat(++version_)));
      return FakeReply{.body = stored.ToJson().text()};
    });
    world_.StartInformers();
  }
  void TearDown() override {
    stop_.request_stop();
    world_.informers.Stop();
  }

  void Serve(std::string_view collection, const std::string& object) {
    const JsonValue json = JsonValue::Parse(object).value();
    server_.On(StrCat("GET ", collection, *json["metadata"]["name"].AsString()),
               FakeReply{.body = object});
  }

  // As "NAME" or "NAME/status".
  Lines Written() const {
    Lines lines;
    for (const fakes::SeenRequest& request : server_.Writes()) {
      const std::string path = request.line.substr(0, request.line.find('?'));
      lines.push_back(path.substr(path.find('/', path.find("persistentvolume")) + 1));
    }
    return lines;
  }

  fakes::FakeWorld world_;
  fakes::FakeTransport& server_ = *world_.server;
  std::stop_source stop_;
  std::atomic<int> version_ = 10;
};

class SyncTest : public BinderTest {
 protected:
  Status SyncClaim(const Symbol& name) { return sync_.SyncClaim({.ns = "shop", .name = name}, {}); }
  Status SyncVolume(const Symbol& name) {
    return sync_.SyncVolume({.name = name}, [](const api::ObjectKey&) {}, {});
  }

  Sync sync_{world_.context, true};
};

TEST_F(SyncTest, BindsInOrderAndRemembersThatTheVolumeIsTaken) {
  Start({VolumeJson("disk")}, {ClaimJson("data"), ClaimJson("second")});
  for (const char* claim : {"data", "second", "data"}) EXPECT_TRUE(SyncClaim(claim).ok());
  ASSERT_EQ(Written(), (Lines{"disk", "disk/status", "data", "data/status"}));
  EXPECT_TRUE(server_.Writes().front().body.contains(R"("future":1)"));
}

TEST_F(SyncTest, LeavesAVolumeThatHasGoneToAnotherClaimUnseen) {
  Start({VolumeJson("disk")}, {ClaimJson("second")});
  Serve(kVolumes, VolumeJson("disk", kHeld, "Available", 2));
  EXPECT_TRUE(SyncClaim("second").IsConflict());
  EXPECT_TRUE(SyncClaim("second").ok());
  EXPECT_EQ(Written(), Lines());
}

TEST_F(SyncTest, StopsWhereTheFirstWriteIsRefused) {
  Start({VolumeJson("disk")}, {ClaimJson("data")});
  server_.On("PUT ", ErrorReply(409));
  EXPECT_TRUE(SyncClaim("data").IsConflict());
  EXPECT_EQ(Written(), Lines{"disk"});
}

TEST_F(SyncTest, TakesNoSecondVolumeAfterAFirstWriteWhoseReplyWasLost) {
  Start({VolumeJson("disk")}, {ClaimJson("data")});
  server_.Once(StrCat("GET ", kVolumes), {.body = VolumeJson("disk")});
  server_.Once("PUT ", ErrorReply(504));
  Serve(kVolumes, VolumeJson("disk", kHeld, "Available", 3));
  EXPECT_FALSE(SyncClaim("data").ok());
  server_.SendEvent("/api/v1/persistentvolumes", "ADDED", VolumeJson("better", "", "Available", 2));
  EXPECT_TRUE(SyncClaim("data").ok());
  EXPECT_EQ(Written(), (Lines{"disk", "disk/status", "data", "data/status"}));
}

TEST_F(SyncTest, KeepsAVolumeWithoutClaimRefForTheCompletedClaimThatNamesIt) {
  Start({VolumeJson("disk")}, {ClaimJson("data", "disk"), ClaimJson("second")});
  EXPECT_TRUE(SyncClaim("second").ok());
  EXPECT_EQ(Written(), Lines());

  server_.SendEvent("/api/v1/persistentvolumeclaims", "DELETED", ClaimJson("data", "disk"));
  ASSERT_TRUE(fakes::Eventually([&] { return sync_.claims().cache().List().size() == 1; }));
  EXPECT_TRUE(SyncVolume("disk").ok());
  EXPECT_NE(sync_.NextTaker("disk"), nullptr);
}

TEST_F(SyncTest, ReleasesOnlyOnceTheClaimIsProvedGone) {
  Start({VolumeJson("disk", kHeld, "Bound")}, {});
  for (const FakeReply& reply : {ErrorReply(500), ErrorReply(403), ErrorReply(404),
                                 ErrorReply(404, "shop"), FakeReply{.body = "{}"}}) {
    server_.On(StrCat("GET ", kClaims), reply);
    EXPECT_FALSE(SyncVolume("disk").ok()) << reply.body;
  }
  EXPECT_EQ(Written(), Lines());
  server_.On(StrCat("GET ", kClaims), ErrorReply(404, "data"));
  EXPECT_TRUE(SyncVolume("disk").ok());
  EXPECT_EQ(Written(), Lines{"disk/status"});
}

TEST_F(SyncTest, DoesNotReleaseAVolumeThatHasBeenGivenAnotherClaimUnseen) {
  Start({VolumeJson("disk", kHeld, "Bound")}, {});
  server_.On(StrCat("GET ", kClaims), ErrorReply(404, "data"));
  Serve(kVolumes, VolumeJson("disk", R"(,"claimRef":{"namespace":"shop","name":"b"})", "Bound", 2));
  EXPECT_TRUE(SyncVolume("disk").IsConflict());
  EXPECT_EQ(Written(), Lines());
}

class RunningBinderTest : public BinderTest {
 protected:
  std::unique_ptr<Controller> controller_ = Define().create(world_.context);
};

TEST_F(RunningBinderTest, ReleasesTheVolumeOfAClaimThatCameAndWentUnseen) {
  Start({VolumeJson("disk", kHeld, "Bound")}, {});
  server_.Once(StrCat("GET ", kClaims), {.body = ClaimJson("data", "disk")});
  server_.On(StrCat("GET ", kClaims), ErrorReply(404, "data"));
  controller_->Run(stop_.get_token());
  ASSERT_TRUE(fakes::Eventually([&] {
    world_.clock.Step(1s);
    return !server_.Writes().empty();
  }));
  EXPECT_TRUE(server_.Writes().front().body.contains(R"("phase":"Released")"));
}

}  // namespace
}  // namespace skiff::controller::binder
