// httplib binds the port, parses requests and formats replies. Accepting, reading and writing are
// ours: its own loops limit neither the total time nor the total size of a request, wake a hundred
// times a second for each idle connection, and spin when file descriptors run out.

#include "pkg/server/https_server.h"

#include <httplib.h>
#include <poll.h>

#include <cerrno>
#include <system_error>
#include <utility>

#include "pkg/base/failure_log.h"
#include "pkg/base/strings.h"
#include "pkg/server/connection_threads.h"

namespace skiff::server {
namespace {

constexpr size_t kMaxConnections = 256;
constexpr size_t kMaxRequestBytes = size_t{64} * 1024;
constexpr std::chrono::seconds kReadTimeout = 10s;  // For a handshake, or for a whole request.
constexpr Duration kWriteTimeout = 30s;
constexpr Duration kLinger = 1s;
constexpr Duration kAcceptPause = 100ms;

constexpr std::string_view kEndOfHead = "\r\n\r\n";
constexpr std::string_view kHeadTooLarge =
    "HTTP/1.1 431 Request Header Fields Too Large\r\nConnection: close\r\nContent-Length: "
    "0\r\n\r\n";

Instant In(Duration duration) { return SystemClock().Now() + duration; }

// httplib percent-decodes header values, which would turn a proxy's group "system%3Amasters" into
// another one.
std::string ShieldPercentSigns(std::string_view head) {
  const size_t headers = head.find("\r\n");
  std::string shielded(head.substr(0, headers));
  for (const char letter : head.substr(headers)) {
    shielded += letter;
    if (letter == '%') shielded += "25";
  }
  return shielded;
}

// Gives httplib one request's head, and collects its reply.
class Exchange final : public httplib::Stream {
 public:
  explicit Exchange(std::string head) : head_(std::move(head)) {}

  const std::string& reply() const { return reply_; }

  ssize_t read(char* into, size_t size) override {
    const size_t copied = head_.copy(into, size, offset_);
    offset_ += copied;
    return static_cast<ssize_t>(copied);
  }
  ssize_t write(const char* bytes, size_t size) override {
    reply_.append(bytes, size);
    return static_cast<ssize_t>(size);
  }
  bool is_readable() const override { return true; }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }
  time_t duration() const override { return 0; }

