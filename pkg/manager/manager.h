#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <shared_mutex>
#include <stop_token>
#include <vector>

#include "pkg/base/threads.h"
#include "pkg/leaderelection/elector.h"
#include "pkg/leaderelection/rival_watch.h"
#include "pkg/manager/clients.h"
#include "pkg/manager/controller_set.h"
#include "pkg/manager/options.h"
#include "pkg/manager/second_manager.h"
#include "pkg/server/health.h"

namespace skiff::manager {

// Starts and stops the controllers as the Lease allows, and makes them anew after a restore of
// etcd, or after giving way to a rival.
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
  Manager(const Options& options, Cluster cluster, Clock& clock, metrics::Registry& metrics);
  Status AddControllers();
  Status AddElector();
  Status AddRivalWatch();

  void Announce(std::atomic<bool>& fact);
  // False where the run is to end.
  bool Await(const std::function<bool()>& holds);
  bool MayLead() const { return leading_ && unopposed_; }
  void NoteRival(bool clear);
  void NoteRestore(const std::string& sign);
  bool StartAfresh(const std::stop_token& stop);
  void ShutDown();

  std::vector<server::Check> Liveness() const;
  std::vector<server::Check> Readiness() const;
  server::Reply DebugPage(std::string_view name_and_page, const server::Query& query) const;

  const Options& options_;
  const Cluster cluster_;
  Clock& clock_;
  metrics::Registry& metrics_;
  metrics::Counter& restores_;

  std::mutex mutex_;
  std::condition_variable announced_;
  std::atomic<bool> leading_ = false;
  std::atomic<bool> unopposed_ = true;
  std::atomic<bool> lost_ = false;
  std::atomic<bool> stopping_ = false;
  std::atomic<bool> outdated_ = false;   // The controllers' view is false.
  std::atomic<bool> forgotten_ = false;  // Those controllers have ended.

  client::WriteGate gate_;
  client::DryRun dry_run_;
  SecondManager second_manager_;
  Clients clients_;
  std::unique_ptr<client::EventRecorder> election_events_;
  std::unique_ptr<leaderelection::Elector> elector_;         // Null without an election.
  std::unique_ptr<leaderelection::RivalWatch> rival_watch_;  // Null without a rival Lease.

  // Only Run changes it, and only others lock to read it. Null while it is made anew.
  mutable std::shared_mutex controllers_mutex_;
  std::unique_ptr<ControllerSet> controllers_;
  ThreadGroup forgetting_;
};

}  // namespace skiff::manager
