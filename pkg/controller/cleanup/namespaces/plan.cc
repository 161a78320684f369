#include "pkg/controller/cleanup/namespaces/plan.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller::namespaces {
namespace {

constexpr std::string_view kOurFinalizer = "kubernetes";
constexpr std::int64_t kFinalizerEstimateSeconds = 15;

// `intro` and the entries in order; empty without entries.
std::string Listing(std::string_view intro, std::vector<std::string> entries) {
  std::ranges::sort(entries);
  return entries.empty() ? "" : StrCat(intro, Join(entries, ", "));
}

Status FailedVersions(const client::Discovery& discovery) {
  if (discovery.failed.empty()) return {};
  std::vector<std::string> entries;
  entries.reserve(discovery.failed.size());
  for (const auto& [version, error] : discovery.failed) {
    entries.push_back(StrCat(version, ": ", error));
  }
  return Failed(Listing(StrCat("Discovery failed for some groups, ", entries.size(),
                               " failing: unable to retrieve the complete list of server APIs: "),
                        entries));
}

std::string ContentFailures(const Findings& findings) {
  std::vector<std::string> entries;
  for (const Leftover& left : findings.leftovers) {
    if (!left.failure.ok()) entries.push_back(left.failure.message());
  }
  return Listing(StrCat("Failed to delete all resource types, ", entries.size(), " remaining: "),
                 entries);
}

std::string RemainingContent(const Findings& findings) {
  std::vector<std::string> entries;
  for (const Leftover& left : findings.leftovers) {
    if (left.count == 0) continue;
    entries.push_back(StrCat(left.resource, " has ", left.count, " resource instances"));
  }
  return Listing("Some resources are remaining: ", std::move(entries));
}

std::string RemainingFinalizers(const Findings& findings) {
  std::map<std::string, size_t> totals;
  for (const Leftover& left : findings.leftovers) {
    for (const auto& [finalizer, count] : left.finalizers) totals[finalizer] += count;
  }
  std::vector<std::string> entries;
  entries.reserve(totals.size());
  for (const auto& [finalizer, count] : totals) {
    entries.push_back(StrCat(finalizer, " in ", count, " resource instances"));
  }
  return Listing("Some content in the namespace has finalizers remaining: ", std::move(entries));
}

struct Verdict {
  std::string_view type;
  std::string_view clear_reason;
  std::string_view clear_message;
  std::string_view raised_reason;
  std::string raised_message;  // Empty where all is clear.
};

void SetCondition(std::vector<api::NamespaceCondition>& conditions, const Verdict& verdict,
                  Time now) {
  const bool raised = !verdict.raised_message.empty();
  api::NamespaceCondition wanted{.type = verdict.type,
                                 .status = raised ? "True" : "False",
                                 .reason = raised ? verdict.raised_reason : verdict.clear_reason,
                                 .message = raised ? verdict.raised_message : verdict.clear_message,
                                 .transition_time = now};
  const auto found = std::ranges::find(conditions, wanted.type, &api::NamespaceCondition::type);
  if (found == conditions.end()) {
    conditions.push_back(std::move(wanted));
    return;
  }
  if (found->status == wanted.status) wanted.transition_time = found->transition_time;
  *found = std::move(wanted);
}

}  // namespace

std::string NameInReports(const api::Resource& resource) {
  return StrCat(resource.plural, '.', resource.group);
}

Targets ChooseTargets(const Result<client::Discovery>& discovery) {
  if (!discovery) return {.failure = discovery.error()};
  Targets targets{.failure = FailedVersions(*discovery)};
  if (!discovery->failed.empty()) targets.silent_api = StrCat(discovery->failed.begin()->first);
  bool has_core = false;
  for (client::ServedResource& served : discovery->Preferred()) {
    has_core = has_core || served.resource.group.empty();
    if (!served.resource.namespaced || !served.Allows("delete")) continue;
    if (served.resource.Name() == api::Pod::kResource.Name()) {
      targets.pods = std::move(served);
    } else {
      targets.others.push_back(std::move(served));
    }
  }
  if (has_core) return targets;
  // Namespaces are of the core group, so it exists, and pods may.
  targets.pods = {.resource = api::Pod::kResource, .verbs = {"delete", "deletecollection", "list"}};
  if (targets.failure.ok()) targets.failure = Malformed("discovery lacks the core group");
  return targets;
}

Item ItemOf(const api::Pod& pod) {
  return {.meta = pod.meta,
          .grace_seconds = pod.finished() ? 0 : pod.termination_grace_seconds.value_or(0),
          .in_grace_period = pod.deletion_grace_seconds.value_or(0) > 0};
}

bool NeedsDeletion(const Item& item) {
  // A deletion in the background takes these two off, so that no garbage collector is needed.
  if (!item.meta.terminating() || item.meta.HasFinalizer("orphan") ||
      item.meta.HasFinalizer("foregroundDeletion")) {
    return true;
  }
  return item.meta.finalizers.empty() && !item.in_grace_period;
}

