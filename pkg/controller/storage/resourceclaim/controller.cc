#include "pkg/controller/storage/resourceclaim/controller.h"

#include <atomic>
#include <unordered_set>

#include "pkg/base/lru.h"
#include "pkg/base/mutex.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/control_loop.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/pod_claims.h"
#include "pkg/controller/storage/resourceclaim/plan.h"

namespace skiff::controller::resourceclaim {
namespace {

using Keys = ControlLoop::Keys;
using IndexKeys = std::vector<cache::IndexKey>;
using Template = api::ResourceClaimTemplate;

constexpr int kWorkers = 50;
constexpr size_t kRememberedDeletions = 1000;

// The queue has the keys of claims, and with this before their names those of pods.
constexpr std::string_view kPodPrefix = "pod/";

workqueue::Key PodKey(const Symbol& ns, const Symbol& name) {
  return {.ns = ns, .name = StrCat(kPodPrefix, name)};
}

// By `{namespace, claim}` and by `{namespace, "", template}`.
IndexKeys NamedBy(const api::Pod& pod) {
  IndexKeys keys;
  for (const api::PodResourceClaim& entry : pod.resource_claims) {
    if (!ClaimNameOf(entry).empty()) keys.push_back({pod.meta.ns, ClaimNameOf(entry)});
    if (!entry.template_name.empty()) keys.push_back({pod.meta.ns, {}, entry.template_name});
  }
  return keys;
}

// By `{namespace, pod}`: those that it is reserved for, and the one that it was made for.
IndexKeys PodsOf(const Claim& claim) {
  IndexKeys keys;
  for (const api::Reservation& reservation : claim.reservations) {
    if (reservation.is_for_pod()) keys.push_back({claim.meta.ns, reservation.name});
  }
  if (const api::OwnerReference* pod = PodOf(claim)) keys.push_back({claim.meta.ns, pod->name});
  return keys;
}

Json Preconditions(const api::ObjectMeta& meta) {
  return Json::Object({{"uid", meta.uid}, {"resourceVersion", meta.resource_version}});
}

Json ListOf(const std::vector<api::Reservation>& reservations) {
  Json list = Json::Array();
  for (const api::Reservation& reservation : reservations) list.Append(api::ToJson(reservation));
  return reservations.empty() ? Json(nullptr) : list;
}

class ResourceClaims final : public Controller {
 public:
  explicit ResourceClaims(Context& context)
      : client_(context.client),
        reader_(context.reader),
        events_(context.events),
        metrics_(context.metrics),
        pods_(context),
        claims_(context, kControllerIndex, &ControllerKey,
                {.on_overdue = std::bind_front(&ResourceClaims::OnOverdue, this)}),
        templates_(context.Optional<Template>()),
        pods_by_name_(pods_.cache().AddIndex("resource claim", &NamedBy)),
        claims_by_pod_(claims_.cache().AddIndex("pod", &PodsOf)),
        reporting_(metrics_.OnScrape(std::bind_front(&ResourceClaims::Report, this))),
        loop_(context, {.name = "resource_claim"}, kWorkers,
              std::bind_front(&ResourceClaims::Reconcile, this)) {
    storage::MakeOptional<Claim>(context);
    pods_.cache().AddHandler([this](const api::Pod* before, const api::Pod* after) {
      if (after != nullptr || before->resource_claims.empty()) return;
      claims_.Forget(ControlledBy(before->meta));
      const MutexLock lock(mutex_);
      deleted_.Put(before->meta.uid, true);
      in_doubt_.erase(before->meta.uid);
    });
    loop_.Watches(
        pods_.cache(), std::bind_front(&ResourceClaims::KeysOfPod, this),
        {.on_update = Changed(&api::Pod::resource_claims, &api::Pod::node_name, &IsDone)});
    loop_.For(claims_.cache());
    loop_.Watches(
        claims_.cache(),
        [this](const Claim& claim) { return PodsUnder({claim.meta.ns, claim.meta.name}); },
        {.replay = false});
    loop_.Watches(
        templates_,
        [this](const Template& each) { return PodsUnder({each.meta.ns, {}, each.meta.name}); },
        {.replay = false});
  }

