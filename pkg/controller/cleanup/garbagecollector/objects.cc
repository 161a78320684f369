#include "pkg/controller/cleanup/garbagecollector/objects.h"

#include <algorithm>
#include <utility>

#include "pkg/api/codec.h"
#include "pkg/base/strings.h"
#include "pkg/controller/conflicts.h"

namespace skiff::controller::garbagecollector {
namespace {

constexpr Duration kUnknownKindMaxDelay = 1000s;
constexpr Duration kFinalizerRecheck = 30s;

}  // namespace

Status UnknownKind(const ObjectIdentity& identity) {
  return Invalid(
      StrCat("the kind ", identity.kind, " of ", identity.api_version, " is not served"));
}

workqueue::Outcome RetryAfter(Status error) {
  if (error.fault() != Fault::kInvalid) return workqueue::Retry{.cause = std::move(error)};
  return workqueue::Retry{.cause = std::move(error), .max_delay = kUnknownKindMaxDelay};
}

workqueue::Outcome ForEachNode(const std::vector<Node>& nodes,
                               const std::function<workqueue::Outcome(const Node&)>& action) {
  const auto urgency = [](const workqueue::Outcome& outcome) {
    if (const auto* retry = std::get_if<workqueue::Retry>(&outcome))
      return retry->max_delay ? 2 : 3;
    return std::holds_alternative<workqueue::Revisit>(outcome) ? 1 : 0;
  };
  workqueue::Outcome soonest;
  for (const Node& node : nodes) soonest = std::ranges::max(soonest, action(node), {}, urgency);
  return soonest;
}

Result<api::Ptr<api::Object>> Objects::Read(ObjectIdentity identity, const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindKind(identity);
  if (!resource) return UnknownKind(identity);
  if (!resource->namespaced) {
    identity.ns = Symbol();
  } else if (identity.ns.empty()) {
    return Invalid(StrCat(identity.ToString(), " lacks a namespace"));
  }

  const Result<api::Ptr<api::Object>> live = client_.GetMetadata(*resource, identity.key(), stop);
  const Status status = live.status();
  if (live || status.ProvesAbsent(identity.name))
    return NoteFound(identity, live.value_or(nullptr));
  if (!status.IsNotFound()) return status.In(StrCat("reading ", identity.ToString()));
  // A server that lacks the resource answers so, however long we ask. So do some aggregated APIs
  // for an absent object, but only those can list.
  watches_.discovery().Request();
  return ReadByList(*resource, identity, stop);
}

Result<api::Ptr<api::Object>> Objects::ReadKnown(const ObjectIdentity& identity,
                                                 const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindResource(identity);
  if (!resource || watches_.FindKind(identity)) return Read(identity, stop);
  ObjectIdentity placed = identity;
  if (!resource->namespaced) placed.ns = Symbol();
  return ReadByList(*resource, placed, stop);
}

Result<api::Ptr<api::Object>> Objects::ReadByList(const api::Resource& resource,
                                                  const ObjectIdentity& identity,
                                                  const std::stop_token& stop) {
  // The selector only shortens the list, and a server may ignore it.
  client::ListOptions options{
      .selection = {.ns = identity.ns}, .keep = [&](const api::Ptr<api::Object>& object) {
        const api::ObjectMeta& meta = object->meta;
        return meta.name == identity.name && meta.uid == identity.uid ? object : nullptr;
      }};
  if (identity.name.view().find_first_of("\\,=") == std::string_view::npos) {
    options.selection.fields = StrCat("metadata.name=", identity.name);
  }
  const Result<client::ObjectList> list = client_.ListMetadata(resource, options, stop);
  if (!list) return list.error().In(StrCat("looking for ", identity.ToString(), " in a list"));
  return NoteFound(identity, list->items.empty() ? nullptr : list->items.front());
}

api::Ptr<api::Object> Objects::NoteFound(const ObjectIdentity& identity,
                                         api::Ptr<api::Object> found) {
  if (found && found->meta.uid == identity.uid) return found;
  graph_.NoteAbsent(identity);
  return nullptr;
}

Result<api::Ptr<api::Object>> Objects::ConfirmAbsent(const ObjectIdentity& owner,
                                                     const std::stop_token& stop) {
  const auto is_proved = [&] { return graph_.AbsenceOf(owner) == Absence::kProved; };
  if (is_proved()) return nullptr;
  std::unique_lock lock(mutex_);
  renewed_.wait(lock, [&] { return renewing_.insert(owner).second; });
  lock.unlock();
  Result<api::Ptr<api::Object>> live = is_proved() ? nullptr : RenewProof(owner, stop);
  lock.lock();
  renewing_.erase(owner);
  renewed_.notify_all();
  return live;
}

Result<api::Ptr<api::Object>> Objects::RenewProof(const ObjectIdentity& owner,
                                                  const std::stop_token& stop) {
  if (!watches_.FindResource(owner)) {
    // Nothing can be read of a kind that is gone, so the proof stands for as long as that is true.
    Status status = watches_.discovery().EnsureWithin(kProofLifetime, stop);
    if (status.ok()) status = watches_.EnsureNoneOmitted();
    if (!status.ok()) return status;
  }
  if (!watches_.FindResource(owner)) return NoteFound(owner, nullptr);
  Result<api::Ptr<api::Object>> live = ReadKnown(owner, stop);
  if (live && *live) graph_.NotePresent(IdentityOf(owner.api_version, owner.kind, (*live)->meta));
  return live;
}

Result<api::Ptr<api::Object>> Objects::SetOwners(const ObjectIdentity& identity,
                                                 const api::ObjectMeta& judged,
                                                 const std::vector<api::OwnerReference>& owners,
                                                 const Grounds& grounds,
                                                 const std::stop_token& stop) {
  Json list = Json::Array();
  for (const api::OwnerReference& owner : owners) list.Append(api::ToJson(owner));
  return SetField(identity, judged, "ownerReferences", owners.empty() ? Json(nullptr) : list,
                  grounds, stop);
}

Status Objects::Delete(const ObjectIdentity& identity, const api::ObjectMeta& judged,
                       std::string_view propagation, const Grounds& grounds,
                       const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindKind(identity);
  if (!resource) return UnknownKind(identity);
  const Status status = client_.Delete(*resource, identity.key(),
                                       {.uid = judged.uid,
                                        .resource_version = judged.resource_version,
                                        .propagation = propagation,
                                        .reason = grounds.reason,
                                        .still_justified = WhileProved(grounds)},
                                       stop);
  if (!status.ok()) return status.In(StrCat("deleting ", identity.ToString()));
  if (!client_.dry_run()) graph_.NoteTerminating(identity);
  return {};
}

workqueue::Outcome Objects::RemoveFinalizer(const ObjectIdentity& identity,
                                            std::string_view finalizer, const std::string& reason,
                                            const std::stop_token& stop) {
  Duration pause = 10ms;
  bool stays = false;
  const auto attempt = [&](bool again) -> Status {
    if (again && !clock_.Sleep(std::exchange(pause, pause * 5), stop)) return Cancelled();
    const Result<api::Ptr<api::Object>> live = Read(identity, stop);
    if (!live || !*live) return live.status();

    const api::ObjectMeta& object = (*live)->meta;
    std::vector<Symbol> others = object.finalizers.ToVector();
    Status status;
    if (object.terminating() && std::erase(others, finalizer) > 0) {
      const Json value = others.empty() ? Json(nullptr) : Json::ArrayOf(others);
      status = SetField(identity, object, "finalizers", value, {.reason = reason}, stop).status();
    }
    stays = status.ok() && !others.empty() && !client_.dry_run();
    return status.ProvesAbsent(identity.name) ? Status() : status;
  };
  const Status status = RetryOnConflict(attempt, {.attempts = kWriteAttempts});
  if (!status.ok()) return RetryAfter(status);
  // A second DELETE may set the finalizer again. A broken watch would hide both changes, so look
  // again; that costs no request once the graph has seen the first.
  if (stays) return workqueue::Revisit{kFinalizerRecheck};
  return workqueue::Settled{};
}

std::function<bool()> Objects::WhileProved(const Grounds& grounds) {
  return [this, &grounds] {
    return std::ranges::all_of(grounds.absent, [this](const ObjectIdentity& owner) {
      return graph_.AbsenceOf(owner) == Absence::kProved;
    });
  };
}

// A merge patch works for every kind, and replaces the whole list.
Result<api::Ptr<api::Object>> Objects::SetField(const ObjectIdentity& identity,
                                                const api::ObjectMeta& judged,
                                                std::string_view field, const Json& value,
                                                const Grounds& grounds,
                                                const std::stop_token& stop) {
  const std::optional<api::Resource> resource = watches_.FindResource(identity);
  if (!resource) return UnknownKind(identity);
  Json metadata = Json::Object({{"uid", judged.uid}});
  if (!judged.resource_version.empty()) metadata.Set("resourceVersion", judged.resource_version);
  metadata.Set(field, value);
  Result<api::Ptr<api::Object>> stored =
      client_.SendPatch(*resource, identity.key(),
                        {.body = Json::Object({{"metadata", metadata}}),
                         .reason = grounds.reason,
                         .still_justified = WhileProved(grounds)},
                        stop);
  if (stored) return stored;
  return stored.error().In(StrCat("patching the ", field, " of ", identity.ToString()));
}

}  // namespace skiff::controller::garbagecollector
