#include "pkg/controller/storage/attachdetach/plan.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/ownership.h"
#include "pkg/controller/taints.h"

namespace skiff::controller::attachdetach {
namespace {

using enum api::PodVolume::Kind;

constexpr std::string_view kDisk = "kubernetes.io/csi/example.com^data";
constexpr Time kNow = Time() + 1h;

// A letter for each trait: Attached, attach Error, Terminating, terminating for Long, Detach error,
// Inline. Null for "none".
api::Ptr<Attachment> MakeAttachment(std::string_view traits) {
  if (traits == "none") return nullptr;
  auto attachment = std::make_shared<Attachment>();
  (traits.contains('I') ? attachment->inline_disk : attachment->volume_name) = "pv";
  attachment->attached = traits.contains('A');
  if (traits.contains('E')) attachment->attach_error = "no free slot";
  if (traits.contains('T')) attachment->meta.deletion_time = kNow - 119s;
  if (traits.contains('L')) attachment->meta.deletion_time = kNow - 120s;
  attachment->has_detach_error = traits.contains('D');
  return attachment;
}

// "ready", "silent", "new", "tainted" or "gone".
api::Ptr<api::Node> MakeNode(std::string_view state) {
  if (state == "gone") return nullptr;
  auto node = std::make_shared<api::Node>();
  if (state == "ready" || state == "tainted") node->ready = api::ConditionStatus::kTrue;
  if (state == "silent") node->ready = api::ConditionStatus::kUnknown;
  if (state == "tainted") node->taints = {{.key = kOutOfService, .effect = "PreferNoSchedule"}};
  return node;
}

api::Ptr<Volume> DecodeVolume(std::string_view spec, std::string_view labels = "") {
  const std::string text =
      StrCat(R"({"metadata":{"name":"pv","labels":{)", labels, R"(}},"spec":{)", spec, "}}");
  return *api::Decode<Volume>({.format = api::Format::kJson, .bytes = text});
}

TEST(AttachPlan, NamesDisksAsTheKubeletDoes) {
  constexpr std::string_view kGce = R"("gcePersistentDisk":{"pdName":"d"})";
  const struct {
    std::string_view source;
    std::string_view name;  // After "kubernetes.io/".
    std::string_view labels;
  } cases[] = {
      {R"("csi":{"driver":"x.io","volumeHandle":"a/b ^c"})", "csi/x.io^a/b ^c"},
      {R"("iscsi":{"targetPortal":"san","iqn":"iqn.a:b","lun":0})", "iscsi/san:iqn.a:b:0"},
      {R"("fc":{"targetWWNs":["b","a"],"lun":3})", "fc/[b a]:3"},
      {R"("fc":{"wwids":["b","a"]})", "fc/[b a]"},
      {R"("awsElasticBlockStore":{"volumeID":"vol-1"})", "csi/ebs.csi.aws.com^vol-1"},
      {R"("awsElasticBlockStore":{"volumeID":"aws://z/vol-1"})", "csi/ebs.csi.aws.com^vol-1"},
      {kGce, "csi/pd.csi.storage.gke.io^projects/UNSPECIFIED/zones/UNSPECIFIED/disks/d"},
      {kGce, "csi/pd.csi.storage.gke.io^projects/UNSPECIFIED/zones/eu-1-a/disks/d",
       R"("failure-domain.beta.kubernetes.io/zone":"eu-1-a","topology.kubernetes.io/zone":"b")"},
      {kGce, "csi/pd.csi.storage.gke.io^projects/UNSPECIFIED/regions/eu-1/disks/d",
       R"("topology.kubernetes.io/zone":"eu-1-a__eu-1-b")"},
      {R"("azureDisk":{"diskURI":"/a/b","kind":"Managed"})", "csi/disk.csi.azure.com^/a/b"},
      {R"("azureDisk":{"diskURI":"/a/b","kind":"Shared"})", ""},
      {R"("cinder":{"volumeID":"c"})", "csi/cinder.csi.openstack.org^c"},
      {R"("portworxVolume":{"volumeID":"p"})", "csi/pxd.portworx.com^p"},
      {R"("vsphereVolume":{"volumePath":"[ds] a.vmdk"})", "csi/csi.vsphere.vmware.com^[ds] a.vmdk"},
      {R"("azureFile":{"shareName":"s"})", ""},
      {R"("nfs":{"server":"nas"})", ""},
      {R"("flexVolume":{"driver":"a/b"})", ""},
  };
  for (const auto& one : cases) {
    EXPECT_EQ(DecodeVolume(one.source, one.labels)->disk.str(),
              one.name.empty() ? "" : StrCat("kubernetes.io/", one.name));
  }
}

TEST(AttachPlan, TakesADiskNameApart) {
  const Disk disk("kubernetes.io/csi/x.io^a^b");
  EXPECT_EQ(disk.driver(), "x.io");
  EXPECT_EQ(disk.handle(), "a^b");
  EXPECT_EQ(disk.AttachmentName("node"),
            "csi-0157a450ee309230f7cd5d1b301a2d5efe8957ed2d4be683f893c17439f9ffbd");
  EXPECT_EQ(disk.Plugin(), "kubernetes.io/csi:x.io");
  EXPECT_EQ(Disk("kubernetes.io/iscsi/san:iqn:0").Plugin(), "kubernetes.io/iscsi");
  EXPECT_EQ(Disk("kubernetes.io/fc/[a]").Plugin(), "kubernetes.io/fc");
  EXPECT_EQ(Disk("kubernetes.io/csi/no-handle").Plugin(), "");
  EXPECT_EQ(Disk("flexvolume-a/b^c").Plugin(), "");
}

// A pod, its claim and that claim's volume, bound to each other until a case changes them.
struct Binding {
  api::Pod pod;
  api::PodVolume entry{.name = "data", .source = "claim"};
  std::shared_ptr<Claim> claim = std::make_shared<Claim>();
  std::shared_ptr<Volume> volume = std::make_shared<Volume>();
  api::Ptr<Attachment> attachment = MakeAttachment("A");

  Binding() {
    pod.meta = {.ns = "shop", .name = "web", .uid = "web"};
    claim->meta = {.ns = "shop", .name = "claim", .uid = "claim"};
    claim->phase = "Bound";
    claim->volume_name = volume->meta.name = "pv";
    volume->claim = {.ns = "shop", .name = "claim", .uid = "claim"};
    volume->source = "csi";
    volume->disk = kDisk;
  }

  Source source() const {
    if (!entry.is_claim()) return {.pod = pod, .entry = entry};
    const bool named = claim && volume && claim->volume_name == volume->meta.name;
    return {.pod = pod, .entry = entry, .claim = claim, .volume = named ? volume : nullptr};
  }

  std::string_view Verdict() const {
    std::vector<api::Ptr<Volume>> volumes;
    if (volume && volume->disk == kDisk) volumes.push_back(volume);
    if (!source().Keeps(kDisk, volumes, attachment.get())) return "nothing";
    return source().DiskName() == kDisk ? "wants" : "keeps";
  }
};

TEST(AttachPlan, PodWantsOrKeepsADisk) {
  const struct {
    std::string_view what;
    std::string_view verdict;
    void (*change)(Binding&);
  } cases[] = {
      {"bound", "wants", [](Binding&) {}},
      {"another disk", "nothing", [](Binding& b) { b.volume->disk = "kubernetes.io/fc/[a]"; }},
      {"lost claim", "keeps", [](Binding& b) { b.claim->phase = "Lost"; }},
      {"volume of a namesake", "keeps", [](Binding& b) { b.volume->claim->uid = "earlier"; }},
      {"no volume", "keeps", [](Binding& b) { b.volume = nullptr; }},
      {"no claim", "keeps", [](Binding& b) { b.claim = nullptr; }},
      {"neither", "keeps", [](Binding& b) { b.claim = nullptr, b.volume = nullptr; }},
      {"no claim, and another's volume", "nothing",
       [](Binding& b) { b.claim = nullptr, b.volume->claim->name = "other"; }},
      {"claim of another missing volume", "nothing",
       [](Binding& b) { b.claim->volume_name = "other"; }},
      {"claim that is being bound", "keeps", [](Binding& b) { b.claim->volume_name = {}; }},
      {"ephemeral claim of another", "keeps", [](Binding& b) { b.entry.kind = kEphemeral; }},
      {"own ephemeral claim", "wants",
       [](Binding& b) {
         b.entry.kind = kEphemeral;
         b.claim->meta.owners = std::vector{ControllerReference(api::Pod::kResource, b.pod.meta)};
       }},
      {"unsupported volume", "keeps",
       [](Binding& b) { b.volume->source = "azureFile", b.volume->disk = {}; }},
      {"inline source and attachment", "keeps",
       [](Binding& b) { b.entry.kind = kInlineCloud, b.attachment = MakeAttachment("AI"); }},
      {"inline source alone", "nothing", [](Binding& b) { b.entry.kind = kInlineCloud; }},
  };
  for (const auto& one : cases) {
    Binding binding;
    one.change(binding);
    EXPECT_EQ(binding.Verdict(), one.verdict) << one.what;
  }
}

TEST(AttachPlan, VolumeIsExclusiveUnlessAModeSharesIt) {
  const struct {
    std::vector<Symbol> modes;
    bool exclusive;
  } cases[] = {
      {{"ReadWriteOnce"}, true},
      {{"ReadWriteOncePod"}, true},
      {{"ReadWriteSome"}, true},
      {{"ReadWriteMany"}, false},
      {{"ReadWriteOnce", "ReadOnlyMany"}, false},
  };
  for (const auto& one : cases) {
    const Binding binding;
    binding.volume->access_modes = one.modes;
    EXPECT_EQ(binding.source().IsExclusive(), one.exclusive) << one.modes.back();
  }
}

TEST(AttachPlan, NodeListsOnlyWhatIsAttached) {
  using enum Step;
  const struct {
    std::string_view attachment;
    Step if_unlisted;
    Step if_listed;
  } cases[] = {
      {"none", kCreate, kUnlist}, {"", kNone, kUnlist},   {"E", kNone, kUnlist},
      {"A", kList, kNone},        {"AT", kNone, kUnlist}, {"ATD", kNone, kUnlist},
  };
  for (const auto& one : cases) {
    const api::Ptr<Attachment> attachment = MakeAttachment(one.attachment);
    EXPECT_EQ(PlanWanted(attachment.get(), false), one.if_unlisted) << one.attachment;
    EXPECT_EQ(PlanWanted(attachment.get(), true), one.if_listed) << one.attachment;
  }
}

TEST(AttachPlan, PatchKeepsOtherEntriesAndTheirOrder) {
  api::Node node;
  node.meta.resource_version = "7";
  const auto patch = [&](std::string_view list) {
    return StrCat(R"({"metadata":{"resourceVersion":"7"},"status":{"volumesAttached":)", list,
                  "}}");
  };
  node.volumes_attached = std::vector<api::AttachedVolume>{{.name = "z", .device_path = "/dev/z"}};
  EXPECT_EQ(ListPatch(node, "a", true).text(),
            patch(R"([{"name":"z","devicePath":"/dev/z"},{"name":"a","devicePath":""}])"));
  EXPECT_EQ(ListPatch(node, "z", false).text(), patch("null"));
}

TEST(AttachPlan, SaysWhyAnAttachmentIsOfNoUse) {
  const struct {
    std::string_view attachment;
    Duration waited;
    std::optional<std::string> failure;
  } cases[] = {
      {"", 119s, {}},
      {"", 120s,
       "timed out waiting for external-attacher of example.com CSI driver to attach volume data"},
      {"E", 0s, "no free slot"},
      {"AE", 1h, {}},
      {"AT", 0s, "volume attachment is being deleted"},
  };
  for (const auto& one : cases) {
    EXPECT_EQ(AttachFailure(Disk(kDisk), *MakeAttachment(one.attachment), one.waited), one.failure)
        << one.attachment;
  }
}

TEST(AttachPlan, AttachmentBlocksUnlessItFailedOrIsStuckOnADeadNode) {
  const struct {
    std::string_view attachment;
    std::string_view node;
    bool blocks;
  } cases[] = {
      {"", "ready", true},    {"A", "ready", true},      {"A", "gone", true},
      {"AE", "ready", true},  {"E", "ready", false},     {"AT", "gone", true},
      {"ATD", "ready", true}, {"AL", "ready", true},     {"ATD", "silent", false},
      {"ATD", "gone", false}, {"ATD", "tainted", false}, {"AL", "silent", false},
      {"AD", "silent", true},
  };
  for (const auto& one : cases) {
    EXPECT_EQ(Blocks(*MakeAttachment(one.attachment), MakeNode(one.node).get(), kNow), one.blocks)
        << one.attachment << " on " << one.node;
  }
}

TEST(AttachPlan, NamesOnlyHoldersOfTheSameNamespace) {
  const api::ObjectKey b{.ns = "shop", .name = "b"};
  const api::ObjectKey a{.ns = "shop", .name = "a"};
  const api::ObjectKey secret{.ns = "bank", .name = "secret"};
  EXPECT_EQ(WhyBlocked("shop", {}),
            "Volume is already exclusively attached to one node and can't be attached to another");
  EXPECT_EQ(WhyBlocked("shop", {b, a}), "Volume is already used by pod(s) a, b");
  EXPECT_EQ(WhyBlocked("shop", {secret}),
            "Volume is already used by 1 pod(s) in different namespaces");
  EXPECT_EQ(WhyBlocked("shop", {secret, a}),
            "Volume is already used by pod(s) a and 1 pod(s) in different namespaces");
}

TEST(AttachPlan, NeverForcesADiskOffAReadyNodeWithoutTheTaint) {
  using enum Force;
  const struct {
    std::string_view node;
    Force before_timeout;
    Force after_timeout;
  } cases[] = {
      {"ready", kNo, kNo},
      {"silent", kNo, kTimeout},
      {"new", kNo, kTimeout},
      {"gone", kNo, kTimeout},
      {"tainted", kOutOfService, kOutOfService},
  };
  for (const auto& one : cases) {
    EXPECT_EQ(PlanForce(MakeNode(one.node).get(), false), one.before_timeout) << one.node;
    EXPECT_EQ(PlanForce(MakeNode(one.node).get(), true), one.after_timeout) << one.node;
  }
}

}  // namespace
}  // namespace skiff::controller::attachdetach