  void Run(const std::stop_token& stop) override {
    // An earlier leader's creation may still have been under way.
    for (const api::Ptr<api::Pod>& pod : pods_.cache().List()) {
      if (!pod->resource_claims.empty()) SetDoubt(pod->meta.uid, true);
    }
    leading_ = true;
    loop_.Start(stop);
  }

 private:
  // What is known of the pod with some UID.
  enum class Fate : std::uint8_t { kLives, kLivesUncached, kDone, kReplaced, kGone };

  Keys KeysOfPod(const api::Pod& pod) const {
    Keys keys;
    if (!pod.resource_claims.empty()) keys.push_back(PodKey(pod.meta.ns, pod.meta.name));
    for (const api::Ptr<Claim>& claim : claims_by_pod_.Lookup({pod.meta.ns, pod.meta.name}))
      keys.push_back(claim->meta.key());
    return keys;
  }

  Keys PodsUnder(const cache::IndexKey& key) const {
    Keys keys;
    for (const api::Ptr<api::Pod>& pod : pods_by_name_.Lookup(key))
      keys.push_back(PodKey(pod->meta.ns, pod->meta.name));
    return keys;
  }

  // A claim that we remember may have gone during a break in the watch.
  void OnOverdue(const Group& owner) {
    const api::Ptr<api::Pod> pod = pods_.cache().Find({.ns = owner.first, .name = owner.second});
    if (pod && pod->meta.uid == owner.third) {
      SetDoubt(owner.third, true);
      loop_.queue().AddAfter(PodKey(owner.first, owner.second), 1s);
    }
    claims_.Forget(owner);
  }

  // Returns whether it was in doubt.
  bool SetDoubt(const Symbol& pod_uid, bool doubt) {
    const MutexLock lock(mutex_);
    return doubt ? !in_doubt_.insert(pod_uid).second : in_doubt_.erase(pod_uid) > 0;
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    const std::string_view name = key.name;
    if (!name.starts_with(kPodPrefix)) return ReconcileClaim(key, stop);
    const auto pod = pods_.Find({.ns = key.ns, .name = name.substr(kPodPrefix.size())});
    if (!pod || pod->meta.terminating() || IsDone(*pod)) return workqueue::Settled{};
    // The server may lack these resources.
    if (!claims_.cache().informer()->HasSynced() || !templates_.informer()->HasSynced())
      return workqueue::Retry{.max_delay = kRecordPatience};
    const Status status = EnsureClaims(*pod, stop);
    return workqueue::SettledIfOk(status.ok() ? Reserve(*pod, stop) : status);
  }

  api::Ptr<Claim> FindClaim(const api::Pod& pod, const api::PodResourceClaim& entry) {
    return claims_.Find({.ns = pod.meta.ns, .name = ClaimNameOf(entry)});
  }

  Status EnsureClaims(const api::Pod& pod, const std::stop_token& stop) {
    Json records = Json::Array();
    for (const api::PodResourceClaim& entry : pod.resource_claims) {
      if (!NeedsClaim(pod, entry, FindClaim(pod, entry).get())) continue;
      const Result<api::Ptr<Claim>> claim = AdoptOrCreate(pod, entry, stop);
      if (!claim && claim.error().fault() != Fault::kCancelled) {
        events_.Record(
            {.object = api::ReferenceTo(api::Pod::kResource, pod.meta),
             .type = client::kWarning,
             .reason = "FailedResourceClaimCreation",
             .message = StrCat("PodResourceClaim ", entry.name, ": ", claim.error().message())});
      }
      if (!claim) return claim.error();
      if (!*claim || (*claim)->meta.name == entry.recorded_claim_name) continue;
      records.Append(
          Json::Object({{"name", entry.name}, {"resourceClaimName", (*claim)->meta.name}}));
    }
    if (records == Json::Array()) return {};
    // The list merges by name, so the other records stay.
    const client::Patch patch{
        .type = client::PatchType::kStrategic,
        .subresource = "status",
        .body = Json::Object({{"metadata", Json::Object({{"uid", pod.meta.uid}})},
                              {"status", Json::Object({{"resourceClaimStatuses", records}})}}),
        .reason = "it has new resource claims"};
    return pods_.Record(client_.SendPatch<api::Pod>(pod.meta.key(), patch, stop)).status();
  }

