#include "pkg/preflight/changes.h"

#include <algorithm>

#include "pkg/manager/reference.h"
#include "pkg/preflight/rehearsal.h"

namespace skiff::preflight {
namespace {

// Each takes requests of its own. So many are no race with the other program.
constexpr size_t kMostStatusesFollowed = 1000;

// When kube-controller-manager last wrote the status that `change` would. Empty where unknown.
std::string StatusStamp(const Reader& reader, const Change& change) {
  const Result<JsonValue> object =
      reader.Get(change.resource.substr(0, change.resource.find('/')), change.object);
  if (!object) return {};
  for (const JsonValue& entry : ItemsOf((*object)["metadata"]["managedFields"])) {
    if (TextOf(entry["manager"]) == manager::kReferenceName &&
        TextOf(entry["subresource"]) == "status") {
      return std::string(TextOf(entry["time"]));
    }
  }
  return {};
}

// A status that follows moving figures, such as an autoscaler's, is out of date in every dry run.
// Several controllers write the status of a pod or a node, so there another's write proves nothing.
std::map<Change, std::string> StatusStamps(const Reader& reader, const Changes& changes) {
  std::map<Change, std::string> stamps;
  for (const Change& change : changes) {
    if (change.resource.ends_with("/status") && change.resource != "pods/status" &&
        change.resource != "nodes/status" && stamps.size() < kMostStatusesFollowed) {
      stamps.emplace(change, StatusStamp(reader, change));
    }
  }
  return stamps;
}

}  // namespace

Status FindChanges(manager::Options options, const manager::Cluster& cluster, const Reader& reader,
                   Duration wait, Clock& clock, Report& report) {
  Result<Rehearsal> first = Rehearse(options, cluster, clock);
  if (!first) return first.error();
  Changes& open = first->changes;
  const Instant began = clock.Now();
  const std::map<Change, std::string> stamps = StatusStamps(reader, open);

  // Most are made within moments, and some only at a timer's next turn.
  for (const Duration after : {wait / 8, wait * 3 / 8, wait}) {
    if (open.empty() || wait == 0s) break;
    clock.Sleep(began + after - clock.Now(), {});
    std::erase_if(options.controllers, [&](const controller::Definition& definition) {
      return !std::ranges::contains(open, definition.name, &Change::controller);
    });
    Result<Rehearsal> again = Rehearse(options, cluster, clock, &*first);
    if (!again) return again.error();
    const size_t dropped = std::erase_if(open, [&](const Change& change) {
      return !again->changes.contains(change) && !again->unfinished.contains(change.controller);
    });
    // A run that ended on finding all again has not waited for its failed reads to be retried.
    if (dropped > 0 || !again->unfinished.empty()) {
      first->unreadable.merge(again->unreadable);
      first->unfinished.merge(again->unfinished);
    }
  }
  for (const auto& [change, stamp] : stamps) {
    if (!open.contains(change)) continue;
    if (const std::string now = StatusStamp(reader, change); !now.empty() && now != stamp) {
      open.erase(change);
    }
  }
  report.changes = std::move(open);
  report.unreadable.merge(first->unreadable);
  report.unfinished = std::move(first->unfinished);
  return {};
}

}  // namespace skiff::preflight
