#include "pkg/controller/services/servicecidr/controller.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller::servicecidr {
namespace {

using api::ServiceCidr;
using ServiceCidrs = std::vector<api::Ptr<ServiceCidr>>;

// Also the field manager, and the source of Events.
constexpr std::string_view kName = "service-cidr-controller";
constexpr std::string_view kFinalizer = "networking.k8s.io/service-cidr-finalizer";
constexpr int kWorkers = 5;
// By then every API server has stopped allocating from a deleted range.
constexpr Duration kGrace = 10s;
// Each pass over a terminating range lists all addresses.
constexpr Duration kGatherAddresses = 500ms;
// The cache shows no change of an address's labels, nor an address that came and went unseen.
constexpr Duration kBlockedRecheck = 10min;

struct Readiness {
  std::string_view status;
  std::string_view reason;
  std::string_view message;
};
constexpr Readiness kReady{"True", "", "Kubernetes Service CIDR is ready"};
constexpr Readiness kBlocked{"False", "Terminating",
                             "There are still IPAddresses referencing the ServiceCIDR, please "
                             "remove them or create a new ServiceCIDR"};

std::vector<api::Cidr> RangesOf(const ServiceCidr& object) {
  std::vector<api::Cidr> ranges;
  for (const Symbol& text : object.cidrs) {
    if (const std::optional<api::Cidr> range = api::Cidr::Parse(text)) ranges.push_back(*range);
  }
  return ranges;
}

// No Service gets a range's first address, or in IPv4 its last.
bool Offers(const std::vector<api::Cidr>& ranges, const api::Cidr& address) {
  return std::ranges::any_of(ranges, [&](const api::Cidr& range) {
    return range.Contains(address) && address.first != range.first &&
           (range.ipv6 || address.first != range.last());
  });
}

// Under the empty key.
std::vector<cache::IndexKey> IfTerminating(const ServiceCidr& object) {
  return std::vector<cache::IndexKey>(object.meta.terminating() ? 1 : 0);
}

Json Preconditions(const api::ObjectMeta& meta) {
  return Json::Object({{"uid", meta.uid}, {"resourceVersion", meta.resource_version}});
}

// Nothing if the finalizer is as wanted.
std::optional<client::Patch> PlanFinalizer(const api::ObjectMeta& meta, bool wanted) {
  if (meta.HasFinalizer(kFinalizer) == wanted) return std::nullopt;
  std::vector<Symbol> finalizers = meta.finalizers.ToVector();
  std::erase(finalizers, kFinalizer);
  if (wanted) finalizers.emplace_back(kFinalizer);
  const Json metadata = Preconditions(meta).Set("finalizers", Json::ArrayOf(finalizers));
  return client::Patch{.body = Json::Object({{"metadata", metadata}}),
                       .reason = wanted ? "it lacks its finalizer" : "no address depends on it"};
}

std::optional<client::Patch> PlanCondition(const ServiceCidr& object, const Readiness& wanted,
                                           Time now) {
  const api::ServiceCidrCondition stored{"Ready", wanted.status, wanted.reason, wanted.message};
  if (std::ranges::contains(object.conditions, stored)) return std::nullopt;
  const Json condition = Json::Object({{"type", stored.type},
                                       {"status", wanted.status},
                                       {"reason", wanted.reason},
                                       {"message", wanted.message},
                                       {"lastTransitionTime", FormatTime(now)}});
  const Json body =
      Json::Object({{"apiVersion", ServiceCidr::kResource.ApiVersion()},
                    {"kind", ServiceCidr::kResource.kind},
                    {"metadata", Preconditions(object.meta).Set("name", object.meta.name)},
                    {"status", Json::Object({{"conditions", Json::Array({condition})}})}});
  return client::Patch{.type = client::PatchType::kApply,
                       .subresource = "status",
                       .body = body,
                       .reason = StrCat("its condition Ready should be ", wanted.status),
                       .field_manager = kName};
}

// Our own earlier write causes most conflicts, and so they are not logged.
workqueue::Outcome RetryAfter(const Status& failure) {
  return workqueue::Retry{.cause = failure.IsConflict() ? Status() : failure};
}

class Protector final : public Controller {
 public:
  explicit Protector(Context& context)
      : ranges_(context.Optional<ServiceCidr>()),
        terminating_(ranges_.AddIndex("terminating", IfTerminating)),
        client_(context.client),
        events_(context.events),
        clock_(context.clock),
        loop_(context, {.name = "ipaddresses"}, kWorkers,
              std::bind_front(&Protector::Reconcile, this)) {
    loop_.Watches(ranges_, std::bind_front(&Protector::AffectedByRange, this));
    loop_.Watches(context.Optional<api::IpAddress>(),
                  std::bind_front(&Protector::AffectedByAddress, this),
                  {.on_update = [](const auto&, const auto&) { return false; },
                   .delay = kGatherAddresses,
                   .replay = false});
  }

  void Run(const std::stop_token& stop) override { loop_.Start(stop); }

 private:
  ControlLoop::Keys AffectedByRange(const ServiceCidr& changed) const {
    ControlLoop::Keys keys{changed.meta.key()};
    for (const api::Ptr<ServiceCidr>& each : terminating_.Lookup({})) {
      if (each->meta.name != changed.meta.name) keys.push_back(each->meta.key());
    }
    return keys;
  }