  // Null in a dry run.
  Result<api::Ptr<Claim>> AdoptOrCreate(const api::Pod& pod, const api::PodResourceClaim& entry,
                                        const std::stop_token& stop) {
    const bool misses_recorded = entry.recorded && !FindClaim(pod, entry);
    if (api::Ptr<Claim> own = misses_recorded ? nullptr : FindOwn(pod, entry)) return own;
    if (!misses_recorded && !templates_.Find({.ns = pod.meta.ns, .name = entry.template_name}))
      return TemplateMissing(entry);
    if (SetDoubt(pod.meta.uid, false) || misses_recorded) {
      const auto remember = [&](const api::Ptr<Claim>& claim) {
        if (IsControlledBy(claim->meta, pod.meta)) (void)claims_.Record(claim);
      };
      if (Status listed = storage::VisitLive<Claim>(client_, {.ns = pod.meta.ns}, remember, stop);
          !listed.ok()) {
        SetDoubt(pod.meta.uid, true);
        return listed;
      }
      if (api::Ptr<Claim> own = FindOwn(pod, entry)) return own;
    }
    return Create(pod, entry, stop);
  }

  api::Ptr<Claim> FindOwn(const api::Pod& pod, const api::PodResourceClaim& entry) {
    api::Ptr<Claim> found;
    for (const api::Ptr<Claim>& claim : claims_.Lookup(ControlledBy(pod.meta))) {
      if (claim->meta.name == entry.recorded_claim_name) return claim;
      if (claim->pod_entry == entry.name) found = claim;
    }
    return found;
  }

  static Status TemplateMissing(const api::PodResourceClaim& entry) {
    return Failed(StrCat("resource claim template \"", entry.template_name,
                         "\": resourceclaimtemplate.resource.k8s.io \"", entry.template_name,
                         "\" not found"));
  }

  Result<api::Ptr<Claim>> Create(const api::Pod& pod, const api::PodResourceClaim& entry,
                                 const std::stop_token& stop) {
    // The manager's identity may list templates, but not get them.
    const auto found = client::DynamicClient(reader_).List<Template>(
        {.ns = pod.meta.ns, .fields = StrCat("metadata.name=", entry.template_name)}, stop);
    if (!found)
      return found.error().In(StrCat("resource claim template \"", entry.template_name, '"'));
    if (found->json.empty()) return TemplateMissing(entry);

    const std::string prefix = NamePrefix(pod.meta.name, entry.name);
    JsonValue claim =
        storage::ClaimFromTemplate(Claim::kResource, found->json.front()["spec"], pod.meta);
    JsonValue& metadata = claim.Edit("metadata").Set("generateName", Json(prefix));
    metadata.Edit("annotations").Set(api::kPodClaimAnnotation, Json(entry.name));
    const auto created = claims_.Record(client::DynamicClient(client_).Create<Claim>(
        {.ns = pod.meta.ns, .name = prefix}, claim.ToJson(),
        StrCat("the pod ", pod.meta.name, " needs a claim for ", entry.name), stop));
    if (LeavesDoubt(created.status())) SetDoubt(pod.meta.uid, true);
    CountCreation(claim, created.has_value());
    if (!created) return created.error().In("create ResourceClaim ");
    return created;
  }

