#include "pkg/controller/storage/protection/controller.h"

#include <array>
#include <unordered_map>

#include "pkg/api/storage/classes.h"
#include "pkg/base/mutex.h"
#include "pkg/controller/conflicts.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/storage/editor.h"

namespace skiff::controller::protection {
namespace {

using storage::Claim;
using storage::Volume;
using Keys = ControlLoop::Keys;

constexpr std::string_view kClaimFinalizer = "kubernetes.io/pvc-protection";
// A user that the cache lacks may come and go without an event.
constexpr Duration kUncachedUserPoll = 30s;

enum class Use : std::uint8_t { kNone, kCached, kUncached };

// The part of a controller that is the same for each kind. `Users` has:
//   kFinalizer, kQueue
//   Users(context, objects)
//   Wire(loop)                          queues an object when one of its users changes
//   Result<Use> Find(object, stop)      for a terminating object
//   Forget(key)                         for any other
template <class T, class Users>
class Protector final : public Controller {
 public:
  explicit Protector(Context& context)
      : client_(context.client),
        objects_(context),
        users_(context, objects_.cache()),
        loop_(context, {.name = Users::kQueue}, 1, std::bind_front(&Protector::Reconcile, this)) {
    loop_.For(objects_.cache());
    users_.Wire(loop_);
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    Use use = Use::kNone;
    const Status status = RetryOnConflict([&](bool) { return Sync(key, use, stop); });
    if (status.ok() && use == Use::kUncached) return workqueue::Revisit{kUncachedUserPoll};
    return workqueue::SettledIfOk(status);
  }

  Status Sync(const workqueue::Key& key, Use& use, const std::stop_token& stop) {
    const api::Ptr<T> object = objects_.Find(key);
    const Step step = object ? PlanStep(object->meta, Users::kFinalizer) : Step::kNone;
    if (step != Step::kLetGoUnlessInUse) users_.Forget(key);
    if (step == Step::kNone) return {};
    std::vector<Symbol> finalizers = object->meta.finalizers.ToVector();
    if (step == Step::kProtect) {
      finalizers.emplace_back(Users::kFinalizer);
    } else {
      const Result<Use> found = users_.Find(*object, stop);
      use = found.value_or(Use::kNone);
      if (!found || use != Use::kNone) return found.status();
      std::erase(finalizers, Users::kFinalizer);
    }
    return storage::Editor<T>(client_, objects_, object, stop)
        .Put(
            [&](JsonValue& json) {
              json.Edit("metadata").Set("finalizers", Json::ArrayOf(finalizers));
            },
            step == Step::kProtect ? "it is not protected" : "it is deleted, and not in use");
  }

  client::Client& client_;
  Overlay<T> objects_;
  Users users_;
  ControlLoop loop_;
};

struct VolumeUsers {
  static constexpr std::string_view kFinalizer = "kubernetes.io/pv-protection";
  static constexpr const char* kQueue = "pvprotection";

  VolumeUsers(Context& /*context*/, const cache::Lister<Volume>& /*volumes*/) {}
  static void Wire(ControlLoop& /*loop*/) {}
  static void Forget(const api::ObjectKey& /*key*/) {}
  static Result<Use> Find(const Volume& volume, const std::stop_token& /*stop*/) {
    return IsInUse(volume) ? Use::kCached : Use::kNone;
  }
};

class ClaimUsers {
 public:
  static constexpr std::string_view kFinalizer = kClaimFinalizer;
  static constexpr const char* kQueue = "pvcprotection";

  ClaimUsers(Context& context, const cache::Lister<Claim>& claims)
      : client_(context.client),
        pods_(context.Require<api::Pod>()),
        pods_by_claim_(storage::IndexPodsByClaim(pods_)),
        leaving_(claims.AddIndex("leaving", [](const Claim& claim) -> std::vector<cache::IndexKey> {
          if (PlanStep(claim.meta, kClaimFinalizer) != Step::kLetGoUnlessInUse) return {};
          return {{.first = claim.meta.ns}};
        })) {}

  void Wire(ControlLoop& loop) const {
    loop.Watches(pods_, &storage::ClaimsOf,
                 {.on_update = Changed(&api::Pod::node_name, &api::Pod::deletion_grace_seconds,
                                       &api::ObjectMeta::deletion_time),
                  .replay = false});
  }