Leftover Assess(const api::Resource& resource, const std::vector<Item>& items,
                const api::Namespace& space, Time now) {
  Leftover left{.resource = NameInReports(resource), .count = items.size()};
  std::int64_t grace = 0;
  for (const Item& item : items) {
    grace = std::max(grace, item.grace_seconds);
    for (const Symbol& finalizer : item.meta.finalizers) ++left.finalizers[finalizer.str()];
  }
  const auto waited =
      std::chrono::floor<std::chrono::seconds>(now - space.meta.deletion_time.value_or(now));
  if (grace > 0 && waited.count() < grace) {
    left.estimate_seconds = grace;
  } else if (!left.finalizers.empty()) {
    left.estimate_seconds = kFinalizerEstimateSeconds;
  } else if (!items.empty()) {
    left.failure = Failed(StrCat("unexpected items still remain in namespace: ", space.meta.name,
                                 " for gvr: ", resource.group, '/', resource.version,
                                 ", Resource=", resource.plural));
  }
  return left;
}

Obstacles ObstaclesOf(const Findings& findings) {
  Obstacles obstacles{.discovery = findings.discovery.message()};
  for (const Leftover& left : findings.leftovers) {
    // A whole pass ends at pods, so it costs no more, and it goes on as soon as they are gone.
    if (left.resource == NameInReports(api::Pod::kResource)) return {};
    if (!left.failure.ok()) obstacles.resources.insert(left.resource);
  }
  return obstacles;
}

Hold WhatHolds(const api::Namespace& space, const Findings& findings) {
  if (!findings.discovery.ok()) {
    return {"api", findings.silent_api.empty() ? "discovery" : findings.silent_api};
  }
  const auto plain = [](const Leftover& left) {
    return left.resource.substr(0, left.resource.size() - (left.resource.ends_with('.') ? 1 : 0));
  };
  for (const Leftover& left : findings.leftovers) {
    if (!left.failure.ok()) return {"error", plain(left)};
  }
  for (const Leftover& left : findings.leftovers) {
    if (!left.finalizers.empty()) return {"finalizer", left.finalizers.begin()->first};
  }
  for (const Leftover& left : findings.leftovers) {
    if (left.count > 0) return {"content", plain(left)};
  }
  for (const Symbol& finalizer : space.spec_finalizers) {
    if (finalizer != kOurFinalizer) return {"finalizer", finalizer.str()};
  }
  if (!space.meta.finalizers.empty()) return {"finalizer", space.meta.finalizers.begin()->str()};
  return {"unknown", std::string(kOurFinalizer)};
}

std::optional<workqueue::Outcome> ReasonToWait(const Findings& findings) {
  if (!findings.discovery.ok()) return workqueue::Retry{.cause = findings.discovery};
  std::int64_t estimate = 0;
  for (const Leftover& left : findings.leftovers) {
    if (!left.failure.ok()) return workqueue::Retry{.cause = left.failure.In(left.resource)};
    estimate = std::max(estimate, left.estimate_seconds);
  }
  if (std::ranges::all_of(findings.leftovers, &Leftover::cleared)) return std::nullopt;
  const std::int64_t seconds = (estimate / 2) + 1;
  return workqueue::Revisit{.delay = FromSeconds(static_cast<double>(seconds))};
}

api::Namespace WithConditions(api::Namespace space, const Findings& findings, Time now) {
  const std::initializer_list<Verdict> verdicts = {
      {.type = "NamespaceDeletionDiscoveryFailure",
       .clear_reason = "ResourcesDiscovered",
       .clear_message = "All resources successfully discovered",
       .raised_reason = "DiscoveryFailed",
       .raised_message = findings.discovery.message()},
      // Never raised: a version that cannot be parsed fails discovery as a whole.
      {.type = "NamespaceDeletionGroupVersionParsingFailure",
       .clear_reason = "ParsedGroupVersions",
       .clear_message = "All legacy kube types successfully parsed"},
      {.type = "NamespaceDeletionContentFailure",
       .clear_reason = "ContentDeleted",
       .clear_message = "All content successfully deleted, may be waiting on finalization",
       .raised_reason = "ContentDeletionFailed",
       .raised_message = ContentFailures(findings)},
      {.type = "NamespaceContentRemaining",
       .clear_reason = "ContentRemoved",
       .clear_message = "All content successfully removed",
       .raised_reason = "SomeResourcesRemain",
       .raised_message = RemainingContent(findings)},
      {.type = "NamespaceFinalizersRemaining",
       .clear_reason = "ContentHasNoFinalizers",
       .clear_message = "All content-preserving finalizers finished",
       .raised_reason = "SomeFinalizersRemain",
       .raised_message = RemainingFinalizers(findings)}};
  for (const Verdict& verdict : verdicts) SetCondition(space.conditions, verdict, now);
  return space;
}

api::Namespace WithoutOurFinalizer(api::Namespace space) {
  std::set<Symbol> finalizers(space.spec_finalizers.begin(), space.spec_finalizers.end());
  if (finalizers.erase(kOurFinalizer) > 0) {
    space.spec_finalizers = std::vector<Symbol>(finalizers.begin(), finalizers.end());
  }
  return space;
}

}  // namespace skiff::controller::namespaces
