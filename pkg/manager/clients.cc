#include "pkg/manager/clients.h"

#include "pkg/client/service_account.h"
#include "pkg/manager/version.h"

namespace skiff::manager {

Clients::Clients(Cluster cluster, client::ClientOptions common, Clock& clock,
                 metrics::Registry& metrics)
    : cluster_(std::move(cluster)), common_(std::move(common)), clock_(clock), metrics_(metrics) {}

Result<ClientSetup> Clients::AsManager(std::string_view name) const {
  return Connect(cluster_.config, name);
}

Result<ClientSetup> Clients::AsManagerApart(std::string_view name) const {
  client::Config config = cluster_.config;
  config.dedicated = true;
  return Connect(std::move(config), name);
}

Result<ClientSetup> Clients::AsServiceAccount(std::string_view name) {
  if (const auto known = accounts_.find(name); known != accounts_.end()) return known->second;
  const Result<ClientSetup> manager = AsManager(name);
  if (!manager) return manager.error();
  Result<ClientSetup> account = Connect(
      client::AsServiceAccount(cluster_.config, std::string(name), Add(*manager), clock_), name);
  if (account) accounts_.emplace(name, *account);
  return account;
}

client::Client& Clients::Add(const ClientSetup& setup) {
  const std::scoped_lock lock(mutex_);
  return clients_.emplace_back(setup.transport, setup.options, clock_, metrics_);
}

Result<ClientSetup> Clients::Connect(client::Config config, std::string_view name) const {
  Result<std::shared_ptr<client::Transport>> transport = cluster_.connect(std::move(config));
  if (!transport) return transport.error();
  ClientSetup setup{.transport = std::move(*transport), .options = common_};
  setup.options.user_agent = UserAgent(name);
  setup.options.controller = name;
  return setup;
}

}  // namespace skiff::manager
