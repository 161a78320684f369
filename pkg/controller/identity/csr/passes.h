#pragma once

// What the passes of the approver and of the signer share.

#include <functional>
#include <string_view>

#include "pkg/api/certificates/signing_request.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller::csr {

using Csr = api::CertificateSigningRequest;
using LiveCsr = client::Unstructured<Csr>;

inline workqueue::QueueOptions Queue() { return {.name = "certificate", .base_delay = 200ms}; }

// Where the cached request needs work, reads it live, and lets `work` have it if it still does.
inline workqueue::Outcome WorkOnLive(const cache::Lister<Csr>& requests, client::Client& client,
                                     const workqueue::Key& key,
                                     const std::function<bool(const Csr&)>& needs_work,
                                     const std::function<workqueue::Outcome(LiveCsr&)>& work,
                                     const std::stop_token& stop) {
  const api::Ptr<Csr> cached = requests.Find(key);
  if (!cached || !needs_work(*cached)) return workqueue::Settled{};
  Result<LiveCsr> live = client::DynamicClient(client).Get<Csr>(key, stop);
  if (live) return needs_work(*live->typed) ? work(*live) : workqueue::Settled{};
  if (live.error().ProvesAbsent(key.name)) return workqueue::Settled{};
  return workqueue::Retry{.cause = live.error()};
}

inline void AddCondition(LiveCsr& request, const Json& condition) {
  JsonValue& conditions = request.json.Edit("status").Edit("conditions");
  if (conditions.AsArray() == nullptr) conditions = Json::Array();
  conditions.AsArray()->emplace_back(condition);
}

// Its UID and resourceVersion guard the write: one that was denied or replaced gets nothing.
inline workqueue::Outcome WriteBack(client::Client& client, const LiveCsr& request,
                                    std::string_view subresource, std::string_view reason,
                                    const std::stop_token& stop) {
  const api::ObjectKey key = request.typed->meta.key();
  const Status status = client::DynamicClient(client)
                            .Update<Csr>(key, request.json.ToJson(), reason, stop, subresource)
                            .status();
  return workqueue::SettledIfOk(status.ProvesAbsent(key.name) ? Status() : status);
}

}  // namespace skiff::controller::csr