  void CountCreation(const JsonValue& claim, bool succeeded) {
    const JsonValue::Array* requests = claim["spec"]["devices"]["requests"].AsArray();
    const bool admin = requests != nullptr && std::ranges::any_of(*requests, [](const auto& each) {
                         return each["exactly"]["adminAccess"] == JsonValue(Json(true));
                       });
    metrics_
        .GetCounter({.name = "resourceclaim_controller_creates_total",
                     .help = "Attempts to create a ResourceClaim from a template."},
                    {{"status", succeeded ? "success" : "failure"},
                     {"admin_access", admin ? "true" : "false"}})
        .Increment();
  }

  Status Reserve(const api::Pod& pod, const std::stop_token& stop) {
    for (const api::PodResourceClaim& entry : pod.resource_claims) {
      const api::Ptr<Claim> claim = FindClaim(pod, entry);
      if (!claim || !NeedsReservation(pod, entry, *claim)) continue;
      std::vector<api::Reservation> reservations = claim->reservations.ToVector();
      reservations.push_back({.resource = "pods", .name = pod.meta.name, .uid = pod.meta.uid});
      const auto written =
          PatchStatus(*claim, Json::Object({{"reservedFor", ListOf(reservations)}}),
                      StrCat("the pod ", pod.meta.name, " uses it"), stop);
      if (!written) return written.error();
    }
    return {};
  }

  Result<api::Ptr<Claim>> PatchStatus(const Claim& claim, const Json& status, std::string reason,
                                      const std::stop_token& stop) {
    const client::Patch patch{
        .subresource = "status",
        .body = Json::Object({{"metadata", Preconditions(claim.meta)}, {"status", status}}),
        .reason = std::move(reason)};
    return claims_.Record(client_.SendPatch<Claim>(claim.meta.key(), patch, stop));
  }

  // Another UID in the cache proves nothing: it may be an earlier namesake's.
  Result<Fate> FateOf(const api::ObjectKey& key, const Symbol& uid, const std::stop_token& stop) {
    if (const auto pod = pods_.cache().Find(key); pod && pod->meta.uid == uid)
      return IsDone(*pod) ? Fate::kDone : Fate::kLives;
    {
      const MutexLock lock(mutex_);
      if (deleted_.Find(uid) != nullptr)
        return pods_.cache().Find(key) ? Fate::kReplaced : Fate::kGone;
    }
    const auto live = storage::ReadLive(pods_, key, stop);
    if (!live) return live.error();
    if (!*live) return Fate::kGone;
    if ((*live)->meta.uid != uid) return Fate::kReplaced;
    return IsDone(**live) ? Fate::kDone : Fate::kLivesUncached;
  }

  workqueue::Outcome ReconcileClaim(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<Claim> claim = claims_.Find(key);
    if (!claim) return workqueue::Settled{};
    bool uncached = false;
    std::vector<api::Reservation> remaining;
    for (const api::Reservation& reservation : claim->reservations) {
      const Result<Fate> fate =
          reservation.is_for_pod()
              ? FateOf({.ns = key.ns, .name = reservation.name}, reservation.uid, stop)
              : Fate::kLives;
      if (!fate) return workqueue::Retry{.cause = fate.error()};
      uncached = uncached || *fate == Fate::kLivesUncached;
      if (*fate == Fate::kLives || *fate == Fate::kLivesUncached) remaining.push_back(reservation);
    }
    Status status = Free(claim, remaining, stop);
    if (status.ok() && remaining.empty()) status = DeleteIfAbandoned(*claim, stop);
    if (status.ProvesAbsent(key.name)) return workqueue::Settled{};
    // Such a pod may come and go without an event.
    if (status.ok() && uncached) return workqueue::Revisit{kRecordPatience};
    return workqueue::SettledIfOk(status);
  }

