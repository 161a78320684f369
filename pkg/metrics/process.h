#pragma once

#include "pkg/metrics/registry.h"

namespace skiff::metrics {

// Adds Prometheus' standard process_* series to each scrape.
[[nodiscard]] Subscription ReportProcess(Registry& registry);

}  // namespace skiff::metrics
