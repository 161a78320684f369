#include "pkg/server/trust.h"

#include <utility>

#include "pkg/base/json_reader.h"

namespace skiff::server {
namespace {

constexpr std::string_view kConfigMap = "extension-apiserver-authentication";
constexpr Duration kLookUpPeriod = 1min;

Status LoadFile(const std::string& path, std::string_view flag, Clock& clock,
                std::unique_ptr<Reloaded<Authorities>>& into) {
  if (path.empty()) return {};
  const auto parse = [](const std::vector<std::string>& texts) {
    return Authorities::Parse(texts[0]);
  };
  auto loaded = Reloaded<Authorities>::Load({path}, parse, clock);
  if (!loaded) return loaded.error().In(flag);
  into = std::move(*loaded);
  return {};
}

// Each of these leaves `into` alone where the key is absent.
Status ReadKey(JsonView data, std::string_view key, Authorities& into) {
  if (data[key].String().empty()) return {};
  const Result<Authorities> authorities = Authorities::Parse(data[key].String());
  if (!authorities) return authorities.error().In(key);
  into = *authorities;
  return {};
}

Status ReadKey(JsonView data, std::string_view key, std::vector<std::string>& into) {
  if (data[key].String().empty()) return {};
  const Result<JsonDocument> list = JsonDocument::Parse(data[key].String());
  if (!list || !(list->root().IsArray() || list->root().IsNull())) {
    return Malformed(StrCat(key, ": not a JSON list"));
  }
  into.clear();
  for (const JsonView item : list->root().Items()) into.emplace_back(item.String());
  return {};
}

Result<Trust> ParsePublished(std::string_view config_map, const ProxyOptions& flags) {
  const Result<JsonDocument> document = JsonDocument::Parse(config_map);
  if (!document) return document.error();
  const JsonView data = (*document)["data"];
  Trust trust{.proxy = flags};
  for (const Status& status :
       {ReadKey(data, "client-ca-file", trust.clients),
        ReadKey(data, "requestheader-client-ca-file", trust.proxies),
        ReadKey(data, "requestheader-allowed-names", trust.proxy.allowed_names),
        ReadKey(data, "requestheader-username-headers", trust.proxy.username_headers),
        ReadKey(data, "requestheader-uid-headers", trust.proxy.uid_headers),
        ReadKey(data, "requestheader-group-headers", trust.proxy.group_headers),
        ReadKey(data, "requestheader-extra-headers-prefix", trust.proxy.extra_prefixes)}) {
    if (!status.ok()) return status;
  }
  if (!flags.allowed_names.empty()) trust.proxy.allowed_names = flags.allowed_names;
  return trust;
}

}  // namespace

Result<std::unique_ptr<TrustSource>> TrustSource::Load(const AuthenticationOptions& options,
                                                       Clock& clock) {
  auto source = std::make_unique<TrustSource>(options, clock);
  for (const Status& status :
       {LoadFile(options.client_ca_file, "--client-ca-file", clock, source->client_file_),
        LoadFile(options.proxy_ca_file, "--requestheader-client-ca-file", clock,
                 source->proxy_file_)}) {
    if (!status.ok()) return status;
  }
  return source;
}

Trust TrustSource::Get() {
  std::unique_lock lock(mutex_);
  Trust trust = published_;
  lock.unlock();
  if (client_file_) trust.clients = client_file_->Get();
  if (proxy_file_) {
    trust.proxies = proxy_file_->Get();
    trust.proxy = options_.proxy;
  }
  return trust;
}

Status TrustSource::LookUp(client::Rest& api, const std::stop_token& stop) {
  const Result<client::Reply> reply =
      api.Call({.path = StrCat("/api/v1/namespaces/kube-system/configmaps/", kConfigMap)}, stop);
  if (!reply && !reply.error().IsNotFound()) return reply.error();
  Result<Trust> trust = reply ? ParsePublished(reply->body, options_.proxy) : Trust{};
  if (!trust) return trust.error();
  const std::scoped_lock lock(mutex_);
  published_ = std::move(*trust);
  return {};
}

Duration TrustSource::Follow(client::Rest& api) {
  if (options_.skip_lookup || (client_file_ && proxy_file_)) return 24h;
  const Instant now = clock_.Now();
  const Instant due = due_;
  if (due == Instant::max()) return 1s;
  if (now < due) return due - now;

  due_ = Instant::max();
  const bool started = look_ups_.Start([this, &api](const std::stop_token& stop) {
    const Status status = LookUp(api, stop);
    failures_.Failed(StrCat("cannot read the client CAs from the ConfigMap kube-system/",
                            kConfigMap, ", and will keep trying"),
                     status);
    if (status.ok()) failures_.Recovered("read the client CAs");
    const bool soon = !status.ok() && status.code() != 403;
    due_ = clock_.Now() + (soon ? backoff_.Next(clock_.Now()) : kLookUpPeriod);
  });
  if (!started) due_ = now;
  return 1s;
}

}  // namespace skiff::server
