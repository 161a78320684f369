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

bool IsEmptying(const Item& item) {
  return item.As<api::Namespace>() != nullptr && item.meta().terminating();
}

const api::ObjectType& TypeOfSubject(const api::Resource& resource) {
  if (resource == api::Pod::kResource) return api::TypeOf<api::Pod>();
  if (resource == api::Service::kResource) return api::TypeOf<api::Service>();
  if (resource == api::Namespace::kResource) return api::TypeOf<api::Namespace>();
  return api::TypeOf<api::Object>();
}

class Gatherer {
 public:
  // The snapshot has its subjects, and no other items.
  Gatherer(client::Client& client, Snapshot& snapshot) : client_(client), snapshot_(snapshot) {
    for (const Item& item : snapshot.items) added_.insert(item.identity());
    for (const auto& [api_version, error] : snapshot_.discovery.failed) {
      snapshot_.gaps.push_back(
          {.what = api_version, .api_version = api_version, .error = Failed("API unavailable")});
    }
  }

  // The dependents of a namespaced object share its namespace. Those of any other may be anywhere.
  void AroundSubjects() {
    std::set<Symbol> scopes;
    Wanted wanted;
    for (const Item* subject : snapshot_.Subjects()) {
      const api::ObjectMeta& meta = subject->meta();
      const bool only_content = IsEmptying(*subject) && !gc::IsWaiting(meta);
      scopes.insert(only_content ? meta.name : meta.ns);
      wanted.events |= only_content;
      wanted.slices |= subject->As<api::Service>() != nullptr;
      wanted.whole_pods |= wanted.slices || gc::IsWaiting(meta) || IsEmptying(*subject) ||
                           (meta.terminating() && subject->resource->Name() == kDefinitions);
    }
    if (scopes.size() == 1) wanted.ns = *scopes.begin();
    ListCandidates(wanted);
    FollowUp();
    ReadNamespaces();
  }

  // `chosen` picks the subjects among the terminating objects.
  void AllDeletions(const Symbol& ns, const std::function<bool(const Item&)>& chosen) {
    std::set<Symbol> emptying;
    for (const Item& space : snapshot_.items) emptying.insert(space.meta().name);
    const auto keep = [&](const api::Ptr<api::Object>& object) {
      const api::ObjectMeta& meta = object->meta;
      const bool awaited =
          emptying.contains(meta.ns) || std::ranges::any_of(meta.owners, gc::IsBlocking);
      return meta.terminating() || awaited ? object : nullptr;
    };
    ListCandidates({.ns = ns, .whole_pods = true, .keep = keep});
    for (size_t i = 0; i < snapshot_.items.size(); ++i) {
      const Item& item = snapshot_.items[i];
      if (item.meta().terminating() && chosen(item)) snapshot_.subjects.push_back(i);
    }
    shows_owners_ = false;
    FollowUp();
  }

 private:
  // Whole objects cost the server far more than metadata, so only where the answer needs them.
  struct Wanted {
    Symbol ns;
    bool events = false;  // They are never collected, but they are content.
    bool slices = false;
    bool whole_pods = false;
    decltype(client::ListOptions::keep) keep;

    const api::ObjectType& TypeOf(const api::Resource& resource) const {
      if (resource == api::Pod::kResource && whole_pods) return api::TypeOf<api::Pod>();
      if (resource == api::EndpointSlice::kResource && slices)
        return api::TypeOf<api::EndpointSlice>();
      if (resource == api::Namespace::kResource) return api::TypeOf<api::Namespace>();
      return api::TypeOf<api::Object>();
    }
  };

  void FollowUp() {
    for (size_t round = 0; round < kMostOwnerRounds && ReadOwners();) ++round;
    const Family family(snapshot_);
    if (!UnaskedOwners(family).empty()) {
      snapshot_.gaps.push_back({.what = "further owners", .error = Failed("too many")});
    }
    ReadNodes(family);
    ReadBrokenApis();
  }

