#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "pkg/controller/controller.h"

namespace skiff::controller {

// The objects that one key's passes look after: a ReplicaSet's pods, a Service's slices.
using Group = cache::IndexKey;

// A record that the cache has not caught up with for so long is overdue.
inline constexpr Duration kRecordPatience = 30s;

// Whether a write that ended so may have left the object other than we know it.
bool LeavesDoubt(const Status& outcome);

// All of Overlay that does not depend on the type.
class UntypedOverlay {
 public:
  using ObjectPtr = cache::ObjectPtr;
  using Selects = std::function<bool(const api::Object&)>;

  struct Callbacks {
    // A relist found the group with records, which are now overdue: queue its key.
    std::function<void(const Group&)> on_overdue;
    // A watch event told something that no record had. Needs a Pass around each group's writes.
    std::function<void(const Group&, bool deleted)> on_foreign_change;
  };

  // What a live list covers.
  struct Scope {
    Group group;
    std::optional<Group> also;  // A second group that the list speaks for, such as the orphans.
    client::Selection selection;
    Selects selects;  // Whether `selection` would find an object. Unset: all of the groups.
  };

  // A watch event can overtake the reply to its write, so `on_foreign_change` waits for the end of
  // this. A group has one at a time.
  class Pass {
   public:
    Pass(UntypedOverlay& overlay, Group group);
    ~Pass();
    Pass(const Pass&) = delete;
    Pass& operator=(const Pass&) = delete;

   private:
    UntypedOverlay& overlay_;
    const Group group_;
  };

  // Whether the group needs a live list before anything in it is created or deleted. It does until
  // its first one, after Distrust, and while a record is overdue.
  bool InDoubt(const Group& group);
  void Distrust(const Group& group);
  // Nothing without records. At 0, list even if there is nothing to do: an object may have come
  // and gone unseen. Otherwise ask for a pass by then.
  std::optional<Duration> UntilOverdue(const Group& group);
  // For when the group's owner has gone.
  void Forget(const Group& group);

  // Makes records of what differs from the cache, and ends the group's doubt.
  Status ListLive(const Scope& scope, const std::stop_token& stop);
  // The same for a list that the caller has read.
  void RecordList(const Scope& scope, const client::ObjectList& list);
  // Ends the doubt without a request, and says so, if the cache has caught up with any group's live
  // list that was sent after `since`: it then holds all that a list of this group would have shown.
  bool ShareList(const Group& group, Instant since);

  size_t record_count() const;

 protected:
  using GroupOf = std::function<std::optional<Group>(const api::Object&)>;
  enum class Kind : std::uint8_t { kStored, kDeleting, kAbsent };

  UntypedOverlay(Context& context, std::shared_ptr<cache::Informer> informer,
                 const api::ObjectType& type, std::string_view index, GroupOf group_of,
                 Callbacks callbacks);

  ObjectPtr FindObject(const api::ObjectKey& key);
  std::vector<ObjectPtr> ListObjects();
  std::vector<ObjectPtr> LookupObjects(const Group& group, const std::optional<Group>& also);
  void Put(Kind kind, ObjectPtr object);
  std::optional<Group> GroupOfObject(const api::Object& object) const;

  Clock& clock_;
  client::Client& client_;

 private:
  struct Entry {
    Kind kind = Kind::kStored;
    ObjectPtr object;  // Of an absent one, the last copy that we knew.
    std::uint64_t version = 0;
    // A list proves absence only up to its own version, and only of what it would have found.
    std::uint64_t absent_until = UINT64_MAX;
    Selects selects;
    std::optional<Group> group;
    Instant since;
    bool relisted = false;       // Since its last live list.
    bool ever_relisted = false;  // Until then, the watch has yet to show all that it stands for.

    bool IsShownBy(const api::Object* cached) const;
  };
  // A watch event, or the last one that a write explains.
  struct Notice {
    Symbol uid;
    std::uint64_t version = 0;  // The highest for a deletion.
  };
  struct OpenPass {
    std::vector<Notice> written;
    std::vector<Notice> postponed;
    bool relisted = false;  // The list may have skipped over a write that was under way.
  };
  struct SentList {
    Instant at;
    std::uint64_t version = 0;
  };
  using Records = std::unordered_map<api::ObjectKey, Entry>;

  void OnChange(const api::Object* before, const api::Object* after);
  void OnRelist();
  void EndPass(const Group& group);

