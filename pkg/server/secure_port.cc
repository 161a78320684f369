#include "pkg/server/secure_port.h"

#include <glog/logging.h>

#include <utility>

#include "pkg/base/failure_log.h"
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
  const client::ClientOptions options{.user_agent = user_agent,
                                      .qps = 200,
                                      .burst = 400,
                                      .timeout = 5s,
                                      .retries = 0,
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
        authentication_(std::move(authentication)),
        authorization_(std::move(authorization)),
        trust_(std::move(trust)),
        authenticator_(*trust_, authentication_.get(), options.authentication.token_ttl, clock),
        authorizer_(options.authorization, authorization_.get(), clock),
        refusals_(clock) {}

  Status Listen(const Options& options, std::unique_ptr<ServingCertificates> certificates) {
    const std::string place =
        client::Url{.host = options.bind_address, .port = options.port}.HostAndPort();
    auto server = HttpsServer::Listen(
        options, std::move(certificates), std::bind_front(&OpenPort::Respond, this),
        [this]() -> Duration { return authentication_ ? trust_->Follow(*authentication_) : 24h; });
    if (!server)
      return server.error().In(
          StrCat("cannot listen on ", place, " (--bind-address, --secure-port)"));
    server_ = std::move(*server);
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

  void Warn(const Status& cause) {
    refusals_.Failed("refused a request to the secure port", cause);
  }

  const std::vector<Route> routes_;
  const Api authentication_;
  const Api authorization_;
  const std::unique_ptr<TrustSource> trust_;
  Authenticator authenticator_;
  Authorizer authorizer_;
  FailureLog refusals_;
  std::unique_ptr<HttpsServer> server_;
};

}  // namespace

Result<std::unique_ptr<SecurePort>> SecurePort::Open(const Options& options,
                                                     std::vector<Route> routes,
                                                     const std::string& user_agent, Clock& clock,
                                                     metrics::Registry& metrics) {
  auto certificates = ServingCertificates::Load(options.tls, clock);
  if (!certificates) return certificates.error();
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
  if (const Status status = port->Listen(options, std::move(*certificates)); !status.ok())
    return status;
  return std::unique_ptr<SecurePort>(std::move(port));
}

}  // namespace skiff::server
