#include "pkg/explain/gather.h"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "pkg/api/endpoint_slice.h"
#include "pkg/api/namespace.h"
#include "pkg/base/json_reader.h"
#include "pkg/base/parallel.h"
#include "pkg/base/strings.h"
#include "pkg/controller/services/membership.h"
#include "pkg/explain/family.h"
#include "pkg/explain/question.h"

namespace skiff::explain {
namespace {

constexpr size_t kParallelReads = 16;
// Owners that no list showed are read one by one: so many in all, and so many levels up.
constexpr size_t kMostOwnerReads = 200;
constexpr size_t kMostOwnerRounds = 20;
// For more nodes than this, one list is quicker.
constexpr size_t kMostNodeReads = 50;

using Stored = Result<api::Ptr<api::Object>>;

// In all namespaces. Empty where that is forbidden: it only ever adds a hint.
std::vector<api::Ptr<api::Object>> Namesakes(client::Client& client, const api::Resource& resource,
                                             const Symbol& name) {
  if (!resource.namespaced) return {};
  client::Selection selection{.fields = "metadata.name="};
  for (const char letter : name.view()) {
    if (std::string_view("\\,=").contains(letter)) selection.fields += '\\';
    selection.fields += letter;
  }
  return client.ListMetadata(resource, {.selection = selection}, {})
      .value_or(client::ObjectList())
      .items;
}

// After a 404 that names nothing, only a list can tell. Null where that lacks the object.
Stored FindInList(client::Client& client, const api::Resource& resource,
                  const api::ObjectKey& key) {
  const auto keep = [&](const api::Ptr<api::Object>& object) {
    return object->meta.name == key.name ? object : nullptr;
  };
  const Result<client::ObjectList> list =
      client.ListMetadata(resource, {.selection = {.ns = key.ns}, .keep = keep}, {});
  if (!list) return list.error();
  return list->items.empty() ? nullptr : list->items.front();
}

std::vector<std::string> NamesIn(client::Client& client, const api::Resource& resource,
                                 const Symbol& ns) {
  const client::ObjectList list =
      client.ListMetadata(resource, {.selection = {.ns = ns}}, {}).value_or(client::ObjectList());
  std::vector<std::string> names;
  names.reserve(list.items.size());
  for (const auto& object : list.items) names.push_back(object->meta.name.str());
  return names;
}

std::string HintForMissing(client::Client& client, const api::Resource& resource,
                           const api::ObjectKey& key) {
  const std::vector<std::string> names = NamesIn(client, resource, key.ns);
  std::string meant = NearestMatch(key.name, names);
  if (const auto others = Namesakes(client, resource, key.name); !others.empty()) {
    const std::string elsewhere = StrCat("-n ", others.front()->meta.ns);
    return meant.empty() ? elsewhere : StrCat(meant, ", or ", elsewhere);
  }
  if (!meant.empty()) return meant;
  // Generated names are often typed without their ending.
  const auto longer = std::ranges::find_if(
      names, [&](const std::string& name) { return name.starts_with(key.name.view()); });
  return longer == names.end() ? "" : *longer;
}

Status NotFound(client::Client& client, const api::Resource& resource, const api::ObjectKey& key) {
  std::string missing = StrCat(resource.kind, " \"", key.name, '"',
                               key.ns.empty() ? "" : StrCat(" in namespace ", key.ns));
  std::string hint;
  if (!key.ns.empty() && client.GetMetadata(api::Namespace::kResource, {.name = key.ns}, {})
                             .status()
                             .ProvesAbsent(key.ns)) {
    missing = StrCat("Namespace \"", key.ns, '"');
    hint = HintForMissing(client, api::Namespace::kResource, {.name = key.ns});
  } else {
    hint = HintForMissing(client, resource, key);
  }
  return Invalid(
      StrCat(missing, " not found", hint.empty() ? "" : StrCat("; did you mean ", hint, '?')));
}

Result<Item> ReadSubject(client::Client& client, const api::Resource& resource,
                         const api::ObjectKey& key) {
  bool typed = true;
  Stored object;
  const auto upcast = [](const auto& read) { return read ? Stored(*read) : Stored(read.error()); };
  if (resource == api::Pod::kResource) {
    object = upcast(client.Get<api::Pod>(key, {}));
  } else if (resource == api::Service::kResource) {
    object = upcast(client.Get<api::Service>(key, {}));
  } else if (resource == api::Namespace::kResource) {
    object = upcast(client.Get<api::Namespace>(key, {}));
  } else {
    typed = false;
    object = client.GetMetadata(resource, key, {});
  }
  if (object.status().ProvesAbsent(key.name)) return NotFound(client, resource, key);
  if (!object) return object.error();
  return Item{
      .resource = std::make_shared<api::Resource>(resource), .object = *object, .typed = typed};
}

class Gatherer {
 public:
  Gatherer(client::Client& client, Snapshot& snapshot)
      : client_(client), snapshot_(snapshot), subject_(snapshot.subject()) {
    added_.insert(subject_.identity());
  }

