// An exclusive disk that the node "a" has mounted, and that a pod on "b" waits for.

#include "pkg/controller/storage/attachdetach/pass.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "test/fakes/fake_world.h"

namespace skiff::controller::attachdetach {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kNodes = "/api/v1/nodes";
constexpr const char* kAttachments = "/apis/storage.k8s.io/v1/volumeattachments";
constexpr std::string_view kIscsi = R"("iscsi":{"targetPortal":"san","iqn":"iqn","lun":0})";
constexpr std::string_view kCsi = R"("csi":{"driver":"x.io","volumeHandle":"data"})";
constexpr const char* kClaim = R"({"metadata":{"namespace":"shop","name":"data","uid":"data"},
  "spec":{"volumeName":"pv"},"status":{"phase":"Bound"}})";

// Of two pods, the first by name counts as the older.
std::string PodJson(std::string_view name, std::string_view node) {
  return StrCat(R"({"metadata":{"namespace":"shop","name":")", name, R"("},"spec":{"nodeName":")",
                node,
                R"(","volumes":[{"name":"v","persistentVolumeClaim":{"claimName":"data"}}]}})");
}

class AttachPassTest : public testing::Test {
 protected:
  void TearDown() override { world_.informers.Stop(); }

  void UseVolume(std::string_view source) {
    const std::string volume =
        StrCat(R"({"metadata":{"name":"pv"},"spec":{"accessModes":["ReadWriteOnce"],)",
               R"("claimRef":{"namespace":"shop","name":"data","uid":"data"},)", source, "}}");
    disk_ = (*api::Decode<Volume>({.format = api::Format::kJson, .bytes = volume}))->disk;
    server_.On("GET /api/v1/persistentvolumes?", fakes::ListReply({volume}));
  }

  // A letter for each trait: Listed, in Use, Out of service. A GET gives the latest.
  std::string NodeJson(std::string_view name, std::string_view traits) {
    std::string node = StrCat(
        R"({"metadata":{"name":")", name, R"(","uid":")", name, R"(","resourceVersion":")",
        ++version_,
        R"(","annotations":{"volumes.kubernetes.io/controller-managed-attach-detach":""}},)",
        R"("spec":{"taints":[)",
        traits.contains('O') ? R"({"key":"node.kubernetes.io/out-of-service"})" : "",
        R"(]},"status":{"conditions":[{"type":"Ready","status":"True"}],"volumesAttached":[)",
        traits.contains('L') ? StrCat(R"({"name":")", disk_, R"("})") : "", R"(],"volumesInUse":[)",
        traits.contains('U') ? StrCat('"', disk_, '"') : "", "]}}");
    server_.On(StrCat("GET ", kNodes, '/', name), fakes::FakeReply{.body = node});
    return node;
  }

  std::string AttachedJson(const char* node, bool terminating) {
    const Symbol name = Disk(disk_).AttachmentName(node);
    std::string attachment =
        StrCat(R"({"metadata":{"name":")", name, R"(","uid":")", node, R"(","resourceVersion":"1")",
               terminating ? R"(,"deletionTimestamp":"2030-01-01T00:00:00Z")" : "",
               R"(},"spec":{"attacher":"x.io","nodeName":")", node,
               R"(","source":{"persistentVolumeName":"pv"}},"status":{"attached":true}})");
    server_.On(StrCat("GET ", kAttachments, '/', name), fakes::FakeReply{.body = attachment});
    return attachment;
  }

  void Start(const Lines& pods, const Lines& attachments = {}) {
    server_.On("GET /api/v1/pods?", fakes::ListReply(pods));
    server_.On("GET /api/v1/persistentvolumeclaims?", fakes::ListReply({kClaim}));
    server_.On("GET /apis/storage.k8s.io/v1/csidrivers?", fakes::ListReply({}));
    server_.On(StrCat("GET ", kAttachments, '?'), fakes::ListReply(attachments));
    server_.On("GET /api/v1/nodes?", fakes::ListReply({NodeJson("a", "LU"), NodeJson("b", "U")}));
    server_.On("PATCH ", [this](const fakes::SeenRequest& request) {
      return fakes::FakeReply{.body = NodeJson(request.line.contains("/a/") ? "a" : "b",
                                               request.body.contains("null") ? "U" : "LU")};
    });
    world_.StartInformers();
  }

  void SendNode(std::string_view event, std::string_view traits) {
    server_.SendEvent(kNodes, event, NodeJson("a", traits));
  }

  // The writes of one pass, as "list NODE" or "unlist NODE".
  Lines Sync() {
    const size_t earlier = server_.Writes().size();
    const Status status = Pass(tools_, Disk(disk_), places_, {}).Run();
    EXPECT_TRUE(status.ok()) << status.message();
    const std::vector<fakes::SeenRequest> writes = server_.Writes();
    Lines lines;
    for (size_t i = earlier; i < writes.size(); ++i) {
      lines.push_back(StrCat(writes[i].body.contains("null") ? "unlist " : "list ",
                             writes[i].line.contains("/a/") ? "a" : "b"));
    }
    return lines;
  }

  fakes::FakeWorld world_;
  fakes::FakeTransport& server_ = *world_.server;
  View view_{world_.context};
  metrics::Counter& forced_ = world_.metrics.GetCounter({.name = "forced", .help = "Forced."});
  const Tools tools_{.view = view_,
                     .client = world_.client,
                     .events = world_.events,
                     .clock = world_.clock,
                     .metrics = world_.metrics,
                     .forced_by_timeout = forced_,
                     .forced_by_taint = forced_};
  Symbol disk_;
  Places places_;
  int version_ = 1;
};