  void Forget(const api::ObjectKey& key) {
    const MutexLock lock(mutex_);
    cleared_.erase(key);
  }

  Result<Use> Find(const Claim& claim, const std::stop_token& stop) {
    const api::ObjectKey key = claim.meta.key();
    if (IsUsedInCache(claim)) {
      Forget(key);
      return Use::kCached;
    }
    if (TakeClearance(claim)) return Use::kNone;
    if (Status listed = JudgeNamespace(claim, stop); !listed.ok()) return listed;
    return TakeClearance(claim) ? Use::kNone : Use::kUncached;
  }

 private:
  bool IsUsedInCache(const Claim& claim) const {
    return std::ranges::any_of(pods_by_claim_.Lookup(storage::ByKey(claim.meta.key())),
                               [&](const api::Ptr<api::Pod>& pod) { return Uses(*pod, claim); });
  }

  bool TakeClearance(const Claim& claim) {
    const MutexLock lock(mutex_);
    const auto uid = cleared_.extract(claim.meta.key());
    return uid && uid.mapped() == claim.meta.uid;
  }

  // One list speaks for every claim that was terminating before it was sent.
  Status JudgeNamespace(const Claim& asked, const std::stop_token& stop) {
    const std::vector<api::Ptr<Claim>> leaving = leaving_.Lookup({.first = asked.meta.ns});
    std::unordered_map<api::ObjectKey, const Claim*> unused;
    for (const api::Ptr<Claim>& claim : leaving) {
      if (!IsUsedInCache(*claim)) unused[claim->meta.key()] = claim.get();
    }
    unused[asked.meta.key()] = &asked;
    const auto strike_out = [&](const api::Ptr<api::Pod>& pod) {
      for (const api::ObjectKey& key : storage::ClaimsOf(*pod)) {
        const auto claim = unused.find(key);
        if (claim != unused.end() && Uses(*pod, *claim->second)) unused.erase(claim);
      }
    };
    Status status = storage::VisitLive<api::Pod>(client_, {.ns = asked.meta.ns}, strike_out, stop);
    if (!status.ok()) return status;
    const MutexLock lock(mutex_);
    for (const api::Ptr<Claim>& claim : leaving) cleared_.erase(claim->meta.key());
    for (const auto& [key, claim] : unused) cleared_[key] = claim->meta.uid;
    return {};
  }

  client::Client& client_;
  const cache::Lister<api::Pod> pods_;
  const cache::Index<api::Pod> pods_by_claim_;
  const cache::Index<Claim> leaving_;  // By `{namespace}`.
  Mutex mutex_;
  // The UIDs of claims that a list found unused. Each serves its claim's next pass only.
  std::unordered_map<api::ObjectKey, Symbol> cleared_ GUARDED_BY(mutex_);
};

std::vector<Symbol> ClassesOf(const Claim& claim) { return claim.AttributesClasses(); }
std::vector<Symbol> ClassesOf(const Volume& volume) {
  if (volume.attributes_class.empty()) return {};
  return {volume.attributes_class};
}

// Volumes or claims, as users of attributes classes.
template <class T>
class ClassUsersOfKind {
 public:
  explicit ClassUsersOfKind(Context& context)
      : client_(context.client),
        users_(context.Require<T>()),
        by_class_(users_.AddIndex("attributes class", [](const T& user) {
          std::vector<cache::IndexKey> keys;
          for (const Symbol& name : ClassesOf(user)) keys.push_back({.first = name});
          return keys;
        })) {}

  void Wire(ControlLoop& loop) const {
    const auto classes = [](const T& user) {
      Keys keys;
      for (const Symbol& name : ClassesOf(user)) keys.push_back({.name = name});
      return keys;
    };
    const auto differ = [](const T& a, const T& b) { return ClassesOf(a) != ClassesOf(b); };
    loop.Watches(users_, classes, {.on_update = differ, .replay = false});
  }

  bool IsCached(const Symbol& name) const { return by_class_.Count({.first = name}) > 0; }

  Result<Use> FindLive(const Symbol& name, const std::stop_token& stop) const {
    Use use = Use::kNone;
    const auto look = [&](const api::Ptr<T>& user) {
      if (std::ranges::contains(ClassesOf(*user), name)) use = Use::kUncached;
    };
    if (Status listed = storage::VisitLive<T>(client_, {}, look, stop); !listed.ok()) return listed;
    return use;
  }

