#include "pkg/preflight/changes.h"

#include <algorithm>

#include "pkg/base/strings.h"
#include "pkg/manager/reference.h"
#include "pkg/preflight/rehearsal.h"

namespace skiff::preflight {
namespace {

std::string PluralOf(const Change& change) {
  return change.resource.substr(0, change.resource.find('/'));
}

// By plural. Without a version, a resource's changes just stay open.
using Versions = std::map<std::string, Result<std::string>>;

Versions CurrentVersions(const Reader& reader, const Changes& changes) {
  Versions versions;
  for (const Change& change : changes) {
    const std::string plural = PluralOf(change);
    if (!versions.contains(plural)) versions.emplace(plural, reader.CurrentVersion(plural));
  }
  return versions;
}

// An object that keeps changing has a write due in every dry run, however quick the other is.
void DropMadeSince(const Versions& versions, const Reader& reader, Changes& open) {
  for (const auto& [plural, version] : versions) {
    std::multimap<std::string, Change> by_object;
    for (const Change& change : open) {
      if (PluralOf(change) == plural) by_object.emplace(change.object, change);
    }
    if (!version || by_object.empty()) continue;
    const auto see = [&](api::EventType type, const JsonValue& object) {
      const std::string name = NameOf(object);
      const std::string prefix =
          StrCat(name.substr(0, name.find('/') + 1), TextOf(object["metadata"]["generateName"]));
      for (const std::string& key : {name, prefix}) {
        for (auto [each, end] = by_object.equal_range(key); each != end; ++each) {
          if (IsMadeToo(each->second, type, object)) open.erase(each->second);
        }
      }
    };
    // What it misses stays in the report.
    static_cast<void>(reader.Replay(plural, *version, see));
  }
}

}  // namespace

bool IsMadeToo(const Change& change, api::EventType type, const JsonValue& object) {
  if (change.verb == "create") return type == api::EventType::kAdded;
  if (type == api::EventType::kDeleted) return true;
  // Several controllers write to pods and nodes, so a write there may be any other.
  const std::string plural = PluralOf(change);
  if (change.verb == "delete" || plural == "pods" || plural == "nodes") return false;
  const JsonValue::Array& entries = ItemsOf(object["metadata"]["managedFields"]);
  std::string_view latest;
  for (const JsonValue& entry : entries) latest = std::max(latest, TextOf(entry["time"]));
  return std::ranges::any_of(entries, [&](const JsonValue& entry) {
    const std::string_view part = TextOf(entry["subresource"]);
    return TextOf(entry["manager"]) == manager::kReferenceName && TextOf(entry["time"]) == latest &&
           change.resource == StrCat(plural, part.empty() ? "" : "/", part);
  });
}

Status FindChanges(manager::Options options, const manager::Cluster& cluster, const Reader& reader,
                   Duration wait, Clock& clock, Report& report) {
  Result<Rehearsal> first = Rehearse(options, cluster, clock);
  if (!first) return first.error();
  Changes& open = first->changes;
  const Instant began = clock.Now();

  // Most are made within moments, and some only at a timer's next turn.
  for (const Duration after : {wait / 8, wait * 3 / 8, wait}) {
    if (open.empty() || wait == 0s) break;
    const Versions versions = CurrentVersions(reader, open);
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
    DropMadeSince(versions, reader, open);
  }
  report.changes = std::move(open);
  report.unreadable.merge(first->unreadable);
  report.unfinished = std::move(first->unfinished);
  return {};
}

}  // namespace skiff::preflight
