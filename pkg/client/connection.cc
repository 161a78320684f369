#include "pkg/client/connection.h"

#include <httplib.h>

#include <algorithm>
#include <cerrno>
#include <optional>
#include <system_error>

#include "pkg/base/strings.h"
#include "pkg/client/channel.h"
#include "pkg/client/handshake_turns.h"

namespace skiff::client {
namespace {

constexpr Duration kConnectTimeout = 10s;
constexpr int kKeepAliveSeconds = 30;
// httplib reads the status line with a regular expression, which takes stack for each byte.
constexpr size_t kMaxStatusLineBytes = 1024;

// Gathers a request into one write, and spares the Channel httplib's reads of single bytes.
class ChannelStream final : public httplib::Stream {
 public:
  ChannelStream(Channel& channel, int socket, const httplib::Response& reply,
                std::function<Status()> before_send)
      : channel_(channel), socket_(socket), reply_(reply), before_send_(std::move(before_send)) {}

  ssize_t write(const char* bytes, size_t size) override {
    output_.append(bytes, size);
    return static_cast<ssize_t>(size);
  }

  ssize_t read(char* buffer, size_t size) override {
    if (!output_.empty()) {
      if (before_send_) status_ = before_send_();
      if (status_.ok()) status_ = channel_.Write(output_);
      std::string().swap(output_);
    }
    if (reply_.status < 200 && ++status_line_bytes_ > kMaxStatusLineBytes) {
      status_ = Malformed("the reply's status line is longer than the limit of 1 KiB");
    }
    if (!status_.ok()) return -1;
    if (unread_.empty()) {
      const bool direct = size >= input_.size();
      const Result<size_t> count =
          direct ? channel_.Read(buffer, size) : channel_.Read(input_.data(), input_.size());
      status_ = count.status();
      if (!count) return -1;
      ended_ = *count == 0;
      if (direct) return static_cast<ssize_t>(*count);
      unread_ = {input_.data(), *count};
    }
    const size_t count = unread_.copy(buffer, size);
    unread_.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }

  bool is_readable() const override { return !unread_.empty(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return socket_; }
  time_t duration() const override { return 0; }

  const Status& status() const { return status_; }
  bool ended() const { return ended_; }

 private:
  Channel& channel_;
  int socket_;
  const httplib::Response& reply_;
  std::function<Status()> before_send_;
  Status status_;
  size_t status_line_bytes_ = 0;  // httplib reads them one by one.
  bool ended_ = false;
  std::string output_;
  std::array<char, 1024> input_{};
  std::string_view unread_;
};

void KeepAlive(socket_t socket) {
  const int on = 1;
  setsockopt(socket, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPIDLE, &kKeepAliveSeconds, sizeof(kKeepAliveSeconds));
  setsockopt(socket, IPPROTO_TCP, TCP_KEEPINTVL, &kKeepAliveSeconds, sizeof(kKeepAliveSeconds));
}

void AddProxyCredentials(const Url& proxy, httplib::Headers& headers) {
  if (proxy.userinfo.empty()) return;
  const size_t colon = std::min(proxy.userinfo.find(':'), proxy.userinfo.size());
  headers.insert(httplib::make_basic_authentication_header(
      proxy.userinfo.substr(0, colon),
      proxy.userinfo.substr(std::min(colon + 1, proxy.userinfo.size())), true));
}

}  // namespace

// httplib connects and speaks HTTP, over a Channel in place of its own streams. Its TLS client
// would make a context for each connection, knows no tls-server-name and no deadline for a whole
// stream, and silently sends a write again when the peer closes the connection.
class Connection::Http final : public httplib::ClientImpl {
 public:
  Http(const Config& config, TlsContext tls)
      : ClientImpl(config.proxy.value_or(config.server).host,
                   config.proxy.value_or(config.server).port),
        config_(config),
        tls_(std::move(tls)) {
    set_tcp_nodelay(true);
    set_path_encode(false);
    set_socket_options(KeepAlive);
  }

  Status Exchange(const HttpRequest& request, const Headers& credentials,
                  const ReplyHandler& handler, const std::stop_token& stop) {
    const Instant deadline = std::chrono::steady_clock::now() + request.timeout;
    httplib::Request wire = ToWire(request, credentials);
    Status status;
    wire.response_handler = [&](const httplib::Response& reply) {
      status = handler.on_head(
          {.code = reply.status,
           .content_type = reply.get_header_value("Content-Type"),
           .retry_after_seconds = ParseNumber<int>(reply.get_header_value("Retry-After"))});
      return status.ok();
    };
    wire.content_receiver = [&](const char* data, size_t size, size_t /*offset*/,
                                size_t /*total*/) {
      status = handler.on_data({data, size});
      return status.ok();
    };

    if (!channel_) {
      static HandshakeTurns turns(SystemClock());
      const auto connect = [&] {
        status = Connect(std::min(request.timeout, kConnectTimeout), stop);
      };
      // Writes never wait, nor do requests in a hurry, as a leader's are by default.
      if (request.method == "GET" && request.timeout > kConnectTimeout) {
        turns.Run(stop, connect);
      } else {
        connect();
      }
    }
    if (status.ok()) {
      channel_->set_linger(request.linger);
      const Status sent = RoundTrip(wire, request.before_send, deadline, stop);
      if (status.ok()) status = sent;
    }
    if (!status.ok() || stop.stop_requested()) Close();
    return !status.ok() && stop.stop_requested() ? Cancelled() : status;
  }

