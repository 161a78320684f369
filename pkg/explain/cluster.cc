#include "pkg/explain/cluster.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "pkg/base/json_writer.h"
#include "pkg/base/strings.h"
#include "pkg/client/paths.h"
#include "pkg/controller/storage/claims.h"
#include "pkg/explain/words.h"

namespace skiff::explain {
namespace {

// For more objects of a kind than this, one list is quicker.
constexpr size_t kMostSingleReads = 50;
// No field that is judged lies deeper.
constexpr size_t kDeepest = 12;

// Pods are many, so of them only members with these names are kept, at any depth.
bool IsKeptOfPod(std::string_view key) {
  static const std::unordered_set<std::string_view> kKept(
      std::from_range,
      Split("spec nodeName schedulerName schedulingGates readinessGates conditionType volumes "
            "emptyDir containers initContainers restartPolicy name ports containerPort protocol "
            "status phase reason message conditions type containerStatuses initContainerStatuses "
            "image ready restartCount state lastState waiting running terminated exitCode "
            "startedAt finishedAt",
            ' '));
  return kKept.contains(key);
}

bool IsBulk(std::string_view parent, std::string_view key) {
  constexpr auto kBulk = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"metadata", "managedFields"},
      {"annotations", "kubectl.kubernetes.io/last-applied-configuration"},
      {"status", "images"},
      {"clientConfig", "caBundle"},
      {"spec", "caBundle"},
      {"spec", "containers"},
      {"spec", "initContainers"},
      {"spec", "volumes"},
      {"spec", "jobTemplate"},
      {"spec", "volumeClaimTemplates"},
  });
  return std::ranges::contains(kBulk, std::pair(parent, key));
}

using Keeps = std::function<bool(std::string_view parent, std::string_view key)>;

Json Pruned(JsonView value, const Keeps& keeps, std::string_view name = {}, size_t depth = 0) {
  if (value.IsString()) return value.String();
  if (const std::optional<std::int64_t> number = value.Int()) return *number;
  if (const std::optional<bool> truth = value.Bool()) return *truth;
  if (depth > kDeepest || (!value.IsArray() && !value.IsObject())) return nullptr;
  Json pruned = value.IsArray() ? Json::Array() : Json::Object();
  for (const JsonView item : value.Items()) pruned.Append(Pruned(item, keeps, name, depth + 1));
  for (const auto& [key, member] : value.Members()) {
    if (keeps(name, key)) pruned.Set(key, Pruned(member, keeps, key, depth + 1));
  }
  return pruned;
}

Result<Record> RecordOfPod(std::string_view json, JsonView parsed) {
  const Result<api::Ptr<api::Pod>> pod = api::Decode<api::Pod>({.bytes = json});
  if (!pod) return pod.error();
  Record record{.resource = &kinds::kPods,
                .meta = (*pod)->meta,
                .labels = (*pod)->labels,
                .created = (*pod)->creation_time,
                .pod = *pod};
  // Why a ready pod is ready, nobody asks.
  const bool needs_status = !record.ready() || record.finished();
  record.json = Pruned(parsed, [&](std::string_view parent, std::string_view key) {
                  return IsKeptOfPod(key) && (needs_status || !parent.empty() || key == "spec");
                }).text();
  return record;
}

Result<Record> RecordOf(const api::Resource& resource, std::string_view json) {
  const Result<JsonDocument> document = JsonDocument::Parse(json);
  if (!document) return document.error();
  if (&resource == &kinds::kPods) return RecordOfPod(json, document->root());
  const auto object = api::Decode<api::Object>({.bytes = json});
  if (!object) return object.error();
  const JsonView metadata = (*document)["metadata"];
  return Record{.resource = &resource,
                .meta = (*object)->meta,
                .labels = StringMapOf(metadata["labels"]),
                .created = ParseTime(metadata["creationTimestamp"].String()).value_or(Time()),
                .json = Pruned(document->root(), std::not_fn(&IsBulk)).text()};
}

Symbol LabelKey(const Symbol& ns, const api::StringMap::Entry& label) {
  return StrCat("label ", ns, ' ', label.key, '=', label.value);
}

