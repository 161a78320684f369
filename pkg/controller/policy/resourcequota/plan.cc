#include "pkg/controller/policy/resourcequota/plan.h"

#include <algorithm>

#include "pkg/base/backoff.h"

namespace skiff::controller::resourcequota {
namespace {

constexpr Duration kLongestListPause = 30s;

}  // namespace

void News::Note(Amount before, Amount after, Amount stored) {
  const Amount growth(after.milli() - before.milli());
  if (growth <= Amount()) {
    released = released - growth;
    return;
  }
  arrived += growth;
  const Amount unexplained = stored - arrived;
  least_unexplained = std::min(unexplained, least_unexplained.value_or(unexplained));
}

Figure PlanFigure(std::optional<Amount> stored, Amount sum, const News& news,
                  const std::optional<Excess>& earlier, Instant now) {
  const Amount amount = stored ? std::max(sum, *stored - news.released) : sum;
  if (amount == sum) return {.amount = amount};
  if (earlier) {
    // In a busy namespace each pass may meet another object on its way, and that is no lasting one.
    Excess excess = *earlier;
    excess.lasting = std::min(earlier->lasting, amount - sum);
    if (news.least_unexplained) {
      excess.lasting = std::min(excess.lasting, *news.least_unexplained - earlier->sum);
    }
    excess.sum = sum;
    if (excess.lasting > Amount()) return {.amount = amount, .excess = excess};
  }
  return {.amount = amount,
          .excess = Excess{.lasting = amount - sum, .sum = sum, .due = now + kArrivalTime}};
}

Figure PlanAfterList(const Figure& figure, std::optional<Amount> listed, Instant now) {
  const Excess& excess = figure.excess.value();
  Amount amount = figure.amount;
  // What the list has and the cache lacks may be all that has lasted, and the rest on its way.
  if (listed) amount = amount - excess.lasting + std::max(*listed - excess.sum, Amount());
  amount = std::clamp(amount, excess.sum, figure.amount);
  if (amount == excess.sum) return {.amount = amount};
  const int fruitless = amount == figure.amount ? excess.fruitless_lists + 1 : 0;
  return {.amount = amount,
          .excess = Excess{.lasting = amount - excess.sum,
                           .sum = excess.sum,
                           .due = now + Doubled(kArrivalTime, fruitless, kLongestListPause),
                           .fruitless_lists = fruitless}};
}

std::optional<Amount> StoredFigure(const Quota& quota, std::string_view name) {
  const std::optional<Amount> stored = Amount::Parse(quota.status.used.Get(name));
  return stored ? std::optional(Amount(stored->milli())) : std::nullopt;
}

bool HardDiffers(const Quota& quota) {
  const auto same = [](const api::StringMap::Entry& a, const api::StringMap::Entry& b) {
    return a == b || (a.key == b.key && api::ExactAmount(a.value) == api::ExactAmount(b.value));
  };
  return !std::ranges::equal(quota.hard, quota.status.hard, same);
}

api::QuotaStatus PlanStatus(const Quota& quota, const std::vector<api::NamedAmount>& figures) {
  std::vector<api::StringMap::Entry> used;
  for (const api::StringMap::Entry& stored : quota.status.used) {
    if (quota.hard.Has(stored.key)) used.push_back(stored);
  }
  for (const auto& [name, amount] : figures) {
    if (StoredFigure(quota, name) != amount) used.push_back({name, amount.ToString()});
  }
  api::QuotaStatus status{.hard = quota.hard, .used = api::StringMap(std::move(used))};
  return status.used == quota.status.used && !HardDiffers(quota) ? quota.status : status;
}

}  // namespace skiff::controller::resourcequota
