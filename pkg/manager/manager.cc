#include "pkg/manager/manager.h"

#include <glog/logging.h>

#include <algorithm>
#include <limits>

#include "pkg/base/strings.h"
#include "pkg/client/event_sender.h"
#include "pkg/manager/version.h"
#include "pkg/settings/config_file.h"

namespace skiff::manager {
namespace {

constexpr Duration kDrainPatience = 2s;
constexpr Duration kReleasePatience = 2s;
constexpr Duration kFirstWaitReport = 2s;
constexpr Duration kLaterWaitReports = 30s;
// The legacy form of discovery takes a request for each group and version.
constexpr int kDiscoveryBurstFactor = 10;
constexpr std::string_view kDebugPrefix = "/debug/controllers/";

constexpr metrics::Family kBuildInfo{"skiff_build_info", "Always 1. The labels name this build."};
constexpr metrics::Family kRunning{
    "skiff_controller_running",
    "1 while an enabled controller works; 0 on a standby, and while it waits for its caches."};

Identity Scaled(Identity identity, double qps_factor, int burst_factor) {
  client::ClientOptions& options = identity.options;
  options.qps *= qps_factor;
  options.burst =
      std::min(options.burst, std::numeric_limits<int>::max() / burst_factor) * burst_factor;
  return identity;
}

client::ClientOptions Guarded(const Options& options, client::WriteGate& gate,
                              client::DryRun& dry_run) {
  client::ClientOptions guarded = options.client;
  guarded.gate = &gate;
  guarded.dry_run = options.dry_run ? &dry_run : nullptr;
  return guarded;
}

}  // namespace

Result<std::unique_ptr<Manager>> Manager::Create(const Options& options, Cluster cluster,
                                                 Clock& clock, metrics::Registry& metrics) {
  std::unique_ptr<Manager> manager(new Manager(options, std::move(cluster), clock, metrics));
  if (Status added = manager->AddInformers(); !added.ok()) return added;
  for (const controller::Definition& definition : options.controllers) {
    if (Status added = manager->AddController(definition); !added.ok()) return added;
  }
  if (Status added = manager->AddElector(); !added.ok()) return added;
  return manager;
}

Manager::Manager(const Options& options, Cluster cluster, Clock& clock, metrics::Registry& metrics)
    : options_(options),
      clock_(clock),
      metrics_(metrics),
      gate_([this] { return !stopping_ && !lost_ && (!elector_ || elector_->MayWrite()); }),
      dry_run_(metrics),
      clients_(std::move(cluster), Guarded(options, gate_, dry_run_), clock, metrics) {
  const metrics::Labels build{{"platform", std::string(kPlatform)},
                              {"version", std::string(kVersion)}};
  metrics.GetGauge(kBuildInfo, build).Set(1);
}

Manager::~Manager() {
  stop_controllers_.request_stop();
  threads_.clear();
  if (informers_) informers_->Stop();
}

Status Manager::AddInformers() {
  const Result<Identity> typed = clients_.AsManager("shared-informers");
  if (!typed) return typed.error();
  const Result<Identity> metadata = clients_.AsManager("metadata-informers");
  if (!metadata) return metadata.error();
  const Result<Identity> discovery = clients_.AsManager("controller-discovery");
  if (!discovery) return discovery.error();
  informers_ = std::make_unique<cache::SharedInformerFactory>(
      clients_.Add(*typed), clients_.Add(*metadata), clock_, metrics_, options_.min_resync_period);
  discovery_ = &clients_.Add(Scaled(*discovery, 1, kDiscoveryBurstFactor));
  return {};
}

Status Manager::AddController(const controller::Definition& definition) {
  const Result<Identity> manager = clients_.AsManager(definition.client_name);
  if (!manager) return manager.error();
  Result<Identity> own =
      options_.use_service_accounts ? clients_.AsServiceAccount(definition.client_name) : manager;
  if (!own) return own.error();
  own->options.controller = definition.name;
  const Identity scaled = Scaled(*own, definition.qps_factor, definition.burst_factor);

  Member& member = members_.emplace_back(definition.name);
  member.running = &metrics_.GetGauge(kRunning, {{"controller", std::string(definition.name)}});
  member.events =
      client::MakeEventSender(clients_.Add(*own), std::string(definition.event_source), clock_);
  controller::Context context{
      .name = definition.name,
      .settings = options_.values,
      .clock = clock_,
      .metrics = metrics_,
      .informers = *informers_,
      .events = *member.events,
      .client = clients_.Add(scaled),
      .reader = clients_.Add(Scaled(*manager, definition.qps_factor, definition.burst_factor)),
      .discovery = *discovery_,
      .new_client = [this, scaled]() -> client::Client& { return clients_.Add(scaled); }};
  member.controller = definition.create(context);
  member.required = std::move(context.required);
  return {};
}

Status Manager::AddElector() {
  if (!options_.election.enabled) return {};
  // Two pools, so that no Event ever holds up a renewal.
  const Result<Identity> events = clients_.AsManager("leader-election");
  if (!events) return events.error();
  Result<Identity> lease = clients_.AsManager("leader-election");
  if (!lease) return lease.error();
  lease->options = leaderelection::ClientOptionsFor(options_.election, lease->options);
  election_events_ = client::MakeEventSender(clients_.Add(*events), "skiff", clock_);
  elector_ = std::make_unique<leaderelection::Elector>(
      options_.election, clients_.Add(*lease), *election_events_, clock_, metrics_,
      leaderelection::Callbacks{.on_elected = [this] { Announce(leading_); },
                                .on_lost = [this] { Announce(lost_); }});
  return {};
}

void Manager::Announce(std::atomic<bool>& fact) {
  const std::scoped_lock lock(mutex_);
  fact = true;
  announced_.notify_all();
}

Manager::Ending Manager::Run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { Announce(stopping_); });
  informers_->Start();
  for (const Member& member : members_) {
    threads_.emplace_back([&] { member.controller->Observe(stop_controllers_.get_token()); });
  }
  if (elector_) {
    elector_->Start();
  } else {
    leading_ = true;
  }

  std::unique_lock lock(mutex_);
  announced_.wait(lock, [this] { return leading_ || lost_ || stopping_; });
  if (!lost_ && !stopping_) {
    for (const Member& member : members_) threads_.emplace_back([&] { Lead(member); });
  }
  announced_.wait(lock, [this] { return lost_ || stopping_; });
  lock.unlock();

  if (lost_) {
    gate_.CloseAndDrain(clock_, 0s);
    return Ending::kLeaseLost;
  }
  ShutDown();
  return Ending::kStopped;
}

