#include "pkg/client/sockets.h"

#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <span>
#include <system_error>
#include <vector>

namespace skiff::client {
namespace {

constexpr int kMaxUnansweredPings = 2;

Instant Now() { return std::chrono::steady_clock::now(); }

int LocalPortOf(int socket) {
  sockaddr_in6 address{};  // An IPv4 address has its port in the same place.
  socklen_t size = sizeof(address);
  getsockname(socket, reinterpret_cast<sockaddr*>(&address), &size);
  return ntohs(address.sin6_port);
}

int MillisecondsUntil(Instant deadline) {
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Now());
  return static_cast<int>(std::clamp<long>(left.count(), 0, INT_MAX));
}

}  // namespace

Result<std::unique_ptr<Sockets>> Sockets::Create() {
  std::unique_ptr<Sockets> sockets(new Sockets);
  sockets->epoll_ = epoll_create1(EPOLL_CLOEXEC);
  sockets->interrupts_ = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  // Each write is an edge, so the count is never read.
  epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = sockets->interrupts_}};
  if (sockets->epoll_ < 0 || sockets->interrupts_ < 0 ||
      epoll_ctl(sockets->epoll_, EPOLL_CTL_ADD, sockets->interrupts_, &event) != 0) {
    return Failed("cannot wait on sockets: " + std::generic_category().message(errno));
  }
  return sockets;
}

Sockets::~Sockets() {
  close(epoll_);
  close(interrupts_);
}

void Sockets::Watch(int socket, int wish, ConnectionPool* pool) {
  if (wish == CURL_POLL_REMOVE) {
    sockets_.erase(socket);
    epoll_ctl(epoll_, EPOLL_CTL_DEL, socket, nullptr);
    return;
  }
  const auto [entry, is_new] = sockets_.try_emplace(socket);
  if (pool != nullptr) entry->second.pool = pool;
  entry->second.events = ((wish & CURL_POLL_IN) != 0 ? unsigned{EPOLLIN} : 0) |
                         ((wish & CURL_POLL_OUT) != 0 ? unsigned{EPOLLOUT} : 0);
  Arm(socket, entry->second, is_new ? EPOLL_CTL_ADD : EPOLL_CTL_MOD);
}

void Sockets::Forget(const ConnectionPool& pool) {
  for (auto& [socket, state] : sockets_) {
    if (state.pool == &pool) state.pool = nullptr;
  }
}

void Sockets::Arm(int socket, Socket& state, int operation) const {
  state.rests_until = Instant::max();
  epoll_event event{.events = state.events, .data = {.fd = socket}};
  epoll_ctl(epoll_, operation, socket, &event);
}

void Sockets::Wait(Instant deadline) {
  const int count = epoll_wait(epoll_, ready_.data(), static_cast<int>(ready_.size()),
                               MillisecondsUntil(deadline));
  ready_count_ = static_cast<size_t>(std::max(count, 0));
}

void Sockets::Dispatch(const std::function<bool(int, int)>& on_ready) {
  const Instant now = Now();
  for (const epoll_event& event : std::span(ready_).first(ready_count_)) {
    const int socket = event.data.fd;
    auto entry = sockets_.find(socket);
    if (entry == sockets_.end()) continue;
    if ((event.events & EPOLLIN) != 0) {
      entry->second.heard = now;
      entry->second.unanswered_pings = 0;
    }
    const bool moved_on =
        on_ready(socket, ((event.events & ~unsigned{EPOLLOUT}) != 0 ? CURL_CSELECT_IN : 0) |
                             ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
    entry = sockets_.find(socket);
    if (!moved_on || entry == sockets_.end()) continue;
    Socket& state = entry->second;
    if (state.pool == nullptr || state.pool->linger <= 0s || state.events != EPOLLIN) continue;
    epoll_event none{.data = {.fd = socket}};
    epoll_ctl(epoll_, EPOLL_CTL_MOD, socket, &none);
    state.rests_until = now + state.pool->linger;
    next_rest_end_ = std::min(next_rest_end_, state.rests_until);
  }
  if (now < next_rest_end_) return;
  next_rest_end_ = Instant::max();
  for (auto& [socket, state] : sockets_) {
    if (state.rests_until <= now) Arm(socket, state, EPOLL_CTL_MOD);
    next_rest_end_ = std::min(next_rest_end_, state.rests_until);
  }
}

void Sockets::Interrupt() const { eventfd_write(interrupts_, 1); }

void Sockets::CutIfSilent(const Transfer::Departure& since, const ConnectionPool& pool) {
  for (const auto& [socket, state] : sockets_) {
    if (state.pool == &pool && state.heard < since.at && LocalPortOf(socket) == since.local_port) {
      Cut(socket, state);
    }
  }
}

void Sockets::CountPings(const std::function<void(int)>& flush) {
  std::vector<int> pinged;
  for (auto& [socket, state] : sockets_) {
    if (state.pool == nullptr || !state.pool->uses_http2) continue;
    if (state.unanswered_pings++ == kMaxUnansweredPings) Cut(socket, state);
    pinged.push_back(socket);
  }
  std::ranges::for_each(pinged, flush);
}

// libcurl cannot be told to drop one connection, but it notices an end.
void Sockets::Cut(int socket, const Socket& state) {
  shutdown(socket, SHUT_RDWR);
  // What silenced this connection has likely silenced the idle ones too.
  state.pool->retired = true;
}

}  // namespace skiff::client