  void Add(Item item) {
    if (added_.insert(item.identity()).second) snapshot_.items.push_back(std::move(item));
  }

  void ListCandidates(const Wanted& wanted) {
    std::vector<api::Resource> resources;
    for (const client::ServedResource& served : snapshot_.discovery.Preferred()) {
      const std::string name = served.resource.Name();
      // Both groups serve the same Events.
      const bool skipped = name == "events.events.k8s.io" || (name == "events" && !wanted.events);
      if (served.Allows("list") && served.Allows("delete") && !skipped &&
          (served.resource.namespaced || wanted.ns.empty())) {
        resources.push_back(served.resource);
      }
    }
    std::vector<Result<client::ObjectList>> lists(resources.size());
    ForEachInParallel(resources.size(), kParallelReads, [&](size_t i) {
      lists[i] = client_.List(resources[i], wanted.TypeOf(resources[i]),
                              {.selection = {.ns = wanted.ns}, .keep = wanted.keep}, {});
    });
    for (size_t i = 0; i < resources.size(); ++i) {
      const auto resource = std::make_shared<api::Resource>(resources[i]);
      if (!lists[i]) {
        snapshot_.gaps.push_back({.what = resource->Name(),
                                  .api_version = resource->ApiVersion(),
                                  .error = lists[i].error()});
        continue;
      }
      const bool typed = !wanted.TypeOf(*resource).metadata_only;
      for (auto& object : lists[i]->items) {
        Add({.resource = resource, .object = std::move(object), .typed = typed});
      }
    }
  }

