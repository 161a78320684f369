#pragma once

#include <deque>
#include <map>
#include <string>
#include <vector>

#include "pkg/api/node.h"
#include "pkg/metrics/registry.h"

namespace skiff::controller::nodelifecycle {

struct ZonePolicy {
  double rate = 0;
  double secondary_rate = 0;
  int large_size = 0;
  double unhealthy_share = 0;
};

struct ZoneCount {
  int size = 0;
  int not_ready = 0;
};

std::string ZoneOf(const api::Node& node);

// NoExecute taints a second, while some zone has a ready node.
double RateOf(const ZoneCount& count, const ZonePolicy& policy);

// A token bucket of capacity one, whose rate can change. It starts full.
class TaintLimiter {
 public:
  TaintLimiter(double rate, Instant now);

  void SetRate(double rate, Instant now);
  bool TryTake(Instant now);
  // Instant::max() at rate 0.
  Instant next_token() const { return next_token_; }

 private:
  Instant OneIntervalAfter(Instant now) const;

  double rate_;
  Instant next_token_;
};

// Decides when each node may get its first NoExecute taint. Not thread-safe.
class Zones {
 public:
  struct Member {
    const api::Node* node = nullptr;
    bool skipped = false;  // Its state is unsure: it is neither counted nor queued.
  };
  struct Turn {
    std::string zone;
    Symbol node;
    metrics::Counter* evictions = nullptr;  // The zone's count of turns that led to a taint.
  };

  Zones(const ZonePolicy& policy, metrics::Registry& metrics)
      : policy_(policy), metrics_(metrics) {}

  // Takes all nodes. Sets each zone's rate, and queues exactly the nodes that await a taint.
  void Judge(const std::vector<Member>& members, Instant now);
  // No counted node is ready, so it is more likely we who are cut off.
  bool all_down() const { return all_down_; }

  // The longest waiting node of each zone that has a token. If it stays untainted, the next Judge
  // puts it at the back, so that one node's failures do not hold up its zone.
  std::vector<Turn> TakeTurns(Instant now);
  // When TakeTurns next has something, or Instant::max().
  Instant NextTurn() const;

 private:
  struct Zone {
    TaintLimiter limiter;
    metrics::Gauge* size;
    metrics::Gauge* unhealthy;
    metrics::Gauge* health;
    metrics::Counter* evictions;
    std::deque<Symbol> waiting;

    void Report(const ZoneCount& count) const;
    void KeepWaiting(const std::vector<Symbol>& nodes);
    Instant NextTurn() const;
  };

  Zone& FindOrAdd(const std::string& key, Instant now);

  const ZonePolicy policy_;
  metrics::Registry& metrics_;
  std::map<std::string, Zone> zones_;
  bool all_down_ = false;
};

}  // namespace skiff::controller::nodelifecycle
