#include "pkg/client/discovery.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>

#include "pkg/base/json_reader.h"
#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/client/paths.h"

namespace skiff::client {
namespace {

constexpr std::string_view kAggregatedOrLegacy =
    "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,application/json";
constexpr Duration kTimeLimit = 32s;
constexpr size_t kParallelRequests = 8;
// Each version may cost a request, and each resource a watch and a copy of its group's name.
constexpr size_t kMaxGroupVersions = 10'000;
constexpr size_t kMaxResourcesOfVersion = 10'000;
// From this many on, only resources that can be deleted are kept.
constexpr size_t kMaxReadOnlyResources = 1'000;
constexpr size_t kMaxNameBytes = 253;

using Resources = Result<std::vector<ServedResource>>;

struct GroupVersion {
  std::string group;
  std::string version;
  std::optional<Resources> resources;  // The legacy form leaves them to a request of their own.

  std::string Name() const { return group.empty() ? version : StrCat(group, '/', version); }
};

using GroupVersions = Result<std::vector<GroupVersion>>;

bool IsName(std::string_view text) { return IsPathSegment(text) && text.size() <= kMaxNameBytes; }

Status TooMany(size_t limit, std::string_view what) {
  return Malformed(StrCat("more than the limit of ", limit, ' ', what, " are listed"));
}

Status AddVersion(std::string_view group, std::string_view version,
                  std::vector<GroupVersion>& found) {
  if (!IsName(version)) return Malformed("a malformed version is listed");
  if (found.size() == kMaxGroupVersions) return TooMany(kMaxGroupVersions, "group versions");
  found.push_back({.group = std::string(group), .version = std::string(version)});
  return {};
}

// Servers write an empty list as null, or leave it out.
bool IsList(JsonView value) { return value.IsArray() || value.IsNull(); }

std::optional<std::vector<std::string>> ReadStrings(JsonView list) {
  if (!IsList(list)) return std::nullopt;
  std::vector<std::string> strings;
  for (const JsonView item : list.Items()) {
    if (!item.IsString()) return std::nullopt;
    strings.emplace_back(item.String());
  }
  return strings;
}

// What the two forms spell differently.
struct Entry {
  std::string_view plural;
  std::string_view singular;
  std::string_view kind;
  std::optional<bool> namespaced;
};

// Metrics adapters name a resource after each metric, whatever that is called.
bool CanBeRequested(std::string_view plural) {
  return !plural.empty() && plural != "." && plural != ".." && !plural.contains('/') &&
         plural.size() <= kMaxNameBytes;
}

// An odd resource fails its version only where it may hold objects that have to be deleted.
Status AddResource(const GroupVersion& in, JsonView item, const Entry& entry,
                   std::vector<ServedResource>& resources) {
  std::optional<std::vector<std::string>> verbs = ReadStrings(item["verbs"]);
  if (!item.IsObject() || !verbs) return Malformed("a malformed resource is listed");
  if (!CanBeRequested(entry.plural)) return {};
  if (entry.kind.empty() && verbs->empty()) return {};  // Only its subresources exist.
  const bool deletable = std::ranges::contains(*verbs, "delete");
  if (!deletable && (!entry.namespaced || resources.size() >= kMaxReadOnlyResources)) return {};
  if (!entry.namespaced) return Malformed("a resource without a scope is listed");
  if (resources.size() == kMaxResourcesOfVersion) {
    return TooMany(kMaxResourcesOfVersion, "resources");
  }
  resources.push_back(
      {.resource = {.group = in.group,
                    .version = in.version,
                    .plural = std::string(entry.plural),
                    .kind = std::string(entry.kind),
                    .namespaced = *entry.namespaced},
       .verbs = std::move(*verbs),
       .singular = std::string(entry.singular),
       .short_names = ReadStrings(item["shortNames"]).value_or(std::vector<std::string>())});
  return {};
}

Resources ReadAggregatedResources(const GroupVersion& in, JsonView version) {
  const std::string_view freshness = version["freshness"].String();
  if (!freshness.empty() && freshness != "Current") {
    return Failed(StrCat("stale GroupVersion discovery: ", in.Name()));
  }
  if (!IsList(version["resources"])) return Malformed("the resources are no list");
  std::vector<ServedResource> resources;
  for (const JsonView item : version["resources"].Items()) {
    Entry entry{.plural = item["resource"].String(),
                .singular = item["singularResource"].String(),
                .kind = item["responseKind"]["kind"].String()};
    const std::string_view scope = item["scope"].String();
    if (scope == "Namespaced" || scope == "Cluster") entry.namespaced = scope == "Namespaced";
    if (Status status = AddResource(in, item, entry, resources); !status.ok()) return status;
  }
  return resources;
}

GroupVersions ReadAggregated(JsonView root, bool core) {
  if (!root["items"].IsArray()) return Malformed("the reply lists no groups");
  std::vector<GroupVersion> found;
  for (const JsonView group : root["items"].Items()) {
    const std::string name(group["metadata"]["name"].String());
    if (!(core ? name.empty() : IsName(name)) || !IsList(group["versions"])) {
      return Malformed("a malformed group is listed");
    }
    for (const JsonView version : group["versions"].Items()) {
      if (Status added = AddVersion(name, version["version"].String(), found); !added.ok()) {
        return added;
      }
      found.back().resources = ReadAggregatedResources(found.back(), version);
    }
  }
  return found;
}

GroupVersions ReadLegacyCore(JsonView root) {
  if (!root["versions"].IsArray()) return Malformed("the reply lists no versions");
  std::vector<GroupVersion> found;
  for (const JsonView version : root["versions"].Items()) {
    if (Status added = AddVersion("", version.String(), found); !added.ok()) return added;
  }
  return found;
}

GroupVersions ReadLegacyGroups(JsonView root) {
  if (!root["groups"].IsArray()) return Malformed("the reply lists no groups");
  std::vector<GroupVersion> found;
  for (const JsonView group : root["groups"].Items()) {
    const std::string name(group["name"].String());
    if (!IsName(name) || !IsList(group["versions"])) {
      return Malformed("a malformed group is listed");
    }
    std::vector<JsonView> versions = group["versions"].Items();
    const std::string_view preferred = group["preferredVersion"]["version"].String();
    std::ranges::stable_partition(
        versions, [&](JsonView version) { return version["version"].String() == preferred; });
    for (const JsonView version : versions) {
      if (Status added = AddVersion(name, version["version"].String(), found); !added.ok()) {
        return added;
      }
    }
  }
  return found;
}

Duration TimeLeft(Instant deadline) {
  return std::max<Duration>(deadline - std::chrono::steady_clock::now(), 1ms);
}

GroupVersions FetchGroupVersions(Rest& rest, const std::string& path, Instant deadline,
                                 const std::stop_token& stop) {
  const Result<Reply> reply = rest.Call(
      {.path = path, .accept = std::string(kAggregatedOrLegacy), .timeout = TimeLeft(deadline)},
      stop);
  if (!reply) return reply.error();
  const Result<JsonDocument> document = JsonDocument::Parse(reply->body);
  if (!document) return document.error();
  const bool core = path == "/api";
  if (reply->content_type.contains("as=APIGroupDiscoveryList")) {
    return ReadAggregated(document->root(), core);
  }
  return core ? ReadLegacyCore(document->root()) : ReadLegacyGroups(document->root());
}

Resources FetchLegacyResources(Rest& rest, const GroupVersion& in, Instant deadline,
                               const std::stop_token& stop) {
  const Result<Reply> reply = rest.Call(
      {.path = GroupVersionPath(in.group, in.version), .timeout = TimeLeft(deadline)}, stop);
  if (!reply) return reply.error();
  const Result<JsonDocument> document = JsonDocument::Parse(reply->body);
  if (!document) return document.error();
  const JsonView list = (*document)["resources"];
  const bool empty = list.IsNull() && (*document)["kind"].String() == "APIResourceList";
  if (!list.IsArray() && !empty) return Malformed("the reply lists no resources");
  std::vector<ServedResource> resources;
  for (const JsonView item : list.Items()) {
    const Entry entry{.plural = item["name"].String(),
                      .singular = item["singularName"].String(),
                      .kind = item["kind"].String(),
                      .namespaced = item["namespaced"].Bool()};
    if (Status status = AddResource(in, item, entry, resources); !status.ok()) return status;
  }
  return resources;
}

}  // namespace

bool ServedResource::Allows(std::string_view verb) const {
  return std::ranges::contains(verbs, verb);
}

std::vector<ServedResource> Discovery::Preferred() const {
  std::vector<ServedResource> preferred;
  std::set<std::string> seen;
  for (const ServedResource& candidate : served) {
    if (seen.insert(candidate.resource.Name()).second) preferred.push_back(candidate);
  }
  return preferred;
}

Result<Discovery> Discover(Client& client, const std::stop_token& stop) {
  const Instant deadline = std::chrono::steady_clock::now() + kTimeLimit;
  std::vector<GroupVersion> versions;
  for (const std::string path : {"/api", "/apis"}) {
    GroupVersions found = FetchGroupVersions(client.rest(), path, deadline, stop);
    if (!found) return found.error().In("discovery of " + path);
    std::ranges::move(*found, std::back_inserter(versions));
  }

  std::vector<GroupVersion*> legacy;
  for (GroupVersion& version : versions) {
    if (!version.resources) legacy.push_back(&version);
  }
  ForEachInParallel(legacy.size(), kParallelRequests, [&](size_t i) {
    legacy[i]->resources = FetchLegacyResources(client.rest(), *legacy[i], deadline, stop);
  });
  if (stop.stop_requested()) return Cancelled();

  Discovery discovery;
  for (GroupVersion& version : versions) {
    if (Resources& resources = version.resources.value(); resources) {
      std::ranges::move(*resources, std::back_inserter(discovery.served));
      discovery.answered.insert(version.Name());
    } else {
      discovery.failed[version.Name()] = resources.error().message();
    }
  }
  return discovery;
}

}  // namespace skiff::client