 private:
  client::Client& client_;
  const cache::Lister<T> users_;
  const cache::Index<T> by_class_;
};

class ClassUsers {
 public:
  static constexpr std::string_view kFinalizer = "kubernetes.io/vac-protection";
  static constexpr const char* kQueue = "vacprotection";

  ClassUsers(Context& context, const cache::Lister<api::VolumeAttributesClass>& /*classes*/)
      : volumes_(context), claims_(context) {
    storage::MakeOptional<api::VolumeAttributesClass>(context);
  }

  void Wire(ControlLoop& loop) const {
    volumes_.Wire(loop);
    claims_.Wire(loop);
  }
  static void Forget(const api::ObjectKey& /*key*/) {}

  Result<Use> Find(const api::VolumeAttributesClass& wanted, const std::stop_token& stop) const {
    const Symbol& name = wanted.meta.name;
    if (volumes_.IsCached(name) || claims_.IsCached(name)) return Use::kCached;
    // Claims first: between the two lists, one may hand its class to a new volume and go.
    Result<Use> use = claims_.FindLive(name, stop);
    return use && *use == Use::kNone ? volumes_.FindLive(name, stop) : use;
  }

 private:
  const ClassUsersOfKind<Volume> volumes_;
  const ClassUsersOfKind<Claim> claims_;
};

}  // namespace

Step PlanStep(const api::ObjectMeta& meta, std::string_view finalizer) {
  if (meta.terminating() != meta.HasFinalizer(finalizer)) return Step::kNone;
  return meta.terminating() ? Step::kLetGoUnlessInUse : Step::kProtect;
}

bool IsInUse(const Volume& volume) {
  constexpr auto kUnused =
      std::to_array<std::string_view>({"", "Pending", "Available", "Released", "Failed"});
  return !std::ranges::contains(kUnused, volume.phase.view());
}

bool Uses(const api::Pod& pod, const Claim& claim) {
  if (pod.node_name.empty()) return false;
  const bool shut_down = pod.meta.terminating() && pod.deletion_grace_seconds == 0;
  return std::ranges::any_of(pod.volumes, [&](const api::PodVolume& volume) {
    if (!volume.is_claim() || volume.source != claim.meta.name) return false;
    return volume.kind == api::PodVolume::Kind::kClaim ||
           (!shut_down && IsControlledBy(claim.meta, pod.meta));
  });
}

Definition DefineForVolumes() {
  return {.name = "persistentvolume-protection-controller",
          .alias = "pv-protection",
          .client_name = "pv-protection-controller",
          .qps_factor = storage::kRequestsPerWrite,
          .burst_factor = storage::kRequestsPerWrite,
          .create = &Create<Protector<Volume, VolumeUsers>>,
          .rights = {ToWatch("", {"persistentvolumes"}),
                     {"", {"persistentvolumes"}, {"get", "update"}}}};
}

Definition DefineForClaims() {
  return {.name = "persistentvolumeclaim-protection-controller",
          .alias = "pvc-protection",
          .client_name = "pvc-protection-controller",
          .qps_factor = storage::kRequestsPerWrite,
          .burst_factor = storage::kRequestsPerWrite,
          .create = &Create<Protector<Claim, ClaimUsers>>,
          .rights = {ToWatch("", {"persistentvolumeclaims", "pods"}),
                     {"", {"pods"}, {"list"}},
                     {"", {"persistentvolumeclaims"}, {"get", "update"}}}};
}

Definition DefineForAttributesClasses() {
  return {.name = "volumeattributesclass-protection-controller",
          .client_name = "volumeattributesclass-protection-controller",
          .create = &Create<Protector<api::VolumeAttributesClass, ClassUsers>>,
          .rights = {ToWatch("", {"persistentvolumes", "persistentvolumeclaims"}),
                     ToWatch("storage.k8s.io", {"volumeattributesclasses"}),
                     {"", {"persistentvolumes", "persistentvolumeclaims"}, {"list"}},
                     {"storage.k8s.io", {"volumeattributesclasses"}, {"get", "update"}}}};
}

}  // namespace skiff::controller::protection
