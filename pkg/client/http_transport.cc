#include "pkg/client/http_transport.h"

#include <algorithm>
#include <deque>
#include <mutex>

#include "pkg/base/memory.h"
#include "pkg/base/strings.h"
#include "pkg/client/connection.h"
#include "pkg/client/tls_context.h"

namespace skiff::client {
namespace {

constexpr size_t kMaxIdleConnections = 48;
// Below the API server's 90 s, so that it never closes one just as we write to it.
constexpr Duration kMaxIdleTime = 60s;

// What a connection is made with, and what each request on it carries.
struct Identity {
  std::shared_ptr<const Credential> credential;
  TlsContext tls;
  Headers headers;
};

class HttpTransport final : public Transport {
 public:
  explicit HttpTransport(Config config) : config_(std::move(config)) {}

  Status Exchange(const HttpRequest& request, const ReplyHandler& handler,
                  const std::stop_token& stop) override {
    const Result<std::shared_ptr<const Identity>> identity = CurrentIdentity(stop);
    if (identity.status().fault() == Fault::kCancelled) return identity.error();
    if (!identity)
      return Status(Fault::kUnreachable, "no credentials: " + identity.error().message());
    const Identity& me = **identity;
    const auto on_head = [&](const ReplyHead& head) {
      if (head.code == 401 && me.credential) config_.credentials->Rejected(*me.credential);
      Status status = handler.on_head(head);
      if (request.long_lived) TrimThread();
      return status;
    };
    std::unique_ptr<Connection> connection = TakeConnection(me.tls);
    Status status = connection->Exchange(request, me.headers,
                                         {.on_head = on_head, .on_data = handler.on_data}, stop);
    if (status.ok()) Keep(std::move(connection));
    // What silenced this connection has likely silenced the idle ones too.
    if (status.fault() == Fault::kTimeout) DropIdleConnections();
    return status;
  }

  std::string host() const override { return config_.server.HostAndPort(); }

 private:
  struct Idle {
    std::unique_ptr<Connection> connection;
    Instant since;
  };

  Result<std::shared_ptr<const Identity>> CurrentIdentity(const std::stop_token& stop) {
    if (!config_.server.tls) return std::make_shared<const Identity>();
    Result<std::shared_ptr<const Credential>> given =
        config_.credentials ? config_.credentials->Get(stop) : nullptr;
    if (!given) return given.error();
    const std::scoped_lock lock(mutex_);
    if (identity_ && identity_->credential == *given) return identity_;

    const Credential credential = *given ? **given : Credential();
    if (EscapeControls(credential.token) != credential.token)
      return Invalid("the token has a control character");
    Identity next{.credential = *given, .headers = config_.impersonation};
    if (!credential.token.empty())
      next.headers.emplace_back("Authorization", "Bearer " + credential.token);
    const Credential earlier =
        identity_ && identity_->credential ? *identity_->credential : Credential();
    if (identity_ && earlier.certificate_pem == credential.certificate_pem &&
        earlier.key_pem == credential.key_pem) {
      next.tls = identity_->tls;
    } else {
      const Result<TlsContext> tls = MakeTlsContext(config_, credential);
      if (!tls) return tls.error();
      next.tls = *tls;
    }
    identity_ = std::make_shared<const Identity>(std::move(next));
    return identity_;
  }

  // A watch takes one like any request, and so has it to itself; there is no limit on those in use.
  std::unique_ptr<Connection> TakeConnection(const TlsContext& tls) {
    const std::scoped_lock lock(mutex_);
    const Instant oldest = std::chrono::steady_clock::now() - kMaxIdleTime;
    while (!idle_.empty() && idle_.front().since < oldest) idle_.pop_front();
    while (!idle_.empty()) {
      std::unique_ptr<Connection> connection = std::move(idle_.back().connection);
      idle_.pop_back();
      if (connection->tls() == tls && connection->IsUsable()) return connection;
    }
    return std::make_unique<Connection>(config_, tls);
  }

  void Keep(std::unique_ptr<Connection> connection) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(
        {.connection = std::move(connection), .since = std::chrono::steady_clock::now()});
    if (idle_.size() > kMaxIdleConnections) idle_.pop_front();
  }

  void DropIdleConnections() {
    const std::scoped_lock lock(mutex_);
    idle_.clear();
  }

  const Config config_;
  std::mutex mutex_;
  std::shared_ptr<const Identity> identity_;
  std::deque<Idle> idle_;  // Oldest first.
};

}  // namespace

Result<std::shared_ptr<Transport>> MakeHttpTransport(Config config) {
  if (config.server.tls) {
    if (const Result<TlsContext> tls = MakeTlsContext(config, {}); !tls) return tls.error();
  }
  return std::make_shared<HttpTransport>(std::move(config));
}

Status CheckClientCertificate(const Credential& credential) {
  return MakeTlsContext({.skip_tls_verify = true}, credential).status();
}

}  // namespace skiff::client
