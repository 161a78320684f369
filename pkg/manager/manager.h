#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "pkg/controller/controller.h"
#include "pkg/leaderelection/elector.h"
#include "pkg/manager/clients.h"
#include "pkg/manager/options.h"
#include "pkg/server/health.h"

namespace skiff::manager {

// Builds the controllers, and starts and stops them in order.
class Manager {
 public:
  // Wires everything up, and starts nothing. `options` must outlive the Manager.
  static Result<std::unique_ptr<Manager>> Create(const Options& options, Cluster cluster,
                                                 Clock& clock, metrics::Registry& metrics);
  // Waits for every thread, which takes as long as a request may hang. A process just exits.
  ~Manager();

  // What the secure port serves. The handlers are thread-safe, and need the Manager.
  std::vector<server::Route> Routes();

  enum class Ending : std::uint8_t { kStopped, kLeaseLost };
  // Fills the caches, waits for the Lease and runs the controllers. After `stop` it drains the
  // writes and releases the Lease, within 4 s. No write starts once it has returned. Call it once.
  Ending Run(const std::stop_token& stop);

 private:
  struct Member {
    std::string_view name;
    std::unique_ptr<client::EventRecorder> events;
    std::unique_ptr<controller::Controller> controller;
    std::vector<std::shared_ptr<cache::Informer>> required;
    metrics::Gauge* running = nullptr;
  };

  Manager(const Options& options, Cluster cluster, Clock& clock, metrics::Registry& metrics);
  Status AddInformers();
  Status AddController(const controller::Definition& definition);
  Status AddElector();

  void Announce(std::atomic<bool>& fact);
  void Lead(const Member& member);
  bool WaitForCaches(const Member& member);
  void ShutDown();

  std::vector<server::Check> Liveness() const;
  std::vector<server::Check> Readiness() const;
  server::Reply DebugPage(std::string_view name_and_page, const server::Query& query) const;

  const Options& options_;
  Clock& clock_;
  metrics::Registry& metrics_;

  std::mutex mutex_;
  std::condition_variable announced_;
  std::atomic<bool> leading_ = false;
  std::atomic<bool> lost_ = false;
  std::atomic<bool> stopping_ = false;

  client::WriteGate gate_;
  client::DryRun dry_run_;
  Clients clients_;
  client::Client* discovery_ = nullptr;
  std::unique_ptr<cache::SharedInformerFactory> informers_;
  std::unique_ptr<client::EventRecorder> election_events_;
  std::unique_ptr<leaderelection::Elector> elector_;  // Null without an election.
  std::vector<Member> members_;

  std::stop_source stop_controllers_;
  std::vector<std::jthread> threads_;
};

}  // namespace skiff::manager