  ControlLoop::Keys AffectedByAddress(const api::IpAddress& address) const {
    ControlLoop::Keys keys;
    for (const api::Ptr<ServiceCidr>& each : terminating_.Lookup({})) {
      if (Dependents(*each, {}).Include(address.meta.name)) keys.push_back(each->meta.key());
    }
    return keys;
  }

  workqueue::Outcome Reconcile(const workqueue::Key& key, const std::stop_token& stop) {
    api::Ptr<ServiceCidr> object = ranges_.Find(key);
    if (!object) return workqueue::Settled{};
    return object->meta.terminating() ? Release(object->meta, stop) : Protect(object, stop);
  }

  workqueue::Outcome Protect(api::Ptr<ServiceCidr>& object, const std::stop_token& stop) {
    Status status = Send(object, PlanFinalizer(object->meta, true), stop);
    if (!status.ok()) return RetryAfter(status);
    status = Send(object, PlanCondition(*object, kReady, clock_.WallNow()), stop);
    if (status.ok()) return workqueue::Settled{};
    if (!status.IsConflict() && !status.IsNotFound()) {
      events_.Record({.object = api::ReferenceTo(ServiceCidr::kResource, object->meta),
                      .type = client::kWarning,
                      .reason = "KubernetesServiceCIDRError",
                      .message = "The ServiceCIDR Status can not be set to Ready=True"});
    }
    return RetryAfter(status);
  }

  // Decides from live lists alone. Only those from after the grace prove that it can go.
  workqueue::Outcome Release(const api::ObjectMeta& cached, const std::stop_token& stop) {
    const Time began = clock_.WallNow();
    const Result<ServiceCidrs> all = client_.List<ServiceCidr>({}, stop);
    if (!all) return RetryAfter(all.error());
    const auto live = std::ranges::find_if(*all, [&](const api::Ptr<ServiceCidr>& each) {
      return each->meta.uid == cached.uid && each->meta.terminating();
    });
    if (live == all->end()) return workqueue::Settled{};
    api::Ptr<ServiceCidr> object = *live;

    const Result<bool> needed = AnyExists(Dependents(*object, *all), stop);
    if (!needed) return RetryAfter(needed.error());
    if (*needed) {
      const Status status = Send(object, PlanCondition(*object, kBlocked, began), stop);
      return status.ok() ? workqueue::Revisit{kBlockedRecheck} : RetryAfter(status);
    }
    const std::optional<client::Patch> release = PlanFinalizer(object->meta, false);
    const Time due = *object->meta.deletion_time + std::chrono::ceil<Time::duration>(kGrace);
    if (release && began < due) {
      return workqueue::Revisit{std::min<Time::duration>(due - began, 1min)};
    }
    const Status status = Send(object, release, stop);
    return status.ok() ? workqueue::Settled{} : RetryAfter(status);
  }

  Result<bool> AnyExists(const Dependents& dependents, const std::stop_token& stop) {
    bool found = false;
    const auto look = [&](const api::Ptr<api::Object>& address) {
      found = found || dependents.Include(address->meta.name);
      return nullptr;
    };
    for (const api::Cidr& range : dependents.ranges()) {
      const std::string labels = StrCat(
          "ipaddress.kubernetes.io/managed-by=ipallocator.k8s.io,ipaddress.kubernetes.io/"
          "ip-family=",
          range.family());
      const auto list = client_.ListMetadata(api::IpAddress::kResource,
                                             {.selection = {.labels = labels}, .keep = look}, stop);
      if (!list) return list.error();
      if (found) break;
    }
    return found;
  }

  // Replaces `object` by what was stored.
  Status Send(api::Ptr<ServiceCidr>& object, const std::optional<client::Patch>& patch,
              const std::stop_token& stop) {
    if (!patch) return {};
    const auto stored = client_.SendPatch<ServiceCidr>(object->meta.key(), *patch, stop);
    if (stored && *stored) object = *stored;
    return stored.status();
  }

  const cache::Lister<ServiceCidr> ranges_;
  const cache::Index<ServiceCidr> terminating_;
  client::Client& client_;
  client::EventRecorder& events_;
  Clock& clock_;
  ControlLoop loop_;
};

}  // namespace

Dependents::Dependents(const ServiceCidr& leaving, const ServiceCidrs& all)
    : own_(RangesOf(leaving)) {
  for (const api::Ptr<ServiceCidr>& other : all) {
    if (!other->meta.terminating()) others_.append_range(RangesOf(*other));
  }
}

bool Dependents::Include(std::string_view address) const {
  const std::optional<api::Cidr> parsed = api::Cidr::OfAddress(address);
  return parsed && Offers(own_, *parsed) && !Offers(others_, *parsed);
}

Definition Define() {
  const std::string_view group = "networking.k8s.io";
  return {.name = kName,
          .client_name = "service-cidrs-controller",
          .event_source = kName,
          .create = Create<Protector>,
          .rights = {ToWatch(group, {"ipaddresses", "servicecidrs"}),
                     {group, {"servicecidrs", "servicecidrs/status"}, {"patch"}},
                     ToRecordEvents()}};
}

}  // namespace skiff::controller::servicecidr