  std::vector<Owner> UnaskedOwners(const Family& family) const {
    std::vector<Owner> unasked;
    std::set<gc::ObjectIdentity> seen = asked_;
    std::vector<const Item*> subjects = snapshot_.Subjects();
    std::vector<const Item*> items =
        shows_owners_ ? family.AncestryOf(subjects) : std::vector<const Item*>();
    // The namespace controller deletes content whoever owns it.
    std::erase_if(subjects, [](const Item* item) {
      return IsEmptying(*item) && !gc::IsWaiting(item->meta());
    });
    items.append_range(family.DescentOf(subjects));
    for (const Item* item : items) {
      if (!shows_owners_ && item->meta().terminating()) continue;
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
    for (const Item* item : family.DescentOf(snapshot_.Subjects())) {
      const auto* pod = item->As<api::Pod>();
      if (pod != nullptr && pod->meta.terminating()) names.insert(pod->node_name);
    }
    for (const Item* subject : snapshot_.Subjects()) {
      const auto* service = subject->As<api::Service>();
      if (service == nullptr || !controller::services::SelectsPods(*service)) continue;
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
  void ReadNamespaces() {
    std::set<Symbol> names;
    for (const Item* subject : snapshot_.Subjects()) {
      if (!subject->meta().terminating() && !subject->meta().ns.empty())
        names.insert(subject->meta().ns);
    }
    for (const Symbol& name : names) {
      const Stored space = client_.GetMetadata(api::Namespace::kResource, {.name = name}, {});
      if (space && (*space)->meta.terminating()) snapshot_.terminating_namespaces.insert(name);
    }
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
  static bool IsExcused(const Item& space, std::string_view api_version) {
    return std::ranges::any_of(space.As<api::Namespace>()->conditions, [&](const auto& reported) {
      const std::string_view message = reported.message;
      return reported.type == "NamespaceDeletionDiscoveryFailure" &&
             (reported.status == "False" || (message.contains("for some groups") &&
                                             !message.contains(StrCat(' ', api_version, ':'))));
    });
  }

  void ReadBrokenApis() {
    std::vector<const Item*> emptying = snapshot_.Subjects();
    std::erase_if(emptying, [](const Item* item) { return !IsEmptying(*item); });
    if (emptying.empty()) return;
    std::vector<BrokenApi>& broken = snapshot_.broken_apis;
    for (const Gap& gap : snapshot_.gaps) {
      // A refusal or a time-out may be ours alone.
      const bool down =
          snapshot_.discovery.failed.contains(gap.what)
              ? std::ranges::any_of(emptying,
                                    [&](const Item* space) { return !IsExcused(*space, gap.what); })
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
  bool shows_owners_ = true;
  std::unordered_set<gc::ObjectIdentity> added_;
  std::set<gc::ObjectIdentity> asked_;
};

}  // namespace

Result<Snapshot> Gather::Named(const api::Resource& resource, api::ObjectKey key) const {
  if (!resource.namespaced) key.ns = {};
  const Result<Item> subject = ReadSubject(client, resource, key);
  if (!subject) return subject.error();
  Snapshot snapshot{.discovery = discovery, .items = {*subject}, .subjects = {0}};
  Gatherer(client, snapshot).AroundSubjects();
  snapshot.now = clock.WallNow();
  return snapshot;
}

Result<Snapshot> Gather::Selected(const api::Resource& resource,
                                  client::Selection selection) const {
  if (!resource.namespaced) selection.ns = {};
  const api::ObjectType& type = TypeOfSubject(resource);
  const Result<client::ObjectList> list = client.List(resource, type, {.selection = selection}, {});
  if (!list) return list.error();
  if (list->items.empty()) {
    return Invalid(StrCat("no ", resource.kind,
                          selection.ns.empty() ? "" : StrCat(" in namespace ", selection.ns),
                          " has the labels ", selection.labels));
  }
  Snapshot snapshot{.discovery = discovery};
  const auto shared = std::make_shared<api::Resource>(resource);
  for (const auto& object : list->items) {
    snapshot.subjects.push_back(snapshot.items.size());
    snapshot.items.push_back({.resource = shared, .object = object, .typed = !type.metadata_only});
  }
  Gatherer(client, snapshot).AroundSubjects();
  snapshot.now = clock.WallNow();
  return snapshot;
}

Result<Snapshot> Gather::Deletions(const std::optional<api::Resource>& type,
                                   const client::Selection& selection) const {
  const api::Resource& namespaces = api::Namespace::kResource;
  // Where the server refuses the selector, every list would be a gap.
  if (!selection.labels.empty()) {
    const Status probe =
        client.ListMetadata(api::Service::kResource, {.selection = selection}, {}).status();
    if (probe.code() == 400) return probe;
  }
  std::vector<api::Ptr<api::Namespace>> spaces;
  if (selection.ns.empty()) {
    spaces = client.List<api::Namespace>({}, {}).value_or(spaces);
  } else if (const auto space = client.Get<api::Namespace>({.name = selection.ns}, {})) {
    spaces.push_back(*space);
  } else if (space.error().ProvesAbsent(selection.ns)) {
    return NotFound(client, namespaces, {.name = selection.ns});
  }
  Snapshot snapshot{.discovery = discovery};
  for (const auto& space : spaces) {
    if (!space->meta.terminating()) continue;
    snapshot.items.push_back(
        {.resource = std::make_shared<api::Resource>(namespaces), .object = space, .typed = true});
  }
  std::map<std::string, std::set<Symbol>> labelled;  // The UIDs, by resource.
  const auto chosen = [&](const Item& item) {
    const api::Resource& resource = *item.resource;
    if (type && type->Name() != resource.Name()) return false;
    if (selection.labels.empty()) return true;
    const auto [uids, added] = labelled.try_emplace(resource.Name());
    if (added) {
      const auto list =
          client.ListMetadata(resource,
                              {.selection = {.ns = resource.namespaced ? selection.ns : Symbol(),
                                             .labels = selection.labels}},
                              {});
      if (!list) snapshot.gaps.push_back({.what = resource.Name(), .error = list.error()});
      for (const auto& object : list.value_or(client::ObjectList()).items)
        uids->second.insert(object->meta.uid);
    }
    return uids->second.contains(item.meta().uid);
  };
  Gatherer(client, snapshot).AllDeletions(selection.ns, chosen);
  snapshot.now = clock.WallNow();
  return snapshot;
}

}  // namespace skiff::explain
