#include "pkg/client/http_transport.h"

#include <mutex>
#include <utility>

#include "pkg/base/doorbell.h"
#include "pkg/base/strings.h"
#include "pkg/client/network.h"

namespace skiff::client {
namespace {

// What a connection is made with, and what each request on it carries.
struct Login {
  std::shared_ptr<CredentialSource> source;
  std::shared_ptr<const Credential> credential;
  std::shared_ptr<const Route> route;
  Headers headers;
};

class HttpReply final : public ReplyStream {
 public:
  HttpReply(std::shared_ptr<Network> network, Network::TransferPtr transfer,
            std::shared_ptr<const Login> login, bool may_wake_late)
      : network_(std::move(network)),
        transfer_(std::move(transfer)),
        login_(std::move(login)),
        may_wake_late_(may_wake_late) {}

  ~HttpReply() override {
    if (may_wake_late_) {
      transfer_->inbox().RefuseToSend();
    } else {
      transfer_->inbox().Close();
    }
    if (!ended_) network_->Cancel(transfer_);
  }

  std::optional<Status> Drain(const ReplyHandler& handler) override {
    Inbox::Mail mail = transfer_->inbox().Take(std::move(room_));
    ended_ = mail.result.has_value();
    if (mail.refused_data && !ended_) network_->Resume(transfer_);
    Status status;
    if (mail.head) {
      if (mail.head->code == 401 && login_->credential)
        login_->source->Rejected(*login_->credential);
      status = handler.on_head(*mail.head);
    }
    if (status.ok() && !mail.data.empty()) status = handler.on_data(mail.data);
    mail.data.clear();
    // An idle watch keeps no room.
    room_ = transfer_->is_watch() ? std::string() : std::move(mail.data);
    return status.ok() ? mail.result : status;
  }

 private:
  const std::shared_ptr<Network> network_;
  const Network::TransferPtr transfer_;
  const std::shared_ptr<const Login> login_;
  const bool may_wake_late_;
  std::string room_;
  bool ended_ = false;
};

class HttpTransport final : public Transport {
 public:
  HttpTransport(Config config, std::shared_ptr<const Route> anonymous,
                std::shared_ptr<Network> network)
      : config_(std::move(config)),
        network_(std::move(network)),
        anonymous_(std::make_shared<const Login>(Login{.route = std::move(anonymous)})) {}

  Result<std::unique_ptr<ReplyStream>> Open(const HttpRequest& request, std::function<void()> wake,
                                            const std::stop_token& stop) override {
    return Start(request, std::move(wake), /*may_wake_late=*/false, stop);
  }

  Status Exchange(const HttpRequest& request, const ReplyHandler& handler,
                  const std::stop_token& stop) override {
    const auto bell = std::make_shared<Doorbell>();
    const std::stop_callback on_stop(stop, [&] { bell->Ring(); });
    const Result<std::unique_ptr<ReplyStream>> reply =
        Start(request, [bell] { bell->Ring(); }, /*may_wake_late=*/true, stop);
    if (!reply) return reply.error();
    while (true) {
      bell->Wait(SystemClock());
      if (stop.stop_requested()) return Cancelled();
      if (std::optional<Status> result = (*reply)->Drain(handler)) return std::move(*result);
    }
  }

  std::string host() const override { return config_.server.HostAndPort(); }

 private:
  Result<std::unique_ptr<ReplyStream>> Start(const HttpRequest& request, std::function<void()> wake,
                                             bool may_wake_late, const std::stop_token& stop) {
    Result<std::shared_ptr<const Login>> login = CurrentLogin(stop);
    if (stop.stop_requested() || login.status().fault() == Fault::kCancelled) return Cancelled();
    if (!login) return Status(Fault::kUnreachable, "no credentials: " + login.error().message());
    auto transfer = std::make_shared<Transfer>((*login)->route, config_.server.path, request,
                                               (*login)->headers, std::move(wake));
    if (Status started = network_->Start(transfer); !started.ok()) return started;
    return std::make_unique<HttpReply>(network_, std::move(transfer), std::move(*login),
                                       may_wake_late);
  }

  Result<std::shared_ptr<const Login>> CurrentLogin(const std::stop_token& stop) {
    if (!config_.server.tls) return anonymous_;
    Result<std::shared_ptr<const Credential>> given =
        config_.credentials ? config_.credentials->Get(stop) : nullptr;
    if (!given) return given.error();
    const std::scoped_lock lock(mutex_);
    if (login_ && login_->credential == *given) return login_;

    const Credential credential = *given ? **given : Credential();
    if (EscapeControls(credential.token) != credential.token)
      return Invalid("the token has a control character");
    Result<std::shared_ptr<const Route>> route = Route::For(config_, credential);
    if (!route) return route.error();
    Login next{.source = config_.credentials,
               .credential = *given,
               .route = std::move(*route),
               .headers = config_.impersonation};
    if (!credential.token.empty())
      next.headers.emplace_back("Authorization", "Bearer " + credential.token);
    login_ = std::make_shared<const Login>(std::move(next));
    return login_;
  }

  const Config config_;
  const std::shared_ptr<Network> network_;
  const std::shared_ptr<const Login> anonymous_;
  std::mutex mutex_;
  std::shared_ptr<const Login> login_;
};

}  // namespace

Result<std::shared_ptr<Transport>> MakeHttpTransport(Config config) {
  Result<std::shared_ptr<const Route>> anonymous = Route::For(config, {});
  if (!anonymous) return anonymous.error();
  Result<std::shared_ptr<Network>> network =
      config.dedicated ? Network::Create() : Network::Shared();
  if (!network) return network.error();
  return std::make_shared<HttpTransport>(std::move(config), std::move(*anonymous),
                                         std::move(*network));
}

Status CheckClientCertificate(const Credential& credential) {
  return Route::For({.server = {.host = "localhost"}, .skip_tls_verify = true}, credential)
      .status();
}

}  // namespace skiff::client
