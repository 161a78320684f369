#pragma once

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace skiff::metrics {

using prometheus::Counter;
using prometheus::Gauge;
using prometheus::Histogram;
using Labels = std::map<std::string, std::string>;
using Buckets = std::vector<double>;

struct Family {
  std::string_view name;
  std::string_view help;
};

// `count` bounds: first, first × factor, …
Buckets ExponentialBuckets(double first, double factor, int count);

// Takes series whose values are worked out at the scrape, and which may come and go.
class Scrape {
 public:
  virtual ~Scrape() = default;
  virtual void AddGauge(const Family& family, const Labels& labels, double value) = 0;
  virtual void AddCounter(const Family& family, const Labels& labels, double value) = 0;
};

// Ends the calls of OnScrape's function when it dies. Declare it after what that function reads.
using Subscription = std::shared_ptr<void>;

// All metrics of the process. Thread-safe.
class Registry {
 public:
  Registry();
  ~Registry();

  // Each finds or makes a series, which then lives as long as the registry. On a hot path, keep
  // the reference.
  Counter& GetCounter(const Family& family, const Labels& labels = {});
  Gauge& GetGauge(const Family& family, const Labels& labels = {});
  Histogram& GetHistogram(const Family& family, const Buckets& buckets, const Labels& labels = {});

  // `report` must not call OnScrape or end a Subscription.
  [[nodiscard]] Subscription OnScrape(std::function<void(Scrape&)> report);

  // Prometheus' text format, version 0.0.4.
  std::string Render() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace skiff::metrics
