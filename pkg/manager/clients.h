#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include "pkg/client/client.h"
#include "pkg/client/config.h"
#include "pkg/client/http_transport.h"

namespace skiff::manager {

// Where the API server is, and the way to it.
struct Cluster {
  client::Config config;
  std::function<Result<std::shared_ptr<client::Transport>>(client::Config)> connect =
      client::MakeHttpTransport;
};

// A pool of connections with one set of credentials, and the options for clients that use it.
struct Identity {
  std::shared_ptr<client::Transport> transport;
  client::ClientOptions options;
};

// Makes and owns the clients of the process. Nothing here touches the network.
class Clients {
 public:
  // Every Identity starts from `common`, and so has its write gate and dry run.
  Clients(Cluster cluster, client::ClientOptions common, Clock& clock, metrics::Registry& metrics);

  // With the kubeconfig's credentials, on connections of its own.
  Result<Identity> AsManager(std::string_view name) const;
  // As the ServiceAccount kube-system/`name`, whose token and connections all callers share.
  Result<Identity> AsServiceAccount(std::string_view name);

  // A client with a rate limit of its own, which lives as long as this object. Thread-safe.
  client::Client& Add(const Identity& identity);

 private:
  Result<Identity> Connect(client::Config config, std::string_view name) const;

  const Cluster cluster_;
  const client::ClientOptions common_;
  Clock& clock_;
  metrics::Registry& metrics_;

  std::mutex mutex_;
  std::list<client::Client> clients_;
  std::map<std::string, Identity, std::less<>> accounts_;
};

}  // namespace skiff::manager
