#include "pkg/client/client.h"

#include <algorithm>

#include "pkg/api/body.h"
#include "pkg/api/stream.h"
#include "pkg/base/memory.h"
#include "pkg/base/strings.h"
#include "pkg/client/object_requests.h"

namespace skiff::client {
namespace {

constexpr size_t kPageSize = 500;
constexpr size_t kLargestPageSize = 2500;
constexpr size_t kGrownPageBytes = size_t{10} << 20U;
constexpr size_t kMaxListObjects = 5'000'000;
constexpr size_t kMaxListPages = kMaxListObjects / kPageSize;
// 150,000 pods are about 1 GiB as sent, of which less than 100 MiB are kept.
constexpr size_t kMaxListBytes = size_t{8} << 30U;
constexpr size_t kMaxKeptBytes = size_t{512} << 20U;
// The server sends a list in small pieces, and waking up for each would cost more than decoding it.
constexpr Duration kListLinger = 4ms;
constexpr Duration kWatchSlack = 5s;
// As a name in a namespace, it is one look-up for the server. A match would do no harm.
constexpr std::string_view kProbeName = "skiff-probe";
constexpr Duration kProbeTimeout = 15s;

// Feeds a reply to a new Splitter for its format.
template <class Splitter>
ReplyHandler Splitting(const std::shared_ptr<std::unique_ptr<Splitter>>& splitter,
                       api::PieceHandler on_piece) {
  return {.on_head =
              [splitter, on_piece = std::move(on_piece)](const ReplyHead& head) {
                const Result<api::Format> format = api::FormatOf(head.content_type);
                if (format) *splitter = Splitter::For(*format, on_piece);
                return format.status();
              },
          .on_data = [splitter](std::string_view data) { return (*splitter)->Feed(data); }};
}

// What a list has brought so far.
struct Harvest {
  std::vector<api::Ptr<api::Object>> items;
  size_t sent_bytes = 0;
  size_t kept_bytes = 0;

  Status Add(api::Encoded item, const api::ObjectType& type, const ListOptions& options) {
    const size_t interned_before = BytesInternedByThisThread();
    Result<api::Ptr<api::Object>> object = type.decode(item);
    if (object && options.keep) *object = options.keep(std::move(*object));
    if (!object || *object == nullptr) return object.status();
    kept_bytes += BytesInternedByThisThread() - interned_before;
    if (kept_bytes > kMaxKeptBytes) return PastLimit(kMaxKeptBytes >> 20U, "MiB of cached text");
    if (items.size() == kMaxListObjects) return PastLimit(kMaxListObjects, "objects");
    items.push_back(std::move(*object));
    return {};
  }

  Status Count(size_t bytes) {
    sent_bytes += bytes;
    return sent_bytes > kMaxListBytes ? PastLimit(kMaxListBytes >> 30U, "GiB") : Status();
  }

  // For each page etcd counts all keys that are left, so a long list takes longer pages.
  size_t NextPageSize() const {
    const size_t that_fit = kGrownPageBytes * items.size() / std::max<size_t>(sent_bytes, 1);
    return std::clamp(std::min(items.size() / 4, that_fit), kPageSize, kLargestPageSize);
  }

