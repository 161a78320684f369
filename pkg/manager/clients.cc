#include "pkg/manager/clients.h"

#include "pkg/client/service_account.h"
#include "pkg/manager/version.h"

namespace skiff::manager {

Clients::Clients(Cluster cluster, client::ClientOptions common, Clock& clock,
                 metrics::Registry& metrics)
    : cluster_(std::move(cluster)), common_(std::move(common)), clock_(clock), metrics_(metrics) {}

Result<Identity> Clients::AsManager(std::string_view name) const {
  return Connect(cluster_.config, name);
}

Result<Identity> Clients::AsServiceAccount(std::string_view name) {
  if (const auto known = accounts_.find(name); known != accounts_.end()) return known->second;
  const Result<Identity> manager = AsManager(name);
  if (!manager) return manager.error();
  Result<Identity> account = Connect(
      client::AsServiceAccount(cluster_.config, std::string(name), Add(*manager), clock_), name);
  if (account) accounts_.emplace(name, *account);
  return account;
}

client::Client& Clients::Add(const Identity& identity) {
  const std::scoped_lock lock(mutex_);
  return clients_.emplace_back(identity.transport, identity.options, clock_, metrics_);
}

Result<Identity> Clients::Connect(client::Config config, std::string_view name) const {
  Result<std::shared_ptr<client::Transport>> transport = cluster_.connect(std::move(config));
  if (!transport) return transport.error();
  Identity identity{.transport = std::move(*transport), .options = common_};
  identity.options.user_agent = UserAgent(name);
  identity.options.controller = name;
  return identity;
}

}  // namespace skiff::manager
