#pragma once

// What the typed and the dynamic verbs share.

#include <string>
#include <string_view>

#include "pkg/client/client.h"

namespace skiff::client {

// Each refuses a name that would lead elsewhere.
Result<std::string> CollectionPath(const api::Resource& resource, const Symbol& ns);
Result<std::string> ObjectPath(const api::Resource& resource, const api::ObjectKey& key,
                               std::string_view subresource = {});
Result<std::string> SelectionPath(const api::Resource& resource, const Selection& selection);

// Leaves out an empty value.
void AddParameter(std::string& path, std::string_view name, std::string_view value);

WriteSummary Summary(std::string_view verb, const api::Resource& resource,
                     std::string_view subresource, const api::ObjectKey& key,
                     std::string_view reason);

std::string Accept(const Rest& rest, const api::ObjectType& type, bool list);

// Null where a dry run held the request back.
Result<api::Ptr<api::Object>> CallForObject(Rest& rest, Request request,
                                            const api::ObjectType& type,
                                            const std::stop_token& stop);

// A caller would take another object, or one without a UID, for a namesake of the one it knows.
Status CheckIdentity(const api::ObjectMeta& read, const api::ObjectKey& asked_for);

}  // namespace skiff::client
