#include "pkg/controller/storage/binder/plan.h"

#include <gtest/gtest.h>

#include "pkg/base/strings.h"
#include "pkg/controller/storage/binder/objects_test.h"

namespace skiff::controller::binder {
namespace {

namespace annotation = storage::annotation;

using enum ClaimPlan::Action;

api::Ptr<api::StorageClass> AClass(const Symbol& provisioner, const Symbol& mode = "Immediate") {
  auto storage_class = std::make_shared<api::StorageClass>();
  storage_class->provisioner = provisioner;
  storage_class->binding_mode = mode;
  return storage_class;
}

auto Naming(const Symbol& volume = "disk") { return With(&Claim::volume_name, volume); }
auto Policy(const Symbol& policy) { return With(&Volume::reclaim_policy, policy); }
auto ProvisionedBy(const Symbol& name) { return Annotated(annotation::kProvisionedBy, name); }

struct ClaimCase {
  Edits<Claim> claim;
  ClaimFacts facts;
  ClaimPlan::Action action = kNone;
  std::string_view notice;  // A part of "TYPE REASON: MESSAGE".
  std::string_view value;
};

void Check(const std::vector<ClaimCase>& cases) {
  for (const ClaimCase& one : cases) {
    SCOPED_TRACE(&one - cases.data());
    const ClaimPlan plan = PlanClaim(*AClaim(one.claim), one.facts);
    EXPECT_EQ(plan.action, one.action);
    EXPECT_EQ(plan.value.view(), one.value);
    const Notice notice = plan.notice.value_or(Notice());
    const std::string text = StrCat(notice.type, ' ', notice.reason, ": ", notice.message);
    EXPECT_TRUE(one.notice.empty() ? !plan.notice : text.contains(one.notice)) << text;
  }
}

TEST(PlanClaim, WithoutAVolumeName) {
  const auto unset = With(&Claim::storage_class_name, std::nullopt);
  const auto late = AClass("a/b", "WaitForFirstConsumer");
  const char* const classless = "Normal FailedBinding: no persistent volumes available";
  Check({
      {{unset}, {.volume = AVolume(), .default_class = "d"}, kBind},
      {{unset}, {.default_class = "d"}, kSetClass, "", "d"},
      {{unset, Annotated(annotation::kClass, "")}, {.default_class = "d"}, kNone, classless},
      {{With(&Claim::storage_class_name, Symbol())}, {.default_class = "d"}, kNone, classless},
      {{unset, Phase("Bound")}, {}, kMakePending, classless},
      {{unset, With(&Claim::capacity, {"1Gi"})}, {}, kMakePending, classless},
      {{}, {.storage_class = late}, kNone, "Normal WaitForFirstConsumer"},
      {{}, {.storage_class = late, .unscheduled_pods = {"a"}}, kNone, "waiting for pod a to"},
      {{}, {.storage_class = late, .unscheduled_pods = {"b", "a"}}, kNone, "for pods a,b to"},
      {{Annotated(annotation::kSelectedNode)}, {.storage_class = late}, kProvision, "'a/b'", "a/b"},
      {{}, {}, kNone, "Warning ProvisioningFailed: storageclass.storage.k8s.io \"fast\" not found"},
      {{Annotated(annotation::kClass, "old")}, {}, kNone, "\"old\" not found"},
      {{},
       {.storage_class = AClass("kubernetes.io/host-path")},
       kNone,
       "Warning ProvisioningFailed: no volume plugin matched name: kubernetes.io/host-path"},
      {{},
       {.storage_class = AClass("kubernetes.io/aws-ebs")},
       kProvision,
       "Normal ExternalProvisioning",
       "ebs.csi.aws.com"},
      {{}, {.storage_class = AClass("a/b"), .provisioning = false}},
      {{}, {.provisioning = false}},
  });
}

TEST(PlanClaim, WithAVolumeName) {
  const auto with = [](const Edits<Volume>& edits) { return ClaimFacts{.volume = AVolume(edits)}; };
  const auto block = With(&Volume::volume_mode, "Block");
  const auto other_class = With(&Volume::storage_class_name, "slow");
  const auto attributes = With(&Volume::attributes_class, "gold");
  const char* const taken = "Warning FailedBinding: volume \"disk\" already bound";
  Check({
      {{Naming()}, {}},
      {{Naming()}, with({Phase("Released")}), kBind},
      {{Naming(), Terminating()}, with({})},
      {{Naming()}, with({For(""), Size("1"), block}), kBind},
      {{Naming()}, with({For("uid"), other_class}), kBind},
      {{Naming()}, with({For("earlier")}), kNone, taken},
      {{Naming()}, with({For("", "other")}), kNone, taken},
      {{Naming()}, with({Terminating(), Size("1G")}), kNone, "marked for deletion \"disk\""},
      {{Naming()}, with({Size("1G"), other_class}), kNone, "requested PV is too small"},
      {{Naming()}, with({other_class, attributes}), kNone, "storageClassName does not match"},
      {{Naming()}, with({attributes, block}), kNone, "volumeAttributesClassName does not match"},
      {{Naming()}, with({block, Modes({kRwx})}), kNone, "incompatible volumeMode"},
      {{Naming()}, with({Modes({kRwx})}), kNone, "incompatible accessMode"},
  });
}

TEST(PlanClaim, Completed) {
  const auto done = Annotated(annotation::kCompleted, "");
  Check({
      {{done}, {.volume = AVolume()}, kLose, "Warning ClaimLost: Bound claim has lost reference"},
      {{done, Naming()}, {}, kLose, "Warning ClaimLost: Bound claim has lost its"},
      {{done, Naming(), Phase("Lost")}, {}},
      {{done, Naming(), Phase("Lost")}, {.volume = AVolume({Size("1")})}, kBind},
      {{done, Naming()}, {.volume = AVolume({For("uid")})}, kBind},
      {{done, Naming()}, {.volume = AVolume({For("")})}, kLose, "Warning ClaimMisbound"},
      {{done, Naming()}, {.volume = AVolume({For("earlier")})}, kLose, "Warning ClaimMisbound"},
  });
}

TEST(ChooseVolume, PrefersFewModesThenAReservedOneThatFits) {
  const std::vector<std::pair<Edits<Volume>, bool>> cases{
      {{For(""), Size("9Gi"), Phase("Pending"), With(&Volume::storage_class_name, "slow")}, true},
      {{For("uid"), Modes({kRwo, kRwo})}, true},
      {{For("uid"), Modes({kRwo, kRwx})}, false},
      {{For("earlier")}, false},
      {{For("uid"), Size("1G")}, false},
      {{For("uid"), Terminating()}, false},
      {{For("uid"), Modes({kRwx})}, false},
      {{For("uid"), With(&Volume::volume_mode, "Block")}, false},
      {{For("uid"), With(&Volume::attributes_class, "gold")}, false},
  };
  for (const auto& one : cases) {
    const api::Ptr<Volume> free = AVolume({Called("a")});
    const api::Ptr<Volume> reserved = AVolume(one.first);
    EXPECT_EQ(ChooseVolume(*AClaim(), {reserved}, free), one.second ? reserved : free)
        << &one - cases.data();
  }
}

TEST(TakesFreeVolume, NotWhenTheSchedulerChoosesOrTheClaimIsGoing) {
  EXPECT_TRUE(TakesFreeVolume(*AClaim(), nullptr));
  EXPECT_TRUE(TakesFreeVolume(*AClaim(), AClass("a/b").get()));
  EXPECT_FALSE(TakesFreeVolume(*AClaim({Annotated(annotation::kSelectedNode)}),
                               AClass("a/b", "WaitForFirstConsumer").get()));
  EXPECT_FALSE(TakesFreeVolume(*AClaim({Terminating()}), nullptr));
  EXPECT_FALSE(TakesFreeVolume(*AClaim({Annotated(annotation::kCompleted)}), nullptr));
}

TEST(DefaultClass, IsTheNewestAndThenTheFirstByName) {
  const auto make = [](const Symbol& name, std::chrono::seconds created, bool is_default) {
    auto storage_class = std::make_shared<api::StorageClass>();
    storage_class->meta.name = name;
    storage_class->creation_time = Time(created);
    storage_class->is_default = is_default;
    return storage_class;
  };
  EXPECT_EQ(DefaultClass({make("a", 1s, false)}), "");
  EXPECT_EQ(DefaultClass({make("a", 1s, true), make("c", 2s, true), make("b", 2s, true),
                          make("d", 2s, true), make("e", 3s, false)}),
            "b");
}

TEST(PlanBinding, SkipsTheWritesThatHaveBeenMade) {
  const auto done = Annotated(annotation::kCompleted);
  const auto modes = With(&Claim::status_access_modes, {kRwo});
  const auto plan = [](const Edits<Claim>& claim, const Edits<Volume>& volume) {
    return PlanBinding(*AClaim(claim), *AVolume(volume));
  };
  const Edits<Volume> bound{For("uid"), Phase("Bound")};
  const Edits<Claim> settled{Naming(), done, modes, Phase("Bound")};
  EXPECT_EQ(plan({}, {For("")}), (Binding{true, true, true, true}));
  EXPECT_EQ(plan({}, {For("uid")}), (Binding{false, true, true, true}));
  EXPECT_EQ(plan({Naming()}, bound), (Binding{.claim = true, .claim_status = true}));
  EXPECT_EQ(plan({Naming(), done}, bound), Binding{.claim_status = true});
  EXPECT_EQ(plan(settled, {For("uid"), Phase("Bound"), Size("2Gi")}), Binding());
  EXPECT_EQ(plan(settled, {For("uid"), Phase("Bound"), Modes({kRwx, kRwo})}),
            Binding{.claim_status = true});
}

TEST(InitialCapacity, IsThatBeforeAResizeIfItIsAQuantity) {
  EXPECT_EQ(InitialCapacity(*AVolume({Annotated(annotation::kPreResize, "1G")})), "1G");
  EXPECT_EQ(InitialCapacity(*AVolume({Annotated(annotation::kPreResize, "big")})), "1Gi");
  EXPECT_EQ(InitialCapacity(*AVolume()), "1Gi");
}

std::string Describe(const VolumePlan& plan) {
  std::vector<std::string> parts;
  if (plan.unbind == VolumePlan::Unbind::kReference) parts.emplace_back("unbind");
  if (plan.unbind == VolumePlan::Unbind::kUid) parts.emplace_back("drop UID");
  if (!plan.phase.empty()) parts.emplace_back(plan.phase);
  if (plan.failure) parts.push_back(StrCat(plan.failure->reason, ": ", plan.failure->message));
  if (plan.queue_claim) parts.emplace_back("queue claim");
  if (plan.mode_mismatch) parts.emplace_back("mismatch");
  return Join(parts, ", ");
}

TEST(PlanVolume, FollowsItsClaim) {
  struct Case {
    Edits<Volume> volume;
    api::Ptr<Claim> claim;
    std::string_view plan;
  };
  const api::Ptr<Claim> elsewhere = AClaim({Naming("another")});
  const auto bound = Phase("Bound");
  const auto by_controller = Annotated(annotation::kByController);
  const std::vector<Case> cases{
      {{}, nullptr, ""},
      {{Phase("Released")}, nullptr, "Available"},
      {{For(""), bound, Policy("Delete")}, nullptr, "Available"},
      {{For("uid"), bound}, nullptr, "Released"},
      {{For("earlier"), bound}, AClaim({Naming()}), "Released"},
      {{For("uid")}, AClaim(), "queue claim"},
      {{For("uid")}, AClaim({With(&Claim::volume_mode, "Block")}), "mismatch"},
      {{For("uid")}, AClaim({Naming()}), "Bound"},
      {{For("uid"), bound, Policy("Delete")}, AClaim({Naming(), Terminating()}), ""},
      {{For("uid"), bound, Policy("Delete"), ProvisionedBy("a/b")}, elsewhere, "Released"},
      {{For("uid"), bound, Policy("Delete"), by_controller}, elsewhere, "unbind, Available"},
      {{For("uid"), bound, ProvisionedBy("a/b")}, elsewhere, "drop UID, Available"},
  };
  for (const Case& one : cases) {
    EXPECT_EQ(Describe(PlanVolume(*AVolume(one.volume), one.claim.get())), one.plan)
        << &one - cases.data();
  }
}

TEST(PlanVolume, FailsWhatNobodyWillReclaim) {
  const auto nfs = With(&Volume::source, "nfs");
  const std::string no_deleter =
      "Released, VolumeFailedDelete: error getting deleter volume plugin for volume \"disk\": no ";
  const std::vector<std::pair<Edits<Volume>, std::string>> cases{
      {{nfs}, "Released"},
      {{nfs, Policy("Shred")}, "Released"},
      {{Policy("Delete")}, "Released"},
      {{nfs, Policy("Delete"), ProvisionedBy("a/b")}, "Released"},
      {{Policy("Recycle"), Annotated(annotation::kMigratedTo)}, "Released"},
      {{nfs, Policy("Recycle"), Phase("Released")},
       "VolumeFailedRecycle: No recycler plugin found for the volume!"},
      {{nfs, Policy("Recycle"), Phase("Failed")}, ""},
      {{Policy("Delete"), Phase("Failed")}, ""},
      {{Policy("Delete"), ProvisionedBy("kubernetes.io/rbd")},
       "Released, VolumeFailedDelete: no volume plugin matched name: kubernetes.io/rbd"},
      {{nfs, Policy("Delete")}, no_deleter + "deletable volume plugin matched"},
      {{With(&Volume::source, "iscsi"), Policy("Delete")}, no_deleter + "volume plugin matched"},
  };
  for (auto [edits, plan] : cases) {
    edits.emplace_back(For("uid"));
    EXPECT_EQ(Describe(PlanVolume(*AVolume(edits), nullptr)), plan);
  }
}

TEST(NeedsLiveClaim, BeforeAReleaseAndBeforeUndoingOne) {
  const api::Ptr<Claim> claim = AClaim({Naming()});
  EXPECT_TRUE(NeedsLiveClaim(*AVolume({For("uid")}), nullptr));
  EXPECT_TRUE(NeedsLiveClaim(*AVolume({For("later")}), claim.get()));
  EXPECT_TRUE(NeedsLiveClaim(*AVolume({For("uid"), Phase("Released")}), claim.get()));
  EXPECT_FALSE(NeedsLiveClaim(*AVolume({For("uid"), Phase("Released")}), nullptr));
  EXPECT_FALSE(NeedsLiveClaim(*AVolume({For("uid")}), claim.get()));
  EXPECT_FALSE(NeedsLiveClaim(*AVolume({For("")}), nullptr));
}

TEST(PlanMigratedTo, FollowsTheProvisionerWhereThereIsOne) {
  const auto old = Annotated(annotation::kMigratedTo, "old");
  const auto beta = Annotated(annotation::kBetaProvisioner, "kubernetes.io/cinder");
  EXPECT_EQ(PlanMigratedTo(*AVolume({old})), "old");
  EXPECT_EQ(PlanMigratedTo(*AVolume({old, ProvisionedBy("a/b")})), "");
  EXPECT_EQ(PlanMigratedTo(*AVolume({ProvisionedBy("kubernetes.io/gce-pd")})),
            "pd.csi.storage.gke.io");
  EXPECT_EQ(PlanMigratedTo(*AClaim({old, beta})), "cinder.csi.openstack.org");
  EXPECT_EQ(PlanMigratedTo(*AClaim({old, beta, Annotated(annotation::kProvisioner, "a/b")})), "");
}

TEST(PlanFinalizers, TouchesOnlyThoseOfInTreeVolumes) {
  const Symbol own = "kubernetes.io/pv-controller";
  const Symbol external = "external-provisioner.volume.kubernetes.io/finalizer";
  const auto rbd = ProvisionedBy("kubernetes.io/rbd");
  struct Case {
    Edits<Volume> volume;
    SharedList<Symbol> before;
    SharedList<Symbol> after;
  };
  for (Case one : std::vector<Case>{
           {{}, {own, external}, {own, external}},
           {{ProvisionedBy("a/b")}, {own, external}, {own, external}},
           {{ProvisionedBy("kubernetes.io/aws-ebs"), Policy("Delete")},
            {own, external},
            {external}},
           {{rbd, Policy("Delete")}, {external, "x"}, {"x", own}},
           {{rbd, Policy("Delete"), Terminating()}, {"x"}, {"x"}},
           {{rbd}, {own, "x", external}, {"x"}},
       }) {
    one.volume.emplace_back([&](Volume& volume) { volume.meta.finalizers = one.before; });
    EXPECT_EQ(Join(PlanFinalizers(*AVolume(one.volume)), " "), Join(one.after, " "));
  }
}

}  // namespace
}  // namespace skiff::controller::binder
