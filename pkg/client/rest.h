#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "pkg/base/clock.h"
#include "pkg/base/token_bucket.h"
#include "pkg/client/dry_run.h"
#include "pkg/client/transport.h"
#include "pkg/client/write_gate.h"
#include "pkg/metrics/registry.h"

namespace skiff::client {

struct ClientOptions {
  std::string user_agent = "skiff";
  double qps = 20;  // Negative for no limit; 0 means 5.
  int burst = 30;
  bool protobuf = true;  // Ask for it, where the server offers it.
  Duration timeout = 65s;
  int retries = 10;
  // Both apply to every request but GET, and must outlive the client.
  WriteGate* gate = nullptr;
  DryRun* dry_run = nullptr;
  std::string controller;  // Who writes, for logs and the dry run.
};

struct Request {
  std::string_view method = "GET";
  std::string path;  // With the query, escaped.
  std::string accept = "application/json";
  std::string_view content_type = "application/json";
  std::string body;
  std::optional<Duration> timeout;  // In place of the client's.
  bool watch = false;
  Duration linger{};  // As in HttpRequest.
  WriteSummary summary;
  bool exempt = false;  // From the rate limit and from retries. For what costs the server nothing.
  // Asked after the pause before each retry. With false, the last answer stands.
  std::function<bool()> still_justified;
};

struct Reply {
  std::string content_type;
  std::string body;
  bool held_back = false;  // A dry run did not send the request.
  int connection = 0;      // As in ReplyHead.
};

// A request whose reply no thread waits for. Destroying it ends the request. Not thread-safe.
class OpenRequest {
 public:
  virtual ~OpenRequest() = default;

  // Hands on what has arrived, and never waits. Gives the result once there is one.
  virtual std::optional<Status> Drain() = 0;
  // Whether a reply has begun.
  virtual bool answered() const = 0;
  // The pause after which the server has asked for the same request again.
  virtual std::optional<Duration> retry_delay() const = 0;
};

class RequestMetrics;

// Requests with a rate limit, retries, the write gate and the dry run. Thread-safe.
//
// A reply other than 2xx is an error. `stop` ends a wait or a read, but not a write that has been
// sent: its outcome must be known before the Lease is released.
class Rest {
 public:
  Rest(std::shared_ptr<Transport> transport, ClientOptions options, Clock& clock,
       metrics::Registry& metrics);
  ~Rest();

  // For a reply of at most api::kMaxObjectBytes.
  Result<Reply> Call(const Request& request, const std::stop_token& stop);

  // `handler` sees only a 2xx reply. A retry calls `on_head` again: start afresh there.
  Status Stream(const Request& request, const ReplyHandler& handler, const std::stop_token& stop);

  // As Stream, but for a watch, without waiting and without retries. `wake` is as in
  // Transport::Open.
  std::unique_ptr<OpenRequest> Open(const Request& request, ReplyHandler handler,
                                    const std::function<void()>& wake, const std::stop_token& stop);

  const ClientOptions& options() const { return options_; }

 private:
  class Attempt;
  class OpenAttempt;
  bool WaitForToken(std::string_view method, const std::stop_token& stop);

  const std::shared_ptr<Transport> transport_;
  const ClientOptions options_;
  Clock& clock_;
  const std::unique_ptr<RequestMetrics> metrics_;
  std::mutex bucket_mutex_;
  TokenBucket bucket_;
};

}  // namespace skiff::client