 private:
  const std::string head_;
  size_t offset_ = 0;
  std::string reply_;
};

// A body of unknown length counts as too long.
size_t BodySize(const httplib::Request& request) {
  if (request.has_header("Transfer-Encoding")) return SIZE_MAX;
  return ParseNumber<size_t>(request.get_header_value("Content-Length", "0")).value_or(SIZE_MAX);
}

Request Convert(const httplib::Request& parsed) {
  Request request{.method = parsed.method,
                  .path = parsed.path,
                  .query = {parsed.params.begin(), parsed.params.end()},
                  .client_chain = PeerChain(static_cast<const SSL*>(parsed.ssl))};
  for (const auto& [name, value] : parsed.headers) request.headers.emplace(ToLower(name), value);
  return request;
}

class Listener final : public HttpsServer, private httplib::Server {
 public:
  Listener(std::unique_ptr<ServingCertificates> certificates, Responder respond, Chore chore)
      : certificates_(std::move(certificates)),
        respond_(std::move(respond)),
        chore_(std::move(chore)) {
    set_tcp_nodelay(true);
    set_keep_alive_timeout(kReadTimeout.count());
    set_default_headers(
        {{"Cache-Control", "no-cache, private"}, {"X-Content-Type-Options", "nosniff"}});
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      Reply reply = BodySize(request) > kMaxRequestBytes
                        ? Reply{.code = 413, .body = "the request is too large\n"}
                        : respond_(Convert(request), closing_);
      response.status = reply.code;
      response.set_content(std::move(reply.body), reply.content_type);
      return HandlerResponse::Handled;
    });
  }

  Status Start(const server::Options& options) {
    // httplib's default would let two processes share the port unawares.
    set_socket_options([shared = options.share_port](socket_t socket) {
      httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1);
      if (shared) httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEPORT, 1);
    });
    if (!Bind(options.bind_address, options.port)) {
      return Failed(std::generic_category().message(errno));
    }
    const bool started = acceptor_.Start([this](const std::stop_token& stop) {
      AcceptUntil(stop);
      close(svr_sock_);
    });
    if (started) return {};
    close(svr_sock_);
    return Failed("cannot start a thread");
  }

 private:
  // An unspecified address means both families, where the machine has both.
  bool Bind(const std::string& address, int port) {
    if (address != "0.0.0.0" && address != "::") return bind_to_port(address, port);
    if (bind_to_port("::", port)) return true;
    if (errno == EADDRINUSE) return false;
    stop();  // Or httplib would refuse a second try.
    return bind_to_port("0.0.0.0", port);
  }

  void AcceptUntil(const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [this] { shutdown(svr_sock_, SHUT_RDWR); });
    while (!stop.stop_requested()) {
      pollfd waiting{.fd = svr_sock_, .events = POLLIN};
      if (poll(&waiting, 1, static_cast<int>(chore_() / 1ms) + 1) <= 0) continue;
      if (const int socket = accept4(svr_sock_, nullptr, nullptr, SOCK_CLOEXEC); socket >= 0) {
        StartServing(socket, stop);
      } else if (const int error = errno; SystemClock().Sleep(kAcceptPause, stop)) {
        failures_.Failed("the secure port cannot accept connections, and keeps trying",
                         Failed(std::generic_category().message(error)));
      }
    }
  }

  void StartServing(int socket, const std::stop_token& stop) {
    const bool started = connections_.Start([this, socket](const std::stop_token& closing) {
      Serve(socket, /*keep_alive=*/true, closing);
      close(socket);
    });
    if (started) return;
    // An unanswered liveness probe would restart a process that is merely short of threads.
    failures_.Failed("the secure port answers one request at a time",
                     Failed("cannot start a thread"));
    Serve(socket, /*keep_alive=*/false, stop);
    close(socket);
  }

  void Serve(int socket, bool keep_alive, const std::stop_token& stop) {
    const std::stop_callback interrupt(stop, [socket] { shutdown(socket, SHUT_RDWR); });
    closing_ = stop;
    TlsConnection connection(*certificates_, socket);
    if (!connection.Handshake(In(kReadTimeout))) return;
    std::string unread;
    while (ServeRequest(connection, keep_alive, unread)) {
    }
    connection.Finish(In(kLinger));
  }

  // Whether another request may follow.
  bool ServeRequest(TlsConnection& connection, bool keep_alive, std::string& unread) {
    const Instant deadline = In(kReadTimeout);
    size_t end = unread.find(kEndOfHead);
    while (end == std::string::npos && unread.size() < kMaxRequestBytes) {
      const size_t searched = unread.size() - std::min(unread.size(), kEndOfHead.size());
      if (!connection.Read(unread, deadline)) return false;
      end = unread.find(kEndOfHead, searched);
    }
    if (end > kMaxRequestBytes) {
      connection.Write(kHeadTooLarge, In(kWriteTimeout));
      return false;
    }
    end += kEndOfHead.size();
    Exchange exchange(ShieldPercentSigns(std::string_view(unread).substr(0, end)));
    unread.erase(0, end);

    bool at_next_request = false;  // Not after a malformed request, or before an unread body.
    bool closed = false;
    const auto prepare = [&](httplib::Request& request) {
      request.ssl = connection.session();
      request.ranges.clear();
      at_next_request = keep_alive && BodySize(request) == 0;
      if (!at_next_request) {
        request.headers.erase("Connection");
        request.headers.erase("Expect");
        request.set_header("Connection", "close");
      }
    };
    return process_request(exchange, "", 0, "", 0, /*close_connection=*/false, closed, prepare) &&
           connection.Write(exchange.reply(), In(kWriteTimeout)) && at_next_request && !closed;
  }

  // Of this thread's connection: httplib passes its handler nothing of ours.
  static inline thread_local std::stop_token closing_;

  const std::unique_ptr<ServingCertificates> certificates_;
  const Responder respond_;
  const Chore chore_;
  FailureLog failures_;
  ConnectionThreads connections_{kMaxConnections};
  ConnectionThreads acceptor_{1};
};

}  // namespace

Result<std::unique_ptr<HttpsServer>> HttpsServer::Listen(
    const Options& options, std::unique_ptr<ServingCertificates> certificates, Responder respond,
    Chore chore) {
  auto listener =
      std::make_unique<Listener>(std::move(certificates), std::move(respond), std::move(chore));
  if (const Status status = listener->Start(options); !status.ok()) return status;
  return std::unique_ptr<HttpsServer>(std::move(listener));
}

}  // namespace skiff::server
