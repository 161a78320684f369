#include "pkg/client/network.h"

#include <algorithm>
#include <utility>

namespace skiff::client {
namespace {

// Load balancers commonly close a connection after 30 to 60 s of silence.
constexpr Duration kPingPeriod = 10s;
constexpr Duration kWatchHeadPatience = 30s;
constexpr long kMaxConnectionsOfPool = 64;  // Past it, one that falls idle is closed.

Instant Now() { return std::chrono::steady_clock::now(); }

void WakeAll(std::vector<Network::TransferPtr>& transfers) {
  for (const Network::TransferPtr& transfer : transfers) transfer->inbox().Wake();
  transfers.clear();
}

}  // namespace

Result<std::shared_ptr<Network>> Network::Create() {
  static const CURLcode kInitialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  if (kInitialised != CURLE_OK) return Failed(curl_easy_strerror(kInitialised));
  Result<std::unique_ptr<Sockets>> sockets = Sockets::Create();
  if (!sockets) return sockets.error();
  std::shared_ptr<Network> network(new Network(std::move(*sockets)));
  if (!network->multi_) return Failed("cannot set up libcurl: too many open files?");
  return network;
}

Result<std::shared_ptr<Network>> Network::Shared() {
  static std::mutex mutex;
  static std::weak_ptr<Network> shared;
  const std::scoped_lock lock(mutex);
  if (std::shared_ptr<Network> network = shared.lock()) return network;
  Result<std::shared_ptr<Network>> network = Create();
  if (network) shared = *network;
  return network;
}

Network::Network(std::unique_ptr<Sockets> sockets)
    : sockets_(std::move(sockets)), multi_(curl_multi_init(), curl_multi_cleanup) {
  CURLM* multi = multi_.get();
  curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, kMaxConnectionsOfPool);
  curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, this);
  curl_multi_setopt(
      multi, CURLMOPT_SOCKETFUNCTION,
      +[](CURL* handle, curl_socket_t socket, int wish, void* self, void* /*data*/) {
        Network& network = *static_cast<Network*>(self);
        const auto entry = network.running_.find(handle);
        network.sockets_->Watch(socket, wish,
                                entry == network.running_.end() ? nullptr : entry->second.pool);
        return 0;
      });
  curl_multi_setopt(multi, CURLMOPT_TIMERDATA, this);
  curl_multi_setopt(
      multi, CURLMOPT_TIMERFUNCTION, +[](CURLM* /*multi*/, long milliseconds, void* self) {
        static_cast<Network*>(self)->curl_due_ =
            milliseconds < 0 ? Instant::max() : Now() + std::chrono::milliseconds(milliseconds);
        return 0;
      });
}

Network::~Network() {
  {
    const std::scoped_lock lock(mutex_);
    ending_ = true;
  }
  sockets_->Interrupt();
  thread_.Join();
  while (!running_.empty()) Finish(running_.begin()->second.transfer, Cancelled());
}

Status Network::Start(TransferPtr transfer) {
  {
    const std::scoped_lock lock(mutex_);
    started_ = started_ || thread_.Start([this] { Run(); });
    if (!started_) return {Fault::kUnreachable, "cannot start a thread for the network"};
  }
  std::unique_lock lock(curl_mutex_, std::try_to_lock);
  if (!lock) {
    Post([this, transfer = std::move(transfer)] { Add(transfer); });
    return {};
  }
  Add(transfer);
  std::vector<TransferPtr> to_wake;
  if (Tend(to_wake) < wakes_at_) sockets_->Interrupt();
  lock.unlock();
  WakeAll(to_wake);
  return {};
}

void Network::Resume(TransferPtr transfer) {
  Post([transfer = std::move(transfer)] {
    if (transfer->handle() != nullptr) curl_easy_pause(transfer->handle(), CURLPAUSE_CONT);
  });
}

void Network::Cancel(TransferPtr transfer) {
  Post([this, transfer = std::move(transfer)] {
    if (transfer->handle() != nullptr) Finish(transfer, Cancelled());
  });
}

void Network::Post(std::function<void()> errand) {
  std::unique_lock lock(mutex_);
  errands_.push_back(std::move(errand));
  const bool is_first = errands_.size() == 1;
  lock.unlock();
  if (is_first) sockets_->Interrupt();
}

void Network::Run() {
  std::vector<TransferPtr> to_wake;
  std::unique_lock lock(curl_mutex_);
  while (RunErrands()) {
    const Instant due = wakes_at_ = std::min(Tend(to_wake), sockets_->next_rest_end());
    lock.unlock();
    WakeAll(to_wake);
    sockets_->Wait(due);
    lock.lock();
    sockets_->Dispatch([this](int socket, int ready) { return Drive(socket, ready); });
  }
}

