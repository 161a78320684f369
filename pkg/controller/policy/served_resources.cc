#include "pkg/controller/policy/served_resources.h"

#include <algorithm>

#include "pkg/base/json_reader.h"
#include "pkg/client/paths.h"

namespace skiff::controller::policy {

Result<api::Resource> ServedResources::FindKind(std::string_view group, std::string_view version,
                                                std::string_view kind,
                                                const std::stop_token& stop) {
  Status refreshed;
  for (const Duration max_age : {kMaxAge, kMaxAgeOfMiss}) {
    refreshed = Refresh(max_age, stop);
    const Entries entries = Known();
    for (const auto& [resource, countable] : *entries) {
      if (resource.kind == kind && resource.group == group &&
          (version.empty() || resource.version == version)) {
        return resource;
      }
    }
  }
  if (!refreshed.ok()) return refreshed;
  const api::Resource wanted{.group = std::string(group), .version = std::string(version)};
  return Failed(StrCat("no matches for kind \"", kind, "\" in ",
                       version.empty() ? "group \"" : "version \"",
                       version.empty() ? wanted.group : wanted.ApiVersion(), '"'));
}

std::optional<api::Resource> ServedResources::FindCountable(std::string_view name) const {
  const Entries entries = Known();
  for (const auto& [resource, countable] : *entries) {
    if (countable && name.starts_with(resource.plural) && resource.Name() == name) return resource;
  }
  return std::nullopt;
}

Status ServedResources::Refresh(Duration max_age, const std::stop_token& stop) {
  const MutexLock refreshing(refresh_mutex_);
  if (UntilOlderThan(max_age) > 0s) return last_outcome_;
  const Result<client::Discovery> discovery = client::Discover(client_, stop);
  last_outcome_ = discovery && discovery->served.empty() ? Failed("discovery found no resource")
                                                         : discovery.status();
  const MutexLock lock(mutex_);
  tried_ = clock_.Now();
  if (!last_outcome_.ok()) return last_outcome_;

  auto entries = std::make_shared<std::vector<Entry>>();
  for (const client::ServedResource& served : discovery->served) {
    entries->push_back({.resource = served.resource,
                        .countable = served.resource.namespaced && served.Allows("create") &&
                                     served.Allows("list") && served.Allows("watch") &&
                                     served.Allows("delete")});
  }
  for (const Entry& entry : *entries_) {
    if (discovery->failed.contains(entry.resource.ApiVersion())) entries->push_back(entry);
  }
  entries->shrink_to_fit();
  entries_ = std::move(entries);
  return {};
}

Duration ServedResources::UntilOlderThan(Duration max_age) const {
  const MutexLock lock(mutex_);
  return tried_ ? *tried_ + max_age - clock_.Now() : Duration();
}

Result<bool> ServedResources::HasScale(const api::Resource& resource, const std::stop_token& stop) {
  const Result<client::Reply> reply = client_.rest().Call(
      {.path = client::GroupVersionPath(resource.group, resource.version)}, stop);
  if (!reply) return reply.error();
  const Result<JsonDocument> document = JsonDocument::Parse(reply->body);
  if (!document) return document.error();
  return std::ranges::any_of((*document)["resources"].Items(), [&](JsonView each) {
    return each["name"].String() == resource.plural + "/scale";
  });
}

ServedResources::Entries ServedResources::Known() const {
  const MutexLock lock(mutex_);
  return entries_;
}

}  // namespace skiff::controller::policy