TEST_F(AttachPassTest, DiskWhoseEntryIsWipedStaysUntilItIsUnmounted) {
  UseVolume(kIscsi);
  Start({PodJson("waiting", "b")});
  EXPECT_EQ(Sync(), Lines());
  SendNode("MODIFIED", "U");
  EXPECT_EQ(Sync(), Lines());
  EXPECT_EQ(Sync(), Lines());
  SendNode("MODIFIED", "");
  EXPECT_EQ(Sync(), Lines{"list b"});
}

TEST_F(AttachPassTest, DiskWhoseEntryIsWipedCanStillBeForced) {
  UseVolume(kIscsi);
  Start({PodJson("waiting", "b")});
  EXPECT_EQ(Sync(), Lines());
  server_.On("GET /api/v1/pods?", fakes::ListReply({}));  // Those on "a".
  SendNode("MODIFIED", "UO");
  EXPECT_EQ(Sync(), Lines{"list b"});
  EXPECT_EQ(forced_.Value(), 1);
}

TEST_F(AttachPassTest, NodeThatRegistersAgainGoesBeforeAnOlderPod) {
  UseVolume(kIscsi);
  Start({PodJson("older", "b"), PodJson("running", "a")});
  EXPECT_EQ(Sync(), Lines());
  SendNode("DELETED", "LU");
  EXPECT_EQ(Sync(), Lines());
  SendNode("ADDED", "");
  EXPECT_EQ(Sync(), Lines{"list a"});
}

// The one on "b" had failed at first, so it did not keep the disk from "a".
TEST_F(AttachPassTest, LateAttachmentWaitsForAMountedOneThatSomeoneHasDeleted) {
  UseVolume(kCsi);
  const std::string deleted = AttachedJson("a", true);
  Start({PodJson("older", "b"), PodJson("running", "a")}, {deleted, AttachedJson("b", false)});
  EXPECT_EQ(Sync(), Lines{"unlist a"});
  EXPECT_EQ(Sync(), Lines());
  SendNode("MODIFIED", "");
  EXPECT_EQ(Sync(), Lines{"list b"});
}

}  // namespace
}  // namespace skiff::controller::attachdetach