Instant Network::Tend(std::vector<TransferPtr>& to_wake) {
  if (Now() >= curl_due_) {
    curl_due_ = Instant::max();
    Drive(CURL_SOCKET_TIMEOUT, 0);
  }
  const Instant now = Now();
  if (now >= next_ping_) KeepAlive();
  CollectFinished();
  ExpireOverdue(now);
  to_wake.swap(with_mail_);
  pools_.CloseUnused(now, [this](const ConnectionPool& pool) { sockets_->Forget(pool); });
  return std::min(
      {curl_due_, next_ping_, deadlines_.empty() ? Instant::max() : deadlines_.begin()->first});
}

bool Network::RunErrands() {
  std::unique_lock lock(mutex_);
  if (ending_) return false;
  const std::vector<std::function<void()>> errands = std::exchange(errands_, {});
  lock.unlock();
  for (const auto& errand : errands) errand();
  return true;
}

void Network::Add(const TransferPtr& transfer) {
  CURL* handle = transfer->handle();
  const Running& running = running_[handle] = {transfer, &pools_.Join(*transfer)};
  deadlines_.emplace(transfer->deadline(), handle);
  transfer->set_on_mail([this, &running] {
    if (!with_mail_.empty() && with_mail_.back() == running.transfer) return;
    with_mail_.push_back(running.transfer);
    running.pool->uses_http2 = running.transfer->UsesHttp2();
  });
  if (const CURLMcode code = curl_multi_add_handle(multi_.get(), handle); code != CURLM_OK) {
    Finish(transfer, {Fault::kUnreachable, curl_multi_strerror(code)});
  }
}

bool Network::Drive(int socket, int ready) {
  const size_t mail_before = with_mail_.size();
  int still_running = 0;
  curl_multi_socket_action(multi_.get(), socket, ready, &still_running);
  return with_mail_.size() > mail_before;
}

void Network::CollectFinished() {
  int left = 0;
  while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &left)) {
    CURL* handle = message->easy_handle;
    const TransferPtr transfer = running_.at(handle).transfer;
    if (std::optional<Status> result = transfer->Conclude(message->data.result)) {
      Finish(transfer, std::move(*result));
    } else {
      curl_multi_remove_handle(multi_.get(), handle);
      curl_multi_add_handle(multi_.get(), handle);
    }
  }
}

void Network::ExpireOverdue(Instant now) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= now) {
    const Running running = running_.at(deadlines_.extract(deadlines_.begin()).value().second);
    const TransferPtr& transfer = running.transfer;
    if (const auto& departure = transfer->departure()) {
      sockets_->CutIfSilent(*departure, *running.pool);
      // Without pings, nothing says that its idle connections have fared better.
      if (!running.pool->uses_http2) running.pool->retired = true;
      Finish(transfer, transfer->TimedOut());
      continue;
    }
    // It will send nothing now, but goes on connecting: a slow name server's answer then serves the
    // next request, which does not wait behind this one.
    running.pool->retired = true;
    transfer->inbox().PutResult(transfer->TimedOut());
    with_mail_.push_back(transfer);
  }
}

void Network::Finish(TransferPtr transfer, Status result) {
  CURL* handle = transfer->handle();
  curl_multi_remove_handle(multi_.get(), handle);
  deadlines_.erase({transfer->deadline(), handle});
  ConnectionPools::Leave(*running_.extract(handle).mapped().pool, Now());
  transfer->Release();
  transfer->inbox().PutResult(std::move(result));
  if (with_mail_.empty() || with_mail_.back() != transfer)
    with_mail_.push_back(std::move(transfer));
}

void Network::KeepAlive() {
  next_ping_ = Now() + kPingPeriod;
  // Pings begin with a pool's first reply, and the deadline of a quiet watch is far off.
  for (const auto& [handle, running] : running_) {
    const Transfer& transfer = *running.transfer;
    if (transfer.lane() == Lane::kQuietWatches && !running.pool->uses_http2 &&
        !transfer.has_head() && transfer.departure() &&
        Now() - transfer.departure()->at > kWatchHeadPatience) {
      deadlines_.erase({transfer.deadline(), handle});
      deadlines_.emplace(Instant(), handle);
    }
  }
  pools_.Ping();
  sockets_->CountPings([this](int socket) { Drive(socket, CURL_CSELECT_OUT); });
}

}  // namespace skiff::client
