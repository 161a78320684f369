#pragma once

#include <curl/curl.h>

#include <functional>
#include <list>
#include <memory>

#include "pkg/client/transfer.h"

namespace skiff::client {

// The connections of one lane of one route, which libcurl keeps in a share handle.
struct ConnectionPool {
  std::shared_ptr<const Route> route;
  Lane lane = Lane::kRequests;
  Duration linger{};
  bool uses_http2 = false;
  // It takes no further request, and its connections close with the last one.
  bool retired = false;
  size_t transfers = 0;
  Instant idle_since;
  std::unique_ptr<CURLSH, decltype(&curl_share_cleanup)> share{curl_share_init(),
                                                               curl_share_cleanup};
};

// Not thread-safe.
class ConnectionPools {
 public:
  // Makes `transfer` use the pool that it belongs to.
  ConnectionPool& Join(const Transfer& transfer);
  static void Leave(ConnectionPool& pool, Instant now);

  // Queues a ping on each HTTP/2 connection.
  void Ping();
  // Closes the connections of the pools that nobody uses, and tells of each before it goes.
  void CloseUnused(Instant now, const std::function<void(const ConnectionPool&)>& on_closing);

 private:
  std::list<ConnectionPool> pools_;
};

}  // namespace skiff::client
