#pragma once

#include <curl/curl.h>
#include <sys/epoll.h>

#include <array>
#include <functional>
#include <memory>
#include <unordered_map>

#include "pkg/client/connection_pools.h"

namespace skiff::client {

// Waits on the sockets that libcurl has in use, and knows which have gone silent. Only Wait and
// Interrupt may overlap with other calls.
class Sockets {
 public:
  static Result<std::unique_ptr<Sockets>> Create();
  ~Sockets();

  // libcurl's wish for a socket, as a CURL_POLL value. `pool` is null where it is unknown.
  void Watch(int socket, int wish, ConnectionPool* pool);
  // A socket that is closing may outlive its pool.
  void Forget(const ConnectionPool& pool);

  // Only one thread waits and dispatches. It must not wait past the end of a rest.
  void Wait(Instant deadline);
  Instant next_rest_end() const { return next_rest_end_; }
  // Calls `on_ready` with each socket that Wait found ready, and its CURL_CSELECT bits. That tells
  // whether a reply moved on, after which a lingering socket rests.
  void Dispatch(const std::function<bool(int socket, int ready)>& on_ready);
  void Interrupt() const;

  // Ends every stream of the connection from `local_port`, unless it has been heard since then.
  void CutIfSilent(const Transfer::Departure& since, const ConnectionPool& pool);
  // Counts a ping on each HTTP/2 connection, and calls `flush` to send it. Cuts those that have
  // left several unanswered.
  void CountPings(const std::function<void(int socket)>& flush);

 private:
  struct Socket {
    unsigned events = 0;
    ConnectionPool* pool = nullptr;
    Instant heard;
    int unanswered_pings = 0;
    Instant rests_until = Instant::max();
  };

  Sockets() = default;
  void Arm(int socket, Socket& state, int operation) const;
  static void Cut(int socket, const Socket& state);

  int epoll_ = -1;
  int interrupts_ = -1;
  std::unordered_map<int, Socket> sockets_;
  std::array<epoll_event, 64> ready_{};
  size_t ready_count_ = 0;
  Instant next_rest_end_ = Instant::max();
};

}  // namespace skiff::client