void Manager::Lead(const Member& member) {
  if (!WaitForCaches(member)) return;
  LOG(INFO) << member.name << " starts";
  member.running->Set(1);
  member.controller->Run(stop_controllers_.get_token());
  member.running->Set(0);
}

bool Manager::WaitForCaches(const Member& member) {
  const std::stop_token stop = stop_controllers_.get_token();
  Instant next_report = clock_.Now() + kFirstWaitReport;
  for (const auto& informer : member.required) {
    while (!informer->WaitForSync(stop, next_report)) {
      if (stop.stop_requested()) return false;
      const std::string cause = informer->health().last_error;
      LOG(WARNING) << member.name << " waits for " << informer->resource().Name()
                   << (cause.empty() ? "" : ": ") << cause;
      next_report = clock_.Now() + kLaterWaitReports;
    }
  }
  return !stop.stop_requested();
}

void Manager::ShutDown() {
  LOG(INFO) << "stopping";
  // Interrupting a request may itself have to wait out a TLS handshake.
  threads_.emplace_back([this] { stop_controllers_.request_stop(); });
  const bool drained = gate_.CloseAndDrain(clock_, kDrainPatience);
  if (!elector_) return;
  if (drained) {
    elector_->Release(kReleasePatience);
  } else {
    elector_->Stop();
    LOG(WARNING) << "a write is unanswered and may still take effect: the Lease is left to expire";
  }
}

std::vector<server::Route> Manager::Routes() {
  const auto metrics = [this](std::string_view /*path*/, const server::Query& /*query*/) {
    return server::Reply{.content_type = "text/plain; version=0.0.4; charset=utf-8",
                         .body = metrics_.Render()};
  };
  const auto configz = [this](std::string_view /*path*/, const server::Query& /*query*/) {
    return server::Reply{.content_type = "application/json",
                         .body = settings::RenderConfigz(options_.table, options_.values).text()};
  };
  const auto debug = [this](std::string_view path, const server::Query& query) {
    return DebugPage(path.substr(kDebugPrefix.size()), query);
  };
  std::vector<server::Route> routes{
      {"/metrics", metrics}, {"/configz", configz}, {StrCat(kDebugPrefix, '*'), debug}};
  routes.append_range(server::HealthRoutes("healthz", [this] { return Liveness(); }));
  routes.append_range(server::HealthRoutes("livez", [this] { return Liveness(); }));
  routes.append_range(server::HealthRoutes("readyz", [this] { return Readiness(); }));
  return routes;
}

// Caches play no part: a restart would not mend a forbidden resource.
std::vector<server::Check> Manager::Liveness() const {
  std::vector<server::Check> checks;
  if (elector_) checks.emplace_back("leaderElection", elector_->CheckHealth());
  if (leading_) {
    for (const Member& member : members_) checks.emplace_back(std::string(member.name));
  }
  return checks;
}

std::vector<server::Check> Manager::Readiness() const {
  // Anyone may ask, so the cause, which can name users and addresses, stays in the log.
  const auto synced = [](bool done) { return done ? Status() : Failed("not synced yet"); };
  std::vector<server::Check> checks = Liveness();
  for (const Member& member : members_) {
    std::erase_if(checks, [&](const server::Check& check) { return check.name == member.name; });
    checks.emplace_back(std::string(member.name), synced(member.controller->IsWarm()));
    for (const auto& informer : member.required) {
      std::string name = informer->resource().Name();
      if (std::ranges::contains(checks, name, &server::Check::name)) continue;
      checks.emplace_back(std::move(name), synced(informer->HasSynced()));
    }
  }
  return checks;
}

server::Reply Manager::DebugPage(std::string_view name_and_page, const server::Query& query) const {
  const size_t slash = name_and_page.find('/');
  const auto member = std::ranges::find(members_, name_and_page.substr(0, slash), &Member::name);
  if (slash == std::string_view::npos || member == members_.end()) return server::NotFound();
  auto page = member->controller->Debug(name_and_page.substr(slash + 1), query);
  if (!page) return server::NotFound();
  return {.content_type = std::move(page->content_type), .body = std::move(page->body)};
}

}  // namespace skiff::manager