  static Status PastLimit(size_t limit, std::string_view unit) {
    return Malformed(StrCat("the list has more than the limit of ", limit, ' ', unit));
  }
};

Result<api::ListMeta> ReadPage(Rest& rest, const Request& request, const api::ObjectType& type,
                               const ListOptions& options, Harvest& harvest,
                               const std::stop_token& stop) {
  const auto splitter = std::make_shared<std::unique_ptr<api::ListSplitter>>();
  const ReplyHandler split =
      Splitting(splitter, [&](api::Encoded item) { return harvest.Add(item, type, options); });
  const auto start_afresh = [&, earlier = harvest.items.size()](const ReplyHead& head) {
    harvest.items.resize(earlier);
    return split.on_head(head);
  };
  const auto feed = [&](std::string_view data) {
    const Status counted = harvest.Count(data.size());
    return counted.ok() ? split.on_data(data) : counted;
  };
  const Status status = rest.Stream(request, {.on_head = start_afresh, .on_data = feed}, stop);
  return status.ok() ? (*splitter)->Finish() : status;
}

Result<WatchEvent> DecodeWatchEvent(api::Encoded frame, const api::ObjectType& type) {
  const Result<api::RawEvent> raw = api::DecodeEvent(frame);
  if (!raw) return raw.error();
  if (raw->type == api::EventType::kBookmark) {
    const Result<Symbol> version = api::DecodeResourceVersion(raw->object);
    if (!version) return version.error();
    return WatchEvent{.type = raw->type, .resource_version = *version};
  }
  const Result<api::Ptr<api::Object>> object = type.decode(raw->object);
  if (!object) return object.error();
  return WatchEvent{
      .type = raw->type, .object = *object, .resource_version = (*object)->meta.resource_version};
}

ReplyHandler DecodingEvents(const api::ObjectType& type,
                            std::function<void(const WatchEvent&)> on_event) {
  return Splitting(std::make_shared<std::unique_ptr<api::WatchSplitter>>(),
                   [&type, on_event = std::move(on_event)](api::Encoded frame) {
                     const Result<WatchEvent> event = DecodeWatchEvent(frame, type);
                     if (event && event->resource_version.empty() && !type.metadata_only)
                       return Malformed("a watch event has no resourceVersion");
                     if (event) on_event(*event);
                     return event.status();
                   });
}

const char* ContentType(PatchType type) {
  switch (type) {
    case PatchType::kMerge:
      return "application/merge-patch+json";
    case PatchType::kStrategic:
      return "application/strategic-merge-patch+json";
    case PatchType::kJson:
      return "application/json-patch+json";
    case PatchType::kApply:
      return "application/apply-patch+yaml";
  }
  std::unreachable();
}

}  // namespace

Result<ObjectList> Client::List(const api::Resource& resource, const api::ObjectType& type,
                                const ListOptions& options, const std::stop_token& stop) {
  const Result<std::string> path = SelectionPath(resource, options.selection);
  if (!path) return path.error();
  Harvest harvest;
  std::string version;
  std::string limit = std::to_string(kPageSize);
  std::string next_page;
  for (size_t pages = 0; pages < kMaxListPages; ++pages) {
    Request request{.path = *path, .accept = Accept(rest_, type, true)};
    if (options.selection.ns.empty() && options.selection.fields.empty())
      request.linger = kListLinger;
    AddParameter(request.path, "limit", limit);
    AddParameter(request.path, "continue", next_page);
    const Result<api::ListMeta> page = ReadPage(rest_, request, type, options, harvest, stop);
    if (page.status().code() == 410 && !next_page.empty() && !limit.empty()) {
      // The pages' snapshot was compacted. One request for everything cannot meet that.
      harvest = {};
      limit.clear();
      next_page.clear();
      continue;
    }
    if (!page) return page.error();
    if (next_page.empty()) version = page->resource_version;
    if (page->next_page.empty()) return ObjectList{std::move(harvest.items), std::move(version)};
    if (page->next_page == next_page) return Malformed("the list's pages make no progress");
    next_page = page->next_page;
    // Metadata does not tell how much the server has to read.
    if (!limit.empty() && !type.metadata_only) limit = std::to_string(harvest.NextPageSize());
  }
  return Harvest::PastLimit(kMaxListPages, "pages");
}

Result<std::string> Client::ReadVersion(const api::Resource& resource, const Symbol& ns,
                                        Source source, const std::stop_token& stop) {
  const Result<std::string> path = SelectionPath(
      resource,
      {.ns = ns.empty() ? kProbeName : ns.view(), .fields = StrCat("metadata.name=", kProbeName)});
  if (!path) return path.error();
  const api::ObjectType& type = api::TypeOf<api::Object>();
  Request request{
      .path = *path, .accept = Accept(rest_, type, true), .timeout = kProbeTimeout, .exempt = true};
  AddParameter(request.path, "resourceVersion", source == Source::kServerCache ? "0" : "");
  Harvest harvest;
  const Result<api::ListMeta> page = ReadPage(rest_, request, type, {}, harvest, stop);
  if (!page) return page.error();
  if (page->resource_version.empty()) return Malformed("the list has no resourceVersion");
  return page->resource_version;
}

Result<Request> Client::WatchRequest(const api::Resource& resource, const api::ObjectType& type,
                                     const WatchOptions& options) const {
  const Result<std::string> path = SelectionPath(resource, options.selection);
  if (!path) return path.error();
  Request request{.path = *path,
                  .accept = Accept(rest_, type, false),
                  .timeout = options.timeout + kWatchSlack,
                  .watch = true,
                  .linger = options.batch_period};
  AddParameter(request.path, "watch", "true");
  AddParameter(request.path, "resourceVersion", options.resource_version);
  AddParameter(request.path, "allowWatchBookmarks", "true");
  AddParameter(request.path, "timeoutSeconds", std::to_string(options.timeout.count()));
  return request;
}

Status Client::Watch(const api::Resource& resource, const api::ObjectType& type,
                     const WatchOptions& options,
                     const std::function<void(const WatchEvent&)>& on_event,
                     const std::stop_token& stop) {
  const Result<Request> request = WatchRequest(resource, type, options);
  return request ? rest_.Stream(*request, DecodingEvents(type, on_event), stop) : request.error();
}

Result<std::unique_ptr<OpenRequest>> Client::OpenWatch(
    const api::Resource& resource, const api::ObjectType& type, const WatchOptions& options,
    std::function<void(const WatchEvent&)> on_event, const std::function<void()>& wake,
    const std::stop_token& stop) {
  const Result<Request> request = WatchRequest(resource, type, options);
  if (!request) return request.error();
  return rest_.Open(*request, DecodingEvents(type, std::move(on_event)), wake, stop);
}

Client::Stored Client::Get(const api::Resource& resource, const api::ObjectType& type,
                           const api::ObjectKey& key, const std::stop_token& stop) {
  const Result<std::string> path = ObjectPath(resource, key);
  if (!path) return path.error();
  Stored object = CallForObject(rest_, {.path = *path}, type, stop);
  if (!object) return object;
  if (Status status = CheckIdentity((*object)->meta, key); !status.ok()) return status;
  return object;
}

Client::Stored Client::Create(const api::Resource& resource, const api::ObjectType& type,
                              const api::WholeObject& object, const Json& body,
                              std::string_view reason, const std::stop_token& stop) {
  const Result<std::string> path = CollectionPath(resource, object.meta.ns);
  if (!path) return path.error();
  const api::ObjectKey key{
      .ns = object.meta.ns,
      .name = object.meta.name.empty() ? object.generate_name : object.meta.name};
  return CallForObject(rest_,
                       {.method = "POST",
                        .path = *path,
                        .body = body.text(),
                        .summary = Summary("create", resource, {}, key, reason)},
                       type, stop);
}

Client::Stored Client::Update(const api::Resource& resource, const api::ObjectType& type,
                              const api::ObjectKey& key, std::string_view subresource,
                              const Json& body, std::string_view reason,
                              const std::stop_token& stop) {
  const Result<std::string> path = ObjectPath(resource, key, subresource);
  if (!path) return path.error();
  return CallForObject(rest_,
                       {.method = "PUT",
                        .path = *path,
                        .body = body.text(),
                        .summary = Summary("update", resource, subresource, key, reason)},
                       type, stop);
}

Client::Stored Client::SendPatch(const api::Resource& resource, const api::ObjectType& type,
                                 const api::ObjectKey& key, const Patch& patch,
                                 const std::stop_token& stop) {
  Result<std::string> path = ObjectPath(resource, key, patch.subresource);
  if (!path) return path.error();
  AddParameter(*path, "fieldManager", patch.field_manager);
  if (patch.type == PatchType::kApply) AddParameter(*path, "force", "true");
  return CallForObject(rest_,
                       {.method = "PATCH",
                        .path = *path,
                        .content_type = ContentType(patch.type),
                        .body = patch.body.text(),
                        .summary = Summary("patch", resource, patch.subresource, key, patch.reason),
                        .still_justified = patch.still_justified},
                       type, stop);
}

Status Client::CallToDelete(Request request, const Deletion& deletion,
                            const std::stop_token& stop) {
  Json preconditions = Json::Object();
  if (!deletion.uid.empty()) preconditions.Set("uid", deletion.uid);
  if (!deletion.resource_version.empty())
    preconditions.Set("resourceVersion", deletion.resource_version);
  Json body = Json::Object({{"kind", "DeleteOptions"}, {"apiVersion", "v1"}});
  if (preconditions != Json::Object()) body.Set("preconditions", preconditions);
  if (!deletion.propagation.empty()) body.Set("propagationPolicy", deletion.propagation);
  if (deletion.grace_seconds) body.Set("gracePeriodSeconds", *deletion.grace_seconds);

  request.method = "DELETE";
  request.body = body.text();
  request.summary.uid = deletion.uid;
  request.still_justified = deletion.still_justified;
  // The reply, which may be a whole collection, tells nothing that the code does not.
  const auto ignore = [](const auto& /*part*/) { return Status(); };
  return rest_.Stream(request, {.on_head = ignore, .on_data = ignore}, stop);
}

Status Client::Delete(const api::Resource& resource, const api::ObjectKey& key,
                      const Deletion& deletion, const std::stop_token& stop) {
  const Result<std::string> path = ObjectPath(resource, key);
  if (!path) return path.error();
  return CallToDelete({.path = *path,
                       .accept = Accept(rest_, api::TypeOf<api::Object>(), false),
                       .summary = Summary("delete", resource, {}, key, deletion.reason)},
                      deletion, stop);
}

Status Client::DeleteCollection(const api::Resource& resource, const Symbol& ns,
                                const Deletion& deletion, const std::stop_token& stop) {
  if (!resource.namespaced || ns.empty())
    return Invalid("a collection is deleted only within a namespace");
  Result<std::string> path = CollectionPath(resource, ns);
  if (!path) return path.error();
  // A collection takes no precondition. Its version picks the objects that existed then.
  Deletion of_each = deletion;
  const Symbol version = std::exchange(of_each.resource_version, {});
  AddParameter(*path, "resourceVersion", version);
  AddParameter(*path, "resourceVersionMatch", version.empty() ? "" : "Exact");
  return CallToDelete(
      {.path = *path,
       .accept = Accept(rest_, api::TypeOf<api::Object>(), true),
       .summary = Summary("delete", resource, {}, {.ns = ns, .name = "*"}, deletion.reason)},
      of_each, stop);
}

}  // namespace skiff::client
