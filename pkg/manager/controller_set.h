#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "pkg/base/threads.h"
#include "pkg/controller/controller.h"
#include "pkg/manager/clients.h"
#include "pkg/manager/options.h"
#include "pkg/server/health.h"

namespace skiff::manager {

// The controllers with their informers and clients: all that the process has learnt of the cluster.
// The const members are thread-safe.
class ControllerSet {
 public:
  using OnRestore = std::function<void(const std::string& sign)>;

  // Wires everything up, and starts nothing. `options` must outlive the set.
  static Result<std::unique_ptr<ControllerSet>> Create(const Options& options,
                                                       std::unique_ptr<Clients> clients,
                                                       OnRestore on_restore, Clock& clock,
                                                       metrics::Registry& metrics);
  // Waits for every thread, which takes as long as a request may hang.
  ~ControllerSet();

  // Fills the caches, and keeps them current. `stop` ends a wait for threads.
  void Observe(const std::stop_token& stop);
  // Makes Lead hold each controller back until its caches have all that has happened until now.
  void DemandProof();
  // Runs each controller once its caches are ready.
  void Lead(const std::stop_token& stop);
  // Does not wait.
  void RequestStop() { stop_.request_stop(); }

  struct Progress {
    const controller::Definition* definition = nullptr;
    bool running = false;
    bool warm = false;
    std::vector<std::shared_ptr<cache::Informer>> caches;  // All that it reads.
  };
  std::vector<Progress> ProgressOfEach() const;
  std::vector<server::Check> Readiness() const;
  std::optional<controller::DebugPage> DebugPage(std::string_view name, std::string_view page,
                                                 const server::Query& query) const;

 private:
  using Informers = std::vector<std::shared_ptr<cache::Informer>>;
  struct Member {
    const controller::Definition* definition = nullptr;
    std::unique_ptr<client::EventRecorder> events;
    std::unique_ptr<controller::Controller> controller;
    Informers required;
    Informers asked_for;
    metrics::Gauge* running = nullptr;
  };

  ControllerSet(const Options& options, std::unique_ptr<Clients> clients, Clock& clock,
                metrics::Registry& metrics);
  Status AddInformers(OnRestore on_restore);
  Status AddController(const controller::Definition& definition);
  void Run(const Member& member);
  bool WaitForRequired(const Member& member);
  void WaitForOptional(const Member& member);

  const Options& options_;
  Clock& clock_;
  metrics::Registry& metrics_;
  const std::unique_ptr<Clients> clients_;
  client::Client* discovery_ = nullptr;
  std::unique_ptr<cache::SharedInformerFactory> informers_;
  std::vector<Member> members_;
  std::stop_source stop_;
  ThreadGroup threads_;
};

}  // namespace skiff::manager
