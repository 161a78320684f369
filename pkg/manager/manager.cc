#include "pkg/manager/manager.h"

#include <glog/logging.h>

#include <algorithm>
#include <utility>

#include "pkg/base/strings.h"
#include "pkg/client/event_sender.h"
#include "pkg/manager/version.h"
#include "pkg/settings/config_file.h"

namespace skiff::manager {
namespace {

constexpr Duration kDrainPatience = 2s;
constexpr Duration kReleasePatience = 2s;
constexpr Duration kRivalReadPatience = 7s;
constexpr Duration kRebuildPause = 5s;
constexpr std::string_view kDebugPrefix = "/debug/controllers/";

constexpr metrics::Family kBuildInfo{"skiff_build_info", "Always 1. The labels name this build."};
constexpr metrics::Family kDryRun{"skiff_dry_run", "1 in a dry run, and otherwise 0."};
constexpr metrics::Family kRestores{"skiff_storage_restores_total",
                                    "Restores of etcd that this process has noticed."};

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
  if (Status added = manager->AddControllers(); !added.ok()) return added;
  if (Status added = manager->AddElector(); !added.ok()) return added;
  if (Status added = manager->AddRivalWatch(); !added.ok()) return added;
  return manager;
}

Manager::Manager(const Options& options, Cluster cluster, Clock& clock, metrics::Registry& metrics)
    : options_(options),
      cluster_(std::move(cluster)),
      clock_(clock),
      metrics_(metrics),
      restores_(metrics.GetCounter(kRestores)),
      // ShutDown closes it, once the controllers have had their last word.
      gate_([this] {
        return !lost_ && !outdated_ && (!elector_ || elector_->MayWrite()) &&
               (!rival_watch_ || rival_watch_->IsClear());
      }),
      dry_run_(metrics),
      second_manager_(options.controllers, clock, metrics),
      clients_(cluster_, Guarded(options, gate_, dry_run_), clock, metrics) {
  const metrics::Labels build{{"platform", std::string(kPlatform)},
                              {"version", std::string(kVersion)}};
  metrics.GetGauge(kBuildInfo, build).Set(1);
  metrics.GetGauge(kDryRun).Set(options.dry_run ? 1 : 0);
}

Manager::~Manager() = default;

Status Manager::AddControllers() {
  Cluster tapped = cluster_;
  tapped.connect = [this](client::Config config) {
    Result<std::shared_ptr<client::Transport>> transport = cluster_.connect(std::move(config));
    if (transport) *transport = second_manager_.Tap(std::move(*transport));
    return transport;
  };
  Result<std::unique_ptr<ControllerSet>> controllers = ControllerSet::Create(
      options_,
      std::make_unique<Clients>(tapped, Guarded(options_, gate_, dry_run_), clock_, metrics_),
      [this](const std::string& sign) { NoteRestore(sign); }, clock_, metrics_);
  if (!controllers) return controllers.error();
  const std::scoped_lock lock(controllers_mutex_);
  controllers_ = std::move(*controllers);
  return {};
}

Status Manager::AddElector() {
  if (!options_.election.enabled) return {};
  const Result<ClientSetup> events = clients_.AsManager("leader-election");
  if (!events) return events.error();
  Result<ClientSetup> lease = clients_.AsManagerApart("leader-election");
  if (!lease) return lease.error();
  lease->options = leaderelection::ClientOptionsFor(options_.election, lease->options);
  election_events_ = client::MakeEventSender(clients_.Add(*events), "skiff", clock_);
  elector_ = std::make_unique<leaderelection::Elector>(
      options_.election, clients_.Add(*lease), *election_events_, clock_, metrics_,
      leaderelection::Callbacks{.on_elected = [this] { Announce(leading_); },
                                .on_lost = [this] { Announce(lost_); }});
  return {};
}

Status Manager::AddRivalWatch() {
  if (!options_.rival_lease) return {};
  Result<ClientSetup> reader = clients_.AsManager("leader-election");
  if (!reader) return reader.error();
  reader->options.qps = -1;
  reader->options.timeout = kRivalReadPatience;
  reader->options.retries = 0;
  unopposed_ = false;
  rival_watch_ = std::make_unique<leaderelection::RivalWatch>(
      *options_.rival_lease, clients_.Add(*reader), clock_,
      [this](bool clear) { NoteRival(clear); });
  return {};
}

void Manager::Announce(std::atomic<bool>& fact) {
  const std::scoped_lock lock(mutex_);
  fact = true;
  announced_.notify_all();
}

bool Manager::Await(const std::function<bool()>& holds) {
  std::unique_lock lock(mutex_);
  announced_.wait(lock, [&] { return lost_ || stopping_ || holds(); });
  return !lost_ && !stopping_;
}

Manager::Ending Manager::Run(const std::stop_token& stop) {
  const std::stop_callback on_stop(stop, [this] { Announce(stopping_); });
  if (elector_) {
    elector_->Start();
  } else {
    leading_ = true;
  }
  if (rival_watch_) rival_watch_->Start();
  do {
    // A cache that is filled under our Lease is no older than the last leader's writes.
    const bool stands_by = !MayLead();
    controllers_->Observe(stop);
    if (Await([this] { return MayLead() || outdated_; }) && !outdated_) {
      if (stands_by) controllers_->DemandProof();
      if (!options_.dry_run) second_manager_.BeginLeading();
      controllers_->Lead(stop);
    }
  } while (Await([this] { return outdated_.load(); }) && StartAfresh(stop));

  if (lost_) {
    gate_.CloseAndDrain(clock_, 0s);
    return Ending::kLeaseLost;
  }
  ShutDown();
  return Ending::kStopped;
}

// What the controllers remember of their own writes is false once another has written too.
void Manager::NoteRival(bool clear) {
  if (!clear) unopposed_ = false;
  Announce(clear ? unopposed_ : outdated_);
}

void Manager::NoteRestore(const std::string& sign) {
  if (outdated_.exchange(true)) return;
  LOG(WARNING) << "etcd has been restored from a backup (" << sign
               << "): dropping all that was learnt, and reading the cluster anew";
  restores_.Increment();
  Announce(outdated_);
}

// No controller has to know what a restore makes false, since none outlives it.
bool Manager::StartAfresh(const std::stop_token& stop) {
  second_manager_.EndLeading();
  std::unique_lock lock(controllers_mutex_);
  const auto old = std::make_shared<std::unique_ptr<ControllerSet>>(std::move(controllers_));
  lock.unlock();
  // On another thread, since a write may hang while we are told to stop.
  forgetting_.StartPatiently(
      [this, old] {
        old->reset();
        Announce(forgotten_);
      },
      stop);
  if (!Await([this] { return forgotten_.exchange(false); })) return false;
  outdated_ = false;
  for (Status added = AddControllers(); !added.ok(); added = AddControllers()) {
    LOG(ERROR) << "cannot make the controllers anew, and will try again: " << added;
    if (!clock_.Sleep(kRebuildPause, stop) || lost_) return false;
  }
  return true;
}

void Manager::ShutDown() {
  LOG(INFO) << "stopping";
  second_manager_.EndLeading();
  if (controllers_) controllers_->RequestStop();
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
    for (const controller::Definition& definition : options_.controllers) {
      checks.emplace_back(std::string(definition.name));
    }
  }
  return checks;
}

std::vector<server::Check> Manager::Readiness() const {
  std::vector<server::Check> checks;
  if (elector_) checks.emplace_back("leaderElection", elector_->CheckHealth());
  const std::shared_lock lock(controllers_mutex_);
  if (controllers_) {
    checks.append_range(controllers_->Readiness());
  } else {
    checks.emplace_back("caches", Failed("not synced yet"));
  }
  return checks;
}

server::Reply Manager::DebugPage(std::string_view name_and_page, const server::Query& query) const {
  const size_t slash = name_and_page.find('/');
  const std::shared_lock lock(controllers_mutex_);
  if (slash == std::string_view::npos || !controllers_) return server::NotFound();
  auto page = controllers_->DebugPage(name_and_page.substr(0, slash),
                                      name_and_page.substr(slash + 1), query);
  if (!page) return server::NotFound();
  return {.content_type = std::move(page->content_type), .body = std::move(page->body)};
}

}  // namespace skiff::manager
