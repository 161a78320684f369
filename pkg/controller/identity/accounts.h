#pragma once

// What the controllers of ServiceAccounts, their tokens and the root CA share.

#include <algorithm>
#include <string_view>

#include "pkg/api/accounts/service_account.h"
#include "pkg/api/namespace.h"
#include "pkg/client/dynamic.h"
#include "pkg/controller/control_loop.h"

namespace skiff::controller {

// Queues the key of each cached object. It costs a standby nothing.
template <class T>
void QueueAll(const cache::Lister<T>& objects, ControlLoop& loop) {
  if (!loop.queue().IsOpen()) return;
  for (const api::Ptr<T>& object : objects.List()) loop.queue().Add(object->meta.key());
}

inline bool IsActive(const api::Ptr<api::Namespace>& space) {
  return space && space->phase == "Active";
}

// Whether a creation was refused since the namespace is going, or gone.
inline bool LostItsNamespace(const Status& creation, const Symbol& ns) {
  return creation.HasCause("NamespaceTerminating") || creation.ProvesAbsent(ns);
}

using LiveAccount = client::Unstructured<api::ServiceAccount>;

// Its `typed` is null where the server says that the account is absent, or has a namesake.
inline Result<LiveAccount> ReadAccount(client::Client& client, const api::AccountReference& wanted,
                                       const std::stop_token& stop) {
  Result<LiveAccount> account =
      client::DynamicClient(client).Get<api::ServiceAccount>(wanted.key, stop);
  const bool absent =
      account ? !wanted.Names(account->typed->meta) : account.error().ProvesAbsent(wanted.key.name);
  if (absent) return LiveAccount();
  return account;
}

// Whether an entry of an account's `secrets` is for that Secret.
inline bool NamesSecret(const JsonValue& entry, std::string_view secret) {
  const std::string* const name = entry["name"].AsString();
  return name != nullptr && *name == secret;
}

inline bool ListsSecret(const JsonValue& account, std::string_view secret) {
  const JsonValue::Array* const entries = account["secrets"].AsArray();
  return entries != nullptr && std::ranges::any_of(*entries, [&](const JsonValue& entry) {
           return NamesSecret(entry, secret);
         });
}

}  // namespace skiff::controller
