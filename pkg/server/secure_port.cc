#include "pkg/server/secure_port.h"

#include <glog/logging.h>

#include <thread>
#include <utility>

#include "pkg/client/http_transport.h"
#include "pkg/client/kubeconfig.h"
#include "pkg/server/authenticator.h"
#include "pkg/server/authorizer.h"
#include "pkg/server/https_server.h"

namespace skiff::server {
namespace {

using Api = std::unique_ptr<client::Rest>;

// The API server that answers reviews, or null where there is none.
Result<Api> Delegate(std::string_view flag, const std::string& kubeconfig,
                     const std::string& user_agent, Clock& clock, metrics::Registry& metrics) {
  Result<client::Config> config = client::LoadConfig({.kubeconfig = kubeconfig}, clock);
  if (!config && kubeconfig.empty()) {
    LOG(WARNING) << "no " << flag << " and no pod's credentials: no bearer token opens /metrics";
    return Api();
  }
  if (!config) return config.error().In(flag);
  Result<std::shared_ptr<client::Transport>> transport =
      client::MakeHttpTransport(std::move(*config));
  if (!transport) return transport.error().In(flag);
  // Both reviews fit into the 10 s that Prometheus gives a scrape.
  const client::ClientOptions options{.user_agent = user_agent,
                                      .qps = 200,
                                      .burst = 400,
                                      .timeout = 5s,
                                      .retries = 1,
                                      .controller = "secure-port"};
  return std::make_unique<client::Rest>(std::move(*transport), options, clock, metrics);
}

Reply Refusal(int code, std::string_view reason, std::string_view message) {
  const Json status = Json::Object({{"kind", "Status"},
                                    {"apiVersion", "v1"},
                                    {"metadata", Json::Object()},
                                    {"status", "Failure"},
                                    {"message", message},
                                    {"reason", reason},
                                    {"code", code}});
  return {.code = code, .content_type = "application/json", .body = status.text() + "\n"};
}

class OpenPort final : public SecurePort {
 public:
  OpenPort(const Options& options, std::vector<Route> routes, std::unique_ptr<TrustSource> trust,
           Api authentication, Api authorization, Clock& clock)
      : routes_(std::move(routes)),
        trust_(std::move(trust)),
        authentication_(std::move(authentication)),
        authorization_(std::move(authorization)),
        authenticator_(*trust_, authentication_.get(), options.authentication.token_ttl, clock),
        authorizer_(options.authorization, authorization_.get(), clock),
        clock_(clock) {}

  Status Listen(const Options& options, std::unique_ptr<Reloaded<TlsContext>> tls) {
    const std::string place =
        client::Url{.host = options.bind_address, .port = options.port}.HostAndPort();
    auto server = HttpsServer::Listen(options.bind_address, options.port, std::move(tls),
                                      std::bind_front(&OpenPort::Respond, this));
    if (!server)
      return server.error().In(
          StrCat("cannot listen on ", place, " (--bind-address, --secure-port)"));
    server_ = std::move(*server);
    if (authentication_) {
      look_up_ = std::jthread(
          [this](const std::stop_token& stop) { trust_->Follow(*authentication_, stop); });
    }
    LOG(INFO) << "serving HTTPS on " << place;
    return {};
  }

 private:
  Reply Respond(const Request& request, const std::stop_token& stop) {
    const Result<User> user = authenticator_.Authenticate(request, stop);
    if (!user) {
      Warn(user.error());
      return Refusal(401, "Unauthorized", "Unauthorized");
    }
    const std::string verb = ToLower(request.method);
    const Result<bool> allowed = authorizer_.Allows(*user, verb, request.path, stop);
    if (!allowed) {
      Warn(allowed.error());
      return Refusal(500, "InternalError", "the request could not be authorised");
    }
    if (!*allowed) {
      return Refusal(403, "Forbidden",
                     StrCat("forbidden: User \"", user->name, "\" cannot ", verb, " path \"",
                            request.path, "\""));
    }
    for (const Route& route : routes_) {
      if (!PathMatches(route.pattern, request.path)) continue;
      if (verb == "get" || verb == "head") return route.handler(request.path, request.query);
      return Refusal(405, "MethodNotAllowed", "only GET and HEAD are served");
    }
    return NotFound();
  }

  // Anybody can cause these, so they must not fill the log.
  void Warn(const Status& cause) {
    const std::scoped_lock lock(mutex_);
    if (clock_.Now() < quiet_until_) return;
    quiet_until_ = clock_.Now() + 10s;
    LOG(WARNING) << "refused a request to the secure port: " << EscapeControls(cause.message());
  }

  const std::vector<Route> routes_;
  const std::unique_ptr<TrustSource> trust_;
  const Api authentication_;
  const Api authorization_;
  Authenticator authenticator_;
  Authorizer authorizer_;
  Clock& clock_;
  std::mutex mutex_;
  Instant quiet_until_;
  std::jthread look_up_;
  std::unique_ptr<HttpsServer> server_;
};

}  // namespace

Result<std::unique_ptr<SecurePort>> SecurePort::Open(const Options& options,
                                                     std::vector<Route> routes,
                                                     const std::string& user_agent, Clock& clock,
                                                     metrics::Registry& metrics) {
  auto tls = LoadTlsContext(options.tls, clock);
  if (!tls) return tls.error();
  auto trust = TrustSource::Load(options.authentication, clock);
  if (!trust) return trust.error();
  Result<Api> authentication = Delegate(
      "--authentication-kubeconfig", options.authentication.kubeconfig, user_agent, clock, metrics);
  if (!authentication) return authentication.error();
  Result<Api> authorization = Delegate(
      "--authorization-kubeconfig", options.authorization.kubeconfig, user_agent, clock, metrics);
  if (!authorization) return authorization.error();

  auto port =
      std::make_unique<OpenPort>(options, std::move(routes), std::move(*trust),
                                 std::move(*authentication), std::move(*authorization), clock);
  if (const Status status = port->Listen(options, std::move(*tls)); !status.ok()) return status;
  return std::unique_ptr<SecurePort>(std::move(port));
}

}  // namespace skiff::server