  // Keeps `claim` up with the writes.
  Status Free(api::Ptr<Claim>& claim, const std::vector<api::Reservation>& remaining,
              const std::stop_token& stop) {
    const Release release = PlanRelease(*claim, remaining.size());
    const auto follow = [&](const Result<api::Ptr<Claim>>& written) {
      if (written && *written) claim = *written;
      return written.status();
    };
    Status status;
    if (release.write_status) {
      Json changes = Json::Object({{"reservedFor", ListOf(remaining)}});
      if (release.deallocate) changes.Set("allocation", nullptr);
      status = follow(PatchStatus(*claim, changes, "pods no longer need it", stop));
    }
    if (!status.ok() || !release.unprotect) return status;
    std::vector<Symbol> finalizers = claim->meta.finalizers.ToVector();
    std::erase(finalizers, kProtection);
    const Json metadata = Preconditions(claim->meta).Set("finalizers", Json::ArrayOf(finalizers));
    const client::Patch patch{.body = Json::Object({{"metadata", metadata}}),
                              .reason = "it is not allocated"};
    return follow(claims_.Record(client_.SendPatch<Claim>(claim->meta.key(), patch, stop)));
  }

  Status DeleteIfAbandoned(const Claim& claim, const std::stop_token& stop) {
    const api::OwnerReference* owner = PodOf(claim);
    if (owner == nullptr || claim.meta.terminating()) return {};
    const api::ObjectKey pod{.ns = claim.meta.ns, .name = owner->name};
    // Without any pod of that name, it is the garbage collector's.
    if (!pods_.cache().Find(pod)) return {};
    const Result<Fate> fate = FateOf(pod, owner->uid, stop);
    if (!fate || (*fate != Fate::kDone && *fate != Fate::kReplaced)) return fate.status();
    return claims_.Delete(claim,
                          {.uid = claim.meta.uid,
                           .resource_version = claim.meta.resource_version,
                           .reason = StrCat("its pod ", pod.name, " will not run again")},
                          stop);
  }

  void Report(metrics::Scrape& scrape) const {
    if (!leading_) return;
    std::map<std::pair<bool, bool>, int> counts;
    for (const api::Ptr<Claim>& claim : claims_.cache().List())
      ++counts[{claim->allocated, claim->admin_access}];
    for (const auto& [kind, count] : counts) {
      scrape.AddGauge(
          {.name = "resourceclaim_controller_resource_claims", .help = "ResourceClaims."},
          {{"allocated", kind.first ? "true" : "false"},
           {"admin_access", kind.second ? "true" : "false"}},
          count);
    }
  }

  client::Client& client_;
  client::Client& reader_;
  client::EventRecorder& events_;
  metrics::Registry& metrics_;
  Overlay<api::Pod> pods_;
  Overlay<Claim> claims_;  // Grouped by their controller.
  const cache::Lister<Template> templates_;
  const cache::Index<api::Pod> pods_by_name_;
  const cache::Index<Claim> claims_by_pod_;

  Mutex mutex_;
  // Both by the UIDs of pods: those that may have a claim of which we do not know, and those whose
  // deletion the watch has shown.
  std::unordered_set<Symbol> in_doubt_ GUARDED_BY(mutex_);
  Lru<Symbol, bool> deleted_ GUARDED_BY(mutex_){kRememberedDeletions};

  std::atomic<bool> leading_ = false;
  const metrics::Subscription reporting_;
  ControlLoop loop_;
};

}  // namespace

Definition Define() {
  return {.name = "resourceclaim-controller",
          .alias = "resource-claim-controller",
          .client_name = "resource-claim-controller",
          .event_source = "resource_claim",
          .create = &Create<ResourceClaims>,
          .rights = {ToWatch("", {"pods"}),
                     ToWatch("resource.k8s.io", {"resourceclaims", "resourceclaimtemplates"}),
                     {"", {"pods"}, {"get"}},
                     {"", {"pods/finalizers"}, {"update"}},
                     {"", {"pods/status"}, {"patch"}},
                     {"resource.k8s.io", {"resourceclaims"}, {"list", "create", "patch", "delete"}},
                     {"resource.k8s.io", {"resourceclaims/status"}, {"patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::resourceclaim
