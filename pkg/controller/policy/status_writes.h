#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "pkg/client/dynamic.h"
#include "pkg/controller/overlay.h"

namespace skiff::controller::policy {

// In the place of the one of its type, or else at the end. Its time moves only with its status.
template <class Condition>
void SetCondition(std::vector<Condition>& conditions, Condition condition, Time now) {
  const auto stored = std::ranges::find(conditions, condition.type, &Condition::type);
  const bool same = stored != conditions.end() && stored->status == condition.status;
  condition.transition_time = same ? stored->transition_time : now;
  (stored != conditions.end() ? *stored : conditions.emplace_back()) = std::move(condition);
}

// With the resourceVersion of `object`, from which the status was worked out. An object that has
// gone is no failure.
template <class T>
Status WriteStatus(client::Client& client, Overlay<T>& overlay, const T& object,
                   const decltype(T::status)& status, std::string_view reason,
                   const std::stop_token& stop) {
  if (status == object.status) return {};
  const Status outcome =
      overlay
          .Record(client::DynamicClient(client).Update<T>(
              object.meta.key(), WithStatus(object, status), reason, stop, "status"))
          .status();
  return outcome.ProvesAbsent(object.meta.name) ? Status() : outcome;
}

}  // namespace skiff::controller::policy
