#include "pkg/controller/workloads/deletion_order.h"

#include <algorithm>
#include <bit>
#include <compare>
#include <functional>

namespace skiff::controller::workloads {
namespace {

// ⌊log₂ of the age in nanoseconds⌋, or -1 if that is not positive.
int AgeBucket(Time since, Time now) {
  if (since >= now) return -1;
  const Duration age = std::min(now - since, std::chrono::floor<Time::duration>(Duration::max()));
  return std::bit_width(static_cast<std::uint64_t>(age.count())) - 1;
}

// The lower goes first.
struct Rank {
  bool bound = false;
  int phase = 0;
  bool ready = false;
  std::int32_t cost = 0;
  std::int64_t roominess = 0;
  std::int64_t ready_for = 0;
  std::int64_t steadiness = 0;
  std::int64_t sidecar_steadiness = 0;
  std::int64_t age = 0;
  std::string_view uid;

  auto operator<=>(const Rank&) const = default;
};

Rank RankOf(const api::Pod& pod, const Crowding& crowding, Time now) {
  const api::DeletionRank own = pod.deletion_rank();
  const auto crowd = crowding.find(pod.node_name);
  const bool timed = IsReady(pod) && pod.ready_transition_time;
  return {.bound = !pod.node_name.empty(),
          .phase = pod.phase == "Running" ? 2 : static_cast<int>(pod.phase == "Unknown"),
          .ready = IsReady(pod),
          .cost = own.cost,
          .roominess = crowd == crowding.end() ? 0 : -static_cast<std::int64_t>(crowd->second),
          .ready_for = timed ? AgeBucket(*pod.ready_transition_time, now) : -2,
          .steadiness = -std::int64_t{own.restarts},
          .sidecar_steadiness = -std::int64_t{own.sidecar_restarts},
          .age = AgeBucket(pod.creation_time, now),
          .uid = pod.meta.uid};
}

Rank PlainRankOf(const api::Pod& pod) {
  const auto exact_age = [](Time since) { return -since.time_since_epoch().count(); };
  Rank rank = RankOf(pod, {}, Time());
  rank.cost = 0;
  rank.ready_for =
      exact_age(IsReady(pod) ? pod.ready_transition_time.value_or(Time::max()) : Time());
  rank.age = exact_age(pod.creation_time);
  return rank;
}

void SortBy(Pods& pods, const std::function<Rank(const api::Pod&)>& rank_of) {
  using Ranked = std::pair<Rank, PodPtr>;
  std::vector<Ranked> ranked;
  ranked.reserve(pods.size());
  for (const PodPtr& pod : pods) ranked.emplace_back(rank_of(*pod), pod);
  std::ranges::sort(ranked, {}, &Ranked::first);
  std::ranges::transform(ranked, pods.begin(), &Ranked::second);
}

}  // namespace

void SortForScaleDown(Pods& pods, const Crowding& crowding, Time now) {
  SortBy(pods, [&](const api::Pod& pod) { return RankOf(pod, crowding, now); });
}

void SortInPlainOrder(Pods& pods) { SortBy(pods, PlainRankOf); }

}  // namespace skiff::controller::workloads
