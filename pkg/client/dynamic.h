#pragma once

#include <string_view>
#include <vector>

#include "pkg/base/json_value.h"
#include "pkg/client/client.h"

namespace skiff::client {

// An object with every member that the server sent, and what our type holds of it.
template <class T>
struct Unstructured {
  JsonValue json;
  api::Ptr<T> typed;
  int connection = 0;  // As in ReplyHead.
};

struct UnstructuredList {
  ObjectList typed;
  std::vector<JsonValue> json;  // In the same order.
  int connection = 0;
};

// The verbs for objects as JSON values, for what must not lose a member that we do not know, such
// as a pod's template. As with the Client's own, a write that a dry run holds back returns null.
class DynamicClient {
 public:
  explicit DynamicClient(Client& client) : rest_(client.rest()) {}

  template <class T>
  Result<Unstructured<T>> Get(const api::ObjectKey& key, const std::stop_token& stop) const {
    return Typed<T>(Get(T::kResource, api::TypeOf<T>(), key, stop));
  }

  // In one request: for a few objects.
  template <class T>
  Result<UnstructuredList> List(const Selection& selection, const std::stop_token& stop) const {
    return List(T::kResource, api::TypeOf<T>(), selection, stop);
  }

  // `key` has the object's namespace, and its name or generateName.
  template <class T>
  Result<api::Ptr<T>> Create(const api::ObjectKey& key, const Json& object, std::string_view reason,
                             const std::stop_token& stop) const {
    return api::Downcast<T>(
        Write("POST", T::kResource, api::TypeOf<T>(), key, object, reason, stop));
  }

  // The object's resourceVersion and UID are the preconditions.
  template <class T>
  Result<api::Ptr<T>> Update(const api::ObjectKey& key, const Json& object, std::string_view reason,
                             const std::stop_token& stop, std::string_view subresource = {}) const {
    return api::Downcast<T>(
        Write("PUT", T::kResource, api::TypeOf<T>(), key, object, reason, stop, subresource));
  }

  // The same, where the reply is to be the body of another write.
  template <class T>
  Result<Unstructured<T>> Replace(const api::ObjectKey& key, const Json& object,
                                  std::string_view reason, const std::stop_token& stop,
                                  std::string_view subresource = {}) const {
    return Typed<T>(
        Replace(T::kResource, api::TypeOf<T>(), key, object, reason, stop, subresource));
  }

  // What the server would store, after defaults and admission: a creation with dryRun=All.
  Result<JsonValue> Rehearse(const api::Resource& resource, const api::ObjectKey& key,
                             const Json& object, std::string_view reason,
                             const std::stop_token& stop) const;

 private:
  template <class T>
  static Result<Unstructured<T>> Typed(Result<Unstructured<api::Object>> object) {
    if (!object) return object.error();
    return Unstructured<T>{std::move(object->json),
                           std::static_pointer_cast<const T>(object->typed), object->connection};
  }

  Result<Unstructured<api::Object>> Replace(const api::Resource& resource,
                                            const api::ObjectType& type, const api::ObjectKey& key,
                                            const Json& object, std::string_view reason,
                                            const std::stop_token& stop,
                                            std::string_view subresource) const;
  Result<Unstructured<api::Object>> Get(const api::Resource& resource, const api::ObjectType& type,
                                        const api::ObjectKey& key,
                                        const std::stop_token& stop) const;
  Result<UnstructuredList> List(const api::Resource& resource, const api::ObjectType& type,
                                const Selection& selection, const std::stop_token& stop) const;
  Result<api::Ptr<api::Object>> Write(std::string_view method, const api::Resource& resource,
                                      const api::ObjectType& type, const api::ObjectKey& key,
                                      const Json& object, std::string_view reason,
                                      const std::stop_token& stop,
                                      std::string_view subresource = {}) const;

  Rest& rest_;
};

}  // namespace skiff::client
