#include "pkg/controller/storage/resourceclaim/provider.h"

#include "pkg/client/dynamic.h"
#include "pkg/controller/storage/live.h"
#include "pkg/controller/storage/pod_claims.h"

namespace skiff::controller::resourceclaim {
namespace {

// By `{namespace, claim}` and by `{namespace, "", template}`.
std::vector<cache::IndexKey> NamedBy(const api::Pod& pod) {
  std::vector<cache::IndexKey> keys;
  for (const api::PodResourceClaim& entry : pod.resource_claims) {
    if (!ClaimNameOf(entry).empty()) keys.push_back({pod.meta.ns, ClaimNameOf(entry)});
    if (!entry.template_name.empty()) keys.push_back({pod.meta.ns, {}, entry.template_name});
  }
  return keys;
}

Status TemplateMissing(const api::PodResourceClaim& entry) {
  return Failed(StrCat("resource claim template \"", entry.template_name,
                       "\": resourceclaimtemplate.resource.k8s.io \"", entry.template_name,
                       "\" not found"));
}

}  // namespace

Provider::Provider(Context& context, Overlay<api::Pod>& pods, Overlay<Claim>& claims)
    : client_(context.client),
      reader_(context.reader),
      events_(context.events),
      metrics_(context.metrics),
      pods_(pods),
      claims_(claims),
      templates_(context.Optional<Template>()),
      pods_by_name_(pods_.cache().AddIndex("resource claim", &NamedBy)) {}

std::vector<api::Ptr<api::Pod>> Provider::PodsOfClaim(const api::ObjectMeta& claim) const {
  return pods_by_name_.Lookup({claim.ns, claim.name});
}

std::vector<api::Ptr<api::Pod>> Provider::PodsOfTemplate(const api::ObjectKey& key) const {
  return pods_by_name_.Lookup({key.ns, {}, key.name});
}

workqueue::Outcome Provider::Reconcile(const api::ObjectKey& key, const std::stop_token& stop) {
  const api::Ptr<api::Pod> pod = pods_.Find(key);
  if (!pod || pod->meta.terminating() || IsDone(*pod)) return workqueue::Settled{};
  // The server may lack these resources.
  if (!claims_.cache().informer()->HasSynced() || !templates_.informer()->HasSynced())
    return workqueue::Retry{.max_delay = kRecordPatience};
  const Status status = EnsureClaims(*pod, stop);
  return workqueue::SettledIfOk(status.ok() ? Reserve(*pod, stop) : status);
}

void Provider::Doubt(const Symbol& pod_uid) {
  const MutexLock lock(mutex_);
  doubts_[pod_uid] = ++last_doubt_;
}

void Provider::Forget(const Symbol& pod_uid) {
  const MutexLock lock(mutex_);
  doubts_.erase(pod_uid);
}

bool Provider::InDoubt(const Symbol& pod_uid) {
  const MutexLock lock(mutex_);
  return doubts_.contains(pod_uid);
}

// One list serves all pods of the template, or a takeover would list once for each of them.
Status Provider::ListLive(const api::ObjectKey& claim_template, const std::stop_token& stop) {
  MutexLock lock(mutex_);
  const std::uint64_t last_settled = last_doubt_;
  lock.Unlock();
  const auto remember = [&](const api::Ptr<Claim>& claim) {
    if (PodOf(*claim) != nullptr) (void)claims_.Record(claim);
  };
  Status listed = storage::VisitLive<Claim>(client_, {.ns = claim_template.ns}, remember, stop);
  if (!listed.ok()) return listed;
  const std::vector<api::Ptr<api::Pod>> pods = PodsOfTemplate(claim_template);
  lock.Lock();
  for (const api::Ptr<api::Pod>& pod : pods) {
    const auto doubt = doubts_.find(pod->meta.uid);
    if (doubt != doubts_.end() && doubt->second <= last_settled) doubts_.erase(doubt);
  }
  return {};
}

api::Ptr<Claim> Provider::FindClaim(const api::Pod& pod, const Entry& entry) {
  return claims_.Find({.ns = pod.meta.ns, .name = ClaimNameOf(entry)});
}

api::Ptr<Claim> Provider::FindOwn(const api::Pod& pod, const Entry& entry) {
  api::Ptr<Claim> found;
  for (const api::Ptr<Claim>& claim : claims_.Lookup(ControlledBy(pod.meta))) {
    if (claim->meta.name == entry.recorded_claim_name) return claim;
    if (claim->pod_entry == entry.name) found = claim;
  }
  return found;
}

Status Provider::EnsureClaims(const api::Pod& pod, const std::stop_token& stop) {
  Json records = Json::Array();
  for (const Entry& entry : pod.resource_claims) {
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

Result<api::Ptr<Claim>> Provider::AdoptOrCreate(const api::Pod& pod, const Entry& entry,
                                                const std::stop_token& stop) {
  const api::ObjectKey claim_template{.ns = pod.meta.ns, .name = entry.template_name};
  const bool misses_recorded = entry.recorded && !FindClaim(pod, entry);
  // Asked before FindOwn: another pod's list may end the doubt, and bring the claim, in between.
  const bool in_doubt = misses_recorded || InDoubt(pod.meta.uid);
  if (!misses_recorded) {
    if (api::Ptr<Claim> own = FindOwn(pod, entry)) return own;
    if (!templates_.Find(claim_template)) return TemplateMissing(entry);
  }
  if (in_doubt) {
    if (Status listed = ListLive(claim_template, stop); !listed.ok()) return listed;
    if (api::Ptr<Claim> own = FindOwn(pod, entry)) return own;
  }
  return Create(pod, entry, stop);
}

Result<api::Ptr<Claim>> Provider::Create(const api::Pod& pod, const Entry& entry,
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
  auto created = claims_.Record(client::DynamicClient(client_).Create<Claim>(
      {.ns = pod.meta.ns, .name = prefix}, claim.ToJson(),
      StrCat("the pod ", pod.meta.name, " needs a claim for ", entry.name), stop));
  if (LeavesDoubt(created.status())) Doubt(pod.meta.uid);
  if (!client_.dry_run()) CountCreation(claim, created.has_value());
  if (!created) return created.error().In("create ResourceClaim ");
  return created;
}

void Provider::CountCreation(const JsonValue& claim, bool succeeded) {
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

Status Provider::Reserve(const api::Pod& pod, const std::stop_token& stop) {
  for (const Entry& entry : pod.resource_claims) {
    const api::Ptr<Claim> claim = FindClaim(pod, entry);
    if (!claim || !NeedsReservation(pod, entry, *claim)) continue;
    std::vector<api::Reservation> reservations = claim->reservations.ToVector();
    reservations.push_back({.resource = "pods", .name = pod.meta.name, .uid = pod.meta.uid});
    const client::Patch patch{.subresource = "status",
                              .body = ReservationsPatch(*claim, reservations, false),
                              .reason = StrCat("the pod ", pod.meta.name, " uses it")};
    const auto written = claims_.Record(client_.SendPatch<Claim>(claim->meta.key(), patch, stop));
    if (!written) return written.error();
  }
  return {};
}

}  // namespace skiff::controller::resourceclaim