  void Run() {
    for (const auto& [api_version, error] : snapshot_.discovery.failed) {
      snapshot_.gaps.push_back(
          {.what = api_version, .api_version = api_version, .error = Failed("API unavailable")});
    }
    ListCandidates();
    for (size_t round = 0; round < kMostOwnerRounds && ReadOwners();) ++round;
    const Family family(snapshot_);
    if (!UnaskedOwners(family).empty()) {
      snapshot_.gaps.push_back({.what = "further owners", .error = Failed("too many")});
    }
    ReadNodes(family);
    if (IsEmptying()) ReadBrokenApis();
    if (!subject_.meta().terminating() && !subject_.meta().ns.empty()) ReadNamespace();
  }

 private:
  bool IsEmptying() const {
    return subject_.As<api::Namespace>() != nullptr && subject_.meta().terminating();
  }

  void Add(Item item) {
    if (added_.insert(item.identity()).second) snapshot_.items.push_back(std::move(item));
  }

  // Whole objects cost the server far more than metadata, so only where the answer needs them.
  const api::ObjectType& TypeToList(const api::Resource& resource) const {
    const bool service = subject_.As<api::Service>() != nullptr;
    const bool waits = gc::IsWaiting(subject_.meta()) || IsEmptying() ||
                       (subject_.meta().terminating() && subject_.resource->Name() == kDefinitions);
    if (resource == api::Pod::kResource && (service || waits)) return api::TypeOf<api::Pod>();
    if (resource == api::EndpointSlice::kResource && service) {
      return api::TypeOf<api::EndpointSlice>();
    }
    if (resource == api::Namespace::kResource) return api::TypeOf<api::Namespace>();
    return api::TypeOf<api::Object>();
  }

  // The dependents of a namespaced object share its namespace. Those of any other may be anywhere.
  void ListCandidates() {
    const bool only_content = IsEmptying() && !gc::IsWaiting(subject_.meta());
    const Symbol ns = only_content ? subject_.meta().name : subject_.meta().ns;
    std::vector<api::Resource> resources;
    for (const client::ServedResource& served : snapshot_.discovery.Preferred()) {
      const std::string name = served.resource.Name();
      // Events are never collected, but they are content. Both groups serve the same ones.
      const bool skipped = name == "events.events.k8s.io" || (name == "events" && !only_content);
      if (served.Allows("list") && served.Allows("delete") && !skipped &&
          (served.resource.namespaced || ns.empty())) {
        resources.push_back(served.resource);
      }
    }
    std::vector<Result<client::ObjectList>> lists(resources.size());
    ForEachInParallel(resources.size(), kParallelReads, [&](size_t i) {
      lists[i] =
          client_.List(resources[i], TypeToList(resources[i]), {.selection = {.ns = ns}}, {});
    });
    for (size_t i = 0; i < resources.size(); ++i) {
      const auto resource = std::make_shared<api::Resource>(resources[i]);
      if (!lists[i]) {
        snapshot_.gaps.push_back({.what = resource->Name(),
                                  .api_version = resource->ApiVersion(),
                                  .error = lists[i].error()});
        continue;
      }
      const bool typed = !TypeToList(*resource).metadata_only;
      for (auto& object : lists[i]->items) {
        Add({.resource = resource, .object = std::move(object), .typed = typed});
      }
    }
  }

