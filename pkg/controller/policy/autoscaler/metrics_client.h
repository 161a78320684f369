#pragma once

#include <string>
#include <string_view>

#include "pkg/controller/policy/autoscaler/proposals.h"
#include "pkg/controller/policy/served_resources.h"

namespace skiff::controller::autoscaler {

// Each reads the body of a reply. A sample that cannot be read fails them all.
Result<Readings> DecodePodMetrics(std::string_view body, const api::MetricSource& source);
Result<Readings> DecodeMetricValues(std::string_view body, const api::MetricSource& source);

// Reads the resource, custom and external metrics APIs, through the API server. Thread-safe.
class MetricsClient {
 public:
  // The version of the custom API is looked up again after `version_age`.
  MetricsClient(client::Client& client, client::Client& discovery, policy::ServedResources& served,
                Clock& clock, Duration version_age)
      : client_(client),
        discovery_(discovery),
        served_(served),
        clock_(clock),
        version_age_(version_age) {}

  // `pods` selects the target's. REQUIRES: IsKnownType.
  Result<Readings> Read(const api::MetricSource& source, const Symbol& ns, std::string_view pods,
                        const std::stop_token& stop);

 private:
  Result<std::string> PathOf(const api::MetricSource& source, const Symbol& ns,
                             std::string_view pods, const std::stop_token& stop);
  Result<std::string> ObjectPart(const api::KindAndName& object, const std::stop_token& stop);
  Result<std::string> CustomVersion(const std::stop_token& stop);

  client::Client& client_;
  client::Client& discovery_;
  policy::ServedResources& served_;
  Clock& clock_;
  const Duration version_age_;

  Mutex mutex_;
  std::string custom_version_ GUARDED_BY(mutex_);
  Instant version_expires_ GUARDED_BY(mutex_);
};

}  // namespace skiff::controller::autoscaler