std::vector<Symbol> IndexKeys(const Record& record) {
  std::vector<Symbol> keys;
  if (const api::OwnerReference* owner = record.controller()) keys.push_back(owner->uid);
  if (record.resource == &kinds::kAttachments) {
    keys.emplace_back(record.Parse()["spec"]["source"]["persistentVolumeName"].String());
  }
  if (record.resource != &kinds::kPods) return keys;
  keys.emplace_back(StrCat("node ", record.node()));
  for (const api::ObjectKey& claim : controller::storage::ClaimsOf(*record.pod)) {
    keys.emplace_back(StrCat("claim ", claim.ToString()));
  }
  for (const auto& label : record.labels) keys.push_back(LabelKey(record.meta.ns, label));
  return keys;
}

// An item of a list, valid while it is being handed on.
struct Unread : api::Object {
  std::string_view json;
};

Time LastSeen(JsonView event) {
  for (const JsonView time : {event["series"]["lastObservedTime"], event["lastTimestamp"],
                              event["eventTime"], event["metadata"]["creationTimestamp"]}) {
    if (const std::optional<Time> parsed = ParseTime(time.String())) return *parsed;
  }
  return {};
}

}  // namespace

JsonDocument Record::Parse() const { return JsonDocument::Parse(json).value_or(JsonDocument()); }

const api::OwnerReference* Record::controller() const {
  const auto found = std::ranges::find(meta.owners, true, &api::OwnerReference::controller);
  return found == meta.owners.end() ? nullptr : &*found;
}

api::StringMap StringMapOf(JsonView map) {
  std::vector<api::StringMap::Entry> entries;
  for (const auto& [key, value] : map.Members()) entries.push_back({key, value.String()});
  return api::StringMap(std::move(entries));
}

api::LabelSelector SelectorOf(JsonView selector) {
  std::vector<api::LabelRequirement> requirements;
  for (const JsonView expression : selector["matchExpressions"].Items()) {
    std::vector<Symbol> values;
    for (const JsonView value : expression["values"].Items()) values.emplace_back(value.String());
    requirements.push_back({.key = expression["key"].String(),
                            .op = expression["operator"].String(),
                            .values = SharedList<Symbol>(values)});
  }
  return {.pairs = StringMapOf(selector["matchLabels"]),
          .requirements = SharedList<api::LabelRequirement>(requirements)};
}

Source Source::Of(client::Client& client) {
  const auto get = [&client](const api::Resource& resource, const api::ObjectKey& key,
                             bool metadata_only) -> Result<std::string> {
    if (!client::IsPathSegment(key.name) || (resource.namespaced && !client::IsPathSegment(key.ns)))
      return Invalid(StrCat('"', key.ToString(), "\" is no name"));
    Result<client::Reply> reply = client.rest().Call(
        {.path = StrCat(client::GroupVersionPath(resource.group, resource.version),
                        resource.namespaced ? "/namespaces/" + UrlEscape(key.ns) : "", '/',
                        resource.plural, '/', UrlEscape(key.name)),
         .accept = metadata_only ? "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"
                                 : "application/json"},
        {});
    if (!reply) return reply.error();
    return std::move(reply->body);
  };
  const auto list = [&client](const api::Resource& resource, const client::Selection& selection,
                              const OnObject& on_object) {
    static constexpr api::ObjectType kUnread{
        .decode = [](api::Encoded item) -> Result<api::Ptr<api::Object>> {
          auto unread = std::make_shared<Unread>();
          unread->json = item.bytes;
          return unread;
        },
        .json_only = true};
    Status taken;
    const auto take = [&](const api::Ptr<api::Object>& item) -> api::Ptr<api::Object> {
      if (taken.ok()) taken = on_object(static_cast<const Unread&>(*item).json);
      return nullptr;
    };
    const auto listed = client.List(resource, kUnread, {.selection = selection, .keep = take}, {});
    return listed ? taken : listed.error();
  };
  const auto metrics = [&client]() -> Result<std::string> {
    Result<client::Reply> reply =
        client.rest().Call({.path = "/metrics", .accept = "text/plain"}, {});
    if (!reply) return reply.error();
    return std::move(reply->body);
  };
  return {.get = get, .list = list, .metrics = metrics};
}

void Cluster::AddGap(const api::Resource& resource, const Status& error) {
  if (std::ranges::contains(gaps_, resource.Name(), &Gap::what)) return;
  gaps_.push_back({.what = resource.Name(), .error = error});
}