  std::vector<Owner> UnaskedOwners(const Family& family) const {
    std::vector<Owner> unasked;
    std::set<gc::ObjectIdentity> seen = asked_;
    std::vector<const Item*> items = family.AncestryOf(snapshot_.subject());
    // The namespace controller deletes content whoever owns it.
    if (!IsEmptying() || gc::IsWaiting(subject_.meta())) items.append_range(family.Descent());
    for (const Item* item : items) {
      for (Owner& owner : family.OwnersOf(*item)) {
        if (!owner.standing && seen.insert(owner.identity).second)
          unasked.push_back(std::move(owner));
      }
    }
    return unasked;
  }

  // As for the collector, only a live read proves that an owner is absent. True if it found any.
  bool ReadOwners() {
    const Family family(snapshot_);
    std::vector<Owner> owners = UnaskedOwners(family);
    owners.resize(std::min(owners.size(), kMostOwnerReads - asked_.size()));
    std::vector<Stored> reads(owners.size());
    std::vector<Symbol> other_namespaces(owners.size());
    ForEachInParallel(owners.size(), kParallelReads, [&](size_t i) {
      const gc::ObjectIdentity& wanted = owners[i].identity;
      reads[i] = client_.GetMetadata(*owners[i].resource, wanted.key(), {});
      if (reads[i].status().ProvesAbsent(wanted.name)) reads[i] = nullptr;
      if (reads[i].status().IsNotFound())
        reads[i] = FindInList(client_, *owners[i].resource, wanted.key());
      if (!reads[i] || (*reads[i] != nullptr && (*reads[i])->meta.uid == wanted.uid)) return;
      for (const auto& other : Namesakes(client_, *owners[i].resource, wanted.name)) {
        if (other->meta.uid == wanted.uid) other_namespaces[i] = other->meta.ns;
      }
    });
    const size_t known = snapshot_.items.size();
    for (size_t i = 0; i < owners.size(); ++i) {
      const gc::ObjectIdentity& wanted = owners[i].identity;
      asked_.insert(wanted);
      if (!reads[i]) {
        snapshot_.gaps.push_back({.what = StrCat(owners[i].resource->Name(), '/', wanted.name),
                                  .error = reads[i].error()});
      } else if (*reads[i] != nullptr && (*reads[i])->meta.uid == wanted.uid) {
        Add({.resource = std::make_shared<api::Resource>(*owners[i].resource),
             .object = *reads[i]});
      } else {
        snapshot_.absent_owners[wanted] = {.namesake = *reads[i],
                                           .other_namespace = other_namespaces[i]};
      }
    }
    return snapshot_.items.size() > known;
  }

  std::vector<Symbol> NodesThatMatter(const Family& family) const {
    std::set<Symbol> names;
    for (const Item* item : family.Descent()) {
      const auto* pod = item->As<api::Pod>();
      if (pod != nullptr && pod->meta.terminating()) names.insert(pod->node_name);
    }
    const auto* service = subject_.As<api::Service>();
    if (service != nullptr && controller::services::SelectsPods(*service)) {
      for (const Item& item : snapshot_.items) {
        const auto* pod = item.As<api::Pod>();
        if (pod != nullptr && controller::services::Selects(*service, *pod)) {
          names.insert(pod->node_name);
        }
      }
    }
    names.erase(Symbol());
    return {names.begin(), names.end()};
  }

