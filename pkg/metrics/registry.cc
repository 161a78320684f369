#include "pkg/metrics/registry.h"

#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

#include <list>
#include <mutex>

namespace skiff::metrics {
namespace {

class CollectedScrape final : public Scrape {
 public:
  void AddGauge(const Family& family, const Labels& labels, double value) override {
    Add(family, prometheus::MetricType::Gauge, labels).gauge.value += value;
  }

  void AddCounter(const Family& family, const Labels& labels, double value) override {
    Add(family, prometheus::MetricType::Counter, labels).counter.value += value;
  }

  void MoveTo(std::vector<prometheus::MetricFamily>& out) {
    for (auto& [name, family] : families_) out.push_back(std::move(family));
  }

 private:
  prometheus::ClientMetric& Add(const Family& family, prometheus::MetricType type,
                                const Labels& labels) {
    prometheus::MetricFamily& collected = families_[std::string(family.name)];
    collected.name = family.name;
    collected.help = family.help;
    collected.type = type;
    // Two queues may have one name, and Prometheus refuses a series that comes twice.
    const auto [place, is_new] =
        places_.try_emplace({collected.name, labels}, collected.metric.size());
    if (!is_new) return collected.metric[place->second];
    prometheus::ClientMetric& series = collected.metric.emplace_back();
    for (const auto& [name, value] : labels) series.label.push_back({.name = name, .value = value});
    return series;
  }

  std::map<std::string, prometheus::MetricFamily> families_;
  std::map<std::pair<std::string, Labels>, size_t> places_;
};

template <class Builder>
auto& FamilyIn(prometheus::Registry& registry, Builder builder, const Family& family) {
  return builder.Name(std::string(family.name)).Help(std::string(family.help)).Register(registry);
}

}  // namespace

struct Registry::State {
  prometheus::Registry stored;
  std::mutex reporters_mutex;
  std::list<std::function<void(Scrape&)>> reporters;
};

Buckets ExponentialBuckets(double first, double factor, int count) {
  Buckets buckets{first};
  while (std::ssize(buckets) < count) buckets.push_back(buckets.back() * factor);
  return buckets;
}

Registry::Registry() : state_(std::make_unique<State>()) {}

Registry::~Registry() = default;

Counter& Registry::GetCounter(const Family& family, const Labels& labels) {
  return FamilyIn(state_->stored, prometheus::BuildCounter(), family).Add(labels);
}

Gauge& Registry::GetGauge(const Family& family, const Labels& labels) {
  return FamilyIn(state_->stored, prometheus::BuildGauge(), family).Add(labels);
}

Histogram& Registry::GetHistogram(const Family& family, const Buckets& buckets,
                                  const Labels& labels) {
  return FamilyIn(state_->stored, prometheus::BuildHistogram(), family).Add(labels, buckets);
}

Subscription Registry::OnScrape(std::function<void(Scrape&)> report) {
  const std::scoped_lock lock(state_->reporters_mutex);
  const auto place = state_->reporters.insert(state_->reporters.end(), std::move(report));
  return {state_.get(), [place](State* state) {
            const std::scoped_lock ending(state->reporters_mutex);
            state->reporters.erase(place);
          }};
}

std::string Registry::Render() const {
  CollectedScrape scrape;
  {
    const std::scoped_lock lock(state_->reporters_mutex);
    for (const auto& report : state_->reporters) report(scrape);
  }
  std::vector<prometheus::MetricFamily> families = state_->stored.Collect();
  scrape.MoveTo(families);
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace skiff::metrics