  void PutLocked(Entry entry);
  void EraseLocked(Records::iterator record);
  bool IsObsoleteLocked(const Entry& entry, const api::Object* cached) const;
  // The object as we best know it. Drops its record if that is obsolete.
  ObjectPtr ResolveLocked(const api::ObjectKey& key);
  std::vector<api::ObjectKey> RecordedLocked(const Group& group) const;
  std::vector<ObjectPtr> LookupLocked(const Group& group);
  std::optional<Duration> UntilOverdueLocked(const Group& group);

  const std::shared_ptr<cache::Informer> informer_;
  const api::ObjectType& type_;
  const GroupOf group_of_;
  const Callbacks callbacks_;
  cache::Indexer::IndexId index_ = 0;

  mutable std::mutex mutex_;
  // A watch is in order, so the cache has seen every write up to the latest version that it showed.
  std::uint64_t seen_ = 0;
  std::vector<SentList> lists_;             // The last few, of any group.
  Instant distrusted_at_ = Instant::min();  // Of any group.
  Records records_;
  std::unordered_map<Group, std::unordered_set<api::ObjectKey>> recorded_;
  std::unordered_set<Group> trusted_;
  std::unordered_map<Group, OpenPass> passes_;
};

// A cache as its controller best knows it: overlaid with records of the controller's own writes and
// live reads, each kept until the cache has caught up with it. Thread-safe.
//
// Only for built-in resources, whose versions are numbers. Construct it before adding a handler
// that queues keys for it, and in a dry run let it record no write.
template <class T>
class Overlay : public UntypedOverlay {
 public:
  using Ptr = api::Ptr<T>;

  // Without groups. An overdue record goes, unless it is a later version of a cached object.
  explicit Overlay(Context& context) : Overlay(context, context.Require<T>(), {}, nullptr, {}) {}

  // Those who give the same `index` share it, and must group alike.
  Overlay(Context& context, std::string_view index,
          std::function<std::optional<Group>(const T&)> group_of, Callbacks callbacks)
      : Overlay(
            context, context.Require<T>(), index,
            [group_of = std::move(group_of)](const api::Object& object) {
              return group_of(static_cast<const T&>(object));
            },
            std::move(callbacks)) {}

  const cache::Lister<T>& cache() const { return cache_; }

  // Null where it is absent. An object that we have deleted is terminating.
  Ptr Find(const api::ObjectKey& key) { return std::static_pointer_cast<const T>(FindObject(key)); }
  // Both in no particular order.
  std::vector<Ptr> List() { return cache::DowncastAll<T>(ListObjects()); }
  std::vector<Ptr> Lookup(const Group& group, const std::optional<Group>& also = std::nullopt) {
    return cache::DowncastAll<T>(LookupObjects(group, also));
  }

  // What a write or a live read returned, which is handed back. Null and errors record nothing.
  Result<Ptr> Record(Result<Ptr> reply) {
    if (reply && *reply != nullptr) Put(Kind::kStored, *reply);
    return reply;
  }
  // The same for a write, whose failure may put the group in doubt.
  Result<Ptr> Record(const Group& group, Result<Ptr> reply) {
    if (LeavesDoubt(reply.status())) Distrust(group);
    return Record(std::move(reply));
  }
  // The server has said that this object, by its UID, does not exist.
  void RecordAbsence(Ptr object) { Put(Kind::kAbsent, std::move(object)); }

  // A live read.
  Result<Ptr> Get(const api::ObjectKey& key, const std::stop_token& stop) {
    Ptr known = Find(key);
    Result<Ptr> live = Record(client_.Get<T>(key, stop));
    if (known && live.status().ProvesAbsent(key.name)) RecordAbsence(std::move(known));
    return live;
  }

  // Sends the deletion and returns its outcome. After a 404 that names it too, the object is
  // terminating.
  Status Delete(const T& object, const client::Deletion& deletion, const std::stop_token& stop) {
    Status outcome = client_.Delete(T::kResource, object.meta.key(), deletion, stop);
    if ((outcome.ok() && !client_.dry_run()) || outcome.ProvesAbsent(object.meta.name)) {
      auto deleted = std::make_shared<T>(object);
      deleted->meta.deletion_time = object.meta.deletion_time.value_or(clock_.WallNow());
      Put(Kind::kDeleting, std::move(deleted));
    } else if (const auto group = GroupOfObject(object); group && LeavesDoubt(outcome)) {
      Distrust(*group);
    }
    return outcome;
  }

 private:
  Overlay(Context& context, cache::Lister<T> lister, std::string_view index, GroupOf group_of,
          Callbacks callbacks)
      : UntypedOverlay(context, lister.informer(), api::TypeOf<T>(), index, std::move(group_of),
                       std::move(callbacks)),
        cache_(std::move(lister)) {}

  const cache::Lister<T> cache_;
};

}  // namespace skiff::controller
