#pragma once

#include <curl/curl.h>

#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>
#include <vector>

#include "pkg/base/threads.h"
#include "pkg/client/connection_pools.h"
#include "pkg/client/sockets.h"
#include "pkg/client/transfer.h"

namespace skiff::client {

// One thread that moves the bytes of any number of transfers, through libcurl's multi interface. It
// decodes nothing and calls no handler, so none can hold it up. Thread-safe.
class Network {
 public:
  using TransferPtr = std::shared_ptr<Transfer>;

  static Result<std::shared_ptr<Network>> Create();
  // The one that a process's transports share.
  static Result<std::shared_ptr<Network>> Shared();
  ~Network();

  Status Start(TransferPtr transfer);
  // Its inbox has room again.
  void Resume(TransferPtr transfer);
  void Cancel(TransferPtr transfer);

 private:
  struct Running {
    TransferPtr transfer;
    ConnectionPool* pool = nullptr;
  };

  explicit Network(std::unique_ptr<Sockets> sockets);
  void Post(std::function<void()> errand);
  void Run();

  // These need `curl_mutex_`.
  bool RunErrands();
  // Does all that is due. Tells when more will be, and adds who has mail to `to_wake`.
  Instant Tend(std::vector<TransferPtr>& to_wake);
  void Add(const TransferPtr& transfer);
  bool Drive(int socket, int ready);
  void CollectFinished();
  void ExpireOverdue(Instant now);
  void Finish(TransferPtr transfer, Status result);
  void KeepAlive();

  std::mutex mutex_;
  std::vector<std::function<void()>> errands_;
  bool started_ = false;
  bool ending_ = false;

  // For all below. The thread gives it up while it waits, and then a caller sends its own request:
  // waking the thread would cost as much.
  std::mutex curl_mutex_;
  Instant wakes_at_;
  const std::unique_ptr<Sockets> sockets_;
  ConnectionPools pools_;
  std::unordered_map<CURL*, Running> running_;
  std::set<std::pair<Instant, CURL*>> deadlines_;
  std::vector<TransferPtr> with_mail_;
  Instant curl_due_ = Instant::max();
  Instant next_ping_;
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_;
  ThreadGroup thread_;
};

}  // namespace skiff::client