  bool IsUsable() const { return channel_ && channel_->IsQuiet(); }
  const TlsContext& tls() const { return tls_; }

 private:
  httplib::Request ToWire(const HttpRequest& request, const Headers& credentials) const {
    httplib::Request wire;
    wire.method = request.method;
    wire.path = StrCat(config_.server.path, request.path);
    wire.body = request.body;
    wire.headers.insert(request.headers.begin(), request.headers.end());
    wire.headers.insert(credentials.begin(), credentials.end());
    wire.headers.emplace("Host", config_.server.HostAndPort());
    if (config_.proxy && !tls_) {
      wire.path = StrCat("http://", config_.server.HostAndPort(), wire.path);
      AddProxyCredentials(*config_.proxy, wire.headers);
    }
    return wire;
  }

  auto Interruption(const std::stop_token& stop) const {
    return std::stop_callback(stop, [socket = socket_.sock] { ::shutdown(socket, SHUT_RDWR); });
  }

  Status Connect(Duration timeout, const std::stop_token& stop) {
    if (config_.proxy && config_.proxy->proxy_scheme != ProxyScheme::kHttp) {
      return Invalid("a Connection can use only an http:// proxy: use MakeHttpTransport");
    }
    const Instant deadline = std::chrono::steady_clock::now() + timeout;
    set_connection_timeout(timeout);
    httplib::Error error = httplib::Error::Success;
    errno = 0;
    Status status;
    if (create_and_connect_socket(socket_, error)) {
      channel_ = std::make_unique<Channel>(socket_.sock);
      if (tls_) status = Secure(deadline, stop);
    } else if (errno == EMFILE || errno == ENFILE) {
      status = Failed("out of file descriptors: raise the limit on open files");
    } else {
      status = Failed(httplib::to_string(error));
    }
    if (status.ok()) return status;
    return {Fault::kUnreachable,
            StrCat("cannot reach ", config_.server.HostAndPort(),
                   config_.proxy ? " through the proxy: " : ": ", status.message())};
  }

  Status Secure(Instant deadline, const std::stop_token& stop) {
    if (config_.proxy) {
      httplib::Request tunnel;
      tunnel.method = "CONNECT";
      tunnel.path = config_.server.HostAndPort();
      tunnel.headers.emplace("Host", tunnel.path);
      AddProxyCredentials(*config_.proxy, tunnel.headers);
      httplib::Response reply;
      if (Status status = Send(tunnel, reply, nullptr, deadline, stop); !status.ok()) return status;
      if (reply.status != 200) return Failed(StrCat("it answered ", reply.status));
    }
    const auto interruption = Interruption(stop);
    channel_->set_deadline(deadline);
    return channel_->StartTls(tls_.get(), config_.tls_server_name.empty()
                                              ? config_.server.host
                                              : config_.tls_server_name);
  }

  Status RoundTrip(httplib::Request& request, const std::function<Status()>& before_send,
                   Instant deadline, const std::stop_token& stop) {
    httplib::Response reply;
    Status status = Send(request, reply, before_send, deadline, stop);
    // httplib calls no handler for a 204.
    if (status.ok() && reply.status == 204) request.response_handler(reply);
    if (reply.get_header_value("Connection") == "close" || reply.version != "HTTP/1.1") Close();
    return status;
  }

  Status Send(httplib::Request& request, httplib::Response& reply,
              const std::function<Status()>& before_send, Instant deadline,
              const std::stop_token& stop) {
    const auto interruption = Interruption(stop);
    channel_->set_deadline(deadline);
    ChannelStream stream(*channel_, socket_.sock, reply, before_send);
    httplib::Error error = httplib::Error::Success;
    const bool complete = process_request(stream, request, reply, false, error);
    if (!stream.status().ok() || complete) return stream.status();
    if (error == httplib::Error::Read && !stream.ended()) {
      return Malformed("the reply is not HTTP, or is past the limit of 100 headers of 8 KiB each");
    }
    return {Fault::kBroken, StrCat("no complete reply: ", httplib::to_string(error))};
  }

  void Close() {
    channel_.reset();
    close_socket(socket_);
  }

  const Config& config_;
  const TlsContext tls_;
  std::unique_ptr<Channel> channel_;  // Null while there is no socket.
};

Connection::Connection(const Config& config, TlsContext tls)
    : http_(std::make_unique<Http>(config, std::move(tls))) {}

Connection::~Connection() = default;

Status Connection::Exchange(const HttpRequest& request, const Headers& credentials,
                            const ReplyHandler& handler, const std::stop_token& stop) {
  return http_->Exchange(request, credentials, handler, stop);
}

bool Connection::IsUsable() const { return http_->IsUsable(); }

const TlsContext& Connection::tls() const { return http_->tls(); }

}  // namespace skiff::client
