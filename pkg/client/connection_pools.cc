#include "pkg/client/connection_pools.h"

#include <algorithm>

namespace skiff::client {
namespace {

// libcurl sends no ping on a connection without streams, so none is kept for as long as a load
// balancer might silently drop it.
constexpr std::chrono::seconds kMaxIdleTime = 20s;

}  // namespace

ConnectionPool& ConnectionPools::Join(const Transfer& transfer) {
  auto pool = std::ranges::find_if(pools_, [&](const ConnectionPool& each) {
    return each.route == transfer.route() && each.lane == transfer.lane() && !each.retired;
  });
  if (pool == pools_.end()) {
    pool = pools_.insert(
        pool, {.route = transfer.route(), .lane = transfer.lane(), .linger = transfer.linger()});
    curl_share_setopt(pool->share.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT);
  }
  ++pool->transfers;
  curl_easy_setopt(transfer.handle(), CURLOPT_SHARE, pool->share.get());
  curl_easy_setopt(transfer.handle(), CURLOPT_MAXAGE_CONN, long{kMaxIdleTime.count()});
  return *pool;
}

void ConnectionPools::Leave(ConnectionPool& pool, Instant now) {
  --pool.transfers;
  pool.idle_since = now;
}

void ConnectionPools::Ping() {
  for (const ConnectionPool& pool : pools_) {
    if (!pool.uses_http2) continue;
    CURL* pinger = curl_easy_init();
    curl_easy_setopt(pinger, CURLOPT_SHARE, pool.share.get());
    curl_easy_setopt(pinger, CURLOPT_UPKEEP_INTERVAL_MS, 1L);
    curl_easy_upkeep(pinger);
    curl_easy_cleanup(pinger);
  }
}

void ConnectionPools::CloseUnused(Instant now,
                                  const std::function<void(const ConnectionPool&)>& on_closing) {
  std::erase_if(pools_, [&](const ConnectionPool& pool) {
    const bool unused =
        pool.transfers == 0 && (pool.retired || now - pool.idle_since >= kMaxIdleTime);
    if (unused) on_closing(pool);
    return unused;
  });
}

}  // namespace skiff::client
