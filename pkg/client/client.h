#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pkg/api/codec.h"
#include "pkg/api/meta.h"
#include "pkg/api/watch_event.h"
#include "pkg/client/rest.h"

namespace skiff::client {

struct Selection {
  Symbol ns;  // Empty for all namespaces.
  std::string labels;
  std::string fields;
};

struct ListOptions {
  Selection selection;
  // Sees each object as it is decoded, and returns the one to keep in its place, or null.
  std::function<api::Ptr<api::Object>(api::Ptr<api::Object>)> keep;
};

struct ObjectList {
  std::vector<api::Ptr<api::Object>> items;
  std::string resource_version;
};

struct WatchOptions {
  Selection selection;
  std::string resource_version;
  // The server ends the watch then. If it has not 5 s later, we do.
  std::chrono::seconds timeout = 30s;
  // How long an event may be held back, to be handled together with later ones.
  Duration batch_period{};
};

struct WatchEvent {
  api::EventType type = api::EventType::kBookmark;  // Never kError: that ends the watch.
  api::Ptr<api::Object> object;                     // Null for a bookmark.
  Symbol resource_version;  // Empty only in a watch of metadata: an aggregated API may keep none.
};

enum class PatchType : std::uint8_t { kMerge, kStrategic, kJson, kApply };

// Every write gives a `reason` in a few words, for the log and the dry run. A dry run reports a
// write again only when its reason differs, so keep times out of it.
struct Patch {
  PatchType type = PatchType::kMerge;
  std::string_view subresource;
  Json body = nullptr;
  std::string reason;
  std::function<bool()> still_justified;  // As in Request.
  std::string_view field_manager;         // For kApply, which is always forced.
};

// Empty members are not sent.
struct Deletion {
  Symbol uid;               // A precondition.
  Symbol resource_version;  // Another.
  std::string_view propagation;
  std::optional<std::int64_t> grace_seconds;
  std::string reason;
  std::function<bool()> still_justified;  // As in Request.
};

// The verbs of the Kubernetes API. Thread-safe.
//
// Every read is live and consistent. A write returns the stored object, or null where a dry run
// held it back.
class Client {
 public:
  Client(std::shared_ptr<Transport> transport, ClientOptions options, Clock& clock,
         metrics::Registry& metrics)
      : rest_(std::move(transport), std::move(options), clock, metrics) {}

  template <class T>
  Result<api::Ptr<T>> Get(const api::ObjectKey& key, const std::stop_token& stop) {
    return api::Downcast<T>(Get(T::kResource, api::TypeOf<T>(), key, stop));
  }
  Result<api::Ptr<api::Object>> GetMetadata(const api::Resource& resource,
                                            const api::ObjectKey& key,
                                            const std::stop_token& stop) {
    return Get(resource, api::TypeOf<api::Object>(), key, stop);
  }

  template <class T>
  Result<std::vector<api::Ptr<T>>> List(const Selection& selection, const std::stop_token& stop) {
    const Result<ObjectList> list =
        List(T::kResource, api::TypeOf<T>(), {.selection = selection}, stop);
    if (!list) return list.error();
    std::vector<api::Ptr<T>> items;
    items.reserve(list->items.size());
    for (const auto& item : list->items) items.push_back(std::static_pointer_cast<const T>(item));
    return items;
  }
  Result<ObjectList> ListMetadata(const api::Resource& resource, const ListOptions& options,
                                  const std::stop_token& stop) {
    return List(resource, api::TypeOf<api::Object>(), options, stop);
  }
  // In pages. All or nothing: an item that cannot be decoded fails the list.
  Result<ObjectList> List(const api::Resource& resource, const api::ObjectType& type,
                          const ListOptions& options, const std::stop_token& stop);

  // Blocks while the watch lasts. Succeeds where the server ended it cleanly.
  Status Watch(const api::Resource& resource, const api::ObjectType& type,
               const WatchOptions& options, const std::function<void(const WatchEvent&)>& on_event,
               const std::stop_token& stop);
  // The same without a thread that waits, and without retries. Events come during Drain.
  Result<std::unique_ptr<OpenRequest>> OpenWatch(const api::Resource& resource,
                                                 const api::ObjectType& type,
                                                 const WatchOptions& options,
                                                 std::function<void(const WatchEvent&)> on_event,
                                                 const std::function<void()>& wake,
                                                 const std::stop_token& stop);

  enum class Source : std::uint8_t { kStorage, kServerCache };
  // The resourceVersion that a list would have now, by one that selects nothing.
  Result<std::string> ReadVersion(const api::Resource& resource, const Symbol& ns, Source source,
                                  const std::stop_token& stop);

  template <std::derived_from<api::WholeObject> T>
  Result<api::Ptr<T>> Create(const T& object, std::string_view reason,
                             const std::stop_token& stop) {
    return api::Downcast<T>(
        Create(T::kResource, api::TypeOf<T>(), object, api::ToJson(object), reason, stop));
  }

  // The object's resourceVersion and UID are the preconditions.
  template <std::derived_from<api::WholeObject> T>
  Result<api::Ptr<T>> Update(const T& object, std::string_view reason, const std::stop_token& stop,
                             std::string_view subresource = {}) {
    return api::Downcast<T>(Update(T::kResource, api::TypeOf<T>(), object.meta.key(), subresource,
                                   api::ToJson(object), reason, stop));
  }

  template <class T>
  Result<api::Ptr<T>> SendPatch(const api::ObjectKey& key, const Patch& patch,
                                const std::stop_token& stop) {
    return api::Downcast<T>(SendPatch(T::kResource, api::TypeOf<T>(), key, patch, stop));
  }
  // Returns metadata only.
  Result<api::Ptr<api::Object>> SendPatch(const api::Resource& resource, const api::ObjectKey& key,
                                          const Patch& patch, const std::stop_token& stop) {
    return SendPatch(resource, api::TypeOf<api::Object>(), key, patch, stop);
  }

  Status Delete(const api::Resource& resource, const api::ObjectKey& key, const Deletion& deletion,
                const std::stop_token& stop);
  // Refuses an empty `ns`. A `resource_version` picks the objects that existed then.
  Status DeleteCollection(const api::Resource& resource, const Symbol& ns, const Deletion& deletion,
                          const std::stop_token& stop);

  // For what is no object of ours: discovery, Events, reviews, tokens.
  Rest& rest() { return rest_; }
  bool dry_run() const { return rest_.options().dry_run != nullptr; }

 private:
  using Stored = Result<api::Ptr<api::Object>>;

  Stored Get(const api::Resource& resource, const api::ObjectType& type, const api::ObjectKey& key,
             const std::stop_token& stop);
  Stored Create(const api::Resource& resource, const api::ObjectType& type,
                const api::WholeObject& object, const Json& body, std::string_view reason,
                const std::stop_token& stop);
  Stored Update(const api::Resource& resource, const api::ObjectType& type,
                const api::ObjectKey& key, std::string_view subresource, const Json& body,
                std::string_view reason, const std::stop_token& stop);
  Stored SendPatch(const api::Resource& resource, const api::ObjectType& type,
                   const api::ObjectKey& key, const Patch& patch, const std::stop_token& stop);
  Status CallToDelete(Request request, const Deletion& deletion, const std::stop_token& stop);
  Result<Request> WatchRequest(const api::Resource& resource, const api::ObjectType& type,
                               const WatchOptions& options) const;

  Rest rest_;
};

}  // namespace skiff::client
