#include "pkg/manager/controller_set.h"

#include <glog/logging.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "pkg/client/event_sender.h"
#include "pkg/manager/reference.h"

namespace skiff::manager {
namespace {

constexpr Duration kFirstWaitReport = 2s;
constexpr Duration kLaterWaitReports = 30s;
// As long as a cold start waits for a resource that it can do without.
constexpr Duration kOptionalPatience = 30s;
constexpr Duration kFailurePoll = 100ms;
// The legacy form of discovery takes a request for each group and version.
constexpr int kDiscoveryBurstFactor = 10;

constexpr metrics::Family kRunning{
    "skiff_controller_running",
    "1 while an enabled controller works; 0 on a standby, and while it waits for its caches."};

ClientSetup Scaled(ClientSetup setup, double qps_factor, int burst_factor) {
  client::ClientOptions& options = setup.options;
  options.qps *= qps_factor;
  options.burst =
      std::min(options.burst, std::numeric_limits<int>::max() / burst_factor) * burst_factor;
  return setup;
}

}  // namespace

Result<std::unique_ptr<ControllerSet>> ControllerSet::Create(const Options& options,
                                                             std::unique_ptr<Clients> clients,
                                                             OnRestore on_restore, Clock& clock,
                                                             metrics::Registry& metrics) {
  std::unique_ptr<ControllerSet> set(
      new ControllerSet(options, std::move(clients), clock, metrics));
  if (Status added = set->AddInformers(std::move(on_restore)); !added.ok()) return added;
  for (const controller::Definition& definition : options.controllers) {
    if (Status added = set->AddController(definition); !added.ok()) return added;
  }
  return set;
}

ControllerSet::ControllerSet(const Options& options, std::unique_ptr<Clients> clients, Clock& clock,
                             metrics::Registry& metrics)
    : options_(options), clock_(clock), metrics_(metrics), clients_(std::move(clients)) {}

ControllerSet::~ControllerSet() {
  RequestStop();
  threads_.Join();
  if (informers_) informers_->Stop();
  for (const Member& member : members_) member.running->Set(0);
}

Status ControllerSet::AddInformers(OnRestore on_restore) {
  const Result<ClientSetup> typed = clients_->AsManager("shared-informers");
  if (!typed) return typed.error();
  const Result<ClientSetup> metadata = clients_->AsManager("metadata-informers");
  if (!metadata) return metadata.error();
  const Result<ClientSetup> discovery = clients_->AsManager("controller-discovery");
  if (!discovery) return discovery.error();
  informers_ = std::make_unique<cache::SharedInformerFactory>(clients_->Add(*typed),
                                                              clients_->Add(*metadata), clock_,
                                                              metrics_, options_.min_resync_period);
  informers_->OnRestore(std::move(on_restore));
  discovery_ = &clients_->Add(Scaled(*discovery, 1, kDiscoveryBurstFactor));
  return {};
}

Status ControllerSet::AddController(const controller::Definition& definition) {
  const Result<ClientSetup> manager = clients_->AsManager(definition.client_name);
  if (!manager) return manager.error();
  Result<ClientSetup> own = options_.use_service_accounts && HasOwnAccount(definition.name)
                                ? clients_->AsServiceAccount(definition.client_name)
                                : manager;
  if (!own) return own.error();
  own->options.controller = definition.name;
  const ClientSetup scaled = Scaled(*own, definition.qps_factor, definition.burst_factor);

  Member& member = members_.emplace_back(&definition);
  member.running = &metrics_.GetGauge(kRunning, {{"controller", std::string(definition.name)}});
  member.events =
      client::MakeEventSender(clients_->Add(*own), std::string(definition.event_source), clock_);
  controller::Context context{
      .name = definition.name,
      .settings = options_.values,
      .clock = clock_,
      .metrics = metrics_,
      .informers = *informers_,
      .events = *member.events,
      .client = clients_->Add(scaled),
      .reader = clients_->Add(Scaled(*manager, definition.qps_factor, definition.burst_factor)),
      .discovery = *discovery_,
      .new_client = [this, scaled]() -> client::Client& { return clients_->Add(scaled); }};
  member.controller = definition.create(context);
  member.required = std::move(context.required);
  member.asked_for = informers_->TakeAskedFor();
  return {};
}

void ControllerSet::Observe(const std::stop_token& stop) {
  informers_->Start();
  for (const Member& member : members_) {
    threads_.StartPatiently([&] { member.controller->Observe(stop_.get_token()); }, stop);
  }
}

void ControllerSet::DemandProof() {
  for (const auto& informer : informers_->All()) informer->DemandProof();
}

void ControllerSet::Lead(const std::stop_token& stop) {
  for (const Member& member : members_) threads_.StartPatiently([&] { Run(member); }, stop);
}

void ControllerSet::Run(const Member& member) {
  if (!WaitForRequired(member)) return;
  WaitForOptional(member);
  if (stop_.stop_requested()) return;
  LOG(INFO) << member.definition->name << " starts";
  member.running->Set(1);
  member.controller->Run(stop_.get_token());
}

bool ControllerSet::WaitForRequired(const Member& member) {
  const std::stop_token stop = stop_.get_token();
  Instant next_report = clock_.Now() + kFirstWaitReport;
  for (const auto& informer : member.required) {
    while (!informer->WaitForProof(stop, next_report)) {
      if (stop.stop_requested() || informer->HasEnded()) return false;
      const std::string cause = informer->health().last_error;
      LOG(WARNING) << member.definition->name << " waits for " << informer->Name()
                   << (cause.empty() ? "" : ": ") << cause;
      next_report = clock_.Now() + kLaterWaitReports;
    }
  }
  return true;
}

// One that has not synced claims nothing yet, and will not sync before it is proved current. One
// that fails is as good as absent: where that matters, the controller asks IsProved.
void ControllerSet::WaitForOptional(const Member& member) {
  const std::stop_token stop = stop_.get_token();
  const Instant deadline = clock_.Now() + kOptionalPatience;
  const bool watches_all = member.definition->watches_every_resource;
  for (const auto& informer : watches_all ? informers_->All() : member.asked_for) {
    // A cache of some of a resource's objects is another controller's, and may wait for a bookmark.
    if (watches_all && informer->Name() != informer->resource().Name()) continue;
    while ((informer->HasSynced() || informer->IsOptional()) &&
           !informer->WaitForProof(stop, clock_.Now() + kFailurePoll)) {
      if (stop.stop_requested() || informer->HasEnded() || informer->health().unserved) break;
      const std::string cause = informer->health().last_error;
      if (cause.empty() && clock_.Now() < deadline) continue;
      LOG(WARNING) << member.definition->name << " starts without a current view of "
                   << informer->Name() << (cause.empty() ? "" : ": ") << cause;
      break;
    }
  }
}

std::vector<ControllerSet::Progress> ControllerSet::ProgressOfEach() const {
  std::vector<Progress> all;
  all.reserve(members_.size());
  for (const Member& member : members_) {
    all.push_back({.definition = member.definition,
                   .running = member.running->Value() > 0,
                   .warm = member.controller->IsWarm(),
                   .caches = member.definition->watches_every_resource ? informers_->All()
                                                                       : member.asked_for});
  }
  return all;
}

std::vector<server::Check> ControllerSet::Readiness() const {
  // Anyone may ask, so the cause, which can name users and addresses, stays in the log.
  const auto synced = [](bool done) { return done ? Status() : Failed("not synced yet"); };
  std::vector<server::Check> checks;
  for (const Member& member : members_) {
    checks.emplace_back(std::string(member.definition->name), synced(member.controller->IsWarm()));
    for (const auto& informer : member.required) {
      std::string name = informer->Name();
      if (std::ranges::contains(checks, name, &server::Check::name)) continue;
      checks.emplace_back(std::move(name), synced(informer->HasSynced()));
    }
  }
  return checks;
}

std::optional<controller::DebugPage> ControllerSet::DebugPage(std::string_view name,
                                                              std::string_view page,
                                                              const server::Query& query) const {
  for (const Member& member : members_) {
    if (member.definition->name == name) return member.controller->Debug(page, query);
  }
  return std::nullopt;
}

}  // namespace skiff::manager
