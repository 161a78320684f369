#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "pkg/api/namespace.h"
#include "pkg/api/pod.h"
#include "pkg/client/discovery.h"
#include "pkg/workqueue/workers.h"

// The decisions of the namespace controller: no I/O, locks or clock.
namespace skiff::controller::namespaces {

// The resources to clear, each at one version.
struct Targets {
  std::optional<client::ServedResource> pods;  // They go first.
  std::vector<client::ServedResource> others;
  Status failure;          // With one, the namespace cannot be proved empty.
  std::string silent_api;  // The first version that discovery could not read.
};

// As conditions name a resource: "PLURAL.GROUP", where the core group keeps the dot.
std::string NameInReports(const api::Resource& resource);

Targets ChooseTargets(const Result<client::Discovery>& discovery);

// One object in the namespace.
struct Item {
  api::ObjectMeta meta;
  std::int64_t grace_seconds = 0;  // What a pod that may still run is given to stop.
  bool in_grace_period = false;    // A pod that was deleted, and is left to its kubelet.
};

Item ItemOf(const api::Pod& pod);

// False where a DELETE would change nothing.
bool NeedsDeletion(const Item& item);

// What one resource still holds after its turn.
struct Leftover {
  std::string resource;  // NameInReports
  size_t count = 0;
  std::map<std::string, size_t> finalizers;
  std::int64_t estimate_seconds = 0;  // Until it is likely to be gone.
  Status failure;

  bool cleared() const { return count == 0 && failure.ok(); }
};

// `items` were listed after their deletion. It is a failure where nothing explains why they stay.
Leftover Assess(const api::Resource& resource, const std::vector<Item>& items,
                const api::Namespace& space, Time now);

// What one pass over a namespace found.
struct Findings {
  Status discovery;
  std::vector<Leftover> leftovers;
  std::string silent_api;
};

// The errors of a pass. While they last, looking at the other resources cannot end the wait.
struct Obstacles {
  std::string discovery;
  std::set<std::string> resources;

  bool empty() const { return discovery.empty() && resources.empty(); }
  bool operator==(const Obstacles&) const = default;
};
Obstacles ObstaclesOf(const Findings& findings);

// What keeps a namespace, above all.
struct Hold {
  std::string_view cause;  // "api", "error", "finalizer" or "content"; else "unknown".
  std::string holder;
};
// `findings` are those of the last pass, if there was one.
Hold WhatHolds(const api::Namespace& space, const Findings& findings);

// Nothing where the namespace is proved empty.
std::optional<workqueue::Outcome> ReasonToWait(const Findings& findings);

api::Namespace WithConditions(api::Namespace space, const Findings& findings, Time now);
api::Namespace WithoutOurFinalizer(api::Namespace space);

}  // namespace skiff::controller::namespaces