const Cluster::Table* Cluster::Listed(const api::Resource& resource, const Symbol& ns) const {
  for (const Symbol& scope : {Symbol(), ns}) {
    const auto table = tables_.find(TableKey(&resource, scope, "", ""));
    if (table != tables_.end() && table->second.status.ok()) return &table->second;
  }
  return nullptr;
}

const Cluster::Table& Cluster::Read(const api::Resource& resource, client::Selection selection,
                                    bool privileged) {
  if (wide_) selection = {.labels = selection.labels};
  if (const Table* table = Listed(resource, selection.ns); table && selection.labels.empty()) {
    return *table;
  }
  const auto [place, added] =
      tables_.try_emplace(TableKey(&resource, selection.ns, selection.labels, selection.fields));
  Table& table = place->second;
  if (added) {
    table.status = source_.list(resource, selection, [&](std::string_view json) {
      Result<Record> record = RecordOf(resource, json);
      if (!record) return record.error();
      const api::ObjectKey key = record->meta.key();
      table.records.insert_or_assign(key, std::move(*record));
      return Status();
    });
    if (!table.status.ok()) table.records.clear();
    for (const auto& [name, record] : table.records) {
      for (const Symbol& key : IndexKeys(record)) table.index[key].push_back(&record);
    }
  }
  if (!table.status.ok() && (!privileged || table.status.code() != 403)) {
    AddGap(resource, table.status);
  }
  return table;
}

const Cluster::Table& Cluster::Need(const api::Resource& resource,
                                    const client::Selection& selection) {
  const Table& table = Read(resource, selection);
  if (!table.status.ok()) unread = resource.Name();
  return table;
}

bool Cluster::CanList(const api::Resource& resource, const Symbol& ns, bool privileged) {
  return Read(resource, {.ns = ns}, privileged).status.ok();
}

Result<const Record*> Cluster::Find(const api::Resource& resource, const api::ObjectKey& key) {
  auto& singles = singles_[&resource];
  if (wide_ || singles.size() >= kMostSingleReads) CanList(resource, key.ns, /*privileged=*/true);
  if (const Table* table = Listed(resource, key.ns)) {
    const auto found = table->records.find(key);
    return found == table->records.end() ? nullptr : &found->second;
  }
  // Who may not read one of a kind is not asked about a thousand.
  if (singles.size() >= kMostSingleReads && !singles.begin()->second) {
    return singles.begin()->second.error();
  }
  const auto [place, added] = singles.try_emplace(key);
  Result<std::optional<Record>>& single = place->second;
  if (added) {
    const Result<std::string> json = source_.get(resource, key, false);
    Result<Record> record = json ? RecordOf(resource, *json) : json.error();
    if (record) {
      single->emplace(std::move(*record));
    } else if (!record.error().ProvesAbsent(key.name)) {
      single = record.error();
      AddGap(resource, record.error());
    }
  }
  if (!single) return single.error();
  return single->has_value() ? &**single : nullptr;
}

std::optional<api::StringMap> Cluster::LabelsOf(const api::Resource& resource,
                                                const api::ObjectKey& key) {
  const auto [known, added] = labels_.try_emplace({resource.Name(), key});
  if (!added) return known->second;
  const Result<std::string> text = source_.get(resource, key, true);
  const Result<JsonDocument> json = text ? JsonDocument::Parse(*text) : text.error();
  if (json) {
    known->second = StringMapOf((*json)["metadata"]["labels"]);
  } else if (!json.error().ProvesAbsent(key.name)) {
    AddGap(resource, json.error());
  }
  return known->second;
}

Records Cluster::List(const api::Resource& resource, const Symbol& ns, const std::string& labels) {
  const auto& all = Need(resource, {.ns = ns, .labels = labels}).records;
  Records records;
  for (auto each = all.lower_bound({.ns = ns}); each != all.end(); ++each) {
    if (!ns.empty() && each->first.ns != ns) break;
    records.push_back(&each->second);
  }
  return records;
}

Records Cluster::Indexed(const api::Resource& resource, const client::Selection& selection,
                         const Symbol& key) {
  const auto& index = Need(resource, selection).index;
  const auto found = index.find(key);
  return found == index.end() ? Records() : found->second;
}

