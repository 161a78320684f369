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

// A transport with one set of credentials, and the options for clients that use it.
struct ClientSetup {
  std::shared_ptr<client::Transport> transport;
  client::ClientOptions options;
};

// Makes and owns clients. Nothing here touches the network.
class Clients {
 public:
  // Every ClientSetup starts from `common`, and so has its write gate and dry run.
  Clients(Cluster cluster, client::ClientOptions common, Clock& clock, metrics::Registry& metrics);

  // With the kubeconfig's credentials.
  Result<ClientSetup> AsManager(std::string_view name) const;
  // The same on a thread and connections of its own, where no other request can delay it.
  Result<ClientSetup> AsManagerApart(std::string_view name) const;
  // As the ServiceAccount kube-system/`name`, whose token all callers share.
  Result<ClientSetup> AsServiceAccount(std::string_view name);

  // A client with a rate limit of its own, which lives as long as this object. Thread-safe.
  client::Client& Add(const ClientSetup& setup);

 private:
  Result<ClientSetup> Connect(client::Config config, std::string_view name) const;

  const Cluster cluster_;
  const client::ClientOptions common_;
  Clock& clock_;
  metrics::Registry& metrics_;

  std::mutex mutex_;
  std::list<client::Client> clients_;
  std::map<std::string, ClientSetup, std::less<>> accounts_;
};

}  // namespace skiff::manager
