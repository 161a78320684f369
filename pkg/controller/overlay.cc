#include "pkg/controller/overlay.h"

#include <algorithm>

#include "pkg/base/strings.h"

namespace skiff::controller {
namespace {

constexpr std::uint64_t kDeletion = UINT64_MAX;
constexpr size_t kSharedLists = 16;

std::uint64_t VersionOf(const api::Object* object) {
  if (object == nullptr) return 0;
  return ParseNumber<std::uint64_t>(object->meta.resource_version).value_or(0);
}

std::uint64_t VersionOf(const client::ObjectList& list) {
  return ParseNumber<std::uint64_t>(list.resource_version).value_or(UINT64_MAX);
}

}  // namespace

bool LeavesDoubt(const Status& outcome) {
  switch (outcome.fault()) {
    case Fault::kNone:
    case Fault::kUnreachable:
    case Fault::kCancelled:
    case Fault::kInvalid:
      return false;
    case Fault::kApi:
      return outcome.IsConflict() || outcome.code() == 408 || outcome.code() >= 500;
    default:
      return true;
  }
}

UntypedOverlay::UntypedOverlay(Context& context, std::shared_ptr<cache::Informer> informer,
                               const api::ObjectType& type, std::string_view index,
                               GroupOf group_of, Callbacks callbacks)
    : clock_(context.clock),
      client_(context.client),
      informer_(std::move(informer)),
      type_(type),
      group_of_(std::move(group_of)),
      callbacks_(std::move(callbacks)) {
  if (group_of_) {
    index_ = informer_->AddIndex(index, [group_of = group_of_](const api::Object& object) {
      std::optional<Group> group = group_of(object);
      std::vector<Group> groups;
      if (group) groups.push_back(std::move(*group));
      return groups;
    });
  }
  informer_->AddRelistHandler([this] { OnRelist(); });
  informer_->AddHandler(std::bind_front(&UntypedOverlay::OnChange, this));
}

std::optional<Group> UntypedOverlay::GroupOfObject(const api::Object& object) const {
  return group_of_ ? group_of_(object) : std::nullopt;
}

bool UntypedOverlay::Entry::IsShownBy(const api::Object* cached) const {
  if (cached == nullptr) return false;
  const std::uint64_t cached_version = VersionOf(cached);
  if (kind == Kind::kStored || cached->meta.uid != object->meta.uid) {
    return cached_version >= version;
  }
  if (kind == Kind::kDeleting) return cached->meta.terminating() && cached_version >= version;
  return cached_version > absent_until ||
         (selects && cached_version > version && !selects(*cached));
}

bool UntypedOverlay::IsObsoleteLocked(const Entry& entry, const api::Object* cached) const {
  if (entry.IsShownBy(cached)) return true;
  if (cached == nullptr && seen_ >= entry.version) return true;
  // No list will ever settle these. A later copy of a cached object is the better one for good.
  const bool expires = entry.group
                           ? cached == nullptr && entry.kind == Kind::kAbsent && entry.ever_relisted
                           : cached == nullptr || entry.kind != Kind::kStored;
  return expires && clock_.Now() - entry.since >= kRecordPatience;
}

void UntypedOverlay::Put(Kind kind, ObjectPtr object) {
  const std::scoped_lock lock(mutex_);
  PutLocked({.kind = kind, .object = std::move(object)});
}

void UntypedOverlay::PutLocked(Entry entry) {
  const api::ObjectKey key = entry.object->meta.key();
  entry.version = VersionOf(entry.object.get());
  entry.group = GroupOfObject(*entry.object);
  entry.since = clock_.Now();
  if (const auto pass = entry.group ? passes_.find(*entry.group) : passes_.end();
      pass != passes_.end()) {
    pass->second.written.push_back(
        {entry.object->meta.uid, entry.kind == Kind::kStored ? entry.version : kDeletion});
    entry.relisted = entry.ever_relisted = pass->second.relisted;
  }
  if (const auto earlier = records_.find(key); earlier != records_.end()) {
    const bool ends_it =
        entry.kind != Kind::kStored && entry.object->meta.uid == earlier->second.object->meta.uid;
    if (earlier->second.version > entry.version && !ends_it) return;
    EraseLocked(earlier);
  }
  if (IsObsoleteLocked(entry, informer_->store().Find(key).get())) return;
  if (entry.group) recorded_[*entry.group].insert(key);
  records_.emplace(key, std::move(entry));
}

void UntypedOverlay::EraseLocked(Records::iterator record) {
  if (const std::optional<Group>& group = record->second.group) {
    const auto keys = recorded_.find(*group);
    keys->second.erase(record->first);
    if (keys->second.empty()) recorded_.erase(keys);
  }
  records_.erase(record);
}

UntypedOverlay::ObjectPtr UntypedOverlay::ResolveLocked(const api::ObjectKey& key) {
  ObjectPtr cached = informer_->store().Find(key);
  const auto record = records_.find(key);
  if (record == records_.end()) return cached;
  if (IsObsoleteLocked(record->second, cached.get())) {
    EraseLocked(record);
    return cached;
  }
  return record->second.kind == Kind::kAbsent ? nullptr : record->second.object;
}

std::vector<api::ObjectKey> UntypedOverlay::RecordedLocked(const Group& group) const {
  const auto keys = recorded_.find(group);
  if (keys == recorded_.end()) return {};
  return {keys->second.begin(), keys->second.end()};
}

UntypedOverlay::ObjectPtr UntypedOverlay::FindObject(const api::ObjectKey& key) {
  const std::scoped_lock lock(mutex_);
  return ResolveLocked(key);
}

std::vector<UntypedOverlay::ObjectPtr> UntypedOverlay::ListObjects() {
  const std::scoped_lock lock(mutex_);
  std::vector<ObjectPtr> objects = informer_->store().List();
  if (records_.empty()) return objects;
  std::erase_if(objects,
                [&](const ObjectPtr& each) { return records_.contains(each->meta.key()); });
  std::vector<api::ObjectKey> keys;
  keys.reserve(records_.size());
  for (const auto& [key, entry] : records_) keys.push_back(key);
  for (const api::ObjectKey& key : keys) {
    if (ObjectPtr object = ResolveLocked(key)) objects.push_back(std::move(object));
  }
  return objects;
}

std::vector<UntypedOverlay::ObjectPtr> UntypedOverlay::LookupObjects(
    const Group& group, const std::optional<Group>& also) {
  const std::scoped_lock lock(mutex_);
  std::vector<ObjectPtr> objects = LookupLocked(group);
  const std::vector<ObjectPtr> others = also ? LookupLocked(*also) : std::vector<ObjectPtr>();
  if (others.empty()) return objects;
  // One may have changed groups between the two look-ups.
  std::unordered_set<api::ObjectKey> first;
  for (const ObjectPtr& object : objects) first.insert(object->meta.key());
  for (const ObjectPtr& other : others) {
    if (first.empty() || !first.contains(other->meta.key())) objects.push_back(other);
  }
  return objects;
}

std::vector<UntypedOverlay::ObjectPtr> UntypedOverlay::LookupLocked(const Group& group) {
  std::vector<ObjectPtr> objects = informer_->store().Lookup(index_, group);
  if (records_.empty()) return objects;
  std::vector<api::ObjectKey> keys = RecordedLocked(group);
  std::erase_if(objects, [&](const ObjectPtr& object) {
    const auto record = records_.find(object->meta.key());
    if (record == records_.end()) return false;
    if (record->second.group != group) keys.push_back(record->first);
    return true;
  });
  for (const api::ObjectKey& key : keys) {
    ObjectPtr object = ResolveLocked(key);
    if (object && group_of_(*object) == group) objects.push_back(std::move(object));
  }
  return objects;
}

std::optional<Duration> UntypedOverlay::UntilOverdue(const Group& group) {
  const std::scoped_lock lock(mutex_);
  return UntilOverdueLocked(group);
}

std::optional<Duration> UntypedOverlay::UntilOverdueLocked(const Group& group) {
  std::optional<Duration> least;
  const Instant now = clock_.Now();
  for (const api::ObjectKey& key : RecordedLocked(group)) {
    ResolveLocked(key);
    const auto record = records_.find(key);
    if (record == records_.end()) continue;
    const Duration left =
        record->second.relisted ? 0s : record->second.since + kRecordPatience - now;
    least = std::clamp(left, Duration(), least.value_or(kRecordPatience));
  }
  return least;
}

bool UntypedOverlay::InDoubt(const Group& group) {
  const std::scoped_lock lock(mutex_);
  return !trusted_.contains(group) || UntilOverdueLocked(group) == 0s;
}

void UntypedOverlay::Distrust(const Group& group) {
  const std::scoped_lock lock(mutex_);
  trusted_.erase(group);
  distrusted_at_ = clock_.Now();
}

void UntypedOverlay::Forget(const Group& group) {
  const std::scoped_lock lock(mutex_);
  trusted_.erase(group);
  for (const api::ObjectKey& key : RecordedLocked(group)) EraseLocked(records_.find(key));
}

Status UntypedOverlay::ListLive(const Scope& scope, const std::stop_token& stop) {
  const Instant sent = clock_.Now();
  const Result<client::ObjectList> list =
      client_.List(informer_->resource(), type_, {.selection = scope.selection}, stop);
  if (!list) return list.error();
  RecordList(scope, *list);
  const std::scoped_lock lock(mutex_);
  if (lists_.size() == kSharedLists) lists_.erase(lists_.begin());
  lists_.push_back({.at = sent, .version = VersionOf(*list)});
  return {};
}

bool UntypedOverlay::ShareList(const Group& group, Instant since) {
  const std::scoped_lock lock(mutex_);
  const auto serves = [&](const SentList& list) {
    return list.at > std::max(since, distrusted_at_) && list.version <= seen_;
  };
  if (std::ranges::none_of(lists_, serves) || UntilOverdueLocked(group) == 0s) return false;
  trusted_.insert(group);
  return true;
}

void UntypedOverlay::RecordList(const Scope& scope, const client::ObjectList& list) {
  const std::uint64_t listed_at = VersionOf(list);
  const std::scoped_lock lock(mutex_);
  std::unordered_map<api::ObjectKey, ObjectPtr> unlisted;
  for (const std::optional<Group>& group : {std::optional(scope.group), scope.also}) {
    if (!group) continue;
    for (const ObjectPtr& known : LookupLocked(*group)) unlisted.emplace(known->meta.key(), known);
  }
  for (const ObjectPtr& object : list.items) {
    const std::optional<Group> group = group_of_(*object);
    const bool was_ours = unlisted.erase(object->meta.key()) > 0;
    if (was_ours || (group && (group == scope.group || group == scope.also))) {
      PutLocked({.object = object});
    }
  }
  for (auto& [key, known] : unlisted) {
    if (VersionOf(known.get()) > listed_at || (scope.selects && !scope.selects(*known))) continue;
    PutLocked({.kind = Kind::kAbsent,
               .object = std::move(known),
               .absent_until = listed_at,
               .selects = scope.selects});
  }
  for (const api::ObjectKey& key : RecordedLocked(scope.group)) {
    Entry& entry = records_.at(key);
    entry.since = clock_.Now();
    entry.relisted = false;
  }
  trusted_.insert(scope.group);
}

size_t UntypedOverlay::record_count() const {
  const std::scoped_lock lock(mutex_);
  return records_.size();
}

void UntypedOverlay::OnChange(const api::Object* before, const api::Object* after) {
  if (before == after) return;
  const api::ObjectMeta& meta = (after != nullptr ? after : before)->meta;
  const std::uint64_t version = after != nullptr ? VersionOf(after) : kDeletion;
  std::vector<Group> news;
  {
    const std::scoped_lock lock(mutex_);
    seen_ = std::max(seen_, after != nullptr ? version : VersionOf(before));
    bool foreign = true;
    if (const auto record = records_.empty() ? records_.end() : records_.find(meta.key());
        record != records_.end()) {
      const Entry& entry = record->second;
      const bool same = entry.object->meta.uid == meta.uid;
      const std::uint64_t explained =
          entry.kind == Kind::kStored ? entry.version : entry.absent_until;
      foreign = !same || (version > explained && (entry.kind == Kind::kStored || after != nullptr));
      if (same && after == nullptr) {
        EraseLocked(record);
      } else {
        ResolveLocked(meta.key());
      }
    }
    if (!foreign || !callbacks_.on_foreign_change) return;
    for (const api::Object* state : {before, after}) {
      const std::optional<Group> group = state != nullptr ? GroupOfObject(*state) : std::nullopt;
      if (!group || std::ranges::contains(news, *group)) continue;
      if (const auto pass = passes_.find(*group); pass != passes_.end()) {
        pass->second.postponed.push_back({meta.uid, version});
      } else {
        news.push_back(*group);
      }
    }
  }
  for (const Group& group : news) callbacks_.on_foreign_change(group, after == nullptr);
}

void UntypedOverlay::OnRelist() {
  std::vector<Group> groups;
  {
    const std::scoped_lock lock(mutex_);
    for (auto& [key, entry] : records_) entry.relisted = entry.ever_relisted = true;
    for (const auto& [group, keys] : recorded_) groups.push_back(group);
    for (auto& [group, pass] : passes_) {
      pass.relisted = true;
      if (!recorded_.contains(group)) groups.push_back(group);
    }
  }
  if (!callbacks_.on_overdue) return;
  for (const Group& group : groups) callbacks_.on_overdue(group);
}

UntypedOverlay::Pass::Pass(UntypedOverlay& overlay, Group group)
    : overlay_(overlay), group_(std::move(group)) {
  const std::scoped_lock lock(overlay_.mutex_);
  overlay_.passes_.try_emplace(group_);
}

UntypedOverlay::Pass::~Pass() { overlay_.EndPass(group_); }

void UntypedOverlay::EndPass(const Group& group) {
  std::unique_lock lock(mutex_);
  const OpenPass pass = std::move(passes_.extract(group).mapped());
  lock.unlock();
  std::optional<bool> deleted;
  for (const Notice& event : pass.postponed) {
    const auto explains = [&](const Notice& write) {
      return write.uid == event.uid && write.version >= event.version;
    };
    if (std::ranges::any_of(pass.written, explains)) continue;
    if (deleted != (event.version == kDeletion)) {
      deleted = event.version == kDeletion;
      callbacks_.on_foreign_change(group, *deleted);
    }
  }
}

}  // namespace skiff::controller