Records Cluster::Select(const api::Resource& resource, const Symbol& ns,
                        const api::LabelSelector& selector) {
  std::optional<Records> fewest;
  for (const auto& pair : &resource == &kinds::kPods ? selector.pairs : api::StringMap()) {
    Records with = Indexed(resource, {.ns = ns}, LabelKey(ns, pair));
    if (!fewest || with.size() < fewest->size()) fewest = std::move(with);
  }
  Records records = fewest ? std::move(*fewest) : List(resource, ns);
  std::erase_if(records, [&](const Record* record) { return !selector.Matches(record->labels); });
  return records;
}

Records Cluster::OwnedBy(const api::Resource& resource, const Record& owner) {
  Records owned = Indexed(resource, {.ns = owner.meta.ns}, owner.meta.uid);
  std::erase_if(owned, [&](const Record* record) { return record->meta.ns != owner.meta.ns; });
  return owned;
}

Records Cluster::PodsOn(const Symbol& node) {
  return Indexed(kinds::kPods, {.fields = StrCat("spec.nodeName=", node)}, StrCat("node ", node));
}

Records Cluster::PodsUsing(const api::ObjectKey& claim) {
  return Indexed(kinds::kPods, {.ns = claim.ns}, StrCat("claim ", claim.ToString()));
}

Records Cluster::AttachmentsOf(const Symbol& volume) {
  return Indexed(kinds::kAttachments, {}, volume);
}

const Cluster::Warnings& Cluster::WarningsIn(const Symbol& ns) {
  const auto [place, added] = warnings_.try_emplace(wide_ ? Symbol() : ns);
  Warnings& warnings = place->second;
  if (!added) return warnings;
  const Status status = source_.list(
      kinds::kEvents, {.ns = place->first, .fields = "type=Warning"}, [&](std::string_view json) {
        const Result<JsonDocument> event = JsonDocument::Parse(json);
        if (!event) return event.error();
        Warning warning{.ns = (*event)["metadata"]["namespace"].String(),
                        .reason = (*event)["reason"].String(),
                        .message = (*event)["message"].String(),
                        .time = LastSeen(event->root())};
        std::vector<Warning>& known = warnings[(*event)["involvedObject"]["uid"].String()];
        const auto same = std::ranges::find(known, warning.reason, &Warning::reason);
        if (same == known.end()) {
          known.push_back(std::move(warning));
        } else if (warning.time >= same->time) {
          *same = std::move(warning);
        }
        return Status();
      });
  if (!status.ok()) AddGap(kinds::kEvents, status);
  return warnings;
}

const Warning* Cluster::LastWarning(const Record& object,
                                    std::initializer_list<std::string_view> reasons) {
  // That is where the Events of cluster-scoped objects go.
  const Warnings& warnings = WarningsIn(object.meta.ns.empty() ? "default" : object.meta.ns);
  const auto found = warnings.find(object.meta.uid);
  if (found == warnings.end()) return nullptr;
  const Warning* last = nullptr;
  for (const Warning& warning : found->second) {
    const bool wanted =
        reasons.size() == 0 || std::ranges::contains(reasons, warning.reason.view());
    if (wanted && (last == nullptr || warning.time > last->time)) last = &warning;
  }
  return last;
}

const Warning* Cluster::WarningThatSays(const Symbol& ns, std::string_view text) {
  const Warning* last = nullptr;
  const Symbol home = ns.empty() ? "default" : ns;
  for (const auto& [uid, warnings] : WarningsIn(home)) {
    for (const Warning& warning : warnings) {
      if (warning.ns != home || !warning.message.view().contains(text)) continue;
      if (last == nullptr || warning.time > last->time) last = &warning;
    }
  }
  return last;
}

WebhookCalls Cluster::CallsOf(const Symbol& webhook) {
  if (!calls_) {
    calls_.emplace();
    const std::string text = source_.metrics().value_or("");
    for (const std::string_view line : Split(text, '\n')) {
      if (!line.starts_with("apiserver_admission_webhook_")) continue;
      WebhookCalls& calls = (*calls_)[After(line, "name=\"", "\"")];
      const auto count =
          static_cast<std::int64_t>(ParseNumber<double>(After(line, "} ", " ")).value_or(0));
      if (line.contains("_request_total{")) calls.all += count;
      if (line.contains("error_type=\"calling_webhook_error\"")) calls.unanswered += count;
    }
  }
  return (*calls_)[webhook];
}

}  // namespace skiff::explain