  void ReadNodes(const Family& family) {
    const std::vector<Symbol> names = NodesThatMatter(family);
    Status failure;
    if (names.size() <= kMostNodeReads) {
      std::vector<Result<api::Ptr<api::Node>>> reads(names.size());
      ForEachInParallel(names.size(), kParallelReads, [&](size_t i) {
        reads[i] = client_.Get<api::Node>({.name = names[i]}, {});
      });
      for (size_t i = 0; i < names.size(); ++i) {
        if (reads[i] || reads[i].error().ProvesAbsent(names[i])) {
          snapshot_.nodes[names[i]] = reads[i].value_or(nullptr);
        } else {
          failure = reads[i].error();
        }
      }
    } else if (const auto all = client_.List<api::Node>({}, {})) {
      for (const Symbol& name : names) snapshot_.nodes[name] = nullptr;
      for (const auto& node : *all) snapshot_.nodes[node->meta.name] = node;
    } else {
      failure = all.error();
    }
    if (!failure.ok()) snapshot_.gaps.push_back({.what = "nodes", .error = failure});
  }

  // A role within a namespace seldom may read the namespace itself, so a failure is no gap.
  void ReadNamespace() {
    const Stored space =
        client_.GetMetadata(api::Namespace::kResource, {.name = subject_.meta().ns}, {});
    snapshot_.namespace_terminating = space && (*space)->meta.terminating();
  }

  // Without the right to read the APIService, the gap's own error has to do.
  void ReadApiService(BrokenApi& api) {
    const Result<client::Reply> reply = client_.rest().Call(
        {.path = "/apis/apiregistration.k8s.io/v1/apiservices/" + UrlEscape(api.api_service)}, {});
    const Result<JsonDocument> document = reply ? JsonDocument::Parse(reply->body) : reply.error();
    if (!document) return;
    const JsonView backend = (*document)["spec"]["service"];
    api.backend = {.ns = backend["namespace"].String(), .name = backend["name"].String()};
    for (const JsonView condition : (*document)["status"]["conditions"].Items()) {
      if (condition["type"].String() == "Available" && condition["status"].String() != "True") {
        api.problem = StrCat(condition["reason"].String(), ": ", condition["message"].String());
      }
    }
  }

  // Only the namespace controller knows whether an API that is down had anything to delete.
  bool IsExcused(std::string_view api_version) const {
    return std::ranges::any_of(
        subject_.As<api::Namespace>()->conditions, [&](const auto& reported) {
          const std::string_view message = reported.message;
          return reported.type == "NamespaceDeletionDiscoveryFailure" &&
                 (reported.status == "False" || (message.contains("for some groups") &&
                                                 !message.contains(StrCat(' ', api_version, ':'))));
        });
  }

  void ReadBrokenApis() {
    std::vector<BrokenApi>& broken = snapshot_.broken_apis;
    for (const Gap& gap : snapshot_.gaps) {
      // A refusal or a time-out may be ours alone.
      const bool down =
          snapshot_.discovery.failed.contains(gap.what)
              ? !IsExcused(gap.what)
              : gap.error.code() >= 500 || (gap.error.IsNotFound() && gap.error.api().name.empty());
      if (!down || gap.api_version.empty()) continue;
      const std::string version = gap.api_version.substr(gap.api_version.find('/') + 1);
      broken.push_back({.what = gap.what,
                        .api_service = StrCat(version, '.', api::GroupOf(gap.api_version)),
                        .problem = gap.error.message()});
    }
    ForEachInParallel(broken.size(), kParallelReads, [&](size_t i) { ReadApiService(broken[i]); });
  }

  client::Client& client_;
  Snapshot& snapshot_;
  const Item subject_;
  std::unordered_set<gc::ObjectIdentity> added_;
  std::set<gc::ObjectIdentity> asked_;
};

}  // namespace

Result<Snapshot> Gather(client::Client& client, const Clock& clock, std::string_view type,
                        api::ObjectKey key) {
  Result<client::Discovery> discovery = client::Discover(client, {});
  if (!discovery) return discovery.error().In("cannot reach the cluster");
  const Result<api::Resource> resource = ResolveType(*discovery, type);
  if (!resource) return resource.error();
  if (!resource->namespaced) key.ns = {};
  const Result<Item> subject = ReadSubject(client, *resource, key);
  if (!subject) return subject.error();
  Snapshot snapshot{.discovery = std::move(*discovery), .items = {*subject}};
  Gatherer(client, snapshot).Run();
  snapshot.now = clock.WallNow();
  return snapshot;
}

}  // namespace skiff::explain
