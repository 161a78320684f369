#include "pkg/controller/garbagecollector/objects.h"

#include "pkg/api/codec.h"
#include "pkg/base/strings.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr Duration kUnknownKindMaxDelay = 1000s;
constexpr Duration kDoubtPeriod = 30s;
// A longer pause between two 404s does not show that they persisted.
constexpr Duration kLongestGapInDoubt = 2min;
constexpr Duration kFinalizerRecheck = 30s;

}  // namespace

Status UnknownKind(const Identity& identity) {
  return Invalid(
      StrCat("the kind ", identity.kind, " of ", identity.api_version, " is not served"));
}

workqueue::Outcome RetryAfter(Status error) {
  if (error.fault() != Fault::kInvalid) return workqueue::Retry{.cause = std::move(error)};
  return workqueue::Retry{.cause = std::move(error), .max_delay = kUnknownKindMaxDelay};
}

Result<api::Ptr<api::Object>> Objects::Read(Identity identity, const std::stop_token& stop) {
  const std::shared_ptr<const Kinds::Entry> kind = watches_.FindKind(identity);
  if (!kind) return UnknownKind(identity);
  if (!kind->resource.namespaced) {
    identity.ns = Symbol();
  } else if (identity.ns.empty()) {
    return Invalid(StrCat(identity.ToString(), " lacks a namespace"));
  }

  Result<api::Ptr<api::Object>> live = client_.GetMetadata(kind->resource, identity.key(), stop);
  const Status status = live.status();
  if (status.IsNotFound() && !status.ProvesAbsent(identity.name) &&
      !BelieveNamelessNotFound(identity, kind, stop)) {
    return status.In(StrCat("reading ", identity.ToString(), " proved nothing"));
  }
  {
    const std::scoped_lock lock(mutex_);
    doubts_.Erase(identity);
  }
  if (live && (*live)->meta.uid == identity.uid) return live;
  if (!live && !status.IsNotFound()) return status.In(StrCat("reading ", identity.ToString()));
  graph_.NoteAbsent(identity);
  return api::Ptr<api::Object>();
}

Result<api::Ptr<api::Object>> Objects::ReadDependent(const Identity& identity,
                                                     const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindResource(identity);
  if (!resource || watches_.FindKind(identity)) return Read(identity, stop);

  // The UID decides. The selector only shortens the list, and a server may ignore it.
  client::ListOptions options{.selection = {.ns = identity.ns},
                              .keep = [&](const api::Ptr<api::Object>& object) {
                                return object->meta.uid == identity.uid ? object : nullptr;
                              }};
  if (identity.name.view().find_first_of("\\,=") == std::string_view::npos) {
    options.selection.fields = StrCat("metadata.name=", identity.name);
  }
  const Result<client::ObjectList> list = client_.ListMetadata(*resource, options, stop);
  if (!list) return list.error().In(StrCat("listing ", identity.ToString()));
  return list->items.empty() ? api::Ptr<api::Object>() : list->items.front();
}

bool Objects::BelieveNamelessNotFound(const Identity& identity,
                                      const std::shared_ptr<const Kinds::Entry>& kind,
                                      const std::stop_token& stop) {
  const Instant now = clock_.Now();
  Duration persisted{};
  {
    const std::scoped_lock lock(mutex_);
    Doubt* doubt = doubts_.Find(identity);
    if (doubt == nullptr || doubt->kind != kind || now - doubt->last > kLongestGapInDoubt) {
      doubt = &doubts_.Put(identity, {.kind = kind, .first = now});
    }
    doubt->last = now;
    persisted = now - doubt->first;
  }
  if (persisted < kDoubtPeriod || !kind->current) {
    watches_.RequestDiscovery();
    return false;
  }
  return watches_.EnsureDiscovered(now - 1s, stop).ok() && watches_.FindKind(identity) == kind;
}

Result<api::Ptr<api::Object>> Objects::SetOwners(const Identity& identity,
                                                 const api::ObjectMeta& judged,
                                                 const std::vector<api::OwnerReference>& owners,
                                                 std::string reason, const std::stop_token& stop) {
  Json list = Json::Array();
  for (const api::OwnerReference& owner : owners) list.Append(api::ToJson(owner));
  return SetField(identity, judged, "ownerReferences", owners.empty() ? Json(nullptr) : list,
                  std::move(reason), stop);
}

Status Objects::Delete(const Identity& identity, const api::ObjectMeta& judged,
                       std::string_view propagation, std::string reason,
                       const std::stop_token& stop) {
  const std::shared_ptr<const Kinds::Entry> kind = watches_.FindKind(identity);
  if (!kind) return UnknownKind(identity);
  const Status status = client_.Delete(kind->resource, identity.key(),
                                       {.uid = judged.uid,
                                        .resource_version = judged.resource_version,
                                        .propagation = propagation,
                                        .reason = std::move(reason)},
                                       stop);
  if (!status.ok()) return status.In(StrCat("deleting ", identity.ToString()));
  if (!client_.dry_run()) graph_.NoteTerminating(identity.uid);
  return {};
}

workqueue::Outcome Objects::RemoveFinalizer(const Identity& identity, std::string_view finalizer,
                                            const std::string& reason,
                                            const std::stop_token& stop) {
  Duration pause = 10ms;
  for (int attempt = 1;; ++attempt, pause *= 5) {
    const Result<api::Ptr<api::Object>> live = Read(identity, stop);
    if (!live) return RetryAfter(live.error());
    if (!*live) return workqueue::Settled{};

    const api::ObjectMeta& object = (*live)->meta;
    std::vector<Symbol> others = object.finalizers.ToVector();
    Status status;
    if (object.terminating() && std::erase(others, finalizer) > 0) {
      const Json value = others.empty() ? Json(nullptr) : Json::ArrayOf(others);
      status = SetField(identity, object, "finalizers", value, reason, stop).status();
    }
    if (status.ProvesAbsent(identity.name)) return workqueue::Settled{};
    if (status.ok()) {
      if (others.empty() || client_.dry_run()) return workqueue::Settled{};
      // The object stays, and a second DELETE may set the finalizer again. A broken watch would
      // hide both changes, so look again; that costs no request once the graph has seen the first.
      return workqueue::Revisit{kFinalizerRecheck};
    }
    if (!status.IsConflict() || attempt == kWriteAttempts || !clock_.Sleep(pause, stop)) {
      return RetryAfter(status);
    }
  }
}

// A merge patch works for every kind, and replaces the whole list.
Result<api::Ptr<api::Object>> Objects::SetField(const Identity& identity,
                                                const api::ObjectMeta& judged,
                                                std::string_view field, const Json& value,
                                                std::string reason, const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindResource(identity);
  if (!resource) return UnknownKind(identity);
  const Json metadata = Json::Object(
      {{"uid", judged.uid}, {"resourceVersion", judged.resource_version}, {field, value}});
  Result<api::Ptr<api::Object>> stored = client_.SendPatch(
      *resource, identity.key(),
      {.body = Json::Object({{"metadata", metadata}}), .reason = std::move(reason)}, stop);
  if (stored) return stored;
  return stored.error().In(StrCat("patching the ", field, " of ", identity.ToString()));
}

}  // namespace skiff::controller::garbagecollector
